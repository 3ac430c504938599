package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const requestTimeout = 30 * time.Second

// tokenServer makes the requests to one login's token_url.
type tokenServer struct {
	name   string
	config Config
	secret string
}

func (s tokenServer) settings(style oauth2.AuthStyle, redirect string) *oauth2.Config {
	return &oauth2.Config{
		ClientID:     s.config.ClientID,
		ClientSecret: s.secret,
		Endpoint:     oauth2.Endpoint{AuthURL: s.config.AuthURL, TokenURL: s.config.TokenURL, AuthStyle: style},
		RedirectURL:  redirect,
		Scopes:       s.config.Scopes,
	}
}

// renew gets a new access token without a person. The result keeps the refresh
// token if the server sends no other.
func (s tokenServer) renew(ctx context.Context, refreshToken string) (*oauth2.Token, error) {
	return s.ask(ctx, refreshToken, func(ctx context.Context, style oauth2.AuthStyle) (*oauth2.Token, error) {
		if s.config.needsPerson() {
			return s.settings(style, "").TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
		}

		application := clientcredentials.Config{
			ClientID:     s.config.ClientID,
			ClientSecret: s.secret,
			TokenURL:     s.config.TokenURL,
			Scopes:       s.config.Scopes,
			AuthStyle:    style,
		}
		return application.Token(ctx)
	})
}

// exchange trades the code that a browser brought back for the first tokens.
func (s tokenServer) exchange(ctx context.Context, code, verifier, redirect string) (*oauth2.Token, error) {
	return s.ask(ctx, code, func(ctx context.Context, style oauth2.AuthStyle) (*oauth2.Token, error) {
		return s.settings(style, redirect).Exchange(ctx, code, oauth2.VerifierOption(verifier))
	})
}

// ask makes one request for a token. The credential is what the request trades in.
func (s tokenServer) ask(ctx context.Context, credential string, request func(context.Context, oauth2.AuthStyle) (*oauth2.Token, error)) (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		// A redirect could carry the secret to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})

	// Some servers take the secret only in a header. The library's own detection
	// repeats the request after any error, and then reports the wrong one.
	token, err := request(ctx, oauth2.AuthStyleInParams)
	if s.secret != "" && refusedClient(err) {
		token, err = request(ctx, oauth2.AuthStyleInHeader)
	}
	if err != nil {
		return nil, s.explain(err, credential)
	}
	return token, nil
}

// refusedClient reports whether the server may not have recognised the application.
func refusedClient(err error) bool {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered || answer.ErrorCode == "invalid_grant" {
		return false
	}
	return answer.Response.StatusCode == http.StatusUnauthorized ||
		slices.Contains([]string{"invalid_client", "unauthorized_client", "invalid_request"}, answer.ErrorCode)
}

// explain words an error for the operator, without the credentials that a server may quote.
func (s tokenServer) explain(err error, credential string) error {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return fmt.Errorf("%w: token_url gave none: %w", ErrUnavailable, networkCause(err))
	}

	status := answer.Response.StatusCode
	words := cmp.Or(strings.TrimSpace(answer.ErrorCode+" "+answer.ErrorDescription), string(answer.Body))
	for _, secret := range []string{credential, s.secret} {
		if secret != "" {
			words = strings.NewReplacer(secret, "[REDACTED]", url.QueryEscape(secret), "[REDACTED]").Replace(words)
		}
	}
	cause := fmt.Sprintf("token_url answered HTTP %d: %.300s", status, strings.Join(strings.Fields(words), " "))

	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, answer.ErrorCode == "temporarily_unavailable":
		return fmt.Errorf("%w: %s", ErrUnavailable, cause)
	case status/100 == 3, status == http.StatusNotFound:
		return fmt.Errorf("%s; check token_url, whose redirects are not followed", cause)
	case refusedClient(err), answer.ErrorCode == "invalid_scope", !s.config.needsPerson():
		return fmt.Errorf("%s; check client_id, the client's secret and scopes", cause)
	}
	return fmt.Errorf("%s; %s", cause, loginRepair(s.name))
}

// networkCause leaves out the address and the local port, so that a repeated fault reads the same.
func networkCause(err error) error {
	if socket, ok := errors.AsType[*net.OpError](err); ok {
		return socket.Err
	}
	if address, ok := errors.AsType[*url.Error](err); ok {
		return address.Err
	}
	return err
}

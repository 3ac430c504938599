package channel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// staleThenFresh gives the token "fresh/token" only once another has been rejected.
func staleThenFresh(_ context.Context, _, rejected string) (string, error) {
	if rejected == "" {
		return "stale/token", nil
	}
	return "fresh/token", nil
}

// tokenSession is a mail server's session that takes only "fresh/token".
type tokenSession struct {
	mechanism string
	mails     chan<- string
	signedIn  bool
}

func (s *tokenSession) Reset()                               {}
func (s *tokenSession) Logout() error                        { return nil }
func (s *tokenSession) AuthMechanisms() []string             { return []string{s.mechanism} }
func (s *tokenSession) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (s *tokenSession) Mail(string, *smtp.MailOptions) error { return nil }

func (s *tokenSession) Data(r io.Reader) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	text, err := io.ReadAll(r)
	s.mails <- string(text)
	return err
}

func (s *tokenSession) Auth(mechanism string) (sasl.Server, error) {
	if mechanism == "XOAUTH2" {
		return s, nil
	}
	return sasl.NewOAuthBearerServer(func(got sasl.OAuthBearerOptions) *sasl.OAuthBearerError {
		s.signedIn = got.Username == "sales" && got.Token == "fresh/token"
		if !s.signedIn {
			return &sasl.OAuthBearerError{Status: "invalid_token"}
		}
		return nil
	}), nil
}

// Next is XOAUTH2 as Gmail speaks it: a challenge, and a 535 after the empty answer.
func (s *tokenSession) Next(response []byte) (challenge []byte, done bool, err error) {
	if len(response) == 0 {
		return nil, true, smtp.ErrAuthFailed
	}
	s.signedIn = string(response) == "user=sales\x01auth=Bearer fresh/token\x01\x01"
	if !s.signedIn {
		return []byte(`{"status":"401"}`), false, nil
	}
	return nil, true, nil
}

func TestMailRenewsARefusedToken(t *testing.T) {
	for _, mechanism := range []string{"XOAUTH2", sasl.OAuthBearer} {
		t.Run(mechanism, func(t *testing.T) {
			mails := make(chan string, 2)
			server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
				return &tokenSession{mechanism: mechanism, mails: mails}, nil
			}))
			server.AllowInsecureAuth = true
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			go func() { _ = server.Serve(listener) }()
			defer server.Close()

			settings := fmt.Sprint("type: email\nfrom: sales@example.com\nusername: sales\noauth: office\nhost: 127.0.0.1\nport: ", listener.Addr().(*net.TCPAddr).Port)
			if err := Send(t.Context(), channel(t, settings), Env{Token: staleThenFresh}, draft()); err != nil {
				t.Fatal(err)
			}
			if len(mails) != 1 {
				t.Errorf("%d mails arrived, want 1", len(mails))
			}
		})
	}
}

func TestAWebhookRenewsARefusedTokenAndHidesIt(t *testing.T) {
	address, _ := receiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer fresh/token" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, strings.ReplaceAll(r.Header.Get("Authorization"), "/", `\/`))
	})

	receipt, err := Deliver(t.Context(), channel(t, "type: webhook\noauth: crm\nurl: "+address), Env{Token: staleThenFresh}, draft())
	if err != nil || receipt != "HTTP 200 Bearer [REDACTED]" {
		t.Errorf("got %q, %v", receipt, err)
	}
}

func TestOnlyAPassingLackOfATokenIsRetried(t *testing.T) {
	address, _ := receiver(t, say(200, ""))
	for cause, want := range map[error]error{&net.DNSError{IsTemporary: true}: ErrRetry, errors.New("revoked"): ErrRefused} {
		env := Env{Token: func(context.Context, string, string) (string, error) { return "", cause }}
		err := Send(t.Context(), channel(t, "type: webhook\noauth: crm\nurl: "+address), env, draft())
		if !errors.Is(err, want) {
			t.Errorf("%v: got %v, want %v", cause, err, want)
		}
	}
}

package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

// loginTimeout is how long a person has to sign in.
const loginTimeout = 15 * time.Minute

// Browser is how Login deals with the person who signs in.
type Browser struct {
	// Open is given the address at which to sign in.
	Open func(address string)
	// Pasted yields the address that a browser on another machine was sent back to. It may be nil.
	Pasted <-chan string
	// Retry is told why a pasted address was not taken. Login goes on waiting.
	Retry func(error)
}

// Login has a person sign in, by the authorization code grant with PKCE, and stores
// the tokens. The last ones stay if it fails. It reports whether the login will
// last, which it does not if the server gave no refresh token.
func (l *Logins) Login(ctx context.Context, name string, browser Browser) (lasting bool, err error) {
	if err := l.Check(name); err != nil {
		return false, err
	}
	server, err := l.server(name)
	if err != nil {
		return false, err
	}
	if !server.config.needsPerson() {
		return true, l.Renew(ctx, name)
	}

	issued, err := authorize(ctx, server, browser)
	if err != nil {
		return false, err
	}

	unlock, err := l.file(name).lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	return issued.RefreshToken != "", l.keep(name, issued)
}

func authorize(ctx context.Context, server tokenServer, browser Browser) (*oauth2.Token, error) {
	back := &redirect{
		address: cmp.Or(server.config.RedirectURL, "http://localhost:0"),
		state:   rand.Text(),
		arrived: make(chan url.Values, 1),
	}
	stop, err := back.listen()
	if err != nil {
		return nil, err
	}
	defer stop()

	verifier := oauth2.GenerateVerifier()
	settings := server.settings(oauth2.AuthStyleInParams, back.address)
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	// Google wants this for a refresh token, and refuses a parameter that comes twice.
	if !queryOf(server.config.AuthURL).Has("access_type") {
		options = append(options, oauth2.AccessTypeOffline)
	}
	browser.Open(settings.AuthCodeURL(back.state, options...))

	answer, err := back.wait(ctx, browser)
	if err != nil {
		return nil, err
	}
	if answer.Has("error") {
		words := strings.TrimSpace(answer.Get("error") + " " + answer.Get("error_description"))
		return nil, fmt.Errorf("the sign-in was refused: %.500s", words)
	}
	return server.exchange(ctx, answer.Get("code"), verifier, back.address)
}

// redirect is the browser's way back, with the answer in its query.
type redirect struct {
	address string
	state   string // tells this sign-in's answer from any other request
	arrived chan url.Values
}

// listen serves the address if it is plain HTTP, which the settings allow only on
// loopback. Port 0 becomes a free one. Any other address can only be pasted.
func (r *redirect) listen() (stop func(), err error) {
	u, err := url.Parse(r.address)
	if err != nil || u.Scheme != "http" {
		return func() {}, err
	}

	host := u.Hostname()
	if host == "localhost" {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, cmp.Or(u.Port(), "0")))
	if err != nil {
		return nil, fmt.Errorf("cannot listen at redirect_url: %w; free that port, or register another", err)
	}
	u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	r.address = u.String()

	server := &http.Server{Handler: r, ReadHeaderTimeout: requestTimeout}
	go func() { _ = server.Serve(listener) }() // it ends with an error when it is closed
	return func() { _ = server.Close() }, nil
}

func (r *redirect) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	answer := request.URL.Query()
	if err := r.check(answer); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	// The page is sent whole first, since the server closes soon after.
	const page = "Nightjar has the answer. Close this page, and see the terminal for the outcome.\n"
	w.Header().Set("Content-Length", strconv.Itoa(len(page)))
	fmt.Fprint(w, page)
	_ = http.NewResponseController(w).Flush() // the answer counts even if the browser has left

	select {
	case r.arrived <- answer:
	default: // the page was loaded twice
	}
}

func (r *redirect) check(answer url.Values) error {
	if answer.Get("code") == "" && !answer.Has("error") {
		return errors.New("that address has no code in it; copy the whole of the one that the browser shows after you have signed in")
	}
	if answer.Get("state") != r.state {
		return errors.New("that address is cut short or belongs to another sign-in; start from the address that the terminal shows")
	}
	return nil
}

// wait returns this sign-in's answer, whether it arrives or is pasted.
func (r *redirect) wait(ctx context.Context, browser Browser) (url.Values, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, errors.New("nobody signed in within 15 minutes; run it again"))
	defer cancel()

	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case answer := <-r.arrived:
			return answer, nil
		case pasted := <-browser.Pasted:
			answer := queryOf(pasted)
			err := r.check(answer)
			if err == nil {
				return answer, nil
			}
			browser.Retry(err)
		}
	}
}

// queryOf reads an address as people paste it: perhaps in quotes, or without its scheme.
func queryOf(pasted string) url.Values {
	_, query, _ := strings.Cut(strings.Trim(pasted, " \t\r\n\"'<>"), "?")
	query, _, _ = strings.Cut(query, "#")
	values, _ := url.ParseQuery(query) // it keeps the pairs that are sound
	return values
}

package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// provider takes each refresh token once, and checks the proof key.
type provider struct {
	mu        sync.Mutex
	issued    int
	challenge string
	// before may answer in the provider's place.
	before func(http.ResponseWriter, *http.Request) (answered bool)
}

func answer(w http.ResponseWriter, status int, body string) bool {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, body)
	return true
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.before != nil && p.before(w, r) {
		return
	}

	valid := map[string]bool{
		"authorization_code": r.FormValue("code") == "the-code" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == p.challenge,
		"refresh_token":      r.FormValue("refresh_token") == fmt.Sprint("refresh-", p.issued),
		"client_credentials": r.FormValue("client_secret") == "the-secret",
	}
	if !valid[r.FormValue("grant_type")] {
		answer(w, 400, `{"error":"invalid_grant"}`)
		return
	}
	p.issued++
	answer(w, 200, fmt.Sprintf(`{"access_token":"access-%d","refresh_token":"refresh-%[1]d","expires_in":3600}`, p.issued))
}

func newLogins(t *testing.T) (*Logins, *provider) {
	p := &provider{}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)

	return &Logins{
		Home: t.TempDir(),
		Configs: map[string]Config{
			"office": {TokenURL: server.URL, AuthURL: server.URL + "/auth", ClientID: "app", ClientSecretEnv: "SECRET"},
			"robot":  {TokenURL: server.URL, ClientID: "app", ClientSecretEnv: "SECRET"},
		},
		Getenv: func(string) string { return "the-secret" },
		Mask:   func(string, ...string) {},
	}, p
}

// consent plays the sign-in page, and returns the address that it sends the browser to.
func (p *provider) consent(address string) string {
	query := queryOf(address)
	p.challenge = query.Get("code_challenge")
	return query.Get("redirect_uri") + "/?" + url.Values{"code": {"the-code"}, "state": {query.Get("state")}}.Encode()
}

func signedIn(t *testing.T) (*Logins, *provider) {
	l, p := newLogins(t)
	pasted := make(chan string, 1)
	_, err := l.Login(t.Context(), "office", Browser{Pasted: pasted, Open: func(address string) { pasted <- p.consent(address) }})
	if err != nil {
		t.Fatal(err)
	}
	return l, p
}

func wantToken(t *testing.T, l *Logins, name, rejected, want string) {
	t.Helper()
	got, err := l.Token(t.Context(), name, rejected)
	if err != nil || got != want {
		t.Errorf("got the token %q, %v; want %q", got, err, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestOnlyThisSignInsAnswerIsTaken(t *testing.T) {
	l, p := newLogins(t)
	var statuses []int
	open := func(address string) {
		back := p.consent(address)
		for _, visit := range []string{strings.Replace(back, "state=", "state=other", 1), back} {
			response, err := http.Get(visit)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			statuses = append(statuses, response.StatusCode)
		}
	}

	lasting, err := l.Login(t.Context(), "office", Browser{Open: open})
	if err != nil || !lasting {
		t.Fatalf("got %v, %v; want a lasting login", lasting, err)
	}
	if !slices.Equal(statuses, []int{400, 200}) {
		t.Errorf("the browser got %v, want 400 and then 200", statuses)
	}
	wantToken(t, l, "office", "", "access-1")
}

func TestARefusedSignInKeepsTheLastOne(t *testing.T) {
	l, _ := signedIn(t)
	pasted := make(chan string, 2)
	var retries int
	_, err := l.Login(t.Context(), "office", Browser{
		Open: func(address string) {
			pasted <- address
			pasted <- ` "localhost:1/?error=access_denied&state=` + queryOf(address).Get("state") + `#"` + "\r"
		},
		Pasted: pasted,
		Retry:  func(error) { retries++ },
	})

	wantError(t, err, "access_denied")
	if retries != 1 {
		t.Errorf("%d pastes were turned down, want 1", retries)
	}
	wantToken(t, l, "office", "", "access-1")
}

func TestManyUsersRefreshOnce(t *testing.T) {
	l, _ := signedIn(t)
	var group sync.WaitGroup
	for range 8 {
		separate := *l
		group.Go(func() { wantToken(t, &separate, "office", "access-1", "access-2") })
	}
	group.Wait()

	wantToken(t, l, "office", "access-2", "access-3")
}

func TestAStoppedRunStillKeepsTheRotatedToken(t *testing.T) {
	l, p := signedIn(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p.before = func(http.ResponseWriter, *http.Request) bool {
		cancel()
		return false
	}

	_, _ = l.Token(ctx, "office", "access-1")
	wantToken(t, l, "office", "access-2", "access-3")
}

func TestARefreshTokenOutlivesAnswersWithoutOne(t *testing.T) {
	l, p := signedIn(t)
	p.before = func(w http.ResponseWriter, _ *http.Request) bool {
		return answer(w, 200, `{"access_token":"ended","expires_in":-1}`)
	}
	wantToken(t, l, "office", "access-1", "ended")

	p.before = nil
	wantToken(t, l, "office", "", "access-2")
}

func TestFailuresSayWhoMustAct(t *testing.T) {
	for name, tc := range map[string]struct {
		status    int
		body      string
		want      string
		temporary bool
	}{
		"revoked":      {400, `{"error":"invalid_grant","error_description":"refresh-1 has expired"}`, "[REDACTED] has expired; run nightjar oauth login office", false},
		"wrong secret": {401, `{"error":"invalid_client"}`, "check client_id", false},
		"outage":       {503, `<html>down</html>`, "HTTP 503", true},
		"no token":     {200, `{}`, "token_url gave none", true},
	} {
		t.Run(name, func(t *testing.T) {
			l, p := signedIn(t)
			p.before = func(w http.ResponseWriter, _ *http.Request) bool { return answer(w, tc.status, tc.body) }

			err := l.Renew(t.Context(), "office")
			wantError(t, err, tc.want)
			if errors.Is(err, ErrUnavailable) != tc.temporary {
				t.Errorf("temporary is %v", !tc.temporary)
			}

			p.before = nil
			wantToken(t, l, "office", "access-1", "access-2")
		})
	}
}

func TestASecretGoesInAHeaderWhereThatIsDemanded(t *testing.T) {
	l, p := signedIn(t)
	p.before = func(w http.ResponseWriter, r *http.Request) bool {
		_, secret, _ := r.BasicAuth()
		return secret != "the-secret" && answer(w, 401, `{"error":"invalid_client"}`)
	}
	wantToken(t, l, "office", "access-1", "access-2")
}

func TestAnApplicationNeedsNoSignIn(t *testing.T) {
	l, _ := newLogins(t)
	wantToken(t, l, "robot", "", "access-1")
	wantToken(t, l, "robot", "", "access-1")

	_, err := l.Token(t.Context(), "office", "")
	wantError(t, err, "nobody has signed in; run nightjar oauth login office")
}

func TestTokensAreForTheirOwnerAndServerAlone(t *testing.T) {
	l, _ := signedIn(t)
	info, err := os.Stat(string(l.file("office")))
	if err != nil {
		t.Fatal(err)
	}
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %v", info.Mode())
	}

	moved := l.Configs["office"]
	moved.TokenURL += "/other"
	l.Configs["office"] = moved
	wantError(t, l.Renew(t.Context(), "office"), "has changed since the sign-in")
}

func TestBadSettings(t *testing.T) {
	const address = "https://login.example.com/token"
	for want, config := range map[string]Config{
		"no client_id":         {TokenURL: address, AuthURL: address},
		"token_url is missing": {AuthURL: address, ClientID: "app"},
		"unencrypted":          {TokenURL: "http://login.example.com", AuthURL: address, ClientID: "app"},
		"no auth_url":          {TokenURL: address, ClientID: "app"},
		"takes a variable":     {TokenURL: address, ClientID: "app", ClientSecretEnv: "abc-123"},
		"redirect_url is":      {TokenURL: address, AuthURL: address, ClientID: "app", RedirectURL: "localhost:80"},
	} {
		wantError(t, config.Check("office"), want)
	}
	wantError(t, Config{}.Check("../office"), "rename it")
}

func TestAParameterInAuthURLIsNotRepeated(t *testing.T) {
	l, _ := newLogins(t)
	config := l.Configs["office"]
	config.AuthURL += "?access_type=offline"
	l.Configs["office"] = config

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, _ = l.Login(ctx, "office", Browser{Open: func(address string) {
		if n := strings.Count(address, "access_type"); n != 1 {
			t.Errorf("access_type occurs %d times in %s", n, address)
		}
		cancel()
	}})
}

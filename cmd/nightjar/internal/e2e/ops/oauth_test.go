package ops

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
)

// rotatingTokens serves tokens that end at once, and takes each refresh token only once.
func rotatingTokens(t *testing.T) (address string, issued *atomic.Int32) {
	issued = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("code") != "granted" && r.FormValue("refresh_token") != fmt.Sprint("longlived", issued.Load()) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error":"invalid_grant"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token":"shortlived%d","refresh_token":"longlived%[1]d","expires_in":-1}`, issued.Add(1))
	}))
	t.Cleanup(server.Close)
	return server.URL, issued
}

// signInByPasting does as an operator whose browser is on another machine.
func signInByPasting(t *testing.T, h *rig.Home, name string) {
	cmd := h.Command("oauth", "login", name, "--json")
	keyboard, err := cmd.StdinPipe()
	must(t, err)
	screen, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())

	lines := bufio.NewReader(screen)
	first, err := lines.ReadString('\n')
	must(t, err)
	page, err := url.Parse(rig.Lines[struct{ URL string }](t, first)[0].URL)
	must(t, err)
	fmt.Fprintf(keyboard, "%s/?code=granted&state=%s\n", page.Query().Get("redirect_uri"), page.Query().Get("state"))

	rest, _ := io.ReadAll(lines)
	must(t, cmd.Wait())
	rig.Contains(t, string(rest), `"signed_in"`)
}

func TestALoginLastsFromProcessToProcess(t *testing.T) {
	tokens, issued := rotatingTokens(t)
	seen := make(chan string, 4)
	crm := rig.NewReceiver(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header.Get("Authorization") })
	h := rig.NewHome(t,
		"config.yaml", fmt.Sprintf("oauth: {office: {token_url: '%s', auth_url: '%[1]s/auth', client_id: app}}\n"+
			"channels: {crm: {type: webhook, url: '%s', oauth: office}}", tokens, crm.URL),
		"jobs/tell.yaml", "{no_agent: true, script: echo hello, deliver: [crm]}",
		"jobs/spill.yaml", "{no_agent: true, script: cat ../../oauth/office.json}")
	wantExit(t, examine(t, h), 1, "fail oauth office: nobody has signed in => run nightjar oauth login office")

	signInByPasting(t, h, "office")
	for _, want := range []string{"Bearer shortlived2", "Bearer shortlived3"} {
		h.Run("tell")
		if len(seen) != 1 {
			t.Fatalf("%d requests arrived, want 1", len(seen))
		}
		if got := <-seen; got != want {
			t.Errorf("the receiver got %q, want %q", got, want)
		}
	}
	wantExit(t, examine(t, h), 0, "ok oauth office")

	output := h.Run("spill").Output
	rig.Contains(t, output, "[REDACTED]")
	if strings.Contains(output+h.Read("logs/events.jsonl"), "lived") {
		t.Errorf("a token is in the logs or in the output %q", output)
	}

	issued.Add(1) // as when the account's owner revokes it
	wantExit(t, examine(t, h), 1, "invalid_grant => run nightjar oauth login office")
}

func TestAnUnknownLoginIsNamed(t *testing.T) {
	h := rig.NewHome(t, "config.yaml", "oauth: {office: {token_url: 'https://login.example.com', client_id: app, client_secret_env: S}}\n"+
		"channels: {crm: {type: webhook, url: 'https://crm.example.com', oauth: ofice}}")
	wantExit(t, h.Try("validate"), 2, "config.yaml:2", `no OAuth login "ofice"`, "office")
	wantExit(t, rig.NewHome(t).Try("oauth", "login", "office"), 2, "add it under oauth")
}

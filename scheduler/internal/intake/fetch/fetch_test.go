package fetch

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func get(t *testing.T, cfg Config) (string, error) {
	t.Helper()
	client, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	reply, err := client.Get(t.Context(), cfg.Address, nil)
	return string(reply.Body), err
}

func TestAnotherHostNeedsAGrantAndGetsNoSecret(t *testing.T) {
	var reached atomic.Int32
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		fmt.Fprint(w, r.Header)
	})
	own := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other.URL, http.StatusFound) })
	cfg := Config{
		Address: own.URL + "/?key=secret",
		Headers: map[string]string{"X-Key": "secret"},
		Token:   func(context.Context, string) (string, error) { return "secret", nil },
	}

	_, err := get(t, cfg)
	if err == nil || !strings.Contains(err.Error(), "web_allow") || strings.Contains(err.Error(), "secret") {
		t.Errorf("without a grant: %v", err)
	}
	if reached.Load() != 0 {
		t.Error("the other host was reached without a grant")
	}

	cfg.WebAllow = []string{other.Listener.Addr().String()}
	seen, err := get(t, cfg)
	if err != nil || strings.Contains(seen, "secret") {
		t.Errorf("with a grant, the other host saw %s, %v", seen, err)
	}
}

func TestARefusedTokenIsRenewedOnce(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer new" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	renewsTo := func(second string) Config {
		return Config{Address: server.URL, Token: func(_ context.Context, rejected string) (string, error) {
			if rejected == "old" {
				return second, nil
			}
			return "old", nil
		}}
	}

	if _, err := get(t, renewsTo("new")); err != nil {
		t.Errorf("with a good second token: %v", err)
	}
	if _, err := get(t, renewsTo("bad")); err == nil || !strings.HasPrefix(err.Error(), "HTTP 401") {
		t.Errorf("with a bad second token: %v", err)
	}
}

func TestOnlyAShortWaitIsSatOut(t *testing.T) {
	for wait, succeeds := range map[string]bool{"0": true, "3600": false} {
		var requests atomic.Int32
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 1 {
				w.Header().Set("Retry-After", wait)
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		if _, err := get(t, Config{Address: server.URL}); (err == nil) != succeeds {
			t.Errorf("Retry-After %s: %v", wait, err)
		}
	}
}

func TestAnEndlessReplyIsRefused(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for chunk := make([]byte, 1<<20); r.Context().Err() == nil; {
			_, _ = w.Write(chunk)
		}
	})
	if _, err := get(t, Config{Address: server.URL}); err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("got %v", err)
	}
}

package llm

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const (
	testKey = "5f0c2a9e-synthetic-key"
	hello   = `{"model":"m-0125","choices":[{"message":{"content":"hello"},"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"completion_tokens":2}}`
)

// server answers with its steps in order, and repeats the last.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	bodies   []gjson.Result
	requests []*http.Request
}

func serve(t testing.TB, steps ...http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		step := steps[min(len(s.bodies), len(steps)-1)]
		s.bodies, s.requests = append(s.bodies, gjson.ParseBytes(body)), append(s.requests, r)
		s.mu.Unlock()
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		step(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.bodies)
}

// expect compares values of the nth request's body, as path and JSON in turn.
func (s *server) expect(t *testing.T, n int, pairs ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(pairs); i += 2 {
		if got := s.bodies[n].Get(pairs[i]).Raw; got != pairs[i+1] {
			t.Errorf("request %d: %s is %s, want %s", n, pairs[i], got, pairs[i+1])
		}
	}
}

func say(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func events(data ...string) http.HandlerFunc {
	return say(200, ": keep-alive\n\ndata: "+strings.Join(data, "\n\ndata: ")+"\n\n", "Content-Type", "text/event-stream")
}

func connect(t testing.TB, s *server, edits ...func(*Config)) *Client {
	t.Helper()
	cfg := Config{
		Model:  Model{Default: "m", BaseURL: s.URL + "/v1"},
		Getenv: func(name string) string { return map[string]string{"OPENAI_API_KEY": testKey}[name] },
	}
	for _, edit := range edits {
		edit(&cfg)
	}
	c, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	c.backoff = time.Millisecond
	c.patience = 100 * time.Millisecond
	t.Cleanup(c.Close)
	return c
}

func ask(text string) Request {
	return Request{Messages: []Message{{Role: RoleSystem, Content: "Be brief."}, {Role: RoleUser, Content: text}}}
}

func complete(t *testing.T, c *Client, req Request) Reply {
	t.Helper()
	reply, err := c.Complete(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

package verifier

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// request is what the loopback reviewer received.
type request struct {
	N         int // counts from 1
	Model     string
	MaxTokens int `json:"max_tokens"`
	Messages  []struct{ Role, Content string }
	Tools     []struct{ Function struct{ Name string } }
}

func (r request) system() string { return r.Messages[0].Content }
func (r request) user() string   { return r.Messages[1].Content }
func (r request) isTriage() bool { return r.system() == triagePrompt }

// Answers that the loopback reviewer turns into something other than text.
const (
	refuse     = "HTTP 400"
	callPrefix = "call:"
)

const allClear = `{"severity":"none"}`

func say(severity, finding, evidence string) string {
	data, _ := json.Marshal(map[string]string{"severity": severity, "finding": finding, "evidence": evidence, "reasoning": "because"})
	return string(data)
}

// inOrder answers with each text in turn, and then with the last again.
func inOrder(answers ...string) func(request) string {
	return func(r request) string { return answers[min(r.N, len(answers))-1] }
}

// rig is a Session with a reviewer on loopback, behind the real client.
type rig struct {
	*Session
	t      *testing.T
	config Config

	lock     sync.Mutex
	requests []request
	findings []Finding
	gates    []GateDecision
}

func settings(t *testing.T, text string) (Settings, error) {
	t.Helper()
	node, err := strict.Parse("job.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	s := DefaultSettings()
	s.Enabled = true
	return s.Overlay("job.yaml", node)
}

func newRig(t *testing.T, yaml string, answer func(request) string, change ...func(*Config)) *rig {
	t.Helper()
	r := &rig{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		var req request
		if err := json.NewDecoder(in.Body).Decode(&req); err != nil {
			t.Error(err)
		}
		r.lock.Lock()
		req.N = len(r.requests) + 1
		r.requests = append(r.requests, req)
		r.lock.Unlock()
		respond(w, answer(req))
	}))
	t.Cleanup(server.Close)
	client, err := llm.New(llm.Config{
		Model:     llm.Model{Default: "main", BaseURL: server.URL},
		Providers: map[string]llm.Provider{"other": {BaseURL: server.URL}},
		Prices:    map[string]llm.Price{"job-model": {Input: 1000, Output: 1000}},
		Getenv:    func(string) string { return "" },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	set, err := settings(t, yaml)
	if err != nil {
		t.Fatal(err)
	}
	r.config = Config{
		Settings: set, Task: "Qualify the lead.", Model: "job-model", Complete: client.Complete,
		Redact:    func(text string) string { return strings.ReplaceAll(text, "hunter2", "***") },
		OnFinding: func(f Finding) { r.lock.Lock(); defer r.lock.Unlock(); r.findings = append(r.findings, f) },
		OnGate:    func(d GateDecision) { r.lock.Lock(); defer r.lock.Unlock(); r.gates = append(r.gates, d) },
	}
	for _, f := range change {
		f(&r.config)
	}
	r.Session = New(r.config)
	t.Cleanup(r.Close)
	return r
}

func respond(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "application/json")
	if text == refuse {
		http.Error(w, `{"error":{"message":"no thanks"}}`, http.StatusBadRequest)
		return
	}
	message := map[string]any{"role": "assistant", "content": text}
	if names, ok := strings.CutPrefix(text, callPrefix); ok {
		var calls []any
		for name := range strings.SplitSeq(names, ",") {
			calls = append(calls, map[string]any{"type": "function", "function": map[string]string{"name": name, "arguments": `{"path":"a.txt"}`}})
		}
		message = map[string]any{"role": "assistant", "tool_calls": calls}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{
		"choices": []any{map[string]any{"message": message, "finish_reason": "stop"}},
		"usage":   map[string]int{"prompt_tokens": 90, "completion_tokens": 10},
	})
}

// turn observes a reply and waits for its reviews, without ending anything.
func (r *rig) turn(text string) {
	r.Observe(Turn{Text: text})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waitBelow(r.t.Context(), 1, endingWait)
}

// finish has the agent give the same last reply until it is let go, and
// returns how often it was kept going.
func (r *rig) finish(text string) (steers int) {
	for ; steers < 20; steers++ {
		r.BeforeTurn(r.t.Context())
		r.Observe(Turn{Text: text})
		if r.Ending(r.t.Context()) == "" {
			break
		}
	}
	return steers
}

func (r *rig) sent() []request {
	r.lock.Lock()
	defer r.lock.Unlock()
	return slices.Clone(r.requests)
}

func (r *rig) accepted() (all []Finding) {
	return slices.DeleteFunc(slices.Clone(r.findings), func(f Finding) bool { return !f.Accepted })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.600q", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in %.600q", part, text)
		}
	}
}

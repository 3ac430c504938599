package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Request is what the stand-in model was asked.
type Request struct {
	Model    string
	Messages []struct{ Role, Content string }
	Tools    []struct{ Function struct{ Name string } }
	Stream   bool
	Body     string          `json:"-"`
	Context  context.Context `json:"-"` // ends when the caller hangs up
}

// Turn counts the model's earlier replies in this conversation.
func (r Request) Turn() (n int) {
	for _, m := range r.Messages {
		if m.Role == "assistant" {
			n++
		}
	}
	return n
}

// User is the first user message.
func (r Request) User() string { return r.Messages[1].Content }

// Last is the text of the last message.
func (r Request) Last() string { return r.Messages[len(r.Messages)-1].Content }

// Field returns the value of one of an item's fields.
func (r Request) Field(name string) string {
	_, rest, _ := strings.Cut(r.User(), "\n"+name+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Reply is the model's answer. Each uses 100 input and 10 output tokens.
type Reply struct {
	Text   string
	Calls  []Call
	Status int // if set, an HTTP error with Text as its message
}

// Call is a tool call. Args is encoded as JSON.
type Call struct {
	Name string
	Args any
}

// Args are a call's arguments.
type Args = map[string]any

// Say is a reply of text.
func Say(text string) Reply { return Reply{Text: text} }

// Use is a reply of one call.
func Use(name string, args any) Reply { return Reply{Calls: []Call{{name, args}}} }

// Script answers turn N with reply N, and later turns with the last.
func Script(replies ...Reply) func(Request) Reply {
	return func(r Request) Reply { return replies[min(r.Turn(), len(replies)-1)] }
}

// Model is an OpenAI-compatible server on loopback.
type Model struct {
	URL      string
	mu       sync.Mutex
	requests []Request
}

// NewModel serves until the test ends. answer is called from many goroutines.
func NewModel(t testing.TB, answer func(Request) Reply) *Model {
	m := &Model{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		req := Request{Body: string(body), Context: r.Context()}
		if err := json.Unmarshal(body, &req); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest) // a killed caller leaves half a body
			return
		}
		m.mu.Lock()
		m.requests = append(m.requests, req)
		m.mu.Unlock()
		respond(w, req, answer(req))
	}))

	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.URL = server.URL + "/v1"
	return m
}

func respond(w http.ResponseWriter, req Request, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	if reply.Status != 0 {
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(reply.Status)
		_ = json.NewEncoder(w).Encode(Args{"error": Args{"message": reply.Text}})
		return
	}

	message := Args{"role": "assistant", "content": reply.Text}
	finish := "stop"
	var calls []Args
	for i, call := range reply.Calls {
		args, _ := json.Marshal(call.Args)
		calls = append(calls, Args{"index": i, "id": fmt.Sprintf("call_%d_%d", req.Turn(), i), "type": "function", "function": Args{"name": call.Name, "arguments": string(args)}})
		message["tool_calls"] = calls
		finish = "tool_calls"
	}

	key := "message"
	format := "%s"
	if req.Stream {
		key = "delta"
		format = "data: %s\n\ndata: [DONE]\n\n"
		w.Header().Set("Content-Type", "text/event-stream")
	}
	body, _ := json.Marshal(Args{"model": req.Model, "choices": []Args{{key: message, "finish_reason": finish}}, "usage": Args{"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}})
	fmt.Fprintf(w, format, body)
}

// Config is the part of config.yaml that makes this the default model, named "agent".
func (m *Model) Config() string { return "model: {default: agent, base_url: \"" + m.URL + "\"}\n" }

// Requests returns what was asked so far.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Receiver is a webhook's other end, on loopback.
type Receiver struct {
	URL    string
	mu     sync.Mutex
	bodies []string
}

// NewReceiver records each body, and then lets answer, if any, reply.
func NewReceiver(t testing.TB, answer http.HandlerFunc) *Receiver {
	rec := &Receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		rec.mu.Lock()
		rec.bodies = append(rec.bodies, string(body))
		rec.mu.Unlock()
		if answer != nil {
			answer(w, r)
		}
	}))

	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	rec.URL = server.URL
	return rec
}

// Bodies returns what has arrived so far.
func (r *Receiver) Bodies() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

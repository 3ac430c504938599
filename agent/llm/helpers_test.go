package llm

import (
	"errors"
	"math"
	"net/http"
	"testing"
)

var allKinds = []error{ErrBadKey, ErrQuota, ErrUnknownModel, ErrUnavailable, ErrContextTooLong, ErrRefused, ErrBadToolCall, ErrNoTools}

// wantKind checks that err is of this kind and no other. A nil kind is a plain failure.
func wantKind(t *testing.T, err, want error) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %v", want)
	}
	for _, kind := range allKinds {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Fatalf("got %q, want the kind %v", err, want)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantUSD(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 1e-12 {
		t.Errorf("%s: got $%g, want $%g", what, got, want)
	}
}

func sayText(text string) http.HandlerFunc {
	return say(200, `{"choices":[{"message":{"content":`+string(marshal(text))+`},"finish_reason":"stop"}]}`)
}

func sayError(status int, message string, header ...string) http.HandlerFunc {
	return say(status, `{"error":{"message":`+string(marshal(message))+`}}`, header...)
}

func askWithTools(text string) Request {
	req := ask(text)
	req.Tools = []Tool{{Name: "read_file"}, {Name: "submit_result"}}
	return req
}

// afterACall is a conversation whose last message is a tool's result.
func afterACall() Request {
	req := askWithTools("hi")
	req.Messages = append(req.Messages,
		Message{Role: RoleAssistant, ToolCalls: []ToolCall{{ID: "functions.read_file:0", Name: "read_file", Arguments: `{"path":"a"}`}}},
		Message{Role: RoleTool, ToolCallID: "functions.read_file:0", Content: "forty"})
	return req
}

func speaking(mode string) func(*Config) {
	return func(cfg *Config) { cfg.Model.APIMode = mode }
}

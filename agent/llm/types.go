// Package llm calls language models: any OpenAI-compatible server or
// Anthropic's own API, with retries and fallbacks, or a scripted stand-in.
package llm

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// The roles of a Message.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// The kinds of failure that a caller treats differently. Test with errors.Is.
var (
	// These three need a person, and would fail any other conversation too.
	ErrBadKey       = errors.New("the key was refused")
	ErrQuota        = errors.New("the quota is spent")
	ErrUnknownModel = errors.New("unknown model")

	// ErrUnavailable is an outage or a throttle that did not lift: the
	// provider's trouble, and no fault of the conversation.
	ErrUnavailable = errors.New("the provider is unavailable")

	// ErrContextTooLong means that a shorter conversation may be accepted.
	ErrContextTooLong = errors.New("the conversation is too long for the model")
	// ErrRefused means that the model or a guardrail declined this conversation.
	ErrRefused = errors.New("the request was refused for its content")
	// ErrBadToolCall means that the model, asked several times, kept writing its
	// tool call as text or in a form that the server could not read.
	ErrBadToolCall = errors.New("the model did not make a proper tool call")
	// ErrNoTools means that the server takes no tools for this model.
	ErrNoTools = errors.New("the model takes no tools")
)

// Message is one turn of a conversation. It round-trips through JSON.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content,omitempty"`
	Reasoning  string     `json:"reasoning,omitempty"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	// Echo holds fields that the provider wants back in later requests.
	Echo *Echo `json:"echo,omitempty"`
}

// Echo is opaque to callers: keep it with its Message.
type Echo struct {
	// Provider is the only one that gets these fields; others refuse them.
	Provider string                     `json:"provider"`
	Fields   map[string]json.RawMessage `json:"fields,omitempty"`
	// Calls holds the extra fields of tool calls, by the call's ID.
	Calls map[string]json.RawMessage `json:"calls,omitempty"`
	// Items holds a reply's output items in the Responses API, or its content
	// blocks in Anthropic's.
	Items []json.RawMessage `json:"items,omitempty"`
}

// ToolCall is a model's request to run a tool. ID is unique in its
// conversation. Arguments is never empty, but may be invalid JSON.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Tool describes a tool to the model. Parameters is a JSON Schema.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

// Usage is what a request consumed.
type Usage struct {
	// InputTokens includes CachedTokens.
	InputTokens  int64 `json:"input_tokens"`
	CachedTokens int64 `json:"cached_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// USD means nothing unless Priced is set.
	USD    float64 `json:"usd"`
	Priced bool    `json:"priced"`
	// Estimated means that the server sent no counts.
	Estimated bool `json:"estimated,omitempty"`
}

// Request is one call of a model.
type Request struct {
	// Model is "" for the default, MODEL, or PROVIDER/MODEL.
	Model       string
	Messages    []Message
	Tools       []Tool
	MaxTokens   int
	Temperature *float64
	// Stream, if set, gets the reply's text as it arrives.
	Stream func(text string)
	// Watch, if set, is called before and after each attempt.
	Watch func(Attempt)
	// Schema, if set, is a JSON Schema that the reply's text should fit. Servers
	// enforce only part of it, or none, so the caller must still check the reply.
	Schema json.RawMessage
	// Meter, if set, is called before each attempt, once it is free to go. Its
	// error ends Complete. Otherwise settle is called once, with what that
	// attempt was billed.
	Meter func(ctx context.Context, e Estimate) (settle func(Usage), err error)
}

// Estimate is a cautious guess at what an attempt will cost. Its prices are
// zero for a model that has none.
type Estimate struct {
	InputTokens int64
	// MaxTokens is the limit on the reply, or 0 if that is left to the server.
	MaxTokens int
	// InputUSD is the price of InputTokens, with none read from a cache.
	InputUSD          float64
	USDPerOutputToken float64
}

// Reply is a model's answer. With an error, Usage still holds what was billed.
type Reply struct {
	Message      Message
	FinishReason string
	// Model is the name that was asked of Provider, which may be a fallback.
	Model    string
	Provider string
	Usage    Usage
	// CutOff means that the reply ended early: its tool calls must not run.
	CutOff bool
	// Warning is a doubt about a reply that a person should hear, with its repair.
	Warning string
}

// Attempt describes one try at a provider to Request.Watch.
type Attempt struct {
	// Number counts from 1 across retries and fallbacks.
	Number                            int
	Provider, Model, BaseURL, APIMode string
	Messages, Tools, MaxTokens        int
	ApproxInputTokens                 int64

	// Done is false before the attempt. The fields below it are set after.
	Done     bool
	Duration time.Duration
	// Status is the HTTP status, or 0 if there was none.
	Status int
	// ResponseModel is the model that the server says it used.
	ResponseModel string
	Reply         Reply
	Err           error
	// Retryable means that Err is of a kind that is tried again.
	Retryable bool
}

package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	anthropicVersion = "2023-06-01"
	// defaultAnthropicMaxTokens stands in for max_tokens, which this API requires.
	defaultAnthropicMaxTokens = 8192
)

// notInCallID matches what other providers put in a call's id, and this API refuses.
var notInCallID = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

type anthropicRequest struct {
	MaxTokens int                `json:"max_tokens"`
	Tools     []json.RawMessage  `json:"tools,omitempty"`
	System    []json.RawMessage  `json:"system,omitempty"`
	Messages  []anthropicMessage `json:"messages"`
	Stream    bool               `json:"stream,omitempty"`
}

type anthropicMessage struct {
	Role    string            `json:"role"`
	Content []json.RawMessage `json:"content"`
}

type anthropicTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
}

// contentBlock is a text, a tool call or a tool's result.
type contentBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   string          `json:"content,omitempty"`
}

// anthropic speaks Anthropic's Messages API.
func (x *exchange) anthropic(ctx context.Context) (Reply, error) {
	address := x.base + "/messages"
	if x.quirks.has(addV1) {
		address = x.base + "/v1/messages"
	}
	for _, t := range x.req.Tools {
		if len(t.Parameters) > 0 && !json.Valid(t.Parameters) {
			return Reply{}, x.fail(nil, "the request cannot be written: the schema of the tool "+t.Name+" is not JSON", "")
		}
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(marshal(x.anthropicRequest())))
	if err != nil {
		return Reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Anthropic-Version", anthropicVersion)
	if x.key != "" {
		request.Header.Set("X-Api-Key", x.key)
	}

	response, err := x.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	if x.streaming() {
		if err := x.streamAnthropic(response.Body); err != nil {
			return Reply{}, err
		}
	}
	return x.readAnthropic()
}

// anthropicMaxTokens leaves room for a thinking budget, which must be the smaller of the two.
func (x *exchange) anthropicMaxTokens() int {
	limit := cmp.Or(x.req.MaxTokens, defaultAnthropicMaxTokens)
	budget := int(x.extra.Get("thinking.budget_tokens").Int())
	if limit <= budget {
		return limit + budget
	}
	return limit
}

func (x *exchange) anthropicRequest() anthropicRequest {
	x.setSampling()
	if len(x.req.Schema) > 0 && !x.quirks.has(noJSONSchema) {
		x.set("output_config.format", map[string]any{"type": "json_schema", "schema": x.replySchema()})
	}

	r := anthropicRequest{MaxTokens: x.req.MaxTokens, Stream: x.req.Stream != nil}
	for _, t := range x.req.Tools {
		r.Tools = append(r.Tools, marshal(anthropicTool{t.Name, t.Description, x.toolSchema(t)}))
	}
	for _, m := range x.messages() {
		switch m.Role {
		case RoleSystem:
			r.System = append(r.System, textBlocks(m.Content)...)
		case RoleAssistant:
			r.add(RoleAssistant, assistantBlocks(m, x.echo(m).Items)...)
		case RoleTool:
			r.add(RoleUser, marshal(contentBlock{Type: "tool_result", ToolUseID: anthropicCallID(m.ToolCallID), Content: m.Content}))
		default:
			r.add(RoleUser, textBlocks(m.Content)...)
		}
	}

	if !x.quirks.has(noCacheMarks) {
		r.markForCache(cmp.Or(x.extra.Get("cache_control").Raw, `{"type":"ephemeral"}`))
	}
	return r
}

// add joins turns of one role, since all results of a turn's calls must be in one message.
func (r *anthropicRequest) add(role string, blocks ...json.RawMessage) {
	if len(blocks) == 0 {
		return
	}
	if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != role {
		r.Messages = append(r.Messages, anthropicMessage{Role: role})
	}
	last := &r.Messages[len(r.Messages)-1]
	last.Content = append(last.Content, blocks...)
}

// markForCache marks the end of what a job's items share, which is its tools and
// system prompt. From the second turn on it also marks the conversation's end. A
// write costs extra, and many items are done in one turn.
func (r *anthropicRequest) markForCache(mark string) {
	markLast := func(blocks []json.RawMessage) {
		if len(blocks) > 0 {
			last := &blocks[len(blocks)-1]
			*last = json.RawMessage(setRaw(string(*last), "cache_control", mark))
		}
	}

	if len(r.System) > 0 {
		markLast(r.System)
	} else {
		markLast(r.Tools)
	}
	if len(r.Messages) > 1 {
		markLast(r.Messages[len(r.Messages)-1].Content)
	}
}

// textBlocks returns no block for blank text, which the API refuses.
func textBlocks(text string) []json.RawMessage {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return []json.RawMessage{marshal(contentBlock{Type: "text", Text: text})}
}

// assistantBlocks gives a message back as the blocks that it came in, since
// thinking is signed and must return whole and in place. One that came from
// elsewhere is built anew.
func assistantBlocks(m Message, kept []json.RawMessage) (blocks []json.RawMessage) {
	calls := m.ToolCalls
	hasText := false
	for _, raw := range kept {
		switch gjson.GetBytes(raw, "type").Str {
		case "tool_use":
			if len(calls) > 0 {
				blocks = append(blocks, callBlock(calls[0]))
				calls = calls[1:]
			}
		case "text":
			text := textBlocks(gjson.GetBytes(raw, "text").Str)
			hasText = hasText || len(text) > 0
			blocks = append(blocks, text...)
		default:
			blocks = append(blocks, raw)
		}
	}

	if !hasText {
		blocks = append(blocks, textBlocks(m.Content)...)
	}
	for _, c := range calls {
		blocks = append(blocks, callBlock(c))
	}
	return blocks
}

func callBlock(c ToolCall) json.RawMessage {
	return marshal(contentBlock{Type: "tool_use", ID: anthropicCallID(c.ID), Name: c.Name, Input: json.RawMessage(wireArguments(c))})
}

func anthropicCallID(id string) string { return notInCallID.ReplaceAllString(id, "_") }

// anthropicReasons gives its stop reasons the names that callers and hooks know.
var anthropicReasons = map[string]string{
	"end_turn":                      "stop",
	"stop_sequence":                 "stop",
	"tool_use":                      "tool_calls",
	"max_tokens":                    "length",
	"model_context_window_exceeded": "length",
}

func (x *exchange) readAnthropic() (Reply, error) {
	reason := x.body.Get("stop_reason").Str
	content := x.body.Get("content")
	if !content.IsArray() && reason != "refusal" {
		return Reply{}, x.fail(ErrUnavailable, "the answer holds no message: "+x.body.Raw, "")
	}
	x.refusal = x.body.Get("stop_details.explanation").Str

	m := Message{Echo: &Echo{Provider: x.name}}
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "text":
			m.Content += block.Get("text").Str
		case "thinking":
			m.Reasoning += block.Get("thinking").Str
		case "tool_use":
			m.ToolCalls = append(m.ToolCalls, ToolCall{
				ID:        block.Get("id").String(),
				Name:      block.Get("name").Str,
				Arguments: block.Get("input").String(),
			})
		}
		m.Echo.Items = append(m.Echo.Items, compact(block))
	}
	return Reply{Message: m, FinishReason: cmp.Or(anthropicReasons[reason], reason)}, nil
}

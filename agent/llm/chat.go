package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	openai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"
)

// notEchoed are the fields of a reply that we send back in our own form, or that
// only describe how it was made.
var notEchoed = []string{
	"role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio", "name",
	"channel", "token_id", "executed_tools",
}

// chat speaks the Chat Completions API.
func (x *exchange) chat(ctx context.Context) (Reply, error) {
	var err error
	if x.req.Stream == nil {
		_, err = x.api().CreateChatCompletion(ctx, x.chatRequest())
	} else {
		err = x.streamChat(ctx, x.chatRequest())
	}
	if err != nil {
		return Reply{}, err
	}
	return x.readChat()
}

func (x *exchange) readChat() (Reply, error) {
	choice := x.body.Get("choices.0")
	sent := choice.Get("message")
	reply := Reply{FinishReason: choice.Get("finish_reason").Str}
	if !sent.IsObject() {
		// Gemini sends only the reason when it has withheld the message.
		if err := x.checkAnswer(reply); err != nil {
			return Reply{}, err
		}
		return Reply{}, x.fail(ErrUnavailable, "the answer holds no message: "+x.body.Raw, "")
	}

	content := sent.Get("content")
	x.refusal = cmp.Or(strings.TrimSpace(sent.Get("refusal").Str), refusalIn(content))
	m := &reply.Message
	m.Content = textOf(content)
	m.Reasoning = cmp.Or(sent.Get("reasoning_content").Str, sent.Get("reasoning").Str)
	m.Echo = &Echo{
		Provider: x.name,
		Fields:   otherFields(sent, notEchoed...),
		Calls:    map[string]json.RawMessage{},
	}

	for i, c := range sent.Get("tool_calls").Array() {
		m.ToolCalls = append(m.ToolCalls, readCall(c.Get("id").String(), c.Get("function")))
		if fields := otherFields(c, "id", "type", "function", "index"); fields != nil {
			m.Echo.Calls[strconv.Itoa(i)] = marshal(fields)
		}
	}
	if legacy := sent.Get("function_call"); m.ToolCalls == nil && legacy.Get("name").Str != "" {
		m.ToolCalls = []ToolCall{readCall("", legacy)}
	}
	return reply, nil
}

// readCall takes arguments that are an object as well as those that are a string.
func readCall(id string, function gjson.Result) ToolCall {
	return ToolCall{ID: id, Name: function.Get("name").Str, Arguments: function.Get("arguments").String()}
}

func (x *exchange) chatRequest() openai.ChatCompletionRequest {
	x.setSampling()
	r := openai.ChatCompletionRequest{ResponseFormat: x.chatFormat()}
	if x.quirks.has(useMaxCompletionTokens) {
		r.MaxCompletionTokens = x.req.MaxTokens
	} else {
		r.MaxTokens = x.req.MaxTokens //nolint:staticcheck // many servers know no other name
	}

	var messages []string
	for _, m := range x.messages() {
		messages = append(messages, x.chatMessage(m))
	}
	x.patches = append(x.patches, patch{"messages", []byte("[" + strings.Join(messages, ",") + "]")})

	for _, t := range x.req.Tools {
		r.Tools = append(r.Tools, openai.Tool{
			Type:     openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: x.toolSchema(t)},
		})
	}
	return r
}

// chatMessage writes m, with what the library's type lacks. Each message is edited by
// itself, since an edit of the whole request would read all the others too.
func (x *exchange) chatMessage(m Message) string {
	echo := x.echo(m)
	wire := openai.ChatCompletionMessage{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
	if x.quirks.has(needReasoning) && m.Role == RoleAssistant && echo.Fields["reasoning_content"] == nil {
		wire.ReasoningContent = " "
	}
	for _, c := range m.ToolCalls {
		wire.ToolCalls = append(wire.ToolCalls, openai.ToolCall{
			ID:       c.ID,
			Type:     openai.ToolTypeFunction,
			Function: openai.FunctionCall{Name: c.Name, Arguments: wireArguments(c)},
		})
	}

	text := string(marshal(wire))
	if m.Content == "" {
		text = setRaw(text, "content", `""`)
	}
	text = setFields(text, "", echo.Fields)
	if x.quirks.has(needSignature) && len(m.ToolCalls) > 0 && echo.Calls == nil {
		text = setRaw(text, "tool_calls.0.extra_content.google.thought_signature", `"skip_thought_signature_validator"`)
	}
	for i, c := range m.ToolCalls {
		text = setFields(text, fmt.Sprintf("tool_calls.%d.", i), otherFields(gjson.ParseBytes(echo.Calls[c.ID])))
	}
	return text
}

// chatFormat is not strict, since that would make every property required.
func (x *exchange) chatFormat() *openai.ChatCompletionResponseFormat {
	switch {
	case len(x.req.Schema) == 0 || x.quirks.has(noJSONMode):
		return nil
	case x.quirks.has(noJSONSchema):
		return &openai.ChatCompletionResponseFormat{Type: openai.ChatCompletionResponseFormatTypeJSONObject}
	}
	return &openai.ChatCompletionResponseFormat{
		Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
		JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: "result", Schema: x.replySchema()},
	}
}

// setFields adds fields to an object, below the path at. It keeps a fixed order, so that
// providers' prompt caches hit.
func setFields(object, at string, fields map[string]json.RawMessage) string {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		object = setRaw(object, at+escapeKey(key), string(fields[key]))
	}
	return object
}

// otherFields returns an object's fields that have a value and are not known.
func otherFields(object gjson.Result, known ...string) (fields map[string]json.RawMessage) {
	object.ForEach(func(key, value gjson.Result) bool {
		if key.Str != "" && value.Type != gjson.Null && !slices.Contains(known, key.Str) {
			if fields == nil {
				fields = map[string]json.RawMessage{}
			}
			fields[key.Str] = compact(value)
		}
		return true
	})
	return fields
}

package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	openai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"
)

// chat speaks the Chat Completions API.
func (x *exchange) chat(ctx context.Context) (Reply, error) {
	request := x.chatRequest()
	x.mend = mendChat
	var response openai.ChatCompletionResponse
	var err error
	if x.req.Stream == nil {
		response, err = x.api().CreateChatCompletion(ctx, request)
	} else if err = x.streamChat(ctx, request); err == nil || errors.Is(err, errNotStreamed) {
		err = json.Unmarshal(mendChat(x.body), &response)
	}
	if err != nil {
		return Reply{}, err
	}
	if len(response.Choices) == 0 {
		return Reply{}, x.fail(ErrUnavailable, "the answer holds no message: "+x.body.Raw, "")
	}
	choice := response.Choices[0]
	if choice.FinishReason == "error" || choice.FinishReason == "insufficient_system_resource" {
		return Reply{}, x.fail(ErrUnavailable, "the answer broke off with the reason "+string(choice.FinishReason), "")
	}

	raw := x.body.Get("choices.0.message")
	echo := &Echo{
		Provider: x.name, Calls: map[string]json.RawMessage{},
		Fields: otherFields(raw, "role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio", "name"),
	}
	for i, c := range raw.Get("tool_calls").Array() {
		if fields := otherFields(c, "id", "type", "function", "index"); fields != nil {
			echo.Calls[strconv.Itoa(i)] = marshal(fields)
		}
	}
	m := Message{Content: choice.Message.Content, Reasoning: choice.Message.ReasoningContent, Echo: echo}
	for _, c := range choice.Message.ToolCalls {
		m.ToolCalls = append(m.ToolCalls, ToolCall{ID: c.ID, Name: c.Function.Name, Arguments: c.Function.Arguments})
	}
	return Reply{Message: m, FinishReason: string(choice.FinishReason)}, nil
}

func (x *exchange) chatRequest() openai.ChatCompletionRequest {
	var r openai.ChatCompletionRequest
	x.setSampling()
	if x.quirks&useMaxCompletionTokens != 0 {
		r.MaxCompletionTokens = x.req.MaxTokens
	} else {
		r.MaxTokens = x.req.MaxTokens //nolint:staticcheck // many servers know no other name
	}
	for i, m := range x.req.Messages {
		at := fmt.Sprintf("messages.%d.", i)
		wire := openai.ChatCompletionMessage{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
		if m.Content == "" {
			x.set(at+"content", "")
		}
		echo := x.echo(m)
		x.setFields(at, echo.Fields)
		if x.quirks&needReasoning != 0 && m.Role == RoleAssistant && echo.Fields["reasoning_content"] == nil {
			wire.ReasoningContent = " "
		}
		if x.quirks&needSignature != 0 && len(m.ToolCalls) > 0 && echo.Calls == nil {
			x.set(at+"tool_calls.0.extra_content.google.thought_signature", "skip_thought_signature_validator")
		}
		for j, c := range m.ToolCalls {
			wire.ToolCalls = append(wire.ToolCalls, openai.ToolCall{
				ID: c.ID, Type: openai.ToolTypeFunction,
				Function: openai.FunctionCall{Name: c.Name, Arguments: wireArguments(c)},
			})
			x.setFields(fmt.Sprintf("%stool_calls.%d.", at, j), otherFields(gjson.ParseBytes(echo.Calls[c.ID])))
		}
		r.Messages = append(r.Messages, wire)
	}
	for _, t := range x.req.Tools {
		r.Tools = append(r.Tools, openai.Tool{
			Type:     openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: wireParameters(t)},
		})
	}
	if len(x.req.Schema) > 0 {
		r.ResponseFormat = &openai.ChatCompletionResponseFormat{
			Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: "result", Schema: x.req.Schema},
		}
	}
	return r
}

// setFields keeps a fixed order, so that providers' prompt caches hit.
func (x *exchange) setFields(at string, fields map[string]json.RawMessage) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		x.patches = append(x.patches, patch{at + escapeKey(key), fields[key]})
	}
}

// otherFields returns an object's fields that have a value and are not known.
func otherFields(object gjson.Result, known ...string) (fields map[string]json.RawMessage) {
	object.ForEach(func(key, value gjson.Result) bool {
		if key.Str != "" && value.Type != gjson.Null && !slices.Contains(known, key.Str) {
			if fields == nil {
				fields = map[string]json.RawMessage{}
			}
			fields[key.Str] = marshal(json.RawMessage(value.Raw))
		}
		return true
	})
	return fields
}

// mendChat rewrites a response with the types that go-openai insists on:
// arguments, ids and content as strings, and no field that we do not read.
func mendChat(body gjson.Result) []byte {
	type object = map[string]any
	m := body.Get("choices.0.message")
	if !m.IsObject() {
		return []byte("{}")
	}
	var calls []object
	add := func(id string, f gjson.Result) {
		calls = append(calls, object{"id": id, "function": object{"name": f.Get("name").Str, "arguments": f.Get("arguments").String()}})
	}
	for _, c := range m.Get("tool_calls").Array() {
		add(c.Get("id").String(), c.Get("function"))
	}
	if old := m.Get("function_call"); calls == nil && old.Get("name").Str != "" {
		add("", old)
	}
	return marshal(object{"choices": []object{{
		"finish_reason": body.Get("choices.0.finish_reason").Str,
		"message": object{
			"content":           cmp.Or(textOf(m.Get("content")), m.Get("refusal").Str),
			"reasoning_content": cmp.Or(m.Get("reasoning_content").Str, m.Get("reasoning").Str),
			"tool_calls":        calls,
		},
	}}})
}

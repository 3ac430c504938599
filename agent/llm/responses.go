package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	openai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// minOutputTokens is the least max_output_tokens that OpenAI accepts.
const minOutputTokens = 16

// respond speaks the Responses API, with nothing stored at the server.
func (x *exchange) respond(ctx context.Context) (Reply, error) {
	var err error
	if x.req.Stream == nil {
		_, err = x.api().CreateResponse(ctx, x.responseRequest())
	} else {
		err = x.streamResponse(ctx, x.responseRequest())
	}
	if err != nil {
		return Reply{}, err
	}
	return x.readResponse()
}

func (x *exchange) readResponse() (Reply, error) {
	var reply Reply
	output := x.body.Get("output")
	status := x.body.Get("status").Str
	switch {
	case status == "incomplete" && x.body.Get("incomplete_details.reason").Str == "content_filter":
		reply.FinishReason = "content_filter"
	case status == "incomplete":
		reply.FinishReason = "length"
	case !output.IsArray() || slices.Contains([]string{"failed", "cancelled", "queued", "in_progress"}, status):
		return Reply{}, x.fail(ErrUnavailable, "the response is not complete: "+x.body.Raw, "")
	}

	m := &reply.Message
	m.Echo = &Echo{Provider: x.name}
	hasFinal := output.Get(`#(phase=="final_answer")`).Exists()
	for _, item := range output.Array() {
		content := item.Get("content")
		kind := item.Get("type").Str
		switch {
		case kind == "reasoning", kind == "message" && hasFinal && item.Get("phase").Str == "commentary":
			m.Reasoning += cmp.Or(textOf(item.Get("summary")), textOf(content))
		case kind == "message":
			if m.Content != "" {
				m.Content += "\n\n"
			}
			m.Content += textOf(content)
			x.refusal += refusalIn(content)
		case kind == "function_call":
			m.ToolCalls = append(m.ToolCalls, readCall(item.Get("call_id").String(), item))
		}

		if item.Get("status").Str == "incomplete" {
			reply.FinishReason = cmp.Or(reply.FinishReason, "length")
		}
		m.Echo.Items = append(m.Echo.Items, compact(item))
	}

	// A reasoning item is refused without the item that followed it.
	if reply.FinishReason != "" || (m.Content == "" && len(m.ToolCalls) == 0) {
		m.Echo = nil
	}
	return reply, nil
}

// setResponseFormat is chatFormat for this API, which is strict unless told otherwise.
func (x *exchange) setResponseFormat() {
	switch {
	case len(x.req.Schema) == 0 || x.quirks.has(noJSONMode):
	case x.quirks.has(noJSONSchema):
		x.set("text.format.type", "json_object")
	default:
		x.set("text.format", map[string]any{"type": "json_schema", "name": "result", "strict": false, "schema": x.replySchema()})
	}
}

func (x *exchange) responseRequest() openai.CreateResponseRequest {
	x.setSampling()
	x.setResponseFormat()
	r := openai.CreateResponseRequest{Store: new(false)}
	if !x.quirks.has(noEncryptedReasoning) {
		r.Include = []openai.ResponseInclude{openai.ResponseIncludeReasoningEncryptedContent}
	}
	if x.req.MaxTokens > 0 {
		r.MaxOutputTokens = max(x.req.MaxTokens, minOutputTokens)
	}

	input := []any{}
	for i, m := range x.messages() {
		switch {
		case m.Role == RoleSystem && i == 0:
			r.Instructions = m.Content
		case m.Role == RoleTool:
			input = append(input, openai.ResponseFunctionCallOutput{Type: "function_call_output", CallID: m.ToolCallID, Output: m.Content})
		case m.Role == RoleAssistant:
			input = append(input, assistantItems(m, x.echo(m).Items)...)
		default:
			input = append(input, openai.ResponseInputMessage{Role: m.Role, Content: m.Content})
		}
	}
	r.Input = input

	for _, t := range x.req.Tools {
		tool := openai.NewResponseFunctionTool(openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: x.toolSchema(t)})
		// This API is strict by default, which would make optional arguments required.
		tool.Parameters["strict"] = false
		r.Tools = append(r.Tools, tool)
	}
	return r
}

// assistantItems gives a message back as the items that it came in, in their
// order. One that came from elsewhere, or has lost calls since, is built anew.
func assistantItems(m Message, kept []json.RawMessage) (items []any) {
	calls := m.ToolCalls
	for _, raw := range kept {
		if gjson.GetBytes(raw, "type").Str == "function_call" {
			if len(calls) == 0 {
				return assistantItems(m, nil)
			}
			// Both paths are plain keys of an object, so neither can fail.
			raw, _ = sjson.SetBytes(raw, "call_id", calls[0].ID)
			raw, _ = sjson.SetBytes(raw, "arguments", wireArguments(calls[0]))
			calls = calls[1:]
		}
		items = append(items, raw)
	}

	if len(kept) == 0 && m.Content != "" {
		items = append(items, openai.ResponseInputMessage{Role: RoleAssistant, Content: m.Content})
	}
	for _, c := range calls {
		items = append(items, openai.ResponseOutputItem{Type: "function_call", CallID: c.ID, Name: c.Name, Arguments: wireArguments(c)})
	}
	return items
}

package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	openai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"
)

// streamTail keeps the end of a stream. go-openai swallows an error event that
// follows a comment or an event's name, and reports a plain end in its place.
type streamTail struct {
	io.ReadCloser
	last []byte
}

func (t *streamTail) Read(p []byte) (int, error) {
	const kept = 256 << 10
	n, err := t.ReadCloser.Read(p)
	t.last = append(t.last, p[:n]...)
	t.last = t.last[max(0, len(t.last)-kept):]
	return n, err
}

// streamError returns the error event that ended a stream, or else err.
func (x *exchange) streamError(err error) error {
	for line := range bytes.Lines(x.tail.last) {
		event := gjson.ParseBytes(bytes.TrimPrefix(line, []byte("data:")))
		if event.IsObject() && errorIn(event).Exists() {
			x.body = event
			return x.rejection(event.Raw)
		}
	}
	return err
}

// streamChat passes text on as it comes, and leaves in x.body the response
// that the server would have sent whole.
func (x *exchange) streamChat(ctx context.Context, request openai.ChatCompletionRequest) error {
	if !x.quirks.has(noStreamUsage) {
		request.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	stream, err := x.api().CreateChatCompletionStream(ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	if !x.streaming() {
		return nil // the whole answer is in x.body
	}

	var message deltas
	var calls callDeltas
	answer := answerStream{send: x.req.Stream}
	var finish, nativeFinish, model, tier string
	usage := json.RawMessage("null")
	for {
		raw, err := stream.RecvRaw()
		if err != nil {
			err = x.streamError(err)
			if errors.Is(err, io.EOF) {
				break
			}
			return err
		}
		chunk := gjson.ParseBytes(raw)
		if errorIn(chunk).Exists() {
			x.body = chunk
			return x.rejection(chunk.Raw)
		}

		for _, path := range []string{"x_groq.usage", "usage"} {
			if counted := chunk.Get(path); counted.IsObject() {
				usage = json.RawMessage(counted.Raw)
			}
		}
		tier = cmp.Or(chunk.Get("service_tier").Str, tier)
		nativeFinish = cmp.Or(chunk.Get("choices.0.native_finish_reason").Str, nativeFinish)
		model = cmp.Or(model, chunk.Get("model").Str)
		finish = cmp.Or(chunk.Get("choices.0.finish_reason").Str, finish)

		delta := chunk.Get("choices.0.delta")
		answer.write(textOf(delta.Get("content")))
		message.add(delta)
		for _, c := range delta.Get("tool_calls").Array() {
			calls.add(c)
		}
	}

	// Some servers give no reason, but count the answer and close it properly.
	closed := string(usage) != "null" && bytes.Contains(x.tail.last, []byte("[DONE]"))
	if finish == "" && !closed {
		return x.fail(ErrUnavailable, "the stream ended before the answer did", "")
	}
	answer.end()

	whole := message.value()
	whole["tool_calls"] = calls.value()
	if fragments, ok := whole["reasoning_details"].([]json.RawMessage); ok {
		whole["reasoning_details"] = joinReasoning(fragments)
	}

	choice := map[string]any{"message": whole, "finish_reason": finish, "native_finish_reason": nativeFinish}
	x.body = gjson.ParseBytes(marshal(map[string]any{"model": model, "service_tier": tier, "usage": usage, "choices": []any{choice}}))
	return nil
}

// joinReasoning makes whole blocks of OpenRouter's streamed reasoning_details.
// A signature comes last, and is valid only beside all of the text that it signs.
func joinReasoning(fragments []json.RawMessage) []map[string]any {
	var blocks []*deltas
	var previous gjson.Result
	for _, raw := range fragments {
		fragment := gjson.ParseBytes(raw)
		kind := fragment.Get("type").Str
		continues := len(blocks) > 0 && kind != "reasoning.encrypted" && kind == previous.Get("type").Str &&
			fragment.Get("index").Int() == previous.Get("index").Int() && previous.Get("signature").Str == ""
		if !continues {
			blocks = append(blocks, &deltas{})
		}
		blocks[len(blocks)-1].add(fragment)
		previous = fragment
	}

	joined := []map[string]any{}
	for _, block := range blocks {
		joined = append(joined, block.value())
	}
	return joined
}

// wholeFields come in one piece, which some servers repeat in every chunk.
var wholeFields = []string{"id", "name", "role", "type", "format", "channel"}

// deltas joins the pieces of one object: strings and lists grow, and any other
// value replaces the last.
type deltas struct {
	text  map[string]*strings.Builder
	other map[string]any
}

func (d *deltas) add(piece gjson.Result) {
	if d.text == nil {
		d.text = map[string]*strings.Builder{}
		d.other = map[string]any{}
	}

	for name, value := range piece.ForEach {
		key := name.Str
		switch {
		case value.Type == gjson.Null:
		case key == "tool_calls" || key == "function": // callDeltas joins these
		case key == "content" || value.Type == gjson.String:
			d.addText(key, textOf(value))
		case value.IsArray():
			list, _ := d.other[key].([]json.RawMessage)
			for _, member := range value.Array() {
				list = append(list, json.RawMessage(member.Raw))
			}
			d.other[key] = list
		default:
			d.other[key] = json.RawMessage(value.Raw)
		}
	}
}

func (d *deltas) addText(key, text string) {
	if d.text[key] == nil {
		d.text[key] = &strings.Builder{}
	}
	if d.text[key].Len() == 0 || !slices.Contains(wholeFields, key) {
		d.text[key].WriteString(text)
	}
}

func (d *deltas) value() map[string]any {
	whole := map[string]any{}
	for key, text := range d.text {
		whole[key] = text.String()
	}
	for key, v := range d.other {
		whole[key] = v
	}
	return whole
}

// callDelta is one tool call of a stream, as far as it has come.
type callDelta struct {
	index          int64
	id             string
	call, function deltas
}

type callDeltas []*callDelta

// add finds a piece's call by its index. Some servers give every call the same
// index or none, so a new id starts a new call too.
func (cs *callDeltas) add(piece gjson.Result) {
	index := piece.Get("index").Int()
	id := piece.Get("id").String()

	var to *callDelta
	for _, c := range *cs {
		if c.index == index && (id == "" || id == c.id) {
			to = c
		}
	}
	if to == nil {
		to = &callDelta{index: index, id: id}
		*cs = append(*cs, to)
	}
	to.call.add(piece)
	to.function.add(piece.Get("function"))
}

func (cs callDeltas) value() (list []any) {
	for _, c := range cs {
		whole := c.call.value()
		whole["function"] = c.function.value()
		list = append(list, whole)
	}
	return list
}

// streamResponse is streamChat for the Responses API, whose last event holds
// the whole response.
func (x *exchange) streamResponse(ctx context.Context, request openai.CreateResponseRequest) error {
	stream, err := x.api().CreateResponseStream(ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	if !x.streaming() {
		return nil // the whole answer is in x.body
	}

	for {
		raw, err := stream.RecvRaw()
		if err != nil {
			return x.streamError(err)
		}
		event := gjson.ParseBytes(raw)
		switch openai.ResponseStreamEventType(event.Get("type").Str) {
		case openai.ResponseStreamEventOutputTextDelta:
			x.req.Stream(event.Get("delta").Str)
		case openai.ResponseStreamEventCompleted, openai.ResponseStreamEventIncomplete:
			x.body = event.Get("response")
			return nil
		case openai.ResponseStreamEventFailed:
			x.body = event.Get("response")
			return x.rejection(x.body.Raw)
		case openai.ResponseStreamEventError:
			x.body = event
			return x.rejection(event.Raw)
		}
	}
}

package llm

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

// streamAnthropic passes text on as it comes, and leaves in x.body the response
// that the server would have sent whole.
func (x *exchange) streamAnthropic(body io.Reader) error {
	message := "{}"
	// What was counted before a stream broke is billed all the same.
	defer func() { x.body = gjson.Parse(message) }()

	var blocks []*streamedBlock
	byIndex := map[int64]*streamedBlock{}
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxBody)
	for lines.Scan() {
		data, isData := strings.CutPrefix(lines.Text(), "data:")
		if !isData {
			continue
		}
		event := gjson.Parse(data)
		index := event.Get("index").Int()

		switch event.Get("type").Str {
		case "message_start":
			message = mergeFields(message, "", event.Get("message"))
		case "content_block_start":
			byIndex[index] = &streamedBlock{start: event.Get("content_block")}
			blocks = append(blocks, byIndex[index])
			x.req.Stream(event.Get("content_block.text").Str)
		case "content_block_delta":
			if block := byIndex[index]; block != nil {
				block.pieces.add(event.Get("delta"))
				x.req.Stream(event.Get("delta.text").Str)
			}
		case "message_delta":
			message = mergeFields(message, "", event.Get("delta"))
			message = mergeFields(message, "usage.", event.Get("usage"))
		case "error":
			x.body = event
			return x.rejection(event.Raw)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	if gjson.Get(message, "stop_reason").Str == "" {
		return x.fail(ErrUnavailable, "the stream ended before the answer did", "")
	}

	content := []json.RawMessage{}
	for _, block := range blocks {
		content = append(content, block.whole())
	}
	message = setRaw(message, "content", string(marshal(content)))
	return nil
}

// mergeFields copies the fields that have a value into object, below prefix.
func mergeFields(object, prefix string, fields gjson.Result) string {
	for key, value := range fields.ForEach {
		if value.Type != gjson.Null {
			object = setRaw(object, prefix+escapeKey(key.Str), value.Raw)
		}
	}
	return object
}

// streamedBlock is a content block whose text, signature or input comes in pieces.
type streamedBlock struct {
	start  gjson.Result
	pieces deltas
}

func (b *streamedBlock) whole() json.RawMessage {
	block := mergeFields("{}", "", b.start)
	for _, field := range []string{"text", "thinking", "signature", "content"} {
		if text := b.pieces.text[field]; text != nil {
			block = setRaw(block, field, string(marshal(b.start.Get(field).Str+text.String())))
		}
	}

	input := b.pieces.text["partial_json"]
	switch {
	case input == nil || input.Len() == 0:
	case isObject(input.String()):
		block = setRaw(block, "input", input.String())
	default: // cut off, so it is no JSON
		block = setRaw(block, "input", string(marshal(input.String())))
	}
	return json.RawMessage(block)
}

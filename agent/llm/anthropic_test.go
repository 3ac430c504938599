package llm

import (
	"net/http"
	"strings"
	"testing"
)

const (
	claudeHello = `{"type":"message","content":[{"type":"text","text":"hello"}],"stop_reason":"end_turn","usage":{"input_tokens":10,"output_tokens":2}}`

	thinkingBlock = `{"type":"thinking","thinking":"hm","signature":"sig"}`
	redactedBlock = `{"type":"redacted_thinking","data":"blob"}`
	toolUseBlock  = `{"type":"tool_use","id":"toolu_1","name":"read_file","input":{"path":"a"}}`
	claudeUsage   = `{"input_tokens":100,"cache_read_input_tokens":500,"cache_creation_input_tokens":400,"output_tokens":20}`
	cacheMark     = `{"type":"ephemeral"}`
)

func claudeError(status int, kind, message string) http.HandlerFunc {
	return say(status, `{"type":"error","error":{"type":"`+kind+`","message":"`+message+`"}}`)
}

func TestAnthropicConversation(t *testing.T) {
	whole := say(200, `{"type":"message","content":[`+thinkingBlock+`,`+redactedBlock+`,{"type":"text","text":"looking"},`+toolUseBlock+`],
		"stop_reason":"tool_use","usage":`+claudeUsage+`}`)
	start := func(index, block string) string {
		return `{"type":"content_block_start","index":` + index + `,"content_block":` + block + `}`
	}
	delta := func(index, fields string) string {
		return `{"type":"content_block_delta","index":` + index + `,"delta":{` + fields + `}}`
	}
	inPieces := events(
		`{"type":"message_start","message":{"type":"message","content":[],"usage":`+strings.Replace(claudeUsage, "20", "1", 1)+`}}`,
		start("0", `{"type":"thinking","thinking":""}`), delta("0", `"thinking":"h"`), delta("0", `"thinking":"m"`), delta("0", `"signature":"sig"`),
		start("1", redactedBlock), `{"type":"ping"}`,
		start("2", `{"type":"text","text":""}`), delta("2", `"text":"looking"`),
		start("3", `{"type":"tool_use","id":"toolu_1","name":"read_file","input":{}}`),
		delta("3", `"partial_json":"{\"path\""`), delta("3", `"partial_json":":\"a\"}"`),
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":null,"output_tokens":20}}`,
	)

	for name, step := range map[string]http.HandlerFunc{"whole": whole, "streamed": inPieces} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, step, say(200, claudeHello))
			c := connect(t, s, speaking(modeAnthropic), priced)
			req := askWithTools("hi")
			var shown string
			if name == "streamed" {
				req.Stream = func(text string) { shown += text }
			}

			reply := complete(t, c, req)
			m := stored(t, reply.Message)
			equal(t, "the text", m.Content, "looking")
			equal(t, "text was shown", shown == "looking", name == "streamed")
			equal(t, "the thinking", m.Reasoning, "hm")
			equal(t, "the call", m.ToolCalls[0], ToolCall{"toolu_1", "read_file", `{"path":"a"}`})
			equal(t, "input tokens", reply.Usage.InputTokens, 1000)
			wantUSD(t, "the cost", reply.Usage.USD, 0.0015)

			sent := s.requests[0]
			equal(t, "the path", sent.URL.Path, "/v1/messages")
			equal(t, "the key", sent.Header.Get("X-Api-Key"), testKey)
			equal(t, "the version", sent.Header.Get("Anthropic-Version"), anthropicVersion)
			s.expect(t, 0, "model", `"m"`, "max_tokens", "8192", "tools.0.input_schema.type", `"object"`,
				"system.0.cache_control", cacheMark, "messages.0.content", `[{"type":"text","text":"hi"}]`)

			req.Messages = append(req.Messages, m, Message{Role: RoleTool, ToolCallID: "toolu_1", Content: "forty"}, Message{Role: RoleUser, Content: "go on"})
			complete(t, c, req)
			s.expect(t, 1, "messages.1.content.0", thinkingBlock, "messages.1.content.1", redactedBlock, "messages.1.content.3", toolUseBlock,
				"messages.2.content.#.type", `["tool_result","text"]`, "messages.2.content.1.cache_control", cacheMark)
		})
	}
}

func TestAnthropicTakesAnotherProvidersTurns(t *testing.T) {
	s := serve(t, say(200, claudeHello))
	req := afterACall()
	req.MaxTokens = 256
	complete(t, connect(t, s, speaking(modeAnthropic), func(cfg *Config) {
		cfg.Model.ExtraBody = map[string]any{"thinking": map[string]any{"type": "enabled", "budget_tokens": 1024}}
	}), req)
	s.expect(t, 0, "messages.1.content.0.id", `"functions_read_file_0"`, "messages.2.content.0.tool_use_id", `"functions_read_file_0"`, "max_tokens", "1280")
}

func TestAnthropicFailures(t *testing.T) {
	for name, tc := range map[string]struct {
		step http.HandlerFunc
		want error
	}{
		"key":             {claudeError(401, "authentication_error", "invalid x-api-key"), ErrBadKey},
		"permission":      {claudeError(403, "permission_error", "no"), ErrBadKey},
		"model":           {claudeError(404, "not_found_error", "model: m"), ErrUnknownModel},
		"context":         {claudeError(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"), ErrContextTooLong},
		"overloaded":      {claudeError(529, "overloaded_error", "Overloaded"), ErrUnavailable},
		"in a stream":     {events(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), ErrUnavailable},
		"a broken stream": {events(`{"type":"message_start","message":{"content":[]}}`), ErrUnavailable},
		"refusal":         {say(200, strings.Replace(claudeHello, "end_turn", "refusal", 1)), ErrRefused},
	} {
		t.Run(name, func(t *testing.T) {
			shown, _, err := streamed(t, connect(t, serve(t, tc.step), speaking(modeAnthropic)))
			wantKind(t, err, tc.want)
			equal(t, "pieces shown", len(shown), 0)
		})
	}
}

func TestAnthropicAddressMayLackItsVersion(t *testing.T) {
	s := serve(t, claudeError(404, "not_found_error", "Not found"), say(200, claudeHello))
	c := connect(t, s, speaking(modeAnthropic), func(cfg *Config) { cfg.Model.BaseURL = s.URL + "/anthropic" })
	complete(t, c, ask("hi"))
	complete(t, c, ask("hi"))
	equal(t, "the first try", s.requests[0].URL.Path, "/anthropic/messages")
	equal(t, "later requests", s.requests[2].URL.Path, "/anthropic/v1/messages")

	_, err := New(Config{Model: Model{APIMode: modeAnthropic}, Getenv: func(name string) string { return map[string]string{defaultKeyEnv: testKey}[name] }})
	equal(t, "no address is refused", err != nil, true)
}

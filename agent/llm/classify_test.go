package llm

import (
	"net/http"
	"strings"
	"testing"
)

func TestErrorsGoByTheServersOwnWords(t *testing.T) {
	const lead = "My credit balance is too low, and I got an invalid API key for a model not found."
	choice := func(fields string) http.HandlerFunc { return say(200, `{"choices":[{`+fields+`}]}`) }

	for name, tc := range map[string]struct {
		step     http.HandlerFunc
		want     error
		requests int
	}{
		"a guardrail":            {sayError(403, "Request blocked: the pattern [API key] matched"), ErrRefused, 1},
		"an unexplained 403":     {sayError(403, "We cannot help with this text."), ErrRefused, 1},
		"a key's spending limit": {sayError(403, "Key limit exceeded"), ErrQuota, 1},
		"a region":               {sayError(403, "This country is not served"), ErrBadKey, 1},
		"a filtered prompt":      {say(400, `{"error":{"code":"content_filter","message":"no"}}`), ErrRefused, 1},
		"the lead in a field":    {say(400, `{"error":{"message":"bad","input":"insufficient credits"}}`), nil, 1},
		"the lead in quotes":     {sayError(400, "Cannot read 'I can't pay: insufficient credits' here"), nil, 1},
		"the lead, unmarked":     {sayError(400, "Cannot read this: "+lead), nil, 1},
		"a proxy's quotation":    {sayError(400, `Upstream: {"error": {"message": "prompt is too long: 9 tokens"}}`), ErrContextTooLong, 1},
		"too large for the rate": {sayError(429, "Request too large for m on tokens per min (TPM). See billing."), ErrContextTooLong, 1},
		"a failed generation":    {say(400, `{"error":{"code":"tool_use_failed","failed_generation":"`+lead+`"}}`), ErrBadToolCall, 3},
		"unreadable output":      {sayError(500, "Failed to parse input at pos 0: "+lead), ErrBadToolCall, 3},
		"a malformed call":       {choice(`"finish_reason":"function_call_filter: MALFORMED_FUNCTION_CALL"`), ErrBadToolCall, 3},
		"the same, by a router":  {choice(`"message":{},"finish_reason":"error","native_finish_reason":"MALFORMED_FUNCTION_CALL"`), ErrBadToolCall, 3},
		"a call as text":         {sayText(`<tool_call>{"name":"read_file"}</tool_call>`), ErrBadToolCall, 3},
		"a refusal":              {choice(`"message":{"refusal":"No."},"finish_reason":"stop"`), ErrRefused, 1},
		"recitation":             {choice(`"message":{"content":"Half a"},"finish_reason":"content_filter: RECITATION"`), ErrRefused, 1},
		"no tools, Ollama":       {sayError(400, "library/m does not support tools"), ErrNoTools, 1},
		"no tools, llama.cpp":    {sayError(500, "tools param requires --jinja flag"), ErrNoTools, 1},
		"no tools, vLLM":         {sayError(400, `"auto" tool choice requires --enable-auto-tool-choice`), ErrNoTools, 1},
		"no tools, OpenRouter":   {sayError(404, "No endpoints found that support tool use."), ErrNoTools, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, tc.step)
			reply, err := connect(t, s).Complete(t.Context(), askWithTools(lead))
			wantKind(t, err, tc.want)
			equal(t, "requests", s.count(), tc.requests)
			equal(t, "the text handed back", reply.Message.Content, "")
		})
	}
}

func TestAResponsesRefusalIsBilledAndNoAnswer(t *testing.T) {
	s := serve(t, say(200, `{"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"No."}]}],"usage":{"input_tokens":9}}`))
	reply, err := connect(t, s, speaking(modeResponses)).Complete(t.Context(), ask("hi"))
	wantKind(t, err, ErrRefused)
	equal(t, "input tokens", reply.Usage.InputTokens, 9)
}

func TestAnErrorEventEndsAStreamWithItsOwnKind(t *testing.T) {
	s := serve(t, say(200, "event: error\ndata: {\"error\":{\"code\":\"tool_use_failed\"}}\n\n", "Content-Type", "text/event-stream"))
	_, _, err := streamed(t, connect(t, s))
	wantKind(t, err, ErrBadToolCall)
}

func TestTooManyToolsAreCounted(t *testing.T) {
	req := ask("hi")
	req.Tools = make([]Tool, MaxTools+2)
	_, err := connect(t, serve(t, sayError(400, "Invalid 'tools': array too long."))).Complete(t.Context(), req)
	if err == nil || !strings.Contains(err.Error(), "the job has 130 tools") {
		t.Errorf("got %v", err)
	}
}

func TestAFallbacksLimitsAreNotTheModels(t *testing.T) {
	spare := serve(t, sayError(400, "m does not support tools"))
	plain := serve(t, say(200, hello))
	c := connect(t, serve(t, say(503, "")), func(cfg *Config) {
		cfg.Providers = map[string]Provider{"plain": {BaseURL: plain.URL, ToolCalls: new(false)}, "spare": {BaseURL: spare.URL}}
		cfg.Fallbacks = []Fallback{{Provider: "plain"}, {Provider: "spare"}}
	})

	_, err := c.Complete(t.Context(), askWithTools("hi"))
	wantKind(t, err, ErrUnavailable)
	equal(t, "requests to the fallback without tools", plain.count(), 0)

	req := askWithTools("hi")
	req.Model = "plain/m"
	complete(t, c, req)
	plain.expect(t, 0, "tools", "")
	equal(t, "CallsTools", c.CallsTools("plain/m"), false)
}

package llm

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestRequestCarriesWhatTheLibraryOmits(t *testing.T) {
	s := serve(t, say(200, hello))
	c := connect(t, s, func(cfg *Config) {
		cfg.Model.BaseURL += "/chat/completions?api-version=1"
		cfg.Model.MaxTokens = 100
		cfg.Model.ExtraHeaders = map[string]string{"X-Team": "sales"}
		cfg.Model.ExtraBody = map[string]any{"a.b": map[string]any{"c": 1}, "7": true}
	})
	req := ask("hi")
	req.Model, req.Temperature, req.MaxTokens = "gpt-5-mini", new(0.0), 500
	req.Tools = []Tool{{Name: "look"}}
	req.Messages = append(req.Messages,
		Message{Role: RoleAssistant, ToolCalls: []ToolCall{{ID: "a", Name: "look", Arguments: `{"cut`}}},
		Message{Role: RoleTool, ToolCallID: "a"})
	complete(t, c, req)
	s.expect(t, 0, "model", `"gpt-5-mini"`, "temperature", "0", "max_tokens", "100", `a\.b.c`, "1", "7", "true",
		"messages.3.content", `""`, "messages.2.tool_calls.0.function.arguments", `"{}"`, "tools.0.function.parameters.type", `"object"`)
	r := s.requests[0]
	if r.RequestURI != "/v1/chat/completions?api-version=1" || r.Header.Get("Authorization") != "Bearer "+testKey || r.Header.Get("X-Team") != "sales" {
		t.Errorf("got %s with %v", r.RequestURI, r.Header)
	}
}

func TestOddRepliesAreMended(t *testing.T) {
	for name, tc := range map[string]struct {
		choice string
		want   Message
		cutOff bool
	}{
		"arguments in every form": {choice: `"message":{"content":null,"tool_calls":[
			{"id":"a","function":{"name":"f","arguments":{"n":12345678901234567890}}},
			{"id":"b","function":{"name":"f","arguments":""}},
			{"id":"c","function":{"name":"f","arguments":null}},
			{"id":7,"function":{"name":"f","arguments":"\"{\\\"n\\\":1}\""}}]}`,
			want: Message{ToolCalls: []ToolCall{{"a", "f", `{"n":12345678901234567890}`}, {"b", "f", "{}"}, {"c", "f", "{}"}, {"7", "f", `{"n":1}`}}}},
		"missing and repeated ids": {choice: `"message":{"tool_calls":[{"function":{"name":"f"}},{"id":"x","function":{"name":"g"}},{"id":"x","function":{"name":"h"}},{"id":"old","function":{"name":"i"}}]}`,
			want: Message{ToolCalls: []ToolCall{{"call00002", "f", "{}"}, {"x", "g", "{}"}, {"call00004", "h", "{}"}, {"call00005", "i", "{}"}}}},
		"content in parts": {choice: `"message":{"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"a"},{"type":"text","text":"b"}]}`, want: Message{Content: "ab"}},
		"thinking in text": {choice: `"message":{"content":"<think>hm</think>\n\nyes"}`, want: Message{Content: "yes", Reasoning: "hm"}},
		"empty":            {choice: `"message":{"content":""},"finish_reason":"stop"`},
		"about a timeout":  {choice: `"message":{"content":"The backup timed out."}`, want: Message{Content: "The backup timed out."}},
		"cut off": {choice: `"finish_reason":"length","message":{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{\"p"}}]}`,
			want: Message{ToolCalls: []ToolCall{{"a", "f", `{"p`}}}, cutOff: true},
	} {
		t.Run(name, func(t *testing.T) {
			req := ask("hi")
			req.Messages = append(req.Messages, Message{Role: RoleAssistant, ToolCalls: []ToolCall{{ID: "old"}}})
			reply := complete(t, connect(t, serve(t, say(200, `{"id":1,"created":1.5,"error":null,"choices":[{`+tc.choice+`}]}`))), req)
			if tc.want.Role = RoleAssistant; !reflect.DeepEqual(reply.Message, tc.want) || reply.CutOff != tc.cutOff {
				t.Errorf("got %+v", reply)
			}
			if u := reply.Usage; !u.Estimated || u.InputTokens == 0 || u.OutputTokens == 0 || u.Priced {
				t.Errorf("usage is %+v, want an estimate with no price", u)
			}
		})
	}
}

func stored(t *testing.T, m Message) (back Message) {
	t.Helper()
	if err := json.Unmarshal(marshal(m), &back); err != nil || !reflect.DeepEqual(m, back) {
		t.Fatalf("%+v came back as %+v: %v", m, back, err)
	}
	return back
}

func TestReasoningGoesBackToItsProviderOnly(t *testing.T) {
	s := serve(t, say(200, `{"choices":[{"message":{"reasoning_content":"hm","reasoning_details":[ {"data":"x"} ],"refusal":null,
		"tool_calls":[{"function":{"name":"f"},"extra_content":{"google":{"thought_signature":"sig"}}}]}}]}`), say(200, hello))
	c := connect(t, s, func(cfg *Config) { cfg.Providers = map[string]Provider{"other": {BaseURL: s.URL}} })
	req := ask("hi")
	m := stored(t, complete(t, c, req).Message)
	if m.Reasoning != "hm" {
		t.Errorf("reasoning is %q", m.Reasoning)
	}
	req.Messages = append(req.Messages, m)
	complete(t, c, req)
	s.expect(t, 1, "messages.2.reasoning_content", `"hm"`, "messages.2.reasoning_details", `[{"data":"x"}]`,
		"messages.2.tool_calls.0.extra_content.google.thought_signature", `"sig"`, "messages.2.refusal", "")
	req.Model = "other/m"
	complete(t, c, req)
	s.expect(t, 2, "messages.2.reasoning_content", "", "messages.2.tool_calls.0.extra_content", "")
	if got := s.requests[2].Header.Get("Authorization"); got != "" {
		t.Errorf("another provider got the key: %s", got)
	}
}

func TestRefusedParametersAreLearned(t *testing.T) {
	s := serve(t,
		say(400, `{"error":{"message":"Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}}`),
		say(400, `{"error":{"message":"Unsupported value: 'temperature' cannot be 0."}}`),
		say(400, `{"error":{"message":"property 'reasoning' is unsupported"}}`),
		say(200, hello))
	c := connect(t, s)
	req := ask("hi")
	req.MaxTokens, req.Temperature = 50, new(0.0)
	req.Messages = append(req.Messages, Message{Role: RoleAssistant, Echo: &Echo{Provider: mainProvider, Fields: map[string]json.RawMessage{"reasoning": []byte(`"hm"`)}}})
	complete(t, c, req)
	complete(t, c, req)
	s.expect(t, 4, "max_tokens", "", "max_completion_tokens", "50", "temperature", "", "messages.2.reasoning", "")
}

func TestAnotherModelsTurnsGetPlaceholders(t *testing.T) {
	for refusal, path := range map[string]string{
		"reasoning_content must be passed back":   "messages.2.reasoning_content",
		"the call is missing a thought_signature": "messages.2.tool_calls.0.extra_content.google.thought_signature",
	} {
		s := serve(t, say(400, `{"error":{"message":"`+refusal+`"}}`), say(200, hello))
		req := ask("hi")
		req.Messages = append(req.Messages, Message{Role: RoleAssistant, ToolCalls: []ToolCall{{ID: "a", Name: "f"}}})
		complete(t, connect(t, s), req)
		if s.bodies[0].Get(path).Exists() || s.bodies[1].Get(path).Str == "" {
			t.Errorf("sent %v", s.bodies)
		}
	}
}

func TestUsageIsPricedAndKeptWithAnError(t *testing.T) {
	prices := func(cfg *Config) { cfg.Prices = map[string]Price{"m": {Input: 2, CachedInput: new(1.0), Output: 10}} }
	thinking := `{"choices":[{"message":{"content":"x"}}],"usage":{"prompt_tokens":1000,"completion_tokens":10,"total_tokens":1100,"prompt_tokens_details":{"cached_tokens":400}}}`
	u := complete(t, connect(t, serve(t, say(200, thinking)), prices), ask("hi")).Usage
	equal(t, "input tokens", u.InputTokens, 1000)
	equal(t, "cached tokens", u.CachedTokens, 400)
	equal(t, "output tokens", u.OutputTokens, 100)
	equal(t, "priced", u.Priced, true)
	wantUSD(t, "the cost", u.USD, 0.0026)

	broken := `{"choices":[{"error":{"code":502,"message":"gone"}}],"usage":{"prompt_tokens":7,"completion_tokens":1}}`
	reply, err := connect(t, serve(t, say(200, broken)), prices).Complete(t.Context(), ask("hi"))
	if err == nil || reply.Usage.InputTokens != 7*(MaxRetries+1) || !reply.Usage.Priced {
		t.Errorf("got %+v, %v", reply.Usage, err)
	}
}

func streamed(t *testing.T, c *Client) (pieces []string, reply Reply, err error) {
	req := ask("hi")
	req.Stream = func(text string) { pieces = append(pieces, text) }
	reply, err = c.Complete(t.Context(), req)
	return pieces, reply, err
}

func TestStream(t *testing.T) {
	delta := func(d string) string { return `{"choices":[{"delta":` + d + `}]}` }
	pieces, reply, err := streamed(t, connect(t, serve(t, events(`{"error":{"message":"busy","code":503}}`), events(
		delta(`{"role":"assistant","reasoning_content":"h"}`), delta(`{"reasoning_content":"m","content":"a"}`), delta(`{"content":"b"}`),
		delta(`{"tool_calls":[{"index":0,"id":"1","function":{"name":"f","arguments":"{\"x\""}}]}`),
		delta(`{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]}`),
		delta(`{"tool_calls":[{"id":"2","function":{"name":"g","arguments":{"y":2}}}]}`),
		`{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}`, `{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":4}}`, "[DONE]"))))
	m := reply.Message
	equal(t, "the error", err, nil)
	equal(t, "the streamed pieces", strings.Join(pieces, "|"), "a|b")
	equal(t, "the text", m.Content, "ab")
	equal(t, "the thinking", m.Reasoning, "hm")
	equal(t, "output tokens", reply.Usage.OutputTokens, 4)
	if !reflect.DeepEqual(m.ToolCalls, []ToolCall{{"1", "f", `{"x":1}`}, {"2", "g", `{"y":2}`}}) {
		t.Errorf("the calls are %+v", m.ToolCalls)
	}

	if pieces, _, err := streamed(t, connect(t, serve(t, say(200, hello)))); err != nil || strings.Join(pieces, "|") != "hello" {
		t.Errorf("from a server that does not stream: %q, %v", pieces, err)
	}
	pieces, _, err = streamed(t, connect(t, serve(t, events(delta(`{"content":"half"}`)))))
	if !errors.Is(err, ErrUnavailable) || len(pieces) != 1 {
		t.Errorf("a broken stream gave %q, %v; want its text once and an error", pieces, err)
	}
}

const response = `{"status":"completed","error":null,"output":[
	{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"blob"},
	{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"looking"}]},
	{"type":"function_call","id":"fc_1","call_id":"c1","name":"look","arguments":{"a":1}}],
	"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":4},"output_tokens":5,"total_tokens":14}}`

func TestResponsesAPI(t *testing.T) {
	s := serve(t, say(200, response), say(200, `{"status":"failed","error":{"code":"server_error","message":"oops"},"output":[]}`),
		say(200, `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[]}`),
		events(`{"type":"response.output_text.delta","delta":"looking"}`, `{"type":"response.completed","response":`+string(marshal(json.RawMessage(response)))+`}`))
	c := connect(t, s, func(cfg *Config) { cfg.Model.APIMode = modeResponses })
	req := ask("hi")
	req.Tools, req.MaxTokens = []Tool{{Name: "look"}}, 64
	reply := complete(t, c, req)
	m := stored(t, reply.Message)
	if m.Content != "looking" || m.Reasoning != "hm" || m.ToolCalls[0] != (ToolCall{"c1", "look", `{"a":1}`}) ||
		reply.FinishReason != "tool_calls" || reply.Usage != (Usage{InputTokens: 9, CachedTokens: 4, OutputTokens: 5}) || s.requests[0].URL.Path != "/v1/responses" {
		t.Errorf("got %+v", reply)
	}
	req.Messages = append(req.Messages, m, Message{Role: RoleTool, ToolCallID: "c1"})
	if !complete(t, c, req).CutOff {
		t.Error("an incomplete response is not cut off")
	}
	s.expect(t, 2, "instructions", `"Be brief."`, "store", "false", "max_output_tokens", "64", "tools.0.name", `"look"`, "tools.0.strict", "false",
		"input.1.encrypted_content", `"blob"`, "input.2.id", `"msg_1"`, "input.3.arguments", `"{\"a\":1}"`, "input.4.call_id", `"c1"`, "input.4.output", `""`)
	if pieces, reply, err := streamed(t, c); err != nil || len(pieces) != 1 || len(reply.Message.ToolCalls) != 1 {
		t.Errorf("streamed %q, %+v, %v", pieces, reply, err)
	}
}

func TestAModelThatNeedsResponsesGetsIt(t *testing.T) {
	refusal := say(400, `{"error":{"message":"Function tools are not supported for this model in /v1/chat/completions. Please use /v1/responses instead."}}`)
	if got := complete(t, connect(t, serve(t, refusal, say(200, response))), ask("hi")); got.Message.Content != "looking" {
		t.Errorf("got %+v", got)
	}
	fixed := connect(t, serve(t, refusal, say(200, response)), func(cfg *Config) { cfg.Model.APIMode = modeChat })
	if _, err := fixed.Complete(t.Context(), ask("hi")); err == nil {
		t.Error("a set api_mode was overridden")
	}
}

func BenchmarkComplete(b *testing.B) {
	c := connect(b, serve(b, say(200, hello)))
	req := ask(strings.Repeat("word ", 800))
	for b.Loop() {
		if _, err := c.Complete(b.Context(), req); err != nil {
			b.Fatal(err)
		}
	}
}

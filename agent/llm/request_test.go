package llm

import (
	"encoding/json"
	"net/http"
	"testing"
)

func TestToolSchemasAreMendedOnTheWire(t *testing.T) {
	const sound = `{"type":"object","properties":{"z":{"type":"string","maxLength":9000},"a":{"type":"array","items":{}}}}`
	for schema, want := range map[string]string{
		sound:               sound,
		`{"type":"object"}`: `{"type":"object","properties":{}}`,
		`{"type":"object","properties":{"a.b":{"anyOf":[{"type":["array","null"]}]},"7":{"type":"array"}}}`: `{"type":"object","properties":{"a.b":{"anyOf":[{"type":["array","null"],"items":{}}]},"7":{"type":"array","items":{}}}}`,
		`{"anyOf":[{"properties":{"k":{"const":1}}},{"properties":{"k":{"const":2},"n":{}}}]}`:              `{"properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"n":{}},"type":"object"}`,
		`{"oneOf":[{"$ref":"#/$defs/A"}],"$defs":{"A":{"properties":{"n":{}}}}}`:                            `{"$defs":{"A":{"properties":{"n":{}}}},"properties":{"n":{}},"type":"object"}`,
	} {
		s := serve(t, say(200, hello))
		req := ask("hi")
		req.Tools = []Tool{{Name: "f", Parameters: json.RawMessage(schema)}}
		complete(t, connect(t, s), req)
		s.expect(t, 0, "tools.0.function.parameters", want)
	}
}

func askForResult() Request {
	req := afterACall()
	req.Tools = nil
	req.Messages = append(req.Messages, Message{Role: RoleUser, Content: "Give the result as JSON."})
	req.Schema = json.RawMessage(`{"type":"object","properties":{"z":{"type":"string","maxLength":3000},"pattern":{"type":"string","maxLength":280,"pattern":"\\d"}}}`)
	return req
}

func TestASchemaGoesInEachAPIsForm(t *testing.T) {
	const bounded = `{"type":"object","properties":{"z":{"type":"string"},"pattern":{"type":"string","maxLength":280}}}`

	chat := serve(t, say(200, hello))
	complete(t, connect(t, chat), askForResult())
	chat.expect(t, 0, "response_format.json_schema.schema", bounded, "messages.#.role", `["system","user","assistant","user"]`, "messages.2.tool_calls", "")

	responses := serve(t, say(200, response))
	complete(t, connect(t, responses, speaking(modeResponses)), askForResult())
	responses.expect(t, 0, "text.format.schema", bounded, "text.format.strict", "false", "input.#.role", `["user","assistant","user"]`)

	anthropic := serve(t, say(200, claudeHello))
	effort := func(cfg *Config) {
		cfg.Model.ExtraBody = map[string]any{"output_config": map[string]any{"effort": "low"}, "tool_choice": "auto"}
	}
	complete(t, connect(t, anthropic, speaking(modeAnthropic), effort), askForResult())
	anthropic.expect(t, 0, "output_config.effort", `"low"`, "tool_choice", "", "messages.1.content.#.type", `["text"]`,
		"output_config.format.schema", `{"type":"object","properties":{"z":{"type":"string"},"pattern":{"type":"string"}},"additionalProperties":false}`)
}

func TestARefusedFormatStepsDown(t *testing.T) {
	refused := sayError(400, "This response_format type is unavailable")
	s := serve(t, refused, refused, say(200, hello))
	c := connect(t, s)
	complete(t, c, askForResult())
	complete(t, c, askForResult())

	s.expect(t, 1, "response_format", `{"type":"json_object"}`)
	s.expect(t, 2, "response_format", "")
	equal(t, "requests", s.count(), 4)
}

func TestTheUserStopsFollowingAToolWhereThatIsRefused(t *testing.T) {
	for name, refusal := range map[string]http.HandlerFunc{
		"Mistral":         sayError(400, "Unexpected role 'user' after role 'tool'"),
		"a chat template": sayError(500, "conversation roles must alternate"),
		"a proxy":         sayError(422, "Provider returned error"),
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, refusal, say(200, hello))
			req := afterACall()
			req.Messages = append(req.Messages, Message{Role: RoleUser, Content: "a"}, Message{Role: RoleUser, Content: "b"})
			c := connect(t, s)
			complete(t, c, req)
			complete(t, c, req)

			const parted = `["system","user","assistant","tool","assistant","user"]`
			s.expect(t, 0, "messages.#.role", `["system","user","assistant","tool","user"]`)
			s.expect(t, 1, "messages.#.role", parted, "messages.5.content", `"a\n\nb"`)
			s.expect(t, 2, "messages.#.role", parted)
			equal(t, "the caller's own message", req.Messages[4].Content, "a")
		})
	}
}

func TestASystemPromptJoinsTheUsersWhereItIsRefused(t *testing.T) {
	s := serve(t, sayError(500, "System role not supported"), say(200, hello))
	complete(t, connect(t, s), ask("hi"))
	s.expect(t, 1, "messages", `[{"role":"user","content":"Be brief.\n\nhi"}]`)
}

func TestExtraBodyFollowsAMoveToResponses(t *testing.T) {
	s := serve(t, sayError(400, "Function tools are not supported with reasoning_effort here. Use /v1/responses."), say(200, response))
	c := connect(t, s, func(cfg *Config) { cfg.Model.ExtraBody = map[string]any{"reasoning_effort": "low"} })
	if err := c.Probe(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	s.expect(t, 0, "reasoning_effort", `"low"`, "tools.#", "1")
	s.expect(t, 1, "reasoning_effort", "", "reasoning.effort", `"low"`)
}

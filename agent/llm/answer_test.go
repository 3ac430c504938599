package llm

import (
	"strings"
	"testing"
)

func TestCallsWrittenAsText(t *testing.T) {
	const call = `{"name": "read_file", "arguments": {"path": "a"}}`
	tools := askWithTools("").Tools

	for _, text := range []string{
		"<tool_call>\n" + call + "\n</tool_call>",
		"Let me look. <tool_call>" + call,
		`<tool_call>{"name": "made_up"}</tool_call>`,
		"<tool_call>\n<function=read_file>\n<parameter=path>a</parameter>",
		"<tool_call>read_file\n<arg_key>path</arg_key>",
		`<function=read_file>{"path": "a"}</function>`,
		"I will read it.\n<function_calls>\n<invoke name=\"read_file\">",
		`[TOOL_CALLS]read_file[ARGS]{"path": "a"}`,
		"<|python_tag|>" + call,
		"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read_file",
		"<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0",
		"<|channel|>commentary to=functions.read_file <|message|>{}",
		call,
		"[" + call + "]",
		`{"tool_calls": [{"function": ` + call + `}]}`,
		"Reading it now.\n" + call,
		"I will call it:\n```json\n" + call + "\n```",
		"```xml\n<tool_call>" + call + "</tool_call>\n```",
		"```tool_code\nprint(read_file(path='a'))\n```",
		`[read_file(path="a")]`,
		`submit_result({"score": 80})`,
	} {
		if !writesCallAsText(text, tools) {
			t.Errorf("passed for an answer: %s", text)
		}
	}

	for _, text := range []string{
		"The log shows a <tool_call> tag that was never closed.",
		"<tool_call> tags are how some models call read_file.",
		"It wrote `<tool_call>" + call + "</tool_call>` as text.",
		"The format is:\n```\n<tool_call>" + call + "</tool_call>\n```\nThat is all.",
		`{"name": "Ada", "arguments": ["price"], "note": "<tool_call>{}"}`,
		"```json\n{\"score\": 80}\n```",
		"read_file (the tool) found nothing.",
		"[SILENT]",
		"",
	} {
		if writesCallAsText(text, tools) {
			t.Errorf("taken for a call: %s", text)
		}
	}
}

func TestABotchedCallIsAskedForAgain(t *testing.T) {
	botched := sayText(`<tool_call>{"name":"read_file"}`)
	s := serve(t, botched, botched, say(200, hello))
	reply := complete(t, connect(t, s), askWithTools("hi"))
	equal(t, "the answer", reply.Message.Content, "hello")
	equal(t, "the first repeat", s.bodies[1].Raw, s.bodies[0].Raw)
	equal(t, "the reminder", s.bodies[2].Get("messages.2.content").Str, toolCallReminder)
	equal(t, "all three are billed", reply.Usage.InputTokens > 10, true)
}

func TestThinkingIsNoPartOfTheAnswer(t *testing.T) {
	for text, want := range map[string]string{
		"Nothing changed.\n</think>\n\n[SILENT]":    "[SILENT]",
		"hm</think>yes":                             "yes",
		"So it is. </think> Three orders.":          "Three orders.",
		"<think>a</think><think>b</think>yes":       "yes",
		"<think>never closed":                       "",
		"[THINK]hm[/THINK]yes":                      "yes",
		"First.\n<think>hm</think>\nSecond.":        "First.\nSecond.",
		"It ends with `</think>`, always.":          "It ends with `</think>`, always.",
		"A stray </think> tag was logged.":          "A stray </think> tag was logged.",
		"It wrote <think>hm</think> in its answer.": "It wrote <think>hm</think> in its answer.",
		`{"note":"a</think>b"}`:                     `{"note":"a</think>b"}`,
	} {
		_, answer := splitThinking(text)
		equal(t, text, answer, want)
	}
}

func TestStreamedReasoningIsJoinedToItsSignature(t *testing.T) {
	piece := func(fields string) string {
		return `{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","format":"f","index":0,` + fields + `}]}}]}`
	}
	s := serve(t, events(piece(`"text":"a","signature":""`), piece(`"text":"b"`), piece(`"signature":"sig"`),
		`{"choices":[{"delta":{"content":"yes"}}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`, "[DONE]"))

	_, reply, err := streamed(t, connect(t, s))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the echo", string(reply.Message.Echo.Fields["reasoning_details"]),
		`[{"format":"f","index":0,"signature":"sig","text":"ab","type":"reasoning.text"}]`)
}

func TestAPromptCutInSilenceIsNoticed(t *testing.T) {
	const sentence = "The order was placed on time. " // 30 characters, about 7 tokens
	for name, tc := range map[string]struct {
		prompt, counted string
		warns           bool
	}{
		"cut to a third":       {strings.Repeat(sentence, 1800), "3900", true},
		"cut to a context":     {strings.Repeat(sentence, 800), "4096", true},
		"whole":                {strings.Repeat(sentence, 1800), "12600", false},
		"whole, mostly blanks": {strings.Repeat("a"+strings.Repeat(" ", 40), 1500), "3000", false},
		"whole, in Russian":    {strings.Repeat("Заказ оформлен вовремя. ", 1000), "5200", false},
	} {
		s := serve(t, say(200, strings.Replace(hello, `"prompt_tokens":10`, `"prompt_tokens":`+tc.counted, 1)))
		warning := complete(t, connect(t, s), ask(tc.prompt)).Warning
		equal(t, name, strings.Contains(warning, "num_ctx"), tc.warns)
	}
}

func TestThinkingIsNotStreamed(t *testing.T) {
	for want, pieces := range map[string][]string{
		"It is four.": {"\n<th", "ink>Two and", " two.</thi", "nk>", "\n\n", "It is ", "four."},
		"<b>Four</b>": {"<", "b>Four", "</b>"},
		"[":           {"["},
		"":            {"<think>Two and"},
	} {
		var chunks []string
		for _, piece := range pieces {
			chunks = append(chunks, `{"choices":[{"delta":{"token_id":7,"content":`+string(marshal(piece))+`}}]}`)
		}
		s := serve(t, events(append(chunks, `{"choices":[{"finish_reason":"stop"}]}`, "[DONE]")...))

		streamed := ""
		req := ask("hi")
		req.Stream = func(text string) { streamed += text }
		reply := complete(t, connect(t, s), req)

		equal(t, "the streamed text", streamed, want)
		equal(t, "what is kept to echo", reply.Message.Echo, nil)
	}
}

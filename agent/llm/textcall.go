package llm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

var (
	// callMarkup matches the start of a tool call in the markup of the common model
	// families. A tag counts only with a call's first characters after it.
	callMarkup = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`<(?:\w+:)?(?:tool_?calls?|function_calls?|tool_use|tool_code)>\s*(?:[{\[]|<\w|[\w.-]+\s*[<({]|$)`,
		`<function[= ](?:name=)?"?[\w.-]+"?>?\s*[{<]`,
		`<(?:\w+:)?invoke name="`,
		`\[TOOL_(?:CALLS?|REQUEST)\]\s*(?:[{\[]|[\w.-]+\s*[{\[])`,
		`<[|｜](?:python_tag|tool[_▁]calls?(?:[_▁]section)?(?:[_▁](?:begin|start))?|DSML)[|｜]?>?(?:\s*[{\[<]|\w)`,
		`(?:<\|start\|>assistant|<\|channel\|>\w+) ?to=functions\.`,
		`<start_function_call>\w`,
	}, "|"))

	// functionCall matches text that is one call in the style of a program: name(...).
	functionCall = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^\[?(?:print\()?(?:\w+\.)?([\w-]+)\s*(?:\(\s*(?:\)|[{"']|\w+\s*=).*|\{\s*".*\})$`)
	})

	fencedBlock = regexp.MustCompile("(?s)```(\\w*)\\s*(.*?)\\s*```")
	inlineCode  = regexp.MustCompile("`[^`\n]+`")
)

// writesCallAsText reports whether a reply's text is, or ends in, a tool call
// that the server did not recognise. An answer that only speaks of one is not.
func writesCallAsText(text string, tools []Tool) bool {
	text = strings.TrimSpace(text)
	if gjson.Valid(text) {
		return isCallJSON(gjson.Parse(text), tools)
	}

	// A code block in the middle of an answer is an example.
	blocks := fencedBlock.FindAllStringSubmatch(text, -1)
	if len(blocks) > 0 && strings.HasSuffix(text, blocks[len(blocks)-1][0]) {
		last := blocks[len(blocks)-1]
		language := last[1]
		code := last[2]
		if language == "tool_code" || language == "tool_call" || isBareCall(code, tools) {
			return true
		}
		if !gjson.Valid(code) && callMarkup.MatchString(code) && (text == last[0] || namesTool(code, tools)) {
			return true
		}
	}

	prose := inlineCode.ReplaceAllString(fencedBlock.ReplaceAllString(text, "…"), "…")
	for _, at := range callMarkup.FindAllStringIndex(prose, 16) {
		const nameWithin = 120 // bytes from the start of a call
		startsLine := at[0] == 0 || prose[at[0]-1] == '\n'
		if startsLine || namesTool(prose[at[0]:min(len(prose), at[0]+nameWithin)], tools) {
			return true
		}
	}

	lastParagraph := text[strings.LastIndex(text, "\n\n")+1:]
	lastLine := text[strings.LastIndex(text, "\n")+1:]
	return isBareCall(text, tools) || isBareCall(lastParagraph, tools) || isBareCall(lastLine, tools)
}

// isBareCall reports whether text is a call of one of the tools, with no markup around it.
func isBareCall(text string, tools []Tool) bool {
	text = strings.TrimSpace(text)
	if gjson.Valid(text) {
		return isCallJSON(gjson.Parse(text), tools)
	}

	match := functionCall().FindStringSubmatch(text)
	return match != nil && offered(match[1], tools) && strings.ContainsAny(text[len(text)-1:], ")]}")
}

func isCallJSON(value gjson.Result, tools []Tool) bool {
	for _, wrapper := range []string{"tool_calls", "0", "tool_call", "function_call", "function"} {
		if inner := value.Get(wrapper); inner.IsObject() || inner.IsArray() {
			value = inner
		}
	}

	name := cmp.Or(value.Get("name").Str, value.Get("tool").Str, value.Get("tool_name").Str, value.Get("function").Str, value.Get("action").Str)
	hasArguments := slices.ContainsFunc([]string{"arguments", "parameters", "args", "input", "action_input"}, func(key string) bool {
		return value.Get(key).Exists()
	})
	return hasArguments && offered(strings.TrimPrefix(name, "functions."), tools)
}

func offered(name string, tools []Tool) bool {
	return slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == name })
}

func namesTool(text string, tools []Tool) bool {
	return slices.ContainsFunc(tools, func(t Tool) bool { return strings.Contains(text, t.Name) })
}

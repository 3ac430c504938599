package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// tidy gives a reply the shape that callers rely on.
func tidy(reply *Reply, history []Message) {
	m := &reply.Message
	m.Role = RoleAssistant
	thinking, answer := splitThinking(m.Content)
	m.Reasoning += thinking
	m.Content = answer

	tidyCalls(m.ToolCalls, history)
	m.Echo = tidyEcho(m.Echo, m.ToolCalls)

	switch strings.ToLower(reply.FinishReason) {
	case "length", "max_tokens", "model_length", "pause_turn":
		reply.CutOff = true
	case "":
		reply.FinishReason = "stop"
		if len(m.ToolCalls) > 0 {
			reply.FinishReason = "tool_calls"
		}
	}
}

// tidyCalls gives each call arguments, and an id that is unique in the conversation.
func tidyCalls(calls []ToolCall, history []Message) {
	used := map[string]bool{"": true}
	for _, m := range history {
		for _, c := range m.ToolCalls {
			used[c.ID] = true
		}
	}

	for i := range calls {
		c := &calls[i]
		for n := len(used); used[c.ID]; n++ {
			c.ID = fmt.Sprintf("call%05d", n) // Mistral wants nine letters and digits
		}
		used[c.ID] = true
		c.Arguments = tidyArguments(c.Arguments)
	}
}

// tidyEcho keys echo.Calls by id. Until now it was keyed by each call's position,
// since the server's ids may be unusable. An echo with nothing in it becomes nil.
func tidyEcho(echo *Echo, calls []ToolCall) *Echo {
	if echo == nil {
		return nil
	}

	byID := map[string]json.RawMessage{}
	for i, c := range calls {
		if fields := echo.Calls[strconv.Itoa(i)]; fields != nil {
			byID[c.ID] = fields
		}
	}
	echo.Calls = nil
	if len(byID) > 0 {
		echo.Calls = byID
	}

	if len(echo.Fields)+len(echo.Calls)+len(echo.Items) == 0 {
		return nil
	}
	return echo
}

func tidyArguments(text string) string {
	if t := strings.TrimSpace(text); t == "" || t == "null" {
		return "{}"
	}
	// Some models encode the object twice.
	var inner string
	if text[0] == '"' && json.Unmarshal([]byte(text), &inner) == nil && isObject(inner) {
		return inner
	}
	return text
}

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}

// wireArguments is what goes back to a server. Those that parse the history
// refuse the whole conversation over one call with broken arguments.
func wireArguments(c ToolCall) string {
	if isObject(c.Arguments) {
		return c.Arguments
	}
	return "{}"
}

// textOf reads content that is either a string or a list of parts.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.String()
	}
	var b strings.Builder
	for _, part := range content.Array() {
		if kind := part.Get("type").Str; kind != "thinking" && kind != "reasoning" {
			b.WriteString(cmp.Or(part.Str, part.Get("text").Str))
		}
	}
	return b.String()
}

// refusalIn returns the words of a refusal among a message's parts, if any.
func refusalIn(content gjson.Result) string {
	if !content.IsArray() {
		return ""
	}
	return content.Get(`#(type=="refusal").refusal`).Str
}

// routerNotice spots a proxy's error text dressed up as an answer: a short
// message for which no output token was counted.
func (x *exchange) routerNotice(m Message) bool {
	usage := x.body.Get("usage")
	if len(m.ToolCalls) > 0 || len(m.Content) > 200 || readUsage(usage).OutputTokens > 0 {
		return false
	}
	text := strings.ToLower(m.Content)
	if containsAny(text, "try again later", "retry later", "please retry") {
		return true
	}

	// A server that never counts may be giving a real answer about a timeout.
	return usage.IsObject() && containsAny(text, "timeout", "timed out", "try again", "unavailable", "overloaded",
		"upstream", "rate limit", "bad gateway", "server error")
}

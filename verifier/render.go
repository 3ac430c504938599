package verifier

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Turn is one model reply with its tool results.
type Turn struct {
	// Number counts from 1 and rises within a Session; 0 means the next.
	Number    int    `json:"number,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Text      string `json:"text,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
}

// Call is a tool call and what came back.
type Call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Result    string `json:"result,omitempty"`
}

// section is a labelled part of a turn, already redacted.
type section struct{ label, text string }

// sections lays a turn out for review. Every text goes through clean.
func (t Turn) sections(clean func(string) string) []section {
	var all []section
	add := func(label, text string) {
		text = strings.TrimSpace(clean(text))
		if text != "" {
			all = append(all, section{label, text})
		}
	}

	add("reasoning", t.Reasoning)
	add("reply", t.Text)
	for _, c := range t.Calls {
		name := clip(clean(c.Name), 80)
		add("call "+name, c.Arguments)
		add("result "+name, cmp.Or(c.Result, "(nothing)"))
	}
	return all
}

// subject is what one review looks at.
type subject struct {
	task, work string
	labels     []string // of the work's sections
}

// render fits the task and the work into limit characters. The longest parts are
// cut first, so that one huge result cannot push out the call that follows it.
func render(task string, parts []section, limit int) subject {
	sizes := []int{utf8.RuneCountInString(task)}
	room := limit
	for _, p := range parts {
		sizes = append(sizes, utf8.RuneCountInString(p.text))
		room -= utf8.RuneCountInString(p.label) + len("[]\n\n")
	}

	share := fairShare(sizes, max(room, limit/2))
	var work strings.Builder
	var labels []string
	for _, p := range parts {
		labels = append(labels, p.label)
		fmt.Fprintf(&work, "[%s]\n%s\n", p.label, clip(p.text, share))
	}

	task = clip(task, share)
	roomForWork := limit - utf8.RuneCountInString(task)
	return subject{task: task, work: clip(strings.TrimSpace(work.String()), roomForWork), labels: labels}
}

// fairShare returns the largest cap under which all sizes together fit in room.
func fairShare(sizes []int, room int) int {
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := room / (len(sizes) - i); size > share {
			return share
		}
		room -= size
	}
	return sizes[len(sizes)-1]
}

// clip shortens text to limit characters, keeping both ends: errors come last.
func clip(text string, limit int) string {
	const mark = " [...] "
	if len(text) <= limit {
		return text
	}

	runes := []rune(text)
	switch {
	case len(runes) <= limit:
		return text
	case limit <= 2*len(mark):
		return string(runes[:max(limit, 0)])
	}
	tail := (limit - len(mark)) / 3
	return string(runes[:limit-len(mark)-tail]) + mark + string(runes[len(runes)-tail:])
}

// prompt is the user message of a review.
func (s subject) prompt() string {
	return "<task>\n" + escapeClosingTag(s.task, "task") + "\n</task>\n<turn>\n" + escapeClosingTag(cmp.Or(s.work, "(the agent's reply was empty)"), "turn") + "\n</turn>"
}

// escapeClosingTag keeps text from closing the element that it stands in.
func escapeClosingTag(text, element string) string {
	return strings.ReplaceAll(text, "</"+element, "< /"+element)
}

// plainArguments returns the strings in a call's arguments without their JSON
// quoting, a line each. Invalid JSON is returned as it is.
func plainArguments(arguments string) string {
	var data any
	if json.Unmarshal([]byte(arguments), &data) != nil {
		return arguments
	}

	var lines []string
	var walk func(any)
	walk = func(v any) {
		switch v := v.(type) {
		case string:
			lines = append(lines, v)
		case []any:
			for _, member := range v {
				walk(member)
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(v)) {
				walk(v[key])
			}
		}
	}
	walk(data)
	return strings.Join(lines, "\n")
}

// element is a finding as the agent reads it.
func (f Finding) element() string {
	guidance := "Weigh this; it may be mistaken."
	if f.Severity == Blocker {
		guidance = "Correct this before you finish, or show why it is mistaken."
	}
	return fmt.Sprintf("<finding verifier=%q severity=%q reviewed_turn=\"%d\" guidance=%q>\n%s\nEvidence: %s\n</finding>",
		f.Verifier, f.Severity, f.Turn, guidance, escapeClosingTag(f.Finding, "finding"), escapeClosingTag(f.Evidence, "finding"))
}

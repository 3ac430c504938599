package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

const defaultBlock = "Blocked by a hook."

// Answer is one hook's reply, whichever shape it came in.
type Answer struct {
	Action  string         `json:"action,omitempty"` // block, approve, modify, continue, rewrite or skip
	Message string         `json:"message,omitempty"`
	RuleKey string         `json:"rule_key,omitempty"`
	Args    map[string]any `json:"args,omitempty"`
	Text    *string        `json:"text,omitempty"`
	Context string         `json:"context,omitempty"`
	Warning string         `json:"warning,omitempty"` // a part of the reply that had no effect
}

func (a Answer) hasEffect() bool { return a.Action != "" || a.Context != "" }

// reply is a hook's JSON object, in Hermes Agent's shapes or Claude Code's.
type reply map[string]any

func (r reply) text(key string) string {
	s, _ := r[key].(string)
	return strings.TrimSpace(s)
}

func (r reply) word(key string) string { return strings.ToLower(r.text(key)) }

func (r reply) says(word string) bool { return r.word("action") == word || r.word("decision") == word }

// specific is the part of a Claude Code reply that belongs to its event.
func (r reply) specific() reply {
	m, _ := r["hookSpecificOutput"].(map[string]any)
	return m
}

func (r reply) message() string {
	// Hermes Agent's shape has action and message; Claude Code's has decision and reason.
	general := cmp.Or(r.text("message"), r.text("reason"))
	if r.word("action") == "" {
		general = cmp.Or(r.text("reason"), r.text("message"))
	}
	return cmp.Or(r.specific().text("permissionDecisionReason"), general, r.text("stopReason"))
}

func (r reply) blocks() bool {
	return r.says("block") || r.specific().word("permissionDecision") == "deny" || r["continue"] == false
}

// interpret reads r as an answer to event. An error means that the reply is unreadable.
func interpret(event string, r reply) (Answer, error) {
	added := r.specific().text("additionalContext")
	switch event {
	case PreToolCall:
		return toolAnswer(r, added)
	case PreSend:
		if r.blocks() {
			return Answer{Action: "block", Message: cmp.Or(r.message(), defaultBlock)}, nil
		}
		if r.says("modify") || r.word("action") == "approve" { // it does not want the draft to leave as it is
			return Answer{}, errors.New("answered modify or approve, but pre_send can only block")
		}
		return Answer{Warning: r.ineffectiveAction("block")}, nil
	case PreLLMCall:
		a := Answer{Context: cmp.Or(r.text("context"), added)}
		if r.blocks() && r.message() != "" {
			return Answer{Action: "block", Message: r.message()}, nil
		} else if r.blocks() {
			a.Warning = "a block with no message is ignored, since the message is the reply; add one"
		}
		return a, nil
	case PreVerify:
		if (r.says("continue") || r.says("block")) && r.message() != "" {
			return Answer{Action: "continue", Message: r.message()}, nil
		}
	case PostToolCall:
		if r.word("decision") == "block" { // the call has run: Claude Code tells the model the reason
			added = strings.TrimSpace(r.message() + "\n\n" + added)
		}
		return Answer{Context: added}, nil
	case OnSessionStart:
		return Answer{Context: added}, nil
	case PreGatewayDispatch, TransformToolResult, TransformLLMOutput:
		if r.says("skip") && event == PreGatewayDispatch {
			return Answer{Action: "skip", Message: r.message()}, nil
		}
		if r.says("rewrite") {
			text, ok := r["text"].(string)
			if !ok {
				return Answer{}, errors.New(`answered rewrite with no "text"`)
			}
			return Answer{Action: "rewrite", Text: &text}, nil
		}
	}
	return Answer{}, nil
}

func toolAnswer(r reply, context string) (Answer, error) {
	if r.blocks() {
		return Answer{Action: "block", Message: cmp.Or(r.message(), defaultBlock)}, nil
	}
	a := Answer{Context: context}
	a.Args, _ = r.specific()["updatedInput"].(map[string]any)
	if r.says("modify") {
		args, ok := r["args"].(map[string]any)
		if !ok {
			args, ok = r["tool_input"].(map[string]any)
		}
		if !ok {
			return Answer{}, errors.New(`answered modify with no object in "args" or "tool_input"`)
		}
		a.Args = args
	}

	switch {
	// decision: approve is Claude Code's old word for "allow", and asks nobody.
	case r.word("action") == "approve" || r.specific().word("permissionDecision") == "ask":
		a.Action = "approve"
		a.RuleKey = r.text("rule_key")
		a.Message = cmp.Or(r.message(), "A hook asks for a person's approval.")
	case a.Args != nil:
		a.Action = "modify"
	default:
		a.Warning = r.ineffectiveAction("block, modify or approve")
	}
	return a, nil
}

// ineffectiveAction names an action that a guard's author may believe has an effect.
func (r reply) ineffectiveAction(known string) string {
	word := cmp.Or(r.word("action"), r.word("decision"))
	if word == "" || word == "allow" || word == "continue" || r.word("decision") == "approve" {
		return ""
	}
	return fmt.Sprintf("the action %q has no effect here; use %s", clip(word, 40), known)
}

// interpretValue reads what a plugin's callback returned.
func interpretValue(event string, value any) (Answer, error) {
	switch v := value.(type) {
	case map[string]any:
		return interpret(event, v)
	case string:
		switch {
		case event == PreLLMCall:
			return Answer{Context: strings.TrimSpace(v)}, nil
		case v != "" && (event == TransformToolResult || event == TransformLLMOutput):
			return Answer{Action: "rewrite", Text: &v}, nil
		}
	}
	return Answer{}, nil
}

package hooks

import (
	"maps"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// The events. docs/hooks.md lists the Extra fields of each.
const (
	PreToolCall          = "pre_tool_call"
	PostToolCall         = "post_tool_call"
	PreLLMCall           = "pre_llm_call"
	PostLLMCall          = "post_llm_call"
	PreVerify            = "pre_verify"
	PreAPIRequest        = "pre_api_request"
	PostAPIRequest       = "post_api_request"
	APIRequestError      = "api_request_error"
	OnSessionStart       = "on_session_start"
	OnSessionEnd         = "on_session_end"
	SubagentStart        = "subagent_start"
	SubagentStop         = "subagent_stop"
	PreApprovalRequest   = "pre_approval_request"
	PostApprovalResponse = "post_approval_response"
	TransformToolResult  = "transform_tool_result"
	TransformLLMOutput   = "transform_llm_output"
	TaskClaimed          = "kanban_task_claimed"
	TaskCompleted        = "kanban_task_completed"
	TaskBlocked          = "kanban_task_blocked"
	PreGatewayDispatch   = "pre_gateway_dispatch"
	OnRunStart           = "on_run_start"
	OnRunEnd             = "on_run_end"
	PreSend              = "pre_send"

	// GatewayStartup is the one gateway event that the daemon fires itself, once.
	// The others are derived from the events above: see Config.Daemon.
	GatewayStartup = "gateway:startup"
)

// Withheld stands in for a prompt that a pre_llm_call hook blocked.
const Withheld = "[Message withheld: a pre_llm_call policy hook blocked it.]"

// Events lists the events that shell hooks, plugins and webhooks can name.
func Events() []string {
	return []string{
		PreToolCall, PostToolCall, PreLLMCall, PostLLMCall, PreVerify, PreAPIRequest, PostAPIRequest,
		APIRequestError, OnSessionStart, OnSessionEnd, SubagentStart, SubagentStop, PreApprovalRequest,
		PostApprovalResponse, TransformToolResult, TransformLLMOutput, TaskClaimed, TaskCompleted,
		TaskBlocked, PreGatewayDispatch, OnRunStart, OnRunEnd, PreSend,
	}
}

// guards reports whether event stands before an action that a failed hook may stop.
func guards(event string) bool { return event == PreToolCall || event == PreSend }

// takesMatcher reports whether a matcher applies to event.
func takesMatcher(event string) bool { return event == PreToolCall || event == PostToolCall }

// Event is one thing that happened, or is about to.
type Event struct {
	Name      string
	Job, Run  string // hooks find them in extra, as job and run
	SessionID string // the conversation; on subagent events, the parent's
	Workdir   string // absolute: the payload's cwd, and where shell hooks run
	Tool      string
	Args      map[string]any // the tool's arguments; never changed
	Extra     map[string]any // anything that encoding/json takes; never changed
}

// Outcome is what the hooks of one event decided together.
type Outcome struct {
	Block    bool   // pre_tool_call, pre_send, pre_llm_call: do not go on
	Ask      bool   // pre_tool_call: a person must approve; never set with Block
	RuleKey  string // with Ask: allowlists name the question plugin_rule:RuleKey
	Continue bool   // pre_verify: give Message to the model and keep going
	Skip     bool   // pre_gateway_dispatch: leave the item out
	Message  string // why, for any of the above
	By       string // the hook that decided: its command, or plugin:NAME

	Args     map[string]any // the arguments to judge and run with
	Modified bool           // a hook changed Args
	Text     *string        // the transforms and pre_gateway_dispatch: the replacement

	// Context is for the model: after the user's text (pre_llm_call,
	// on_session_start) or after the tool's result (the two tool events).
	Context string

	Notices []Notice // those of this call; Config.Report has had them already
}

// Kind sorts notices.
type Kind string

// The kinds of Notice.
const (
	Unapproved Kind = "unapproved" // skipped for want of consent; told once a run for each hook
	Failure    Kind = "failure"    // a hook, plugin or webhook went wrong
	Decision   Kind = "decision"   // a hook changed what happens; see Action
)

// Notice is something about a hook that the operator should be able to read later.
// Its Message may quote a hook's output, so mask secrets before it is stored.
type Notice struct {
	Kind      Kind   `json:"kind"`
	Event     string `json:"hook_event,omitempty"`
	Hook      string `json:"hook"` // a command, plugin:NAME or outbound:NAME
	Job       string `json:"job,omitempty"`
	Run       string `json:"run,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	Tool      string `json:"tool,omitempty"`
	Action    string `json:"action,omitempty"` // block, approve, modify, context, continue, rewrite or skip
	Message   string `json:"message"`

	// GuardFailed marks the Failure of a hook or plugin that should have judged a
	// call or a draft: it gave no answer on pre_tool_call or pre_send, or did not load.
	GuardFailed bool `json:"guard_failed,omitempty"`
	// FailedOpen, with GuardFailed, means that the failure blocked nothing.
	FailedOpen bool `json:"failed_open,omitempty"`
}

// String is the message, with the hook's name.
func (n Notice) String() string {
	if strings.Contains(n.Message, n.Hook) {
		return n.Message
	}
	return n.Hook + ": " + n.Message
}

func (e Event) notice(kind Kind, hook, message string) Notice {
	return Notice{Kind: kind, Event: e.Name, Hook: hook, Job: e.Job, Run: e.Run, SessionID: e.SessionID, Tool: e.Tool, Message: message}
}

// extra returns a copy of Extra, with the job and the run.
func (e Event) extra() map[string]any {
	extra := map[string]any{"job": e.Job, "run": e.Run}
	maps.Copy(extra, e.Extra)
	return extra
}

// with returns e with one Extra field replaced.
func (e Event) with(key string, value any) Event {
	e.Extra = e.extra()
	e.Extra[key] = value
	return e
}

// payload is what a shell hook reads and a webhook receives.
func (e Event) payload() map[string]any {
	p := map[string]any{
		"hook_event_name": e.Name, "tool_name": nil, "tool_input": nil,
		"session_id": e.SessionID, "cwd": e.Workdir, "profile": "default", "extra": e.extra(),
	}
	if e.Tool != "" {
		p["tool_name"] = e.Tool
		p["tool_input"] = e.args()
	}
	return p
}

// keywords is what a plugin's callback is called with.
func (e Event) keywords() map[string]any {
	kw := e.extra()
	kw["session_id"] = e.SessionID
	kw["cwd"] = e.Workdir
	if e.Tool != "" {
		kw["tool_name"] = e.Tool
		kw["args"] = e.args()
	}
	if slices.Contains([]string{SubagentStart, SubagentStop}, e.Name) {
		kw["parent_session_id"] = e.SessionID
	}
	return kw
}

func (e Event) args() map[string]any {
	if e.Args == nil {
		return map[string]any{}
	}
	return e.Args
}

// payloadJSON is the payload as one line. It leaves <, > and & as they are,
// because guards grep the raw text for them.
func (e Event) payloadJSON() ([]byte, error) {
	data, err := plainjson.Marshal(e.payload())
	return append(data, '\n'), err
}

// clip returns the first n characters of s.
func clip(s string, n int) string {
	for i := range s {
		if n == 0 {
			return s[:i]
		}
		n--
	}
	return s
}

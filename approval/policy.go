// Package approval decides whether a tool call may run.
//
// A [Gate] judges each call in a fixed order: hardline rules and deny globs,
// which nothing lifts; YOLO; the allowlist; and, for what is still risky,
// cron_mode when nobody is there or else the mode. It runs nothing itself.
package approval

import (
	"context"
	"time"
)

// The values of Config.Mode and Config.CronMode.
const (
	ModeManual  = "manual"
	ModeSmart   = "smart"
	ModeOff     = "off"
	CronDeny    = "deny"
	CronApprove = "approve"
)

// Config is the approvals section of config.yaml.
type Config struct {
	Mode     string        `yaml:"mode" enum:"manual,smart,off" doc:"Who decides on a risky call when a person is there: the person, a second model first, or nobody."`
	CronMode string        `yaml:"cron_mode" enum:"deny,approve" hint:"nobody is there at night to ask" doc:"What happens to a risky call when nobody is there."`
	Timeout  time.Duration `yaml:"timeout" doc:"How long a prompt waits for an answer before it denies."`
	Deny     []string      `yaml:"deny" doc:"Globs of commands that never run, whatever else allows them. Case is ignored."`
	Model    string        `yaml:"model" doc:"The model that reviews risky calls in smart mode."`
}

// DefaultConfig returns the settings that hold where config.yaml is silent.
func DefaultConfig() Config {
	return Config{Mode: ModeManual, CronMode: CronDeny, Timeout: 5 * time.Minute}
}

// Policy is all that a Gate decides by. The zero Policy denies what is risky.
type Policy struct {
	Config
	Allow    []string // command_allowlist and the job's allow
	YOLO     bool
	Attended bool // a person is there, so Mode applies instead of CronMode

	Home     string   // Nightjar's home, absolute
	Workdir  string   // where commands start, absolute
	Readable []string // sandbox.read, absolute: reading there is ordinary work
	Writable []string // sandbox.write, absolute: writing there is too

	// Ask puts a request to the person, and must return when ctx ends. Nil denies.
	Ask func(ctx context.Context, req Request) Choice
	// Judge asks smart mode's model. Nil sends every request to the person.
	Judge func(ctx context.Context, system, user string) (string, error)
	// Remember stores an allowlist entry for good, after the answer "always".
	Remember func(entry string) error
	// OnRequest and OnResponse observe each question to the model or the person.
	OnRequest  func(ctx context.Context, req Request)
	OnResponse func(ctx context.Context, req Request, resp Response)
}

// Call is a tool call, with its arguments as hooks left them.
type Call struct {
	ID   string // handed on to Request.CallID
	Tool string
	Args map[string]any

	// HookApprove says that a hook answered "approve", which asks for a person.
	HookApprove bool
	HookMessage string
	HookRuleKey string // allowed by the entry "plugin_rule:KEY"; the tool's name if empty
}

// The steps of a judgement, in the order in which they are tried.
const (
	stepHardline  = "hardline"
	stepDenyGlob  = "deny_glob"
	stepRoutine   = "routine" // no rule matched
	stepYOLO      = "yolo"
	stepAllowlist = "allowlist"
	stepCronMode  = "cron_mode"
	stepModeOff   = "mode_off"
	stepSmart     = "smart"
	stepManual    = "manual"
)

// Decision is the gate's answer. Rule and Reason are empty for a routine call.
type Decision struct {
	Allow   bool
	Rule    string
	Reason  string
	Command string // the command, the code, or the tool with its arguments
	Step    string // the one that decided: hardline, deny_glob, routine, yolo, allowlist, cron_mode, mode_off, smart or manual
	Grant   string // on a denial, the allow entry that would lift Rule; empty if none can
	Choice  Choice // the answer, if the model or the person was asked
	Warning string // for the operator: an "always" that could not be stored
}

// Choice is the answer to a Request, under Hermes Agent's names.
type Choice string

// The answers. Any other value denies.
const (
	ChoiceOnce         Choice = "once"
	ChoiceSession      Choice = "session"
	ChoiceAlways       Choice = "always"
	ChoiceDeny         Choice = "deny"
	ChoiceTimeout      Choice = "timeout"
	ChoiceCancelled    Choice = "cancelled"
	ChoiceNotifyFailed Choice = "notify_failed" // there was no way to ask
	ChoiceSmartApprove Choice = "smart_approve"
	ChoiceSmartDeny    Choice = "smart_deny"
)

// Request is a question about a risky call. Its JSON names are those of the
// pre_approval_request hook.
type Request struct {
	Command string   `json:"command"`
	Reason  string   `json:"description"`
	Rule    string   `json:"pattern_key"`
	Rules   []string `json:"pattern_keys"`
	Surface string   `json:"surface"` // "cli" for the person, "smart" for the model
	CallID  string   `json:"tool_call_id"`
	Grant   string   `json:"-"` // what "session" and "always" would allow
}

// Response is what the post_approval_response hook adds to a Request.
type Response struct {
	Choice    Choice `json:"choice"`
	DecidedBy string `json:"decided_by"` // "user" or "aux_llm"
}

package approval

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/nightjar-cron/nightjar/approval/internal/risk"
)

// hookPrefix starts the rule id of a hook's request for approval.
const hookPrefix = "plugin_rule:"

// subject is a call under judgement: its text, and what the rules found in it.
type subject struct {
	risk.Report
	text  string
	shell bool // text is a shell command
}

// examine applies the rules for the call's tool.
func (p *Policy) examine(call Call) subject {
	at := risk.Places{Home: p.Home, Workdir: p.Workdir, Readable: p.Readable, Writable: p.Writable}
	arg := func(name string) string {
		text, _ := call.Args[name].(string)
		return text
	}

	var s subject
	switch call.Tool {
	case "terminal":
		s.text = arg("command")
		s.shell = true
		s.Report = risk.Shell(s.text, at)
		if _, ok := call.Args["command"].(string); !ok && call.Args["command"] != nil {
			s.Report = risk.Unreadable()
		}
	case "execute_code":
		s.text = arg("code")
		s.Report = risk.Python(s.text, at)
	case "read_file", "search_files", "write_file", "patch":
		s.text = call.Tool + " " + arg("path")
		s.Report = risk.File(s.text, arg("path"), call.Tool == "write_file" || call.Tool == "patch", at)
	default:
		s.text = call.Tool
		if args, err := json.Marshal(call.Args); err == nil && len(call.Args) > 0 {
			s.text += " " + string(args)
		}
	}

	if call.HookApprove {
		s.Findings = append(s.Findings, risk.Finding{
			Rule:   hookPrefix + cmp.Or(call.HookRuleKey, call.Tool),
			Reason: cmp.Or(call.HookMessage, "a hook asks for a person's approval"),
		})
	}
	return s
}

func fromHook(f risk.Finding) bool { return strings.HasPrefix(f.Rule, hookPrefix) }

func (s subject) decide(allow bool, step string, f risk.Finding) Decision {
	return Decision{Allow: allow, Step: step, Rule: f.Rule, Reason: f.Reason, Command: s.text}
}

// grant returns the narrowest practical entry that covers a finding.
func (s subject) grant(f risk.Finding) string {
	if fromHook(f) || f.Rule == risk.ExecuteCode {
		return f.Rule
	}
	entry := literal(strings.TrimSpace(s.text))
	if _, isKey := HermesRules(entry); isKey {
		return "[" + entry[:1] + "]" + entry[1:] // this command, not the rule that is spelled like it
	}
	return entry
}

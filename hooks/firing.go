package hooks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// firing is one event on its way through the hooks.
type firing struct {
	*Dispatcher
	event    Event // as the hooks so far have left it
	out      Outcome
	contexts []string
	details  []string // for each of out.Notices, the hook's own words
}

// withheld reports whether the prompt was blocked. No later hook may see it then.
// Other blocks stop nothing, so that an audit hook sees refused calls too.
func (f *firing) withheld() bool { return f.out.Block && f.event.Name == PreLLMCall }

func (f *firing) runShellHooks(ctx context.Context) {
	for _, h := range f.cfg.Settings.shell {
		if h.event != f.event.Name || !h.matcher.matches(f.event.Tool) || f.withheld() {
			continue
		}
		if why := f.requireConsent(f.subject(h)); why != "" {
			f.skipUnapproved(h, why)
			continue
		}

		run := f.runShell(ctx, h, f.event)
		if run.fault == nil {
			f.merge(h.command, run.answer)
			continue
		}
		f.hookFailed(h.command, *run.fault, h.failClosed, ctx.Err() != nil)
	}
}

// skipUnapproved reports a hook that lacks consent, once a run. One that fails closed blocks.
func (f *firing) skipUnapproved(h shellHook, why string) {
	if f.reported.first(f.event.Run, h.event, h.command) {
		effect := "was skipped"
		if h.failClosed {
			effect = "is fail_closed and blocks what it guards"
		}
		f.note(Unapproved, h.command, "", fault{cause: fmt.Sprintf("the %s hook %s %s: %s", h.event, h.command, effect, why)})
	}

	if h.failClosed {
		f.failClosed(h.command, why)
	}
}

// hookFailed records that a hook gave no answer. Before a call or a send, that
// blocks if the hook fails closed, or if it was we who interrupted it.
func (f *firing) hookFailed(hook string, why fault, failClosed, interrupted bool) {
	f.note(Failure, hook, "", why)
	if !guards(f.event.Name) {
		return
	}

	if !interrupted {
		f.markGuardFailure(failClosed)
	}
	if failClosed || interrupted {
		f.failClosed(hook, "it "+why.cause)
	}
}

// markGuardFailure marks the newest notice as a guard's failure.
func (f *firing) markGuardFailure(failClosed bool) {
	n := &f.out.Notices[len(f.out.Notices)-1]
	n.GuardFailed = true
	n.FailedOpen = !failClosed
}

func (f *firing) failClosed(hook, why string) { f.merge(hook, failedClosed(hook, why)) }

func failedClosed(hook, why string) Answer {
	return Answer{Action: "block", Message: fmt.Sprintf("The hook %s failed closed: %s", hook, why)}
}

// merge takes in one hook's answer. Of two with the same action the first counts, and a block overrides the others.
func (f *firing) merge(hook string, a Answer) {
	out := &f.out
	if a.Warning != "" {
		f.note(Failure, hook, "", fault{cause: a.Warning})
	}
	if a.Context != "" {
		f.contexts = append(f.contexts, a.Context)
		f.note(Decision, hook, "context", fault{cause: fmt.Sprintf("added %d bytes of context", len(a.Context))})
	}

	if len(a.Args) > 0 {
		args := maps.Clone(f.event.args())
		maps.Copy(args, a.Args)
		f.event.Args = args
		out.Args = args
		out.Modified = true
		f.note(Decision, hook, "modify", fault{cause: "set " + strings.Join(slices.Sorted(maps.Keys(a.Args)), ", ")})
	}

	switch {
	case a.Action == "block" && !out.Block:
		out.Block = true
		out.Ask = false
		out.RuleKey = ""
	case a.Action == "approve" && !out.Block && !out.Ask:
		out.Ask = true
		out.RuleKey = cmp.Or(a.RuleKey, f.event.Tool)
	case a.Action == "continue" && !out.Continue:
		out.Continue = true
	case a.Action == "skip" && !out.Skip:
		out.Skip = true
		out.Text = nil
		a.Message = cmp.Or(a.Message, "skipped by the hook "+hook)
	case a.Action == "rewrite" && out.Text == nil && !out.Skip:
		out.Text = a.Text
		if f.event.Name == PreGatewayDispatch { // a later filter judges what the model would get
			f.event = f.event.with("text", *a.Text)
		}
	default:
		return
	}

	out.Message = a.Message
	out.By = hook
	f.note(Decision, hook, a.Action, fault{cause: cmp.Or(a.Message, "replaced the text")})
}

func (f *firing) note(kind Kind, hook, action string, what fault) {
	n := f.event.notice(kind, hook, what.cause)
	n.Action = action
	f.out.Notices = append(f.out.Notices, n)
	f.details = append(f.details, what.detail)
}

// finish completes the outcome. Only now is it known whether the prompt is withheld,
// and so whether notices may quote what hooks printed.
func (f *firing) finish() {
	if f.withheld() {
		f.event = f.event.with("user_message", Withheld).with("conversation_history", []any{})
		for i, n := range f.out.Notices {
			if n.Action == "block" {
				f.out.Notices[i].Message = "blocked the prompt"
			}
		}
		return
	}

	f.out.Context = strings.Join(f.contexts, "\n\n")
	for i, detail := range f.details {
		f.out.Notices[i].Message = fault{f.out.Notices[i].Message, detail}.String()
	}
}

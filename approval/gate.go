package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/approval/internal/risk"
)

// Gate judges the tool calls of one conversation. It is safe for concurrent
// use. A nil Gate denies what is risky.
type Gate struct {
	policy Policy
	asking chan struct{} // one question at a time

	granted []string // the answers that hold for this conversation; guarded by asking
}

// New returns a gate for one conversation.
func New(p Policy) *Gate {
	if p.Timeout <= 0 {
		p.Timeout = DefaultConfig().Timeout
	}
	return &Gate{policy: p, asking: make(chan struct{}, 1)}
}

// CheckCommand judges a shell command as a call of the terminal tool.
func (g *Gate) CheckCommand(ctx context.Context, command string) Decision {
	return g.Check(ctx, Call{Tool: "terminal", Args: map[string]any{"command": command}})
}

// Check judges one tool call. It waits for someone only if the policy is attended.
func (g *Gate) Check(ctx context.Context, call Call) Decision {
	if g == nil {
		g = New(Policy{})
	}
	p := &g.policy
	s := p.examine(call)

	for _, f := range s.Findings {
		if risk.Hardline(f.Rule) {
			return s.decide(false, stepHardline, f)
		}
	}

	if glob, ok := denied(p.Deny, s); ok {
		reason := fmt.Sprintf("matches %q in approvals.deny", glob)
		return s.decide(false, stepDenyGlob, risk.Finding{Rule: "approvals.deny", Reason: reason})
	}

	if len(s.Findings) == 0 {
		return s.decide(true, stepRoutine, risk.Finding{})
	}
	if p.YOLO {
		return s.decide(true, stepYOLO, s.Findings[0])
	}

	unallowed := s.uncovered(p.Allow, s.Findings)
	if len(unallowed) == 0 {
		return s.decide(true, stepAllowlist, s.Findings[0])
	}

	var d Decision
	switch {
	case !p.Attended:
		d = s.decide(p.CronMode == CronApprove, stepCronMode, unallowed[0])
	case p.Mode == ModeOff:
		d = s.decide(true, stepModeOff, unallowed[0])
	default:
		d = g.consult(ctx, call, s, unallowed)
	}

	if !d.Allow {
		d.Grant = s.grant(unallowed[0])
	}
	return d
}

// consult puts a risky call to the second model, if any, and then to the person.
func (g *Gate) consult(ctx context.Context, call Call, s subject, unallowed []risk.Finding) Decision {
	p := &g.policy
	d := s.decide(false, stepManual, unallowed[0])
	select {
	case g.asking <- struct{}{}:
		defer func() { <-g.asking }()
	case <-ctx.Done():
		d.Choice = ChoiceCancelled
		return d
	}

	// Looked up only now: the answer to an earlier question may cover this call.
	if len(s.uncovered(g.granted, unallowed)) == 0 {
		return s.decide(true, stepAllowlist, unallowed[0])
	}

	req := Request{Command: s.text, Rule: unallowed[0].Rule, CallID: call.ID, Grant: s.grant(unallowed[0])}
	var reasons []string
	for _, f := range unallowed {
		if !slices.Contains(req.Rules, f.Rule) {
			req.Rules = append(req.Rules, f.Rule)
			reasons = append(reasons, f.Reason)
		}
	}
	req.Reason = strings.Join(reasons, "; ")

	// A hook's "approve" asks for a person, so no model answers in their place.
	if p.Mode == ModeSmart && p.Judge != nil && !slices.ContainsFunc(unallowed, fromHook) {
		if choice := p.review(ctx, req, s); choice != "" {
			d.Allow = choice == ChoiceSmartApprove
			d.Step = stepSmart
			d.Choice = choice
			return d
		}
	}

	d.Choice = p.ask(ctx, req)
	d.Allow = d.Choice == ChoiceOnce || d.Choice == ChoiceSession || d.Choice == ChoiceAlways
	for _, f := range unallowed {
		entry := s.grant(f)
		if !d.Allow || d.Choice == ChoiceOnce || slices.Contains(g.granted, entry) {
			continue
		}
		g.granted = append(g.granted, entry)
		if d.Choice == ChoiceAlways && p.Remember != nil {
			if err := p.Remember(entry); err != nil {
				d.Warning = fmt.Sprintf("allowed for this conversation only: %v; add %q to command_allowlist", err, entry)
			}
		}
	}
	return d
}

// ask waits for the person, no longer than the timeout.
func (p *Policy) ask(ctx context.Context, req Request) Choice {
	req.Surface = "cli"
	if p.OnRequest != nil {
		p.OnRequest(ctx, req)
	}

	choice := ChoiceNotifyFailed
	if p.Ask != nil {
		wait, cancel := context.WithTimeout(ctx, p.Timeout)
		choice = p.Ask(wait, req)
		if ctx.Err() != nil {
			choice = ChoiceCancelled
		} else if wait.Err() != nil {
			choice = ChoiceTimeout
		}
		cancel()
	}

	if p.OnResponse != nil {
		p.OnResponse(ctx, req, Response{Choice: choice, DecidedBy: "user"})
	}
	return choice
}

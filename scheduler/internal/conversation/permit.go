package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/verifier"
)

// refusal is why a call does not run.
type refusal struct {
	by           string // hook, verifier, sandbox, channel, or the gate's step
	rule, reason string
	command      string
	grant        string // the allow entry that would lift it
	told         string // to the model
	channel      string // that refused a recipient, if one did
}

// recipientError is a channel's refusal of a recipient that its allow_to leaves out.
type recipientError struct {
	error
	channel string
}

// refusalIn returns the refusal that a tool's error stands for, if any.
func refusalIn(err error, call invocation) *refusal {
	if err == nil {
		return nil
	}
	r := &refusal{by: "sandbox", rule: "sandbox", reason: err.Error(), command: describe(call), told: err.Error()}
	if refused, ok := errors.AsType[recipientError](err); ok {
		r.channel = refused.channel
		r.by = "channel"
		r.rule = "allow_to"
		return r
	}
	if errors.Is(err, tools.ErrCannotConfine) || errors.Is(err, tools.ErrRefused) {
		return r
	}
	return nil
}

// policy is what the gate judges this conversation's calls by.
func (c *Conversation) policy() approval.Policy {
	p := c.Job.Policy(c.Set)
	if c.out != "" {
		p.Workdir = c.out
		p.Readable = append(p.Readable, c.Job.Workdir)
	}
	if c.Person != nil {
		p.Attended = true
		p.Ask = c.Person.Ask
		p.Allow = append(p.Allow, c.alwaysAllowed...)
		p.Remember = c.rememberAllowed
		p.Judge = c.askJudge
	}

	p.OnRequest = func(ctx context.Context, r approval.Request) {
		c.fire(ctx, c.main, hooks.PreApprovalRequest, func() fields { return c.approvalFields(r) })
	}
	p.OnResponse = func(ctx context.Context, r approval.Request, answer approval.Response) {
		c.fire(ctx, c.main, hooks.PostApprovalResponse, func() fields {
			f := c.approvalFields(r)
			f["choice"] = answer.Choice
			f["decided_by"] = answer.DecidedBy
			return f
		})
	}
	return p
}

func (c *Conversation) rememberAllowed(entry string) error {
	c.alwaysAllowed = append(c.alwaysAllowed, entry)
	if c.Person.Remember == nil {
		return nil
	}
	return c.Person.Remember(entry)
}

// askJudge is the model's part in approvals.mode smart.
func (c *Conversation) askJudge(ctx context.Context, system, user string) (string, error) {
	reply, err := c.complete(ctx, "approval", llm.Request{
		Model:    cmp.Or(c.Set.Approvals.Model, c.Job.Model),
		Messages: []llm.Message{{Role: llm.RoleSystem, Content: system}, {Role: llm.RoleUser, Content: user}},
	})
	return reply.Message.Content, err
}

func (c *Conversation) approvalFields(r approval.Request) fields {
	return fields{
		"command":      r.Command,
		"description":  r.Reason,
		"pattern_key":  r.Rule,
		"pattern_keys": r.Rules,
		"surface":      r.Surface,
		"session_key":  c.main.id,
		"turn_id":      c.state().id,
		"tool_call_id": r.CallID,
	}
}

// permit judges a call with its arguments as the hooks left them.
func (c *Conversation) permit(ctx context.Context, call invocation, hooked hooks.Outcome) *refusal {
	if hooked.Block {
		return &refusal{by: "hook", rule: hooked.By, reason: hooked.Message, command: describe(call), told: hooked.Message}
	}

	d := c.gate.Check(ctx, approval.Call{ID: call.ID, Tool: call.Name, Args: call.args, HookApprove: hooked.Ask, HookMessage: hooked.Message, HookRuleKey: hooked.RuleKey})
	if d.Warning != "" {
		c.Set.Say("warn", "warning", c.at, d.Warning)
	}
	judged := &refusal{by: d.Step, rule: d.Rule, reason: d.Reason, command: d.Command}
	if !d.Allow {
		judged.grant = d.Grant
		judged.told = fmt.Sprintf("Denied by the rule %s: %s. Nothing ran. Do not retry it or work around it.", d.Rule, d.Reason)
		return judged
	}
	if d.Rule != "" {
		c.logDecision("info", "allow", call, judged)
	}

	if call.speaker.verifier {
		return nil
	}
	if veto := c.session.PhaseGate(ctx, call.ToolCall); veto != "" {
		return &refusal{by: "verifier", rule: "phase_gate", reason: veto, command: describe(call), told: veto}
	}
	return nil
}

// logDecision records what was decided about a call that was not routine.
func (c *Conversation) logDecision(level, decision string, call invocation, r *refusal) {
	record := func() fields {
		return fields{"decision": decision, "tool": call.Name, "command": r.command, "by": r.by, "rule": r.rule, "reason": r.reason, "grant": r.grant}
	}
	c.Set.Event(level, "decision", c.at, record())
	c.record(c.at, "gate", fmt.Sprintf("%s (%s): %s", decision, r.rule, r.reason), record())
}

// deny counts a refusal against the turn and the run.
func (c *Conversation) deny(call invocation, r *refusal) {
	c.logDecision("warn", "deny", call, r)
	c.recordFinding(c.at, verifier.Denied(c.turn(), verifier.Call{Name: call.Name, Arguments: call.Arguments}, r.rule+": "+r.reason))

	why := fmt.Sprintf("a call was denied (%s: %s): %s", r.rule, excerpt(r.reason), excerpt(r.command))
	c.update(func(p *progress) { p.denied = append(p.denied, denial{why, r.channel}) })
	c.Set.Ledger.QueueRetrying(func(tx *ledger.Tx) error {
		tx.Denied(c.Run)
		return nil
	})
	if c.Show != nil {
		c.Show(jobs.Step{Kind: "gate", Text: why})
	}
}

// describe is a call as a person would name it.
func describe(call invocation) string {
	if command, ok := tools.TraitsOf(call.Name).Command(call.args); ok {
		return command
	}
	return call.Name + " " + excerpt(call.Arguments)
}

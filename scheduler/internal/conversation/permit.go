package conversation

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/verifier"
)

// refusal is why a call does not run.
type refusal struct {
	by           string // hook, verifier, sandbox, or the gate's step
	rule, reason string
	command      string
	grant        string // the allow entry that would lift it
	told         string // to the model
}

func (c *Conversation) policy() approval.Policy {
	p := c.Job.Policy(c.Set)
	if c.out != "" {
		p.Workdir, p.Readable = c.out, append(p.Readable, c.Job.Workdir)
	}
	if c.Person != nil {
		p.Attended, p.Ask, p.Allow = true, c.Person.Ask, append(p.Allow, c.always...)
		p.Remember = func(entry string) error {
			if c.always = append(c.always, entry); c.Person.Remember == nil {
				return nil
			}
			return c.Person.Remember(entry)
		}
		p.Judge = func(ctx context.Context, system, user string) (string, error) {
			reply, err := c.complete(ctx, "approval", llm.Request{Model: cmp.Or(c.Set.Approvals.Model, c.Job.Model), Messages: []llm.Message{
				{Role: llm.RoleSystem, Content: system}, {Role: llm.RoleUser, Content: user},
			}})
			return reply.Message.Content, err
		}
	}
	question := func(r approval.Request, f fields) fields {
		f["command"], f["description"], f["pattern_key"], f["pattern_keys"], f["surface"] = r.Command, r.Reason, r.Rule, r.Rules, r.Surface
		f["session_key"], f["turn_id"], f["tool_call_id"] = c.main.id, c.state().id, r.CallID
		return f
	}
	p.OnRequest = func(ctx context.Context, r approval.Request) {
		c.fire(ctx, c.main, hooks.PreApprovalRequest, func() fields { return question(r, fields{}) })
	}
	p.OnResponse = func(ctx context.Context, r approval.Request, answer approval.Response) {
		c.fire(ctx, c.main, hooks.PostApprovalResponse, func() fields {
			return question(r, fields{"choice": answer.Choice, "decided_by": answer.DecidedBy})
		})
	}
	return p
}

// permit judges a call with its arguments as the hooks left them.
func (c *Conversation) permit(ctx context.Context, call llm.ToolCall, args fields, hooked hooks.Outcome, byVerifier bool) *refusal {
	if hooked.Block {
		return &refusal{by: "hook", rule: hooked.By, reason: hooked.Message, command: described(call, args), told: hooked.Message}
	}
	d := c.gate.Check(ctx, approval.Call{ID: call.ID, Tool: call.Name, Args: args, HookApprove: hooked.Ask, HookMessage: hooked.Message, HookRuleKey: hooked.RuleKey})
	if d.Warning != "" {
		c.Set.Say("warn", "warning", c.at, d.Warning)
	}
	if !d.Allow {
		return &refusal{by: d.Step, rule: d.Rule, reason: d.Reason, command: d.Command, grant: d.Grant,
			told: fmt.Sprintf("Denied by the rule %s: %s. Nothing ran. Do not retry it or work around it.", d.Rule, d.Reason)}
	}
	if d.Rule != "" {
		c.decided("allow", call, &refusal{by: d.Step, rule: d.Rule, reason: d.Reason, command: d.Command})
	}
	if byVerifier {
		return nil
	}
	if veto := c.session.PhaseGate(ctx, call); veto != "" {
		return &refusal{by: "verifier", rule: "phase_gate", reason: veto, command: described(call, args), told: veto}
	}
	return nil
}

// decided logs what was decided about a call that was not routine.
func (c *Conversation) decided(decision string, call llm.ToolCall, r *refusal) {
	record := func() fields {
		return fields{"decision": decision, "tool": call.Name, "command": r.command, "by": r.by, "rule": r.rule, "reason": r.reason, "grant": r.grant}
	}
	level := "info"
	if decision == "deny" {
		level = "warn"
	}
	c.Set.Event(level, "decision", c.at, record())
	c.record(c.at, "gate", fmt.Sprintf("%s (%s): %s", decision, r.rule, r.reason), record())
}

func (c *Conversation) deny(call llm.ToolCall, r *refusal) {
	c.decided("deny", call, r)
	c.find(c.at, verifier.Denied(c.turn(), verifier.Call{Name: call.Name, Arguments: call.Arguments}, r.rule+": "+r.reason))
	why := fmt.Sprintf("a call was denied (%s: %s): %s", r.rule, excerpt(r.reason), excerpt(r.command))
	c.update(func(p *progress) { p.denied = append(p.denied, why) })
	c.Set.Ledger.QueueRetrying(func(tx *ledger.Tx) error {
		tx.Denied(c.Run)
		return nil
	})
	if c.Show != nil {
		c.Show(jobs.Step{Kind: "gate", Text: why})
	}
}

func described(call llm.ToolCall, args fields) string {
	if command, ok := args["command"].(string); ok && call.Name == "terminal" {
		return command
	}
	return call.Name + " " + excerpt(call.Arguments)
}

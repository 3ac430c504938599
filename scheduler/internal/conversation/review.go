package conversation

import (
	"context"
	"errors"

	"github.com/nightjar-cron/nightjar/agent"
	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/budget"
	"github.com/nightjar-cron/nightjar/verifier"
)

// verifierConfig connects the verifiers to this conversation's budget, guards and transcript.
func (c *Conversation) verifierConfig() verifier.Config {
	read, _ := builtInTool("read_file")
	search, _ := builtInTool("search_files")
	offered := []tool{read, search}

	return verifier.Config{
		Settings:   c.review,
		Roster:     c.briefs.Roster,
		Model:      c.Job.Model,
		Tools:      specsOf(offered),
		CallsTools: c.Set.LLM.CallsTools,
		Redact:     c.Set.Logs.Redact,
		Complete: func(ctx context.Context, req llm.Request) (llm.Reply, error) {
			reply, err := c.complete(ctx, "verifier", req)
			if errors.Is(err, budget.ErrSpent) {
				c.update(func(p *progress) { p.halt = err })
			}
			return reply, err
		},
		CallTool: func(ctx context.Context, call llm.ToolCall) string {
			return c.guarded(ctx, &speaker{id: c.main.id, verifier: true, tools: offered}, call).text
		},
		OnFinding: c.found,
		OnGate: func(d verifier.GateDecision) {
			c.Set.GateDecision(c.at, d)
			step := "triage"
			if d.Gate == "phase" {
				step = "pre-call review"
			}
			c.record(c.at, "review", step+": "+d.Decision, d)
		},
		OnReview: func(name string, turn int) {
			c.record(c.at, "review", name+" is reviewing", fields{"verifier": name, "turn": turn})
		},
	}
}

// observe shows the verifiers a reply and the results of its calls.
func (c *Conversation) observe(t agent.Turn) {
	turn := verifier.Turn{Number: c.turn(), Reasoning: t.Reply.Reasoning, Text: t.Reply.Content}
	for i, call := range t.Reply.ToolCalls {
		turn.Calls = append(turn.Calls, verifier.Call{Name: call.Name, Arguments: call.Arguments, Result: t.Results[i]})
		if f, repeated := c.repeats.See(turn.Number, turn.Calls[i]); repeated {
			c.found(f)
		}
	}
	c.session.Observe(turn)
	c.update(func(*progress) { c.replies++ })
}

// found records a finding about this conversation.
func (c *Conversation) found(f verifier.Finding) {
	if f.Accepted && f.Severity == verifier.Blocker && !f.Phase {
		c.update(func(p *progress) { p.blockers = append(p.blockers, f) })
	}
	c.recordFinding(c.at, f)
	if c.Show != nil && f.Accepted {
		c.Show(jobs.Step{Kind: "finding", Text: f.Severity + " from " + f.Verifier + ": " + f.Finding})
	}
}

// ruleFinding is a caution that needs no model.
func ruleFinding(rule string, turn int, text, evidence string) verifier.Finding {
	return verifier.Finding{
		Verifier: verifier.RulesName,
		Rule:     rule,
		Severity: verifier.Caution,
		Accepted: true,
		Turn:     turn,
		Finding:  text,
		Evidence: excerpt(evidence),
	}
}

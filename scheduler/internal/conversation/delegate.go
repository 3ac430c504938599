package conversation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/agent"
	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
)

func delegateTool() tool {
	spec := llm.Tool{
		Name:        catalog.DelegateTask,
		Description: "Give a self-contained task to a sub-agent with your tools, and get its summary. It sees only goal and context.",
		Parameters:  []byte(`{"type":"object","properties":{"goal":{"type":"string"},"context":{"type":"string"}},"required":["goal"]}`),
	}
	// What the sub-agent does is counted call by call.
	return tool{spec: spec, run: (*Conversation).delegate, outside: true, readOnly: true, mainOnly: true}
}

// delegate runs a sub-agent with its parent's gate, sandbox, verifiers, limits and budget.
// It cannot delegate, or hand in the result.
func (c *Conversation) delegate(ctx context.Context, call invocation) (tools.Result, error) {
	parent := call.speaker
	goal, _ := call.args["goal"].(string)
	background, _ := call.args["context"].(string)
	if strings.TrimSpace(goal) == "" {
		return tools.Result{}, errors.New("goal is empty; say what the sub-agent should do")
	}

	child := c.newSpeaker(subAgentPrompt, slices.DeleteFunc(slices.Clone(c.tools), func(t tool) bool { return t.mainOnly }))
	child.subAgent = true
	child.loop.Allowance = parent.loop.Allowance
	var summary string
	child.loop.After = func(_ context.Context, t agent.Turn) (agent.Next, error) {
		c.observe(t)
		summary = strings.TrimSpace(t.Reply.Content)
		if summary == "" && len(t.Results) == 0 {
			return agent.Next{}, errors.New("the sub-agent's reply was empty")
		}
		return agent.Next{Done: len(t.Results) == 0}, nil
	}

	withIDs := func(f fields) fields {
		f["parent_session_id"] = parent.id
		f["parent_turn_id"] = c.state().id
		f["child_session_id"] = child.id
		f["child_role"] = "leaf"
		return f
	}
	c.fire(ctx, parent, hooks.SubagentStart, func() fields {
		return withIDs(fields{"parent_subagent_id": nil, "child_subagent_id": child.id, "child_goal": goal})
	})
	c.addMessage(child, llm.Message{Role: llm.RoleUser, Content: joined(goal, background)})

	began := time.Now()
	status := "completed"
	err := child.loop.Run(ctx)
	if err != nil {
		status = "failed"
		summary = err.Error()
	}
	if needsPerson(err) {
		c.update(func(p *progress) { p.halt = err })
	}

	c.fire(context.WithoutCancel(ctx), parent, hooks.SubagentStop, func() fields {
		history := []fields{}
		for _, name := range child.calls {
			history = append(history, fields{"tool_name": name})
		}
		return withIDs(fields{"child_summary": summary, "child_status": status, "tool_call_history": history, "duration_ms": time.Since(began).Milliseconds()})
	})
	return tools.Result{Text: string(encode(fields{"status": status, "summary": summary}))}, err
}

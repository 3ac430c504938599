package conversation

import (
	"cmp"
	"context"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/hooks"
)

// fields are an event's extra fields; docs/hooks.md lists them.
type fields = map[string]any

// fire builds an event's payload only if something listens.
func (c *Conversation) fire(ctx context.Context, s *speaker, name string, extra func() fields) hooks.Outcome {
	return c.fireTool(ctx, s, name, "", nil, extra)
}

func (c *Conversation) fireTool(ctx context.Context, s *speaker, name, tool string, args fields, extra func() fields) hooks.Outcome {
	if !c.Set.Hooks.Has(name) {
		return hooks.Outcome{Args: args}
	}
	outcome := c.Set.Hooks.Fire(ctx, hooks.Event{
		Name: name, Job: c.Job.Name, Run: c.Run, SessionID: s.id, Workdir: c.Job.Workdir, Tool: tool, Args: args, Extra: extra(),
	})
	for _, n := range outcome.Notices {
		c.record(c.at, "hook", n.String(), n)
	}
	return outcome
}

func (c *Conversation) modelFields(f fields) fields {
	f["model"] = c.modelName()
	f["platform"] = "cron"
	if c.Person != nil {
		f["platform"] = "cli"
	}
	return f
}

func (c *Conversation) taskFields(f fields) fields {
	f["task_id"] = cmp.Or(c.at.Item, c.Run)
	f["turn_id"] = c.state().id
	return f
}

func (c *Conversation) turnFields(f fields) fields { return c.modelFields(c.taskFields(f)) }

// wire puts messages into OpenAI's shape, which hooks expect.
func wire(messages []llm.Message) []fields {
	shaped := make([]fields, len(messages))
	for i, m := range messages {
		shaped[i] = fields{"role": m.Role, "content": m.Content}
		var calls []fields
		for _, call := range m.ToolCalls {
			calls = append(calls, fields{"id": call.ID, "type": "function", "function": fields{"name": call.Name, "arguments": call.Arguments}})
		}
		if calls != nil {
			shaped[i]["tool_calls"] = calls
		}
		if m.ToolCallID != "" {
			shaped[i]["tool_call_id"] = m.ToolCallID
		}
	}
	return shaped
}

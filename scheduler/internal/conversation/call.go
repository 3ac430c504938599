package conversation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
	"github.com/nightjar-cron/nightjar/scheduler/internal/trace"
)

// How a call ended, in the words that hooks and logs use.
const (
	callOK      = "ok"
	callError   = "error"
	callBlocked = "blocked"
)

// callResult is what came of a tool call.
type callResult struct {
	text    string // for the model
	status  string
	problem string // why it is not ok
	outside bool   // text came from outside
	data    string // the part of it that can ground a value
}

func failedCall(status string, err error) callResult {
	text, _ := json.Marshal(fields{"error": err.Error()}) // only strings
	return callResult{text: string(text), status: status, problem: err.Error()}
}

// call runs a call of the agent or a sub-agent, and notes what it can ground.
func (c *Conversation) call(ctx context.Context, s *speaker, call llm.ToolCall) callResult {
	s.calls = append(s.calls, call.Name)
	t, _ := findTool(s.tools, call.Name)
	if t.handsIn {
		return c.guarded(ctx, s, call)
	}

	args, _ := decodeObject([]byte(call.Arguments)) // guarded reports broken arguments
	if !tools.TraitsOf(call.Name).OnlySearches(args) {
		written := trace.Source{Text: strings.Join(leaves(args, nil), "\n"), ByModel: true}
		c.valueSources = append(c.valueSources, written)
		c.figureSources = append(c.figureSources, written)
	}

	r := c.guarded(ctx, s, call)
	c.valueSources = append(c.valueSources, trace.Source{Text: r.data})
	c.figureSources = append(c.figureSources, trace.Source{Text: c.withoutEarlierResults(call.Name, args, r)})
	return r
}

// guarded is the one path of every tool call: hooks, the gate, the pre-call review,
// the tool, and hooks again.
func (c *Conversation) guarded(ctx context.Context, s *speaker, toolCall llm.ToolCall) callResult {
	began := time.Now()
	withIDs := func(f fields) fields {
		f["tool_call_id"] = toolCall.ID
		f["api_request_id"] = s.requestID()
		f["middleware_trace"] = []any{}
		return c.taskFields(f)
	}

	args, err := decodeObject([]byte(toolCall.Arguments))
	call := invocation{ToolCall: toolCall, speaker: s, args: args}
	t, offered := findTool(s.tools, call.Name)

	var r callResult
	var before hooks.Outcome
	switch {
	case !offered:
		r = failedCall(callError, fmt.Errorf("there is no tool %q; %s", call.Name, strict.Suggest(call.Name, namesOf(s.tools))))
	case err != nil:
		r = failedCall(callError, fmt.Errorf("the arguments are not a JSON object (%w); make the call again", err))
	default:
		before = c.fireTool(ctx, s, hooks.PreToolCall, call.Name, call.args, func() fields { return withIDs(fields{}) })
		if before.Modified {
			call.args = before.Args
			call.Arguments = string(encode(before.Args))
		}
		r = c.runIfPermitted(ctx, t, call, before)
	}

	took := time.Since(began).Milliseconds()
	arguments := excerpt(c.Set.Logs.RedactLog(call.Arguments))
	c.Set.Event("info", "tool_call", c.at, fields{"tool": call.Name, "arguments": arguments, "status": r.status, "error": r.problem, "duration_ms": took})

	report := func() fields {
		f := fields{"result": r.text, "duration_ms": took, "status": r.status, "error_type": nil, "error_message": nil}
		if r.problem != "" {
			f["error_type"] = "tool_" + r.status
			f["error_message"] = r.problem
		}
		return withIDs(f)
	}
	after := c.fireTool(ctx, s, hooks.PostToolCall, call.Name, call.args, report)
	transformed := c.fireTool(ctx, s, hooks.TransformToolResult, call.Name, call.args, report).Text

	switch {
	case transformed != nil && r.status != callBlocked:
		r.text = *transformed
		if r.outside {
			r.data = *transformed
		}
	case r.outside:
		r.text = marked(call.Name, r.text)
	}
	r.text = joined(joined(r.text, before.Context), after.Context)
	return r
}

// runIfPermitted puts a call to the gate, and runs it. A refusal counts as a denial,
// whichever layer makes it.
func (c *Conversation) runIfPermitted(ctx context.Context, t tool, call invocation, hooked hooks.Outcome) callResult {
	refuse := func(r *refusal) callResult {
		if !call.speaker.verifier && ctx.Err() == nil {
			c.deny(call, r)
		}
		return failedCall(callBlocked, errors.New(r.told))
	}
	if r := c.permit(ctx, call, hooked); r != nil {
		return refuse(r)
	}

	if c.Show != nil && !call.speaker.verifier {
		c.Show(jobs.Step{Kind: "tool", Text: call.Name + " " + excerpt(call.Arguments)})
	}
	result, err := t.run(c, ctx, call)
	if r := refusalIn(err, call); r != nil {
		return refuse(r)
	}
	if err != nil {
		return failedCall(callError, err)
	}

	if r := refusalIn(result.Refused, call); r != nil {
		refuse(r) // the model still gets the part that was done
	}
	if result.RefusalHint != "" {
		c.found(ruleFinding("sandbox_refusal", c.turn(), "The sandbox seems to have refused a command something, so its work may not be done: "+excerpt(describe(call)), result.RefusalHint))
	}
	c.update(func(p *progress) {
		p.acted = p.acted || !t.readOnly
		if t.outward {
			p.outward++
		}
	})
	return callResult{text: result.Text, status: callOK, outside: t.outside, data: result.Data}
}

func encode(value any) []byte {
	text, _ := plainjson.Marshal(value) // it came as JSON
	return text
}

func excerpt(text string) string { return shortened(text, 500) }

func shortened(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

package conversation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
	"github.com/nightjar-cron/nightjar/scheduler/internal/trace"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// result is what came of a tool call.
type result struct {
	text    string // for the model
	status  string // ok, error or blocked
	problem string
	outside bool   // text came from outside
	data    string // the part of it that can ground a value
}

func failure(status string, err error) result {
	text, _ := json.Marshal(fields{"error": err.Error()}) // only strings
	return result{text: string(text), status: status, problem: err.Error()}
}

// call runs a call of the agent or a sub-agent, and notes what it can ground.
func (c *Conversation) call(ctx context.Context, s *speaker, call llm.ToolCall) string {
	s.calls = append(s.calls, call.Name)
	isOutput := call.Name == catalog.SubmitResult || call.Name == catalog.SendMessage
	args, _ := decodeObject([]byte(call.Arguments)) // guarded reports broken arguments
	if !isOutput && !searches(call.Name, args) {
		written := trace.Source{Text: strings.Join(leaves(args, nil), "\n"), ByModel: true}
		c.sources = append(c.sources, written)
		c.figureSources = append(c.figureSources, written)
	}

	r := c.guarded(ctx, s, call, false)
	if !isOutput {
		c.sources = append(c.sources, trace.Source{Text: r.data})
		c.figureSources = append(c.figureSources, trace.Source{Text: c.withoutEarlierResults(call.Name, args, r)})
	}
	return r.text
}

// withoutEarlierResults is a tool's data, less what it read from the job's own results.
func (c *Conversation) withoutEarlierResults(tool string, args fields, r result) string {
	data := r.data
	if path, ok := args["path"].(string); ok && c.holdsEarlierResults(path) {
		return ""
	}
	if command, ok := args["command"].(string); ok && slices.ContainsFunc(strings.Fields(command), c.holdsEarlierResults) {
		return ""
	}
	if tool == "search_files" {
		for _, match := range gjson.Get(r.text, "matches").Array() {
			if c.holdsEarlierResults(match.Get("path").Str) {
				data = strings.Replace(data, strings.TrimSpace(match.Get("content").Str), "", 1)
			}
		}
	}
	return data
}

// guarded is the one path of every tool call: hooks, the gate, the phase gate,
// the tool, and hooks again.
func (c *Conversation) guarded(ctx context.Context, s *speaker, call llm.ToolCall, byVerifier bool) result {
	began := time.Now()
	ids := func(f fields) fields {
		f["tool_call_id"], f["api_request_id"], f["middleware_trace"] = call.ID, s.requestID(), []any{}
		return c.taskFields(f)
	}
	var r result
	var before hooks.Outcome
	args, err := decodeObject([]byte(call.Arguments))
	switch {
	case !slices.ContainsFunc(s.specs, func(spec llm.Tool) bool { return spec.Name == call.Name }):
		var names []string
		for _, spec := range s.specs {
			names = append(names, spec.Name)
		}
		r = failure("error", fmt.Errorf("there is no tool %q; %s", call.Name, strict.Suggest(call.Name, names)))
	case err != nil:
		r = failure("error", fmt.Errorf("the arguments are not a JSON object (%w); make the call again", err))
	default:
		if before = c.fireTool(ctx, s, hooks.PreToolCall, call.Name, args, func() fields { return ids(fields{}) }); before.Modified {
			args, call.Arguments = before.Args, string(encode(before.Args))
		}
		refusal := c.permit(ctx, call, args, before, byVerifier)
		if refusal == nil {
			if c.Show != nil && !byVerifier {
				c.Show(jobs.Step{Kind: "tool", Text: call.Name + " " + excerpt(call.Arguments)})
			}
			r, refusal = c.run(ctx, s, call, args)
		}
		if refusal != nil {
			r = failure("blocked", errors.New(refusal.told))
			if !byVerifier && ctx.Err() == nil {
				c.deny(call, refusal)
			}
		}
	}
	took := time.Since(began).Milliseconds()
	c.Set.Event("info", "tool_call", c.at, services.Fields{
		"tool": call.Name, "arguments": excerpt(c.Set.Logs.Redact(call.Arguments)), "status": r.status, "error": r.problem, "duration_ms": took,
	})
	report := func() fields {
		f := fields{"result": r.text, "duration_ms": took, "status": r.status, "error_type": nil, "error_message": nil}
		if r.problem != "" {
			f["error_type"], f["error_message"] = "tool_"+r.status, r.problem
		}
		return ids(f)
	}
	after := c.fireTool(ctx, s, hooks.PostToolCall, call.Name, args, report)
	if text := c.fireTool(ctx, s, hooks.TransformToolResult, call.Name, args, report).Text; text != nil && r.status != "blocked" {
		if r.text = *text; r.outside {
			r.data = *text
		}
	} else if r.outside {
		r.text = marked(call.Name, r.text)
	}
	r.text = joined(joined(r.text, before.Context), after.Context)
	return r
}

// run carries out a call that may run.
func (c *Conversation) run(ctx context.Context, s *speaker, call llm.ToolCall, args fields) (result, *refusal) {
	var err error
	r, t := result{status: "ok"}, c.tools[call.Name]
	switch {
	case call.Name == catalog.SubmitResult:
		r.text, err = c.submit(call)
	case call.Name == catalog.SendMessage:
		r.text, err = c.stageMessage(args)
	case call.Name == catalog.DelegateTask:
		r.text, err = c.delegate(ctx, s, args)
		r.outside = true
	case t.held:
		r.text, err = c.stage(jobs.Draft{Kind: jobs.KindCall, Channel: call.Name, Data: encode(args)})
	case t.plugin:
		r.text, err = c.Set.Hooks.CallTool(ctx, hooks.Scope{Job: c.Job.Name, Run: c.Run, SessionID: s.id, TaskID: cmp.Or(c.at.Item, c.Run), Workdir: c.Job.Workdir}, call.Name, args)
		r.outside, r.data = true, r.text
	case t.server != nil:
		r.text, err = t.server.Call(ctx, call.Name, args)
		r.outside, r.data = true, tools.Data(call.Name, r.text)
	default:
		r.text, err = c.box.Call(ctx, call.Name, args)
		r.data = tools.Data(call.Name, r.text)
		r.outside = true
	}
	switch {
	case errors.Is(err, tools.ErrCannotConfine):
		return r, &refusal{by: "sandbox", rule: "sandbox", reason: err.Error(), command: described(call, args), told: err.Error()}
	case err != nil:
		return failure("error", err), nil
	case !t.held && (t.plugin || t.server != nil):
		c.update(func(p *progress) { p.outward++ })
	}
	return r, nil
}

func encode(value any) []byte {
	text, _ := plainjson.Marshal(value) // it came as JSON
	return text
}

func excerpt(text string) string {
	if len(text) <= 500 {
		return text
	}
	return strings.ToValidUTF8(text[:500], "") + "..."
}

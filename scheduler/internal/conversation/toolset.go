package conversation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
)

// tool is something that a model can call.
type tool struct {
	spec llm.Tool
	run  func(*Conversation, context.Context, invocation) (tools.Result, error)

	outside  bool // its result is outside text, which is marked as such
	readOnly bool // it changes nothing
	outward  bool // it may act beyond this machine, at once
	handsIn  bool // it takes the model's own work, so nothing in it is a source
	mainOnly bool // no sub-agent gets it
}

// invocation is one call, with its arguments as the hooks left them.
type invocation struct {
	llm.ToolCall
	speaker *speaker
	args    fields
}

// builtInTool returns one of the tools that work in the sandbox.
func builtInTool(name string) (tool, bool) {
	spec, found := tools.Spec(name)
	traits := tools.TraitsOf(name)
	run := func(c *Conversation, ctx context.Context, call invocation) (tools.Result, error) {
		if traits.WritesFiles {
			done := c.watchWorkdir()
			defer done()
		}
		return c.box.Run(ctx, call.Name, call.args)
	}
	return tool{spec: spec, run: run, outside: true, readOnly: traits.ReadOnly || traits.UsesWeb}, found
}

// heldTool makes a draft of each call, which is made once a person approves it.
func heldTool(spec llm.Tool) tool {
	run := func(c *Conversation, _ context.Context, call invocation) (tools.Result, error) {
		return c.stage(jobs.Draft{Kind: jobs.KindCall, Channel: call.Name, Data: encode(call.args)})
	}
	return tool{spec: spec, run: run}
}

func mcpTool(server *tools.MCP, t tools.MCPTool) tool {
	run := func(_ *Conversation, ctx context.Context, call invocation) (tools.Result, error) {
		text, err := server.Call(ctx, call.Name, call.args)
		return tools.Result{Text: text, Data: tools.Data(call.Name, text)}, err
	}
	return tool{spec: t.Tool, run: run, outside: true, readOnly: t.ReadOnly, outward: !t.ReadOnly}
}

func pluginTool(spec llm.Tool) tool {
	run := func(c *Conversation, ctx context.Context, call invocation) (tools.Result, error) {
		scope := hooks.Scope{Job: c.Job.Name, Run: c.Run, SessionID: call.speaker.id, TaskID: cmp.Or(c.at.Item, c.Run), Workdir: c.Job.Workdir}
		text, err := c.Set.Hooks.CallTool(ctx, scope, call.Name, call.args)
		return tools.Result{Text: text, Data: text}, err
	}
	return tool{spec: spec, run: run, outside: true, outward: true}
}

// gatherTools finds the job's tools, in the order in which the model is told of them.
func (f *Factory) gatherTools(ctx context.Context) error {
	for _, name := range f.Job.Tools {
		t, builtIn := builtInTool(name)
		switch {
		case builtIn:
			f.add(t)
		case name == catalog.DelegateTask:
			f.add(delegateTool())
		case name != catalog.SendMessage && name != catalog.SubmitResult:
			if err := f.addOutside(ctx, name); err != nil {
				return err
			}
		}
	}

	// A mistyped name would hold nothing, and let the real tool act.
	for _, pattern := range f.Job.Hold {
		if slices.ContainsFunc(f.tools, func(t tool) bool { return matches([]string{pattern}, t.spec.Name) }) {
			continue
		}
		if err := f.addOutside(ctx, pattern); err != nil {
			return fmt.Errorf("hold: %w", err)
		}
	}

	if len(f.Job.Send) > 0 {
		f.add(sendMessageTool(f.Job.Send))
	}
	if f.Job.Result.Wanted() {
		f.add(submitResultTool(f.Job.Result.Parameters()))
	}
	return nil
}

func (f *Factory) add(t tool) {
	if _, added := findTool(f.tools, t.spec.Name); !added {
		f.tools = append(f.tools, t)
	}
}

// addOutside adds the HTTP, MCP and plugin tools that a name or glob stands for.
func (f *Factory) addOutside(ctx context.Context, pattern string) error {
	known := catalog.BuiltIn()
	wanted := []string{pattern}
	found := false

	for _, name := range slices.Sorted(maps.Keys(f.Set.HTTPTools)) {
		known = append(known, name)
		if matches(wanted, name) {
			found = true
			f.add(f.httpTool(name))
		}
	}

	for _, name := range f.Set.MCP.For(pattern) {
		server, done, err := f.Set.MCP.Connect(ctx, name)
		if err != nil {
			return err
		}
		f.closers = append(f.closers, done)

		for _, t := range server.Tools() {
			known = append(known, t.Name)
			if !matches(wanted, t.Name) {
				continue
			}
			found = true
			mayAct := !f.Dry && matches(f.Job.Allow, t.Name)
			if matches(f.Job.Hold, t.Name) || !t.ReadOnly && !mayAct {
				f.add(heldTool(t.Tool))
			} else {
				f.add(mcpTool(server, t))
			}
		}
	}

	var plugins []hooks.Tool
	// Asking for the plugins' tools starts Python.
	if !strings.HasPrefix(pattern, "mcp__") && f.Set.HTTPTools[pattern] == nil {
		plugins = f.Set.Hooks.Tools(ctx)
	}
	for _, t := range plugins {
		known = append(known, t.Name)
		if slices.Contains(catalog.BuiltIn(), t.Name) || !matches(wanted, t.Name) && t.Toolset != pattern {
			continue
		}
		found = true
		schema, _ := json.Marshal(t.Parameters) // it came as JSON
		spec := llm.Tool{Name: t.Name, Description: t.Description, Parameters: schema}
		if f.Dry || matches(f.Job.Hold, t.Name) {
			f.add(heldTool(spec))
		} else {
			f.add(pluginTool(spec))
		}
	}

	if !found {
		return fmt.Errorf("no plugin or MCP server has the tool %q (see nightjar plugins list); %s", pattern, strict.Suggest(pattern, known))
	}
	return nil
}

func matches(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := filepath.Match(glob, name) // a malformed glob matches nothing
		return ok
	})
}

func findTool(all []tool, name string) (tool, bool) {
	i := slices.IndexFunc(all, func(t tool) bool { return t.spec.Name == name })
	if i < 0 {
		return tool{}, false
	}
	return all[i], true
}

func specsOf(all []tool) []llm.Tool {
	var specs []llm.Tool
	for _, t := range all {
		specs = append(specs, t.spec)
	}
	return specs
}

func namesOf(all []tool) []string {
	var names []string
	for _, t := range all {
		names = append(names, t.spec.Name)
	}
	return names
}

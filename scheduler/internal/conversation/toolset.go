package conversation

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
)

// tool says where a call goes. The zero tool is a built-in one.
type tool struct {
	server *tools.MCP
	plugin bool
	held   bool // its calls become drafts
}

func (k *Factory) gatherTools(ctx context.Context) error {
	k.tools = map[string]tool{}
	for _, name := range k.Job.Tools {
		switch spec, builtIn := tools.Spec(name); {
		case builtIn:
			k.add(spec, tool{})
		case name == catalog.DelegateTask:
			k.add(llm.Tool{Name: name, Description: "Give a self-contained task to a sub-agent with your tools, and get its summary. It sees only goal and context.",
				Parameters: []byte(`{"type":"object","properties":{"goal":{"type":"string"},"context":{"type":"string"}},"required":["goal"]}`)}, tool{})
		case name != catalog.SendMessage && name != catalog.SubmitResult:
			if err := k.addOutside(ctx, name); err != nil {
				return err
			}
		}
	}
	for _, pattern := range k.Job.Hold {
		// A mistyped name would hold nothing, and let the real tool act.
		if !slices.ContainsFunc(k.specs, func(spec llm.Tool) bool { return matches([]string{pattern}, spec.Name) }) {
			if err := k.addOutside(ctx, pattern); err != nil {
				return fmt.Errorf("hold: %w", err)
			}
		}
	}
	if len(k.Job.Send) > 0 {
		targets, _ := json.Marshal(k.Job.Send) // only strings
		k.add(llm.Tool{Name: catalog.SendMessage, Description: "Draft a message. It is not sent now: a person may review it first.",
			Parameters: fmt.Appendf(nil, `{"type":"object","properties":{"target":{"type":"string","enum":%s},"message":{"type":"string"},`+
				`"to":{"type":"string"},"subject":{"type":"string"}},"required":["target","message"]}`, targets)}, tool{})
	}
	if k.Job.Result.Wanted() {
		k.add(llm.Tool{Name: catalog.SubmitResult, Description: "Hand in the result. Once accepted, it ends the task.", Parameters: k.Job.Result.Parameters()}, tool{})
	}
	return nil
}

func (k *Factory) add(spec llm.Tool, t tool) {
	if _, added := k.tools[spec.Name]; !added {
		k.tools[spec.Name], k.specs = t, append(k.specs, spec)
	}
}

// addOutside adds the MCP and plugin tools that a name or glob stands for.
func (k *Factory) addOutside(ctx context.Context, pattern string) error {
	known, found, wanted := catalog.BuiltIn(), false, []string{pattern}
	for _, name := range k.Set.MCP.For(pattern) {
		server, done, err := k.Set.MCP.Connect(ctx, name)
		if err != nil {
			return err
		}
		k.closers = append(k.closers, done)
		for _, t := range server.Tools() {
			if known = append(known, t.Name); matches(wanted, t.Name) {
				held := matches(k.Job.Hold, t.Name) || !t.ReadOnly && (k.Dry || !matches(k.Job.Allow, t.Name))
				k.add(t.Tool, tool{server: server, held: held})
				found = true
			}
		}
	}
	if !strings.HasPrefix(pattern, "mcp__") {
		for _, t := range k.Set.Hooks.Tools(ctx) {
			if known = append(known, t.Name); !slices.Contains(catalog.BuiltIn(), t.Name) && (matches(wanted, t.Name) || t.Toolset == pattern) {
				schema, _ := json.Marshal(t.Parameters) // it came as JSON
				k.add(llm.Tool{Name: t.Name, Description: t.Description, Parameters: schema}, tool{plugin: true, held: k.Dry || matches(k.Job.Hold, t.Name)})
				found = true
			}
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

// only returns the job's tools for which keep holds.
func (k *Factory) only(keep func(name string) bool) []llm.Tool {
	return slices.DeleteFunc(slices.Clone(k.specs), func(spec llm.Tool) bool { return !keep(spec.Name) })
}

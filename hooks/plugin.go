package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/hooks/internal/pyhost"
)

// toolTimeout bounds one call of a plugin's tool.
const toolTimeout = 300 * time.Second

type plugin struct {
	name       string
	failClosed bool
	host       *pyhost.Host
}

func (p *plugin) label() string { return "plugin:" + p.name }

func (p *plugin) mayListen(event string) bool {
	info, known := p.host.Known()
	return event != GatewayStartup && (!known || info.Hooks[event] > 0)
}

func (d *Dispatcher) newHost(label string, load func() (pyhost.Request, error)) *pyhost.Host {
	return pyhost.New(pyhost.Config{
		Python: cmp.Or(d.cfg.Settings.plugins.Python, "python3"),
		Dir:    d.cfg.Home,
		Env:    d.env(),
		Load:   load,
		Log:    func(text string) { d.cfg.Report(Notice{Kind: Failure, Hook: label, Message: "logged: " + text}) },
	})
}

func (d *Dispatcher) newPlugin(name string) *plugin {
	p := &plugin{name: name, failClosed: d.cfg.Settings.plugins.Entries[name].failsClosed()}
	p.host = d.newHost(p.label(), func() (pyhost.Request, error) {
		m, err := findManifest(d.cfg.Home, name)
		if err != nil {
			return nil, err
		}

		settings, err := m.settings(name, d.cfg.Settings.plugins.values[name], d.getenv)
		return pyhost.Request{
			"op":       "load_plugin",
			"name":     name,
			"dir":      m.dir,
			"settings": settings,
			"state":    filepath.Join(d.cfg.Home, "plugin-data", name),
			"manifest": map[string]string{"name": m.Name, "key": name, "version": m.Version, "description": m.Description, "path": m.dir},
		}, err
	})
	return p
}

// preloadPlugins starts every plugin that is not loaded, so that they load side by side.
func (d *Dispatcher) preloadPlugins() {
	for _, p := range d.plugins {
		p.host.Preload()
	}
}

func (f *firing) runPlugins(ctx context.Context) {
	if f.event.Name == GatewayStartup {
		return
	}

	f.preloadPlugins()
	for _, p := range f.plugins {
		info, err := p.host.Info(ctx)
		if err != nil {
			f.loadFailed(ctx, p, err)
			continue
		}

		if f.reported.first("", "warnings", p.name) {
			for _, warning := range p.loadWarnings(info) {
				f.note(Failure, p.label(), "", fault{cause: warning})
			}
		}

		for i := 0; i < info.Hooks[f.event.Name] && !f.withheld(); i++ {
			f.callback(ctx, p, i)
		}
	}
}

// loadFailed reports a plugin that does not load, once a run. What it would have
// guarded is unknown, so one that fails closed blocks both calls and sends.
func (f *firing) loadFailed(ctx context.Context, p *plugin, err error) {
	if cutShort(ctx, err) {
		f.pluginFailed(ctx, p, err)
		return
	}

	if f.reported.first(f.event.Run, "load", p.name) {
		f.note(Failure, p.label(), "", fault{cause: "did not load: " + err.Error()})

		m, _ := findManifest(f.cfg.Home, p.name) // without one, it may guard anything
		if p.failClosed || m.mayGuard() {
			f.markGuardFailure(p.failClosed)
		}
	}

	if p.failClosed && guards(f.event.Name) {
		f.failClosed(p.label(), "it did not load; see nightjar plugins list")
	}
}

func (f *firing) callback(ctx context.Context, p *plugin, index int) {
	req := pyhost.Request{"op": "hook", "event": f.event.Name, "index": index, "keywords": f.event.keywords()}
	limit := f.cfg.Settings.plugins.Timeout
	reply, err := p.host.Call(ctx, limit, req)
	crash, crashed := errors.AsType[*pyhost.Crash](err)
	canBlock := guards(f.event.Name) || f.event.Name == PreLLMCall
	if crashed && crash.Shared && canBlock {
		// Another conversation's call may have caused the crash, and this one must still be judged.
		reply, err = p.host.Call(ctx, limit, req)
	}

	for _, text := range reply.Logs {
		f.note(Failure, p.label(), "", fault{"logged a warning", text})
	}
	var value any
	var answer Answer
	if err == nil {
		err = json.Unmarshal(reply.Value, &value)
	}
	if err == nil {
		answer, err = interpretValue(f.event.Name, value)
	}

	if err != nil {
		f.pluginFailed(ctx, p, err)
		return
	}
	f.merge(p.label(), answer)
}

func (f *firing) pluginFailed(ctx context.Context, p *plugin, err error) {
	why := pythonFault(ctx, err, f.cfg.Settings.plugins.Timeout)
	// A late plugin always blocks, as in Hermes.
	failClosed := p.failClosed || errors.Is(err, pyhost.ErrLate)
	f.hookFailed(p.label(), why, failClosed, cutShort(ctx, err))
}

// cutShort reports whether we, and not the plugin, kept it from answering.
func cutShort(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, pyhost.ErrClosed)
}

func pythonFault(ctx context.Context, err error, limit time.Duration) fault {
	if raised, ok := errors.AsType[*pyhost.Raised](err); ok {
		return fault{"raised " + raised.Type, raised.Text}
	}
	if crash, ok := errors.AsType[*pyhost.Crash](err); ok {
		// What it printed is left out: it may be another conversation's withheld prompt.
		return fault{cause: crash.Error() + ", and is started again when next needed"}
	}

	if errors.Is(err, pyhost.ErrLate) {
		return fault{cause: fmt.Sprintf("timed out after %gs", limit.Seconds())}
	}
	if ctx.Err() != nil {
		return fault{cause: "was interrupted"}
	}
	return fault{cause: err.Error()}
}

func (p *plugin) loadWarnings(info pyhost.Info) []string {
	var warnings []string
	for event := range info.Hooks {
		if why := unknownEvent(event); why != "" {
			warnings = append(warnings, "callback skipped: "+why)
		}
	}
	slices.Sort(warnings)

	loaded := info.Hooks != nil
	if p.failClosed && loaded && info.Hooks[PreToolCall]+info.Hooks[PreSend] == 0 {
		warnings = append(warnings, "fail_closed has nothing to guard: the plugin registers neither pre_tool_call nor pre_send; remove it")
	}
	return append(warnings, info.Warnings...)
}

// Tool is a tool that a plugin registered.
type Tool struct {
	Plugin, Toolset   string
	Name, Description string
	Parameters        map[string]any // a JSON Schema; do not change it
}

// Scope tells a plugin's tool who calls it.
type Scope struct {
	Job, Run, SessionID, TaskID, Workdir string
}

// Tools loads the enabled plugins and lists their tools, always in the same order.
// Of two with one name, the first stands. Plugins has the load errors.
func (d *Dispatcher) Tools(ctx context.Context) []Tool {
	d.preloadPlugins()
	var tools []Tool
	for _, p := range d.plugins {
		info, _ := p.host.Info(ctx) // the first event of each run reports the error
		for _, t := range info.Tools {
			if !slices.ContainsFunc(tools, func(old Tool) bool { return old.Name == t.Name }) {
				tools = append(tools, Tool{
					Plugin:      p.name,
					Toolset:     t.Toolset,
					Name:        t.Name,
					Description: t.Description,
					Parameters:  t.Parameters,
				})
			}
		}
	}
	return tools
}

// CallTool runs a plugin's tool, for 300 s at most. It fires no event and asks no gate.
// An error is fit to give to the model.
func (d *Dispatcher) CallTool(ctx context.Context, scope Scope, name string, args map[string]any) (string, error) {
	for _, p := range d.plugins {
		info, _ := p.host.Info(ctx)
		if !slices.ContainsFunc(info.Tools, func(t pyhost.Tool) bool { return t.Name == name }) {
			continue
		}

		e := Event{Job: scope.Job, Run: scope.Run, SessionID: scope.SessionID, Workdir: scope.Workdir, Args: args}
		reply, err := p.host.Call(ctx, toolTimeout, pyhost.Request{
			"op":       "tool",
			"name":     name,
			"args":     e.args(),
			"keywords": e.with("task_id", scope.TaskID).keywords(),
		})

		e.Tool = name
		for _, text := range reply.Logs {
			d.cfg.Report(e.notice(Failure, p.label(), "logged a warning: "+text))
		}

		if err != nil {
			return "", errors.Join(fmt.Errorf("the tool %s of the plugin %s %s", name, p.name, pythonFault(ctx, err, toolTimeout)), ctx.Err())
		}
		var text string
		err = json.Unmarshal(reply.Value, &text)
		return text, err
	}
	return "", errors.Join(fmt.Errorf("no loaded plugin has the tool %s; see nightjar plugins list", name), ctx.Err())
}

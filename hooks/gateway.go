package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nightjar-cron/nightjar/hooks/internal/consent"
	"github.com/nightjar-cron/nightjar/hooks/internal/pyhost"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

const (
	gatewayQueue    = 1024
	gatewayText     = 500  // characters of a message or a response, as in Hermes
	gatewaySessions = 4096 // open conversations whose texts are kept for agent:end
)

func gatewayEvents() []string {
	return []string{GatewayStartup, "session:start", "session:end", "agent:start", "agent:step", "agent:end"}
}

// gatewayHook is a folder in hooks/ with HOOK.yaml and handler.py.
type gatewayHook struct {
	folder, dir string
	events      []string
	problems    []string

	host  *pyhost.Host
	queue chan Event // made on first use; Extra is the handler's context
}

// command is what consent and the CLI call the hook. It is relative, so a home can move.
func (h *gatewayHook) command() string { return filepath.Join("hooks", h.folder, "handler.py") }

func (h *gatewayHook) subject(event string) consent.Subject {
	script := filepath.Join(h.dir, "handler.py")
	return consent.Subject{Event: event, Command: h.command(), Alias: script, Script: script}
}

func findGatewayHooks(home string) []*gatewayHook {
	var found []*gatewayHook
	entries, _ := os.ReadDir(filepath.Join(home, "hooks")) // no folder, no hooks
	for _, entry := range entries {
		h := &gatewayHook{folder: entry.Name(), dir: filepath.Join(home, "hooks", entry.Name())}
		if exists(h.dir, "HOOK.yaml") {
			h.read()
			found = append(found, h)
		}
	}
	return found
}

func (h *gatewayHook) read() {
	path := filepath.Join(h.dir, "HOOK.yaml")
	var file struct {
		Events any `yaml:"events"`
	}

	if err := readYAML(path, &file); err != nil {
		h.problems = append(h.problems, err.Error())
		return
	}

	if !exists(h.dir, "handler.py") {
		h.problems = append(h.problems, h.dir+" has no handler.py; add one with handle(event_type, context)")
		return
	}

	names, ok := file.Events.([]any)
	if !ok && file.Events != nil {
		names = []any{file.Events}
	}
	if len(names) == 0 {
		h.problems = append(h.problems, path+" names no events; add events: [agent:end]")
	}

	for _, value := range names {
		name := fmt.Sprint(value)
		prefix, hasStar := strings.CutSuffix(name, "*")
		matches := func(event string) bool { return event == name || hasStar && strings.HasPrefix(event, prefix) }
		matched := slices.DeleteFunc(gatewayEvents(), func(event string) bool { return !matches(event) })

		family, _, _ := strings.Cut(name, ":")
		switch {
		case len(matched) > 0:
			h.events = append(h.events, matched...)
		case family == "command" || family == "reaction" || name == "session:reset" || name == "session:compress":
			h.problems = append(h.problems, fmt.Sprintf("%s: %q is a Hermes Agent event that Nightjar never fires; remove it", path, name))
		default:
			h.problems = append(h.problems, fmt.Sprintf("%s: unknown event %q; %s", path, name, strict.Suggest(name, gatewayEvents())))
		}
	}
	// Each once, in the usual order.
	h.events = slices.DeleteFunc(gatewayEvents(), func(e string) bool { return !slices.Contains(h.events, e) })
}

// gateway turns the daemon's events into gateway events. Handlers only observe, so each
// works through a queue of its own, in order, and no run waits for it.
type gateway struct {
	*Dispatcher
	hooks   []*gatewayHook
	ctx     context.Context
	abort   context.CancelFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	texts  map[string]sessionTexts // by open session
	closed bool
}

// sessionTexts is what agent:end tells of a conversation.
type sessionTexts struct{ message, response string }

func (d *Dispatcher) newGateway() *gateway {
	g := &gateway{Dispatcher: d, hooks: findGatewayHooks(d.cfg.Home), texts: map[string]sessionTexts{}}
	if len(g.hooks) == 0 {
		return nil
	}
	g.ctx, g.abort = context.WithCancel(context.Background())
	for _, h := range g.hooks {
		h.host = d.gatewayHost(h)
	}
	return g
}

func (d *Dispatcher) gatewayHost(h *gatewayHook) *pyhost.Host {
	return d.newHost(h.command(), func() (pyhost.Request, error) {
		return pyhost.Request{"op": "load_gateway", "dir": h.dir}, nil
	})
}

func (g *gateway) listensTo(event string) bool {
	if g == nil {
		return false
	}
	wants := func(events ...string) bool {
		return slices.ContainsFunc(g.hooks, func(h *gatewayHook) bool {
			return slices.ContainsFunc(events, func(e string) bool { return slices.Contains(h.events, e) })
		})
	}

	switch event {
	case GatewayStartup:
		return true
	case OnSessionStart:
		return wants("session:start")
	case PreLLMCall:
		return wants("agent:start", "agent:end")
	case PostAPIRequest:
		return wants("agent:step")
	case PostLLMCall:
		return wants("agent:end")
	case OnSessionEnd:
		return wants("agent:start", "agent:end", "session:end")
	}
	return false
}

func (g *gateway) observe(e Event) {
	if !g.listensTo(e.Name) {
		return
	}
	text := func(key string) string {
		s, _ := e.Extra[key].(string)
		return clip(s, gatewayText)
	}

	switch e.Name {
	case GatewayStartup:
		for _, h := range g.hooks {
			for _, problem := range h.problems {
				g.cfg.Report(e.notice(Failure, h.command(), problem))
			}
		}
		g.emit(e, GatewayStartup, map[string]any{"platforms": []string{"cron"}})
	case OnSessionStart:
		g.emit(e, "session:start", nil)
	case PreLLMCall:
		g.swapTexts(e.SessionID, sessionTexts{message: text("user_message")})
		g.emit(e, "agent:start", map[string]any{"message": text("user_message")})
	case PostAPIRequest:
		names, tools := toolCalls(e.Extra["assistant_message"])
		g.emit(e, "agent:step", map[string]any{"iteration": e.Extra["api_call_count"], "tool_names": names, "tools": tools})
	case PostLLMCall:
		g.swapTexts(e.SessionID, sessionTexts{message: text("user_message"), response: text("assistant_response")})
	case OnSessionEnd:
		texts := g.swapTexts(e.SessionID, sessionTexts{})
		g.emit(e, "agent:end", map[string]any{"message": texts.message, "response": texts.response})
		g.emit(e, "session:end", nil)
	}
}

// swapTexts stores a session's texts, or forgets them if empty, and returns the old ones.
func (g *gateway) swapTexts(session string, texts sessionTexts) sessionTexts {
	g.mu.Lock()
	defer g.mu.Unlock()
	old := g.texts[session]
	delete(g.texts, session)
	if texts != (sessionTexts{}) && len(g.texts) < gatewaySessions {
		g.texts[session] = sessionTexts{strings.Clone(texts.message), strings.Clone(texts.response)}
	}
	return old
}

// toolCalls reads an assistant message in OpenAI's shape, whatever its Go type.
func toolCalls(message any) (names []string, tools []map[string]any) {
	var m struct {
		Calls []struct {
			Function map[string]any `json:"function"`
		} `json:"tool_calls"`
	}

	if data, err := json.Marshal(message); err == nil {
		_ = json.Unmarshal(data, &m) // another shape has no calls
	}
	names = []string{}
	tools = []map[string]any{}
	for _, call := range m.Calls {
		names = append(names, fmt.Sprint(call.Function["name"]))
		tools = append(tools, call.Function)
	}
	return names, tools
}

func (g *gateway) emit(from Event, name string, fields map[string]any) {
	e := Event{Name: name, Job: from.Job, Run: from.Run, SessionID: from.SessionID, Extra: map[string]any{}}
	if name != GatewayStartup {
		e.Extra = map[string]any{
			"platform": "cron", "user_id": "", "chat_id": e.Job, "thread_id": "", "chat_type": "",
			"session_id": e.SessionID, "session_key": e.SessionID, "job": e.Job, "run": e.Run,
		}
	}

	maps.Copy(e.Extra, fields)
	for _, h := range g.hooks {
		if !slices.Contains(h.events, name) {
			continue
		}

		if why := g.requireConsent(h.subject(name)); why != "" {
			if g.reported.first(e.Run, "gateway", h.folder) {
				g.cfg.Report(e.notice(Unapproved, h.command(), fmt.Sprintf("the %s hook %s was skipped: %s", name, h.command(), why)))
			}
			continue
		}

		queued := g.enqueue(h, e)
		if !queued && g.reported.first(e.Run, "full", h.folder) {
			g.cfg.Report(e.notice(Failure, h.command(), "events were dropped because its queue is full; make the handler faster"))
		}
	}
}

// enqueue returns false only if the hook's queue is full.
func (g *gateway) enqueue(h *gatewayHook, e Event) bool {
	g.mu.Lock()
	defer g.mu.Unlock()

	if g.closed {
		return true
	}
	if h.queue == nil {
		h.queue = make(chan Event, gatewayQueue)
		g.workers.Go(func() { g.work(h) })
	}

	select {
	case h.queue <- e:
		return true
	default:
		return false
	}
}

func (g *gateway) work(h *gatewayHook) {
	limit := g.cfg.Settings.plugins.Timeout
	for e := range h.queue {
		reply, err := h.host.Call(g.ctx, limit, pyhost.Request{"op": "gateway", "event": e.Name, "context": e.Extra})
		for _, text := range reply.Logs {
			g.cfg.Report(e.notice(Failure, h.command(), "logged a warning: "+text))
		}
		if err != nil && g.ctx.Err() != nil {
			g.cfg.Report(e.notice(Failure, h.command(), fmt.Sprintf("%d events were not handled before exit", len(h.queue)+1)))
			return
		} else if err != nil && g.reported.first(e.Run, h.folder, err.Error()) {
			g.cfg.Report(e.notice(Failure, h.command(), pythonFault(g.ctx, err, limit).String()))
		}
	}
}

func (g *gateway) close(ctx context.Context) {
	if g == nil {
		return
	}
	defer g.abort()
	defer context.AfterFunc(ctx, g.abort)()
	g.mu.Lock()
	g.closed = true
	for _, h := range g.hooks {
		if h.queue != nil {
			close(h.queue)
		}
	}
	g.mu.Unlock()

	g.workers.Wait()
	var wg sync.WaitGroup
	for _, h := range g.hooks {
		wg.Go(h.host.Close)
	}
	wg.Wait()
}

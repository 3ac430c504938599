// Package hooks runs what operators attach to Nightjar's events: shell hooks, Python
// plugins, gateway hooks and outbound webhooks, in Hermes Agent's formats. One
// Dispatcher serves all four. docs/hooks.md and docs/plugins.md are the manuals.
package hooks

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/hooks/internal/consent"
	"github.com/nightjar-cron/nightjar/hooks/internal/outbound"
)

// flushTimeout bounds how long Close waits for webhooks and gateway hooks.
const flushTimeout = 10 * time.Second

// Config is what a Dispatcher needs.
type Config struct {
	Home       string
	Settings   Settings
	AutoAccept bool     // --accept-hooks, its variable, or hooks_auto_accept
	Env        []string // for hooks and plugins: our environment plus .env; nil is os.Environ

	// Daemon turns gateway hooks on. Fire GatewayStartup once; session:* and agent:*
	// are derived from on_session_start, pre_llm_call, post_api_request, post_llm_call
	// and on_session_end. List, Approve and Doctor see gateway hooks without it.
	Daemon bool

	// Ask asks a person for consent, one question at a time. Set it only on an attended terminal.
	Ask func(event, command string) (yes, answered bool)
	// Redact masks secrets in each string of a webhook's body.
	Redact func(string) string
	// Report gets every Notice, from any goroutine, until Close returns.
	Report func(Notice)
}

// Dispatcher fires events. It is safe for concurrent use. For new settings make a new
// one, and close the old one when its runs have ended.
type Dispatcher struct {
	cfg     Config
	consent *consent.Store
	senders []*outbound.Sender // one for each of Settings.webhooks
	plugins []*plugin
	gateway *gateway // nil outside the daemon, and without gateway hooks

	asking   sync.Mutex
	answers  map[consent.Subject]bool // those that could not be recorded
	reported onceSet
	closed   sync.Once
}

// New starts no process and no goroutine; each is started on first need.
func New(cfg Config) *Dispatcher {
	if cfg.Env == nil {
		cfg.Env = os.Environ()
	}
	if cfg.Report == nil {
		cfg.Report = func(Notice) {}
	}
	if home, err := filepath.Abs(cfg.Home); err == nil {
		cfg.Home = home
	}

	d := &Dispatcher{cfg: cfg, consent: consent.Open(cfg.Home)}
	for _, w := range cfg.Settings.webhooks {
		d.senders = append(d.senders, outbound.New(outbound.Config{
			URL:     w.URL,
			Secret:  w.Secret,
			Timeout: w.Timeout,
			Redact:  cfg.Redact,
			Failed: func(m outbound.Message, why string) {
				cfg.Report(Notice{Kind: Failure, Event: m.Event, Hook: "outbound:" + w.Name, Job: m.Job, Run: m.Run, Message: why})
			},
		}))
	}

	for _, name := range cfg.Settings.plugins.Enabled {
		if name != builtinVerifier {
			d.plugins = append(d.plugins, d.newPlugin(name))
		}
	}

	if cfg.Daemon {
		d.gateway = d.newGateway()
	}
	return d
}

// Close delivers what webhooks and gateway hooks still have queued, for 10 s at most,
// and stops the Python hosts.
func (d *Dispatcher) Close() {
	d.closed.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		var wg sync.WaitGroup
		for _, s := range d.senders {
			wg.Go(func() { s.Close(ctx) })
		}
		for _, p := range d.plugins {
			wg.Go(p.host.Close)
		}
		d.gateway.close(ctx)
		wg.Wait()
	})
}

// Has reports whether anything may listen to event, so that the caller can save
// building its payload. It never blocks: a plugin not yet loaded counts as listening.
func (d *Dispatcher) Has(event string) bool {
	s := &d.cfg.Settings
	return slices.ContainsFunc(s.shell, func(h shellHook) bool { return h.event == event }) ||
		slices.ContainsFunc(s.webhooks, func(w webhook) bool { return slices.Contains(w.Events, event) }) ||
		slices.ContainsFunc(d.plugins, func(p *plugin) bool { return p.mayListen(event) }) ||
		d.gateway.listensTo(event)
}

// Fire runs the plugins and then the shell hooks of e, in order, and queues it for
// webhooks and gateway hooks. If ctx ends first, pre_tool_call and pre_send are
// blocked; so fire the events that close a canceled run under context.WithoutCancel.
func (d *Dispatcher) Fire(ctx context.Context, e Event) Outcome {
	if !d.Has(e.Name) {
		return Outcome{Args: e.Args}
	}
	if e.Workdir == "" {
		e.Workdir = d.cfg.Home
	}

	f := &firing{Dispatcher: d, event: e, out: Outcome{Args: e.Args}}
	f.runPlugins(ctx)
	f.runShellHooks(ctx)
	f.finish()
	for _, n := range f.out.Notices {
		d.cfg.Report(n)
	}

	d.notify(f.event)
	d.gateway.observe(f.event)
	return f.out
}

// notify queues an event for the outbound webhooks that want it.
func (d *Dispatcher) notify(e Event) {
	var body []byte
	for i, w := range d.cfg.Settings.webhooks {
		if !slices.Contains(w.Events, e.Name) || takesMatcher(e.Name) && !w.matcher.matches(e.Tool) {
			continue
		}
		if body == nil {
			var err error
			body, err = e.payloadJSON()
			if err != nil {
				d.cfg.Report(e.notice(Failure, "outbound:"+w.Name, "not sent: "+err.Error()))
				return
			}
		}
		d.senders[i].Send(outbound.Message{Event: e.Name, Job: e.Job, Run: e.Run, Payload: body})
	}
}

// onceSet keeps a batch of 500 items from saying the same thing 500 times.
type onceSet struct {
	mu sync.Mutex
	// When now is full it becomes old, so the set is bounded and forgets only its oldest keys.
	now, old map[[3]string]bool
}

// first reports whether these three have not been seen together before.
func (s *onceSet) first(run, event, hook string) bool {
	key := [3]string{run, event, hook}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.now == nil || len(s.now) >= 2048 {
		s.old = s.now
		s.now = map[[3]string]bool{}
	}
	seen := s.now[key] || s.old[key]
	s.now[key] = true
	return !seen
}

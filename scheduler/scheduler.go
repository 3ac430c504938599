// Package scheduler is Nightjar as a library: what the command line, the HTTP API
// and other Go programs call. Open a Scheduler on a home, then Serve its schedules,
// or use the handles Jobs, Runs, Items and Outbox. Any number of processes may
// have a home open; one of them may Serve it.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/logs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/calendar"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/dispatch"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/mcppool"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/scheduler/internal/runner"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
	"github.com/nightjar-cron/nightjar/verifier"
)

// The kinds of error that a caller's own request can cause. Test with errors.Is.
var (
	ErrNotFound = outbox.ErrNotFound
	ErrInvalid  = outbox.ErrInvalid  // a wrong argument, setting or job file
	ErrConflict = outbox.ErrConflict // not possible as things now stand
)

func errorf(kind error, format string, args ...any) error {
	return outbox.Errorf(kind, format, args...)
}

func invalid(err error) error { return errorf(ErrInvalid, "%w", err) }

// Scheduler is an open home. It is safe for concurrent use.
type Scheduler struct {
	ledger   *ledger.Ledger
	journal  *journal.Journal
	services services.Current
	runner   runner.Runner
	sender   outbox.Sender
	settings atomic.Pointer[settings]
	serving  atomic.Pointer[daemon]

	loading sync.Mutex
	jobs    atomic.Pointer[catalog.Catalog]

	joining sync.Mutex

	mu        sync.Mutex
	listeners map[chan struct{}]bool
}

// settings is one Config, with what jobs are held to under it.
type settings struct {
	Config
	rules *catalog.Rules
}

// Open opens a home. It starts nothing, and reads job files when they are first needed.
func Open(cfg Config) (*Scheduler, error) {
	if cfg.DatabaseURL == "" {
		cfg.Node = ""
	} else if cfg.Node == "" {
		cfg.Node, _ = os.Hostname() // a node with no name still works
	}

	s := &Scheduler{listeners: map[chan struct{}]bool{}}
	s.journal = &journal.Journal{Logs: logs.Open(logs.Config{}), Node: cfg.Node, Tell: cfg.Tell}
	if cfg.Tell == nil {
		s.journal.Tell = func(string, string) {}
	}
	if err := s.configure(cfg); err != nil {
		return nil, err
	}

	opened, err := ledger.Open(ledger.Config{
		Home:     cfg.Home,
		URL:      cfg.DatabaseURL,
		Node:     cfg.Node,
		ReadOnly: cfg.Access != ReadWrite,
		Empty:    cfg.Access == NoLedger,
		OnError:  func(err error) { s.journal.Fault("ledger_error", err) },
		Clock:    newClock(cfg.Home),
	})
	if err != nil {
		return nil, err
	}
	s.ledger = opened
	s.journal.Ledger = opened

	s.runner.Services = &s.services
	s.runner.Catalog = s.catalog
	s.connectSender()
	return s, nil
}

func (s *Scheduler) connectSender() {
	s.sender.Services = &s.services
	s.sender.Idle = s.wakeListeners
	s.sender.AgentWritable = func() []string { return s.catalog().AgentWritable() }
	s.sender.Tried = func(tx *ledger.Tx, set *services.Set, d jobs.Draft) { runner.AlertSend(tx, set, s.catalog(), d) }
	s.sender.Job = func(name string) *jobs.Job {
		if job := s.catalog().Jobs[name]; job != nil {
			return job.Job
		}
		return nil
	}
}

// configure makes cfg the settings of new work. After an error the old ones stand.
func (s *Scheduler) configure(cfg Config) error {
	if !filepath.IsAbs(cfg.Home) || cfg.Zone == nil || cfg.MaxParallel < 1 {
		return errorf(ErrInvalid, "the Config lacks an absolute Home, a Zone or MaxParallel; start from DefaultConfig")
	}
	set, err := s.newServices(cfg)
	if err != nil {
		return invalid(err)
	}

	rules := &catalog.Rules{Set: set, Defaults: cfg.Defaults, Review: cfg.Verifier, Plugins: cfg.Hooks.AnyPlugin()}
	if rules.Defaults == nil {
		rules.Defaults, err = jobs.NewDefaults(cfg.Home, "", "config.yaml", nil, set.Getenv)
		if err != nil {
			return invalid(err)
		}
	}

	// Nothing fails from here on.
	set.Hooks = hooks.New(hooks.Config{
		Home:       cfg.Home,
		Settings:   cfg.Hooks,
		AutoAccept: cfg.AcceptHooks,
		Env:        cfg.Environ,
		Daemon:     s.serving.Load() != nil,
		Ask:        cfg.AskHook,
		Redact:     s.journal.Logs.Redact,
		Report:     s.journal.Hook,
	})
	s.journal.Logs.Configure(logs.Config{
		Dir:      filepath.Join(cfg.Home, "logs"),
		MaxBytes: cfg.LogMaxBytes,
		Keep:     cfg.LogKeep,
		OnError:  func(err error) { s.journal.Tell("error", err.Error()) },
	})
	s.journal.Mask(secrets(cfg, set))
	s.journal.Logs.SetPrivate(cfg.Private)

	s.services.Replace(set)
	s.settings.Store(&settings{cfg, rules})
	return nil
}

// newServices makes all that a run works with under cfg, except the hooks.
func (s *Scheduler) newServices(cfg Config) (*services.Set, error) {
	env := map[string]string{}
	for _, pair := range cfg.Environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	set := &services.Set{
		Journal:     s.journal,
		Home:        cfg.Home,
		Zone:        cfg.Zone,
		Environ:     cfg.Environ,
		Getenv:      func(name string) string { return env[name] },
		Model:       cfg.Models.Model.Default,
		MCP:         mcppool.New(cfg.MCPServers),
		HTTPTools:   cfg.HTTPTools,
		Channels:    cfg.Channels,
		Calendars:   map[string]calendar.Calendar{},
		Approvals:   cfg.Approvals,
		Allowlist:   cfg.Allowlist,
		YOLO:        cfg.YOLO,
		DailyCap:    ledger.Cost{Tokens: cfg.DailyTokens, USD: cfg.DailyUSD},
		DraftExpiry: cfg.DraftExpiry,
		Retention:   cfg.Retention,
		Reviewers:   cfg.Reviewers,
		PublicURL:   cfg.PublicURL,
	}
	set.Logins = s.newLogins(cfg, set.Getenv)

	var err error
	for name, c := range cfg.Channels {
		set.Calendars[name], err = calendar.Parse(c.Window, c.Slots, c.Timezone, cfg.Zone)
		if err != nil {
			return nil, fmt.Errorf("config.yaml: channels.%s.%w", name, err)
		}
	}

	models := cfg.Models
	models.Getenv = set.Getenv
	models.Dir = cmp.Or(models.Dir, cfg.Home)
	if old := s.services.Peek(); old != nil {
		models.Previous = old.LLM
	}
	set.LLM, err = llm.New(models)
	return set, err
}

// Config returns the settings in force.
func (s *Scheduler) Config() Config { return s.settings.Load().Config }

// Hooks returns the hooks and plugins of the settings in force, to list, test and approve.
func (s *Scheduler) Hooks() *hooks.Dispatcher { return s.services.Peek().Hooks }

// Models returns the model client of the settings in force. What is asked of it
// directly is neither capped nor recorded.
func (s *Scheduler) Models() *llm.Client { return s.services.Peek().LLM }

// Briefs returns the record of the verifier briefs that agents wrote, to list and accept them.
func (s *Scheduler) Briefs() verifier.Briefs { return s.services.Peek().Briefs() }

// Close delivers what hooks still have queued, commits, and releases the home.
func (s *Scheduler) Close() {
	s.sender.Stop()
	s.services.Close()
	s.ledger.Close()
	s.journal.Logs.Close()
}

// DaemonRunning reports whether some process serves this home or cluster.
func (s *Scheduler) DaemonRunning() bool {
	running, _ := ledger.Read(s.ledger, (*ledger.Reader).DaemonRunning) // none that we could reach
	return running
}

// Backup writes a consistent copy of the ledger to a new file.
func (s *Scheduler) Backup(path string) error { return s.ledger.Backup(path) }

func (s *Scheduler) catalog() *catalog.Catalog {
	if c := s.jobs.Load(); c != nil {
		return c
	}
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.jobs.Load() == nil {
		s.jobs.Store(catalog.Load(s.settings.Load().rules, nil))
	}
	return s.jobs.Load()
}

// join makes this process an owner of work, once.
func (s *Scheduler) join(daemon bool) error {
	s.joining.Lock()
	defer s.joining.Unlock()

	joined := s.ledger.Self() != ""
	switch {
	case joined && daemon:
		return errorf(ErrConflict, "this Scheduler has already served or run something; open another to Serve")
	case joined:
		return nil
	}

	if err := s.ledger.Join(daemon, s.wakeListeners); err != nil {
		return err
	}
	// Before any run can add to the outbox. A ledger that is away is checked before each send.
	if err := s.outbox().CheckRestored(); err != nil {
		s.journal.Fault("ledger_error", err)
	}
	return nil
}

// giveUpOnShutdown ends the wait for an unavailable ledger when a command is told to
// stop, until stop is called. A daemon decides that itself.
func (s *Scheduler) giveUpOnShutdown(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		if !s.ledger.Daemon() && errors.Is(context.Cause(ctx), ErrShutdown) {
			s.ledger.GiveUp()
		}
	})
}

// listen returns a channel that fires when the ledger has news for this process.
func (s *Scheduler) listen() (news <-chan struct{}, stop func()) {
	c := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners[c] = true
	return c, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, c)
	}
}

func (s *Scheduler) wakeListeners() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.listeners {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// admission admits runs. With a nil launch they wait for a daemon.
func (s *Scheduler) admission(launch func(*ledger.Tx, ledger.Run)) dispatch.Admission {
	return dispatch.Admission{Launch: launch, Ended: s.journal.RunEnded}
}

// write is for a change that a person asked for.
func (s *Scheduler) write(change func(*ledger.Tx) error) error {
	if err := s.checkWritable(); err != nil {
		return err
	}
	return s.ledger.Commit(change)
}

func (s *Scheduler) checkWritable() error {
	if s.Config().Access != ReadWrite {
		return errorf(ErrConflict, "this Scheduler was opened to read only; open it with Access ReadWrite")
	}
	return nil
}

// Package scheduler is Nightjar as a library: what the command line, the HTTP API
// and other Go programs call. Open a Scheduler on a home, then Serve its schedules,
// or use the handles Jobs, Runs, Items and Outbox. Any number of processes may
// have a home open; one of them may Serve it.
package scheduler

import (
	"cmp"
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
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/dispatch"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/runner"
	"github.com/nightjar-cron/nightjar/scheduler/internal/send"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// The kinds of error that a caller's own request can cause. Test with errors.Is.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid")  // a wrong argument, setting or job file
	ErrConflict = errors.New("conflict") // not possible as things now stand
)

type kindError struct{ cause, kind error }

func (e kindError) Error() string   { return e.cause.Error() }
func (e kindError) Unwrap() []error { return []error{e.cause, e.kind} }

func errorf(kind error, format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), kind}
}

// Scheduler is an open home. It is safe for concurrent use.
type Scheduler struct {
	ledger   *ledger.Ledger
	journal  *services.Journal
	services services.Current
	runner   runner.Runner
	sender   send.Sender
	settings atomic.Pointer[settings]
	serving  atomic.Pointer[daemon]

	loading sync.Mutex
	jobs    atomic.Pointer[catalog.Catalog]

	mu        sync.Mutex
	joined    bool
	listeners map[chan struct{}]bool
}

// settings is one Config, with what jobs are held to under it.
type settings struct {
	Config
	rules *catalog.Rules
}

// Open opens a home. It starts nothing, and reads job files when they are first needed.
func Open(cfg Config) (*Scheduler, error) {
	s := &Scheduler{journal: &services.Journal{Logs: logs.Open(logs.Config{}), Tell: cfg.Tell}, listeners: map[chan struct{}]bool{}}
	if cfg.Tell == nil {
		s.journal.Tell = func(string, string) {}
	}
	if cfg.DatabaseURL == "" {
		cfg.Node = ""
	} else if cfg.Node == "" {
		cfg.Node, _ = os.Hostname() // a node with no name still works
	}
	s.journal.Node = cfg.Node
	if err := s.configure(cfg); err != nil {
		return nil, err
	}
	var err error
	if s.ledger, err = ledger.Open(ledger.Config{
		Home: cfg.Home, URL: cfg.DatabaseURL, Node: cfg.Node, ReadOnly: cfg.Access != ReadWrite, Empty: cfg.Access == NoLedger,
		OnError: func(err error) { s.journal.Fault("ledger_error", err) },
	}); err != nil {
		return nil, err
	}
	s.journal.Ledger = s.ledger
	s.runner.Services, s.runner.Catalog = &s.services, s.catalog
	s.sender.Services, s.sender.Idle = &s.services, s.ring
	s.sender.Job = func(name string) *jobs.Job {
		if job := s.catalog().Jobs[name]; job != nil {
			return job.Job
		}
		return nil
	}
	return s, nil
}

// configure makes cfg the settings of new work. After an error the old ones stand.
func (s *Scheduler) configure(cfg Config) (err error) {
	if !filepath.IsAbs(cfg.Home) || cfg.Zone == nil || cfg.MaxParallel < 1 {
		return errorf(ErrInvalid, "the Config lacks an absolute Home, a Zone or MaxParallel; start from DefaultConfig")
	}
	env := map[string]string{}
	for _, pair := range cfg.Environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	set := &services.Set{
		Journal: s.journal, Home: cfg.Home, Zone: cfg.Zone, Environ: cfg.Environ, Getenv: func(name string) string { return env[name] },
		Model: cfg.Models.Model.Default, MCP: services.NewMCP(cfg.MCPServers), Channels: cfg.Channels, Approvals: cfg.Approvals, Allowlist: cfg.Allowlist,
		YOLO: cfg.YOLO, DailyCap: ledger.Cost{Tokens: cfg.DailyTokens, USD: cfg.DailyUSD}, DraftExpiry: cfg.DraftExpiry,
	}
	set.Logins = s.newLogins(cfg, set.Getenv)
	models := cfg.Models
	models.Getenv, models.Dir = set.Getenv, cmp.Or(models.Dir, cfg.Home)
	if old := s.services.Peek(); old != nil {
		models.Previous = old.LLM
	}
	if set.LLM, err = llm.New(models); err != nil {
		return kindError{err, ErrInvalid}
	}
	rules := &catalog.Rules{Set: set, Defaults: cfg.Defaults, Review: cfg.Verifier, Plugins: cfg.Hooks.AnyPlugin()}
	if rules.Defaults == nil {
		if rules.Defaults, err = jobs.NewDefaults(cfg.Home, "", "config.yaml", nil, set.Getenv); err != nil {
			return kindError{err, ErrInvalid}
		}
	}
	set.Hooks = hooks.New(hooks.Config{
		Home: cfg.Home, Settings: cfg.Hooks, AutoAccept: cfg.AcceptHooks, Env: cfg.Environ, Daemon: s.serving.Load() != nil,
		Ask: cfg.AskHook, Redact: s.journal.Logs.Redact, Report: s.journal.Notice,
	})
	s.journal.Logs.Configure(logs.Config{
		Dir: filepath.Join(cfg.Home, "logs"), MaxBytes: cfg.LogMaxBytes, Keep: cfg.LogKeep,
		OnError: func(err error) { s.journal.Tell("error", err.Error()) },
	})
	s.journal.Mask(secrets(cfg, set))
	s.services.Replace(set)
	s.settings.Store(&settings{cfg, rules})
	return nil
}

// secrets lists the values that the settings name as secret, and those of
// variables whose names say so.
func secrets(cfg Config, set *services.Set) []string {
	all := append(append(set.LLM.Secrets(), cfg.Secrets...), cfg.Hooks.Secrets...)
	for _, name := range cfg.Hooks.SecretEnv {
		all = append(all, set.Getenv(name))
	}
	for _, c := range cfg.Channels {
		values, _ := c.Secrets(set.Getenv)
		all = append(all, values...)
	}
	named := func(name, value string) {
		for word := range strings.FieldsFuncSeq(strings.ToUpper(name), func(r rune) bool { return r == '_' || r == '-' }) {
			if strings.Contains(" KEY APIKEY TOKEN SECRET PASSWORD PASSWD PASS AUTHORIZATION CREDENTIALS ", " "+word+" ") && !filepath.IsAbs(value) {
				all = append(all, strings.TrimPrefix(value, "Bearer "))
			}
		}
	}
	for _, pair := range cfg.Environ {
		name, value, _ := strings.Cut(pair, "=")
		named(name, value)
	}
	for _, server := range cfg.MCPServers {
		for _, pairs := range []map[string]string{server.Env, server.Headers} {
			for name, value := range pairs {
				named(name, value)
			}
		}
	}
	return all
}

// Config returns the settings in force.
func (s *Scheduler) Config() Config { return s.settings.Load().Config }

// Hooks returns the hooks and plugins of the settings in force, to list, test and approve.
func (s *Scheduler) Hooks() *hooks.Dispatcher { return s.services.Peek().Hooks }

// Models returns the model client of the settings in force. What is asked of it
// directly is neither capped nor recorded.
func (s *Scheduler) Models() *llm.Client { return s.services.Peek().LLM }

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
	s.mu.Lock()
	joined := s.joined
	s.joined = true
	s.mu.Unlock()
	if joined && daemon {
		return errorf(ErrConflict, "this Scheduler has already served or run something; open another to Serve")
	} else if joined {
		return nil
	}
	err := s.ledger.Join(daemon, s.ring)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.joined = err == nil
	return err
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

func (s *Scheduler) ring() {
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
	if s.Config().Access != ReadWrite {
		return errorf(ErrConflict, "this Scheduler was opened to read only; open it with Access ReadWrite")
	}
	return s.ledger.Commit(change)
}

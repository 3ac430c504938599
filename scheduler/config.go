package scheduler

import (
	"os"
	"time"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
	"github.com/nightjar-cron/nightjar/verifier"
)

// Access says what a Scheduler does with its ledger.
type Access int

// The kinds of Access.
const (
	ReadWrite Access = iota
	ReadOnly         // a ledger that does not exist reads as empty, and is not made
	NoLedger         // for a look at settings and jobs alone; the ledger reads as empty
)

// Reviewer is a person who decides on some jobs' drafts. Its method May says whether on one job's.
type Reviewer = services.Reviewer

// Config is all that a Scheduler works by. Start from DefaultConfig.
type Config struct {
	Home     string // absolute; jobs are read from its folder jobs/
	Access   Access
	Zone     *time.Location // where a budget's day begins
	Environ  []string       // for scripts, hooks and secrets
	Secrets  []string       // values to mask, beyond those that the settings below name
	Private  []string       // values that may be secrets: masked in logs, but not in what is sent or given to a model
	Defaults *jobs.Defaults // nil is the built-in ones

	Models      llm.Config
	Approvals   approval.Config
	Allowlist   []string
	YOLO        bool // read by Open alone: no reload changes it
	Hooks       hooks.Settings
	AcceptHooks bool
	Verifier    verifier.Settings
	MCPServers  map[string]tools.MCPServer
	HTTPTools   map[string]*channel.Tool // from channel.DecodeTools
	Channels    map[string]channel.Config
	OAuth       map[string]OAuth

	MaxParallel int           // runs at a time
	Drain       time.Duration // how long a stopping daemon lets runs go on
	Retention   time.Duration // of runs and transcripts; zero keeps them for ever
	DraftExpiry time.Duration
	DailyUSD    float64 // over all jobs; zero is no cap
	DailyTokens int64
	LogMaxBytes int64
	LogKeep     int

	ReportSchedule *schedule.Schedule // nil sends no report
	ReportTo       []string           // channels

	Reviewers map[string]Reviewer // by name
	PublicURL string              // of the dashboard, for links in reports and alerts

	DatabaseURL string // a postgres:// URL selects cluster mode; read by Open alone
	Node        string // this machine's name in a cluster

	// Tell hears what the operator should read: level is info, warn or error. It
	// must not block, and may be nil.
	Tell func(level, message string)
	// AskHook asks a person to consent to a hook. Set it only on an attended terminal.
	AskHook func(event, command string) (yes, answered bool)
}

// DefaultConfig returns what holds for a home whose config.yaml is empty.
func DefaultConfig(home string) Config {
	return Config{
		Home:        home,
		Zone:        time.Local,
		Environ:     os.Environ(),
		Models:      llm.Config{Model: llm.DefaultModel()},
		Approvals:   approval.DefaultConfig(),
		Verifier:    verifier.DefaultSettings(),
		MaxParallel: 16,
		Drain:       30 * time.Second,
		Retention:   90 * 24 * time.Hour,
		DraftExpiry: 14 * 24 * time.Hour,
		LogMaxBytes: 8 << 20,
		LogKeep:     1,
	}
}

// BuiltInTools lists the tools that a job can have without a setting or a plugin.
func BuiltInTools() []string { return catalog.BuiltIn() }

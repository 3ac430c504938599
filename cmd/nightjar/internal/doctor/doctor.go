// Package doctor looks for what would go wrong tonight, and names each repair.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler"
)

// The statuses of a Result. A warning is something that an operator may have meant.
const (
	OK   = "ok"
	Warn = "warn"
	Fail = "fail"
)

// checkTimeout bounds each call of something outside.
const checkTimeout = 20 * time.Second

// Result is the outcome of one check on one subject.
type Result struct {
	Check   string `json:"check"`
	Subject string `json:"subject"`
	Status  string `json:"status"`
	Detail  string `json:"detail"`
	Repair  string `json:"repair"` // empty when ok
}

func passed(check, subject, detail string) Result {
	return Result{Check: check, Subject: subject, Status: OK, Detail: detail}
}

// Fault turns a message of the form "cause; repair" into a result. One that names
// no repair gets the given one.
func Fault(check, subject, status, message, repair string) Result {
	if i := strings.LastIndex(message, "; "); i > 0 {
		repair = message[i+2:]
		message = message[:i]
	}
	return Result{check, subject, status, message, repair}
}

// Settings gives each line of a message about the settings a result.
func Settings(subject, status, message string) (results []Result) {
	for line := range strings.Lines(message) {
		results = append(results, Fault("settings", subject, status, strings.TrimSpace(line), "mend it there, and run `nightjar validate`"))
	}
	return results
}

// exam is one examination of a home. Its methods are the checks.
type exam struct {
	*scheduler.Scheduler
	cfg  scheduler.Config
	jobs []scheduler.JobInfo // those that load
}

// Examine checks a home whose settings load. It sends no message and does not
// write the ledger. It asks each model for a few tokens, starts the MCP servers that
// jobs use, renews the OAuth logins, and runs approved hooks and plugins.
func Examine(ctx context.Context, cfg scheduler.Config) (results []Result) {
	cfg.Access = scheduler.ReadOnly
	cfg.AskHook = nil
	s, err := scheduler.Open(cfg)
	if err != nil {
		// If it opens without the ledger, the ledger is at fault and the other checks can go on.
		fault := err.Error()
		cfg.Access = scheduler.NoLedger
		s, err = scheduler.Open(cfg)
		if err != nil {
			return Settings("config.yaml", Fail, err.Error())
		}
		results = append(results, Fault("ledger", "", Fail, fault, "let this user read it, or restore a backup"))
	}
	defer s.Close()

	e := &exam{Scheduler: s, cfg: cfg}
	results = append(e.loadJobs(), results...)
	return append(results, together(ctx, e.models, e.mcp, e.httpTools, e.scripts, e.sandbox, e.hooks, e.plugins, e.channels, e.logins, e.sources, e.disk, e.daemon, e.alerts)...)
}

type check func(context.Context) []Result

// together runs checks at the same time, and keeps their results in order.
func together(ctx context.Context, checks ...check) []Result {
	found := make([][]Result, len(checks))
	var group sync.WaitGroup
	for i, c := range checks {
		group.Go(func() { found[i] = c(ctx) })
	}
	group.Wait()
	return slices.Concat(found...)
}

func (e *exam) getenv(name string) string {
	for _, pair := range slices.Backward(e.cfg.Environ) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e *exam) loadJobs() (results []Result) {
	list, err := e.Jobs().List()
	if err != nil {
		return []Result{Fault("ledger", "", Fail, err.Error(), "restore a backup")}
	}
	if len(list) == 0 {
		return []Result{{"settings", "", Warn, "there are no jobs in " + e.cfg.Home, "add one with `nightjar add`, or name another home with --home"}}
	}

	for _, job := range list {
		results = append(results, Settings(job.Name, Fail, job.Error)...)
		if job.Job != nil {
			e.jobs = append(e.jobs, job)
			results = append(results, e.warningsOf(job)...)
		}
	}
	if len(e.jobs) == len(list) {
		results = append(results, passed("settings", "", fmt.Sprintf("the settings and all jobs load; jobs: %d", len(list))))
	}
	return results
}

// warningsOf leaves out a warning about the job's model, which the model's own check gives.
func (e *exam) warningsOf(job scheduler.JobInfo) (results []Result) {
	for _, warning := range job.Warnings {
		modelErr := e.Models().Check(job.Job.Model)
		if job.Job.NoAgent || modelErr == nil || !strings.Contains(warning, modelErr.Error()) {
			results = append(results, Settings(job.Name, Warn, warning)...)
		}
	}
	return results
}

func (e *exam) hooks(ctx context.Context) (results []Result) {
	checks := e.Hooks().Doctor(ctx)
	for _, c := range checks {
		if c.Status != OK {
			results = append(results, Fault("hooks", strings.TrimSpace(c.Event+" "+c.Command), c.Status, c.Detail, "see `nightjar hooks doctor`"))
		}
	}

	if len(results) > 0 {
		return results
	}
	if len(checks) == 0 {
		return []Result{passed("hooks", "", "none needs consent")}
	}
	return []Result{passed("hooks", "", "each has consent, and answers")}
}

func (e *exam) plugins(ctx context.Context) (results []Result) {
	for _, p := range e.Hooks().Plugins(ctx) {
		switch {
		case !p.Enabled:
		case p.Error != "":
			results = append(results, Fault("plugins", p.Name, Fail, p.Error, "mend it, or take it out of plugins.enabled"))
		default:
			results = append(results, passed("plugins", p.Name, "loads"))
		}
	}
	return results
}

// unattended lists the jobs that start with nobody watching.
func (e *exam) unattended() []scheduler.JobInfo {
	return slices.DeleteFunc(slices.Clone(e.jobs), func(j scheduler.JobInfo) bool {
		return !j.Enabled || (j.Job.Times == nil && len(j.Job.After) == 0 && !j.Job.Input.Wake)
	})
}

func (e *exam) daemon(context.Context) []Result {
	if e.DaemonRunning() {
		return []Result{passed("daemon", "", "is running")}
	}
	if len(e.unattended()) == 0 {
		return []Result{passed("daemon", "", "is not running, and no schedule needs it")}
	}
	return []Result{{"daemon", "", Warn, "is not running, so no schedule fires", "run `nightjar daemon`, or `nightjar service install` and `systemctl enable --now nightjar`"}}
}

func (e *exam) alerts(context.Context) (results []Result) {
	usable := func(name string) bool { return e.cfg.Channels[name].Check(e.getenv) == nil }
	reported := e.cfg.ReportSchedule != nil && slices.ContainsFunc(e.cfg.ReportTo, usable)

	for _, info := range e.unattended() {
		job := info.Job
		switch {
		case job.Heartbeat != "" || slices.ContainsFunc(job.OnFailure, usable):
		case len(job.OnFailure) > 0:
			detail := "a failure would reach nobody: no channel in its on_failure can send"
			results = append(results, Result{"alerts", info.Name, Warn, detail, "set those channels' variables in .env"})
		case !reported:
			repair := "add on_failure: [CHANNEL] or a heartbeat to " + job.File + ", or under defaults in config.yaml"
			results = append(results, Result{"alerts", info.Name, Warn, "a failure would reach nobody", repair})
		}
	}

	if len(results) == 0 {
		return []Result{passed("alerts", "", "no scheduled job can fail unheard")}
	}
	return results
}

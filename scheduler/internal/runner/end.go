package runner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/alert"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

const nothingNew = "nothing new"

// ending is how a run ends, and what commits with that.
type ending struct {
	ledger.Ending
	drafts   []jobs.Draft
	hold     string   // why its delivery waits for a person
	untraced []string // in its output
	final    bool     // another try would fail the same way, or double its result and drafts
}

func failed(err error) ending {
	stop := conversation.StopOf(err)
	return ending{Ending: ledger.Ending{Status: stop.Status, Reason: stop.Reason}}
}

// end commits a run's ending. run is as its last change left it.
func (w *work) end(ctx context.Context, run ledger.Run, e ending) {
	e.Reason, e.Output, e.Ended = w.set.Logs.Redact(e.Reason), w.set.Logs.Redact(e.Output), time.Now()
	if run.Stage != ledger.StageClosing {
		e.Began = w.began
	}
	all := w.Catalog()
	var ended ledger.Run
	commit := func(tx *ledger.Tx) error {
		if ended = (ledger.Run{}); e.Status == jobs.Interrupted && tx.HandOver(run) {
			w.Requeue(tx, run)
			return nil
		}
		var ok bool
		if ended, ok = conclude(tx, w.set, all, run, e); !ok {
			return ledger.ErrLost
		}
		return nil
	}
	if w.job == nil || w.set.Ledger.Daemon() && !run.Shared && w.job.Heartbeat == "" && !w.set.Hooks.Has(hooks.OnRunEnd) {
		w.set.Ledger.QueueRetrying(commit) // so that a burst of runs shares its commits
		return
	}
	if err := w.set.Ledger.CommitRetrying(commit); err != nil || ended.ID == "" {
		w.fault(err)
		return
	}
	ctx = context.WithoutCancel(ctx)
	w.fire(ctx, hooks.OnRunEnd, func() services.Fields {
		return services.Fields{"trigger": ended.Trigger, "scheduled_at": ended.ScheduledAt, "status": ended.Status, "reason": ended.Reason, "output": ended.Output, "record": ended.Run}
	})
	if wentWell := e.Status == jobs.OK || e.Reason == nothingNew; wentWell && w.job.Heartbeat != "" && run.Stage != ledger.StageAside {
		if err := ping(ctx, w.job.Heartbeat); err != nil {
			w.set.Say("warn", "heartbeat_failed", w.at(), fmt.Sprintf("the heartbeat failed: %v; check the job's heartbeat URL", err))
		}
	}
}

// conclude ends a run, with all that follows from it: drafts, deliveries, a retry
// or an alert, and the jobs that run after it.
func conclude(tx *ledger.Tx, set *services.Set, all *catalog.Catalog, run ledger.Run, e ending) (ledger.Run, bool) {
	at, job := services.Ref{Job: run.Job, Run: run.ID}, all.Jobs[run.Job]
	resume := e.Status == jobs.Interrupted && job != nil && job.Batch() && run.Stage != ledger.StageAside && run.StartedAt != nil &&
		(job.Script == "" || run.Trigger == "resume" || run.Stage == ledger.StageItems || run.Stage == ledger.StageClosing)
	if (resume || len(e.drafts) > 0) && !tx.Holds(run) {
		return run, false
	}
	for _, d := range e.drafts {
		set.Post(tx, at, d)
	}
	if resume {
		tx.KeepContext(run)
		tx.SetResume(run.Job, true)
	}
	ended, ok := tx.End(run, e.Ending)
	if !ok {
		return run, false
	}
	tx.After(func() { set.RunEnded(ended.Run) })
	if job != nil && run.Stage != ledger.StageAside {
		deliver(tx, set, job, at, e)
		if !retry(tx, job, ended, e) {
			alert.Run(tx, set, job.OnFailure, ended.Run)
		}
		if e.Status == jobs.OK {
			succeed(tx, all, ended)
		}
	}
	if tx.HasQueued(run.Job) {
		tx.Wake()
	}
	return ended, true
}

func silent(output string) bool {
	output = strings.TrimSpace(output)
	return output == "" || strings.EqualFold(strings.Trim(output, "`*.[] "), "SILENT") || asleep(output)
}

func deliver(tx *ledger.Tx, set *services.Set, job *catalog.Job, at services.Ref, e ending) {
	if len(job.Deliver) == 0 || silent(e.Output) || e.Status != jobs.OK && e.Status != jobs.Partial && e.Status != jobs.Flagged {
		return
	}
	for _, channel := range job.Deliver {
		d := jobs.Draft{Kind: jobs.KindDelivery, Channel: channel, Subject: job.Name, Message: e.Output, Reason: e.hold, Untraced: e.untraced}
		if e.Status == jobs.Flagged {
			d.Finding = e.Reason
		}
		set.Post(tx, at, d)
	}
}

// retry queues another try of a daemon's run. Only the last try's failure alerts.
func retry(tx *ledger.Tx, job *catalog.Job, run ledger.Run, e ending) bool {
	if run.Attempt >= job.Retry.Attempts || run.Status != jobs.Failed && run.Status != jobs.Timeout || e.final || !tx.Daemon() {
		return false
	}
	next := ledger.NewRun{Job: run.Job, Trigger: "retry", Status: jobs.Queued, Attempt: run.Attempt + 1, NotBefore: tx.Now.Add(job.Retry.Backoff << min(run.Attempt-1, 10))}
	if run.ScheduledAt != nil {
		next.ScheduledAt = *run.ScheduledAt
	}
	tx.AddRun(next)
	return true
}

func succeed(tx *ledger.Tx, all *catalog.Catalog, run ledger.Run) {
	if silent(run.Output) {
		run.Output = "" // context_from keeps the last that said something
	}
	tx.Succeeded(run.Job, run.Output)
	for _, name := range all.Followers(run.Job) {
		if all.Jobs[name].Enabled && !tx.HasQueued(name) {
			tx.AddRun(ledger.NewRun{Job: name, Trigger: "after", Status: jobs.Queued, Own: !tx.Daemon() && !tx.DaemonRunning()})
			tx.Wake()
		}
	}
}

// Reap takes over from dead processes: their runs are interrupted, their items go
// back, and what they were sending is unknown. It reports whether there were any.
func (r *Runner) Reap(tx *ledger.Tx, all *catalog.Catalog) bool {
	set, dead := r.Services.Peek(), tx.Dead()
	for _, owner := range dead {
		left := tx.Reap(owner)
		for _, run := range left.Runs {
			conclude(tx, set, all, run, ending{Ending: ledger.Ending{Status: jobs.Interrupted, Reason: Orphaned}})
		}
		for _, d := range left.Drafts {
			tx.After(func() { set.DraftEvent("warn", "send", d) })
			if job := all.Jobs[d.Job]; job != nil {
				alert.Send(tx, set, job.OnFailure, d)
			}
		}
	}
	return len(dead) > 0
}

// Orphaned is the reason of a run whose process died.
const Orphaned = "its process died before the run ended"

func ping(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errors.Unwrap(err)
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if fault, ok := errors.AsType[*url.Error](err); ok {
		return fault.Err // the URL is a secret
	}
	defer resp.Body.Close()
	if resp.StatusCode >= 300 {
		return fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	return nil
}

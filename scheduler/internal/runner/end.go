package runner

import (
	"context"
	"fmt"

	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/alert"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/scheduler/internal/review"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// end commits a run's ending. run is as its last change left it.
func (w *work) end(ctx context.Context, run ledger.Run, e ending) {
	e.Reason = w.set.Logs.Redact(e.Reason)
	e.Output = w.set.Logs.Redact(e.Output)
	e.Ended = w.set.Ledger.Clock().Now()
	if run.Stage != ledger.StageClosing {
		e.Began = w.began
	}

	all := w.Catalog()
	var ended ledger.Run
	commit := func(tx *ledger.Tx) error {
		ended = ledger.Run{}
		if e.Status == jobs.Interrupted && w.executor.handOver(tx, run) {
			return nil
		}

		var ok bool
		ended, ok = conclude(tx, w.set, all, run, e)
		if !ok {
			return ledger.ErrLost
		}
		return nil
	}
	if !w.awaitsEnding(e) {
		w.set.Ledger.QueueRetrying(commit)
		return
	}

	err := w.set.Ledger.CommitRetrying(commit)
	if refusedByLedger(err) { // end it with nothing that could be refused again
		w.reportWriteFailure(err)
		e = failed(fmt.Errorf("its ending could not be recorded: %w", err))
		err = w.set.Ledger.CommitRetrying(commit)
	}
	if err != nil || ended.ID == "" {
		w.reportWriteFailure(err)
		return
	}

	ctx = context.WithoutCancel(ctx)
	w.fire(ctx, hooks.OnRunEnd, func() journal.Fields {
		return journal.Fields{"trigger": ended.Trigger, "scheduled_at": ended.ScheduledAt, "status": ended.Status, "reason": ended.Reason, "output": ended.Output, "record": ended.Run}
	})
	if (ended.Status == jobs.OK || e.idle) && isOrdinary(run) {
		w.sendHeartbeat(ctx, e.idle)
	}
}

// awaitsEnding reports whether anything depends on the commit of a run's ending. If
// nothing does, the worker goes on at once, and a burst of runs shares its commits.
func (w *work) awaitsEnding(e ending) bool {
	if w.job == nil {
		return false
	}
	hasDrafts := len(e.drafts) > 0 || len(w.job.Deliver) > 0
	return !w.set.Ledger.Daemon() || w.run.Shared || hasDrafts || w.job.Heartbeat != "" || w.set.Hooks.Has(hooks.OnRunEnd)
}

// isOrdinary reports whether a run did the job's whole work. A chat, a dry run or a
// redraft says nothing about whether the job is well.
func isOrdinary(run ledger.Run) bool {
	return run.Stage != ledger.StageAside && run.Trigger != ledger.TriggerRedo
}

// conclude ends a run, with all that follows from it: drafts, deliveries, a retry
// or an alert, and the jobs that run after it. It returns false if the run was lost.
func conclude(tx *ledger.Tx, set *services.Set, all *catalog.Catalog, run ledger.Run, e ending) (ledger.Run, bool) {
	at := journal.Ref{Job: run.Job, Run: run.ID}
	job := all.Jobs[run.Job]
	if len(e.drafts) > 0 && tx.Lost(run) {
		return run, false
	}
	post(tx, set, at, e.drafts)

	recorded := e
	if job != nil && job.NoAgent && run.StartedAt != nil {
		recorded.Version = conversation.Setup{Job: job}.Version()
	}
	if job != nil && !job.NoAgent {
		meter := conversation.Setup{Set: set, Job: job, Run: run.ID}.Meter()
		if passed := meter.Passed(&tx.Reader); passed != "" {
			recorded = e.pastCap(passed)
		}
	}
	ended, ok := tx.End(run, recorded.Ending)
	if !ok {
		return run, false
	}
	tx.After(func() { set.RunEnded(ended.Run) })

	if job != nil && run.Stage != ledger.StageAside {
		if e.Status == jobs.Interrupted && canResume(job, run) {
			tx.SetResume(run.Job, true)
		}
		if isOrdinary(run) {
			deliver(tx, set, job, at, e)
		}
		review.Announce(tx, set, job.Job, run.ID)

		// Only the last try's failure alerts.
		retried := isOrdinary(run) && !e.noRetry && retry(tx, job, ended)
		if !retried && (isOrdinary(run) || ended.Status.Failure()) {
			alert.Run(tx, set, job.OnFailure, ended.Run)
		}
		if ended.Status == jobs.OK && isOrdinary(run) {
			succeed(tx, all, ended)
		}
	}
	if tx.HasQueued(run.Job) {
		tx.Wake()
	}
	return ended, true
}

// canResume reports whether an interrupted run can be carried on without its script.
func canResume(job *catalog.Job, run ledger.Run) bool {
	pastScript := job.Script == "" || skipsScript(run) || run.Stage == ledger.StageItems || run.Stage == ledger.StageClosing
	return job.Batch() && run.StartedAt != nil && pastScript
}

func deliver(tx *ledger.Tx, set *services.Set, job *catalog.Job, at journal.Ref, e ending) {
	if len(job.Deliver) == 0 || !e.hasOutput() {
		return
	}

	d := e.delivery
	d.Kind = jobs.KindDelivery
	d.Subject = job.Name
	d.Message = e.Output
	if e.Status == jobs.Flagged {
		d.Finding = e.Reason
	}
	for _, channel := range job.Deliver {
		d.Channel = channel
		outbox.New(set).Post(tx, at, d)
	}
}

// retry queues another try of a daemon's run, and reports whether it did.
func retry(tx *ledger.Tx, job *catalog.Job, run ledger.Run) bool {
	mayPass := run.Status == jobs.Failed || run.Status == jobs.Timeout
	if !mayPass || run.Attempt >= job.Retry.Attempts || !tx.Daemon() {
		return false
	}

	backoff := job.Retry.Backoff << min(run.Attempt-1, 10)
	next := ledger.NewRun{Job: run.Job, Trigger: "retry", Status: jobs.Queued, Attempt: run.Attempt + 1, NotBefore: tx.Now.Add(backoff)}
	if run.ScheduledAt != nil {
		next.ScheduledAt = *run.ScheduledAt
	}
	tx.AddRun(next)
	return true
}

// succeed records that a job ended ok, and queues those that run after it.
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
	dead := tx.Dead()
	if len(dead) == 0 {
		return false
	}

	set := r.Services.Peek()
	for _, owner := range dead {
		for _, run := range tx.Reap(owner) {
			conclude(tx, set, all, run, failed(conversation.Stop{Status: jobs.Interrupted, Reason: Orphaned}))
		}
	}
	for _, d := range outbox.New(set).Recover(tx, dead) {
		AlertSend(tx, set, all, d)
	}
	return true
}

// AlertSend tells a draft's job how its sending ended.
func AlertSend(tx *ledger.Tx, set *services.Set, all *catalog.Catalog, d jobs.Draft) {
	if job := all.Jobs[d.Job]; job != nil {
		alert.Send(tx, set, job.OnFailure, d)
	}
}

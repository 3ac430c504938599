// Package runner takes one run from its claim to its end: the script, the
// conversation or the items, and the status that the record shows.
package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// Runner does the runs of one process.
type Runner struct {
	Services *services.Current
	Catalog  func() *catalog.Catalog
	// Spread queues lanes for a shared batch, and Requeue a shared run that this
	// node hands back, each in the caller's transaction. Only a cluster sets them.
	Spread  func(tx *ledger.Tx, run ledger.Run, lanes int)
	Requeue func(tx *ledger.Tx, run ledger.Run)

	closing atomic.Bool // no new item starts

	mu        sync.Mutex
	active    map[*work]context.CancelCauseFunc
	canceled  map[string]error // by run
	factories map[string]*sharedFactory
}

// work is this process's part in a run.
type work struct {
	*Runner
	set    *services.Set
	job    *catalog.Job
	run    ledger.Run
	person *conversation.Person
	began  time.Time
	// outages counts the items in a row that found the provider away.
	outages atomic.Int64
}

// begin returns the work on a run, and a context that ends when it is canceled.
// The work's job is nil if its file is gone.
func (r *Runner) begin(ctx context.Context, run ledger.Run) (context.Context, *work, func()) {
	set, release := r.Services.Use()
	w := &work{Runner: r, set: set, job: r.Catalog().Jobs[run.Job], run: run, began: time.Now()}
	ctx, cancel := context.WithCancelCause(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.active == nil {
		r.active = map[*work]context.CancelCauseFunc{}
	}
	if r.active[w] = cancel; r.canceled[run.ID] != nil {
		cancel(r.canceled[run.ID])
	} else if run.Stop == jobs.Canceled {
		cancel(conversation.Stop{Status: run.Stop, Reason: run.StopReason})
	}
	return ctx, w, func() {
		r.mu.Lock()
		delete(r.active, w)
		r.mu.Unlock()
		cancel(nil)
		release()
	}
}

// Cancel stops this process's work on the runs that the ledger shows as canceled.
func (r *Runner) Cancel(runs []ledger.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.canceled = map[string]error{}
	for _, run := range runs {
		r.canceled[run.ID] = conversation.Stop{Status: jobs.Canceled, Reason: run.StopReason}
	}
	for w, cancel := range r.active {
		if cause := r.canceled[w.at().Run]; cause != nil {
			cancel(cause)
		}
	}
}

// WindDown lets the items in flight end, and starts no other.
func (r *Runner) WindDown() { r.closing.Store(true) }

// Shutdown is the cause to end a run's context with when this process must exit.
var Shutdown = conversation.Stop{Status: jobs.Interrupted, Reason: "Nightjar was stopped before the run ended"}

func (w *work) at() services.Ref { return services.Ref{Job: w.run.Job, Run: w.run.ID} }

// Work does a run that this process has claimed. person is nil at night. In a
// daemon it may return before the ending is on the disk.
func (r *Runner) Work(ctx context.Context, run ledger.Run, person *conversation.Person) {
	ctx, w, done := r.begin(ctx, run)
	defer done()
	w.person = person
	if w.job == nil {
		w.end(ctx, run, ending{Ending: ledger.Ending{Status: jobs.Skipped, Reason: "its job file is gone or broken"}})
		return
	}
	w.announce(ctx)
	if ctx.Err() != nil {
		w.end(ctx, run, failed(context.Cause(ctx)))
		return
	}
	shared, e := w.prelude(ctx)
	switch {
	case e != nil:
		w.end(ctx, run, *e)
	case w.job.Batch():
		w.batch(ctx, shared)
	default:
		w.end(ctx, run, w.single(ctx, shared))
	}
}

func (w *work) announce(ctx context.Context) {
	w.set.Event("info", "run_start", w.at(), services.Fields{"trigger": w.run.Trigger, "scheduled_at": w.run.ScheduledAt, "attempt": w.run.Attempt, "yolo": w.set.YOLO})
	if w.set.YOLO {
		w.set.Say("warn", "yolo", w.at(), "YOLO is on: only hardline rules and approvals.deny stop a call in this run")
	}
	w.fire(ctx, hooks.OnRunStart, func() services.Fields {
		return services.Fields{"trigger": w.run.Trigger, "scheduled_at": w.run.ScheduledAt}
	})
}

func (w *work) fire(ctx context.Context, name string, extra func() services.Fields) hooks.Outcome {
	if !w.set.Hooks.Has(name) {
		return hooks.Outcome{}
	}
	return w.set.Hooks.Fire(ctx, hooks.Event{Name: name, Job: w.run.Job, Run: w.run.ID, SessionID: w.run.ID, Workdir: w.job.Workdir, Extra: extra()})
}

// slot is the time that the run is for.
func (w *work) slot() time.Time {
	if w.run.ScheduledAt != nil {
		return *w.run.ScheduledAt
	}
	if w.run.StartedAt != nil {
		return *w.run.StartedAt
	}
	return w.began
}

// single is a job with no input: one conversation.
func (w *work) single(ctx context.Context, shared string) ending {
	factory, release, err := w.factory(ctx)
	if err != nil {
		return failed(err)
	}
	outcome := converse(ctx, factory, conversation.Task{Slot: w.slot(), Context: shared})
	release()
	e := ending{Ending: ledger.Ending{Status: outcome.Status, Reason: outcome.Reason, Output: outcome.Output, Verified: outcome.Verified}, hold: outcome.Delivery.Reason, untraced: outcome.Delivery.Untraced, final: outcome.NeedsPerson}
	if outcome.Result == nil {
		e.drafts = outcome.Drafts
		return e
	}
	// The result and its drafts commit together, and the table is made from them.
	if err := w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		if !tx.Holds(w.run) {
			return ledger.ErrLost
		}
		tx.AddResult(w.run, outcome.Result)
		w.post(tx, w.at(), outcome.Drafts)
		return nil
	}); err != nil {
		return failed(err)
	}
	e.final = true
	return w.withTable(e)
}

func converse(ctx context.Context, factory *conversation.Factory, task conversation.Task) conversation.Outcome {
	c, err := factory.Open(task)
	if err != nil {
		return conversation.Outcome{Status: jobs.Failed, Reason: err.Error()}
	}
	defer c.Close()
	return c.Say(ctx, factory.Message(task))
}

func (w *work) post(tx *ledger.Tx, at services.Ref, drafts []jobs.Draft) {
	for _, d := range drafts {
		w.set.Post(tx, at, d)
	}
}

// fault reports a write that failed for good. Its work is left to whoever reaps us.
func (w *work) fault(err error) {
	if errors.Is(err, ledger.ErrLost) {
		w.set.Say("warn", "work_lost", w.at(), fmt.Sprintf("run %s: %v, so this process's part was dropped", w.run.ID, err))
	} else if err != nil {
		w.set.Fault("ledger_error", err)
	}
}

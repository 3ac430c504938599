// Package runner takes one run from its claim to its end: the script, the
// conversation or the items, and the status that the record shows.
package runner

import (
	"cmp"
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
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// Shutdown is the cause to end a run's context with when this process must exit.
var Shutdown = conversation.Stop{Status: jobs.Interrupted, Reason: "Nightjar was stopped before the run ended"}

// Runner does the runs of one process.
type Runner struct {
	Services *services.Current
	Catalog  func() *catalog.Catalog
	Queue    Queue // nil unless this process is a node of a cluster

	windingDown atomic.Bool // no new item starts

	mu       sync.Mutex
	active   map[*work]context.CancelCauseFunc
	canceled map[string]error // by run
	shared   map[string]*sharedState
}

// work is this process's part in a run.
type work struct {
	*Runner
	set      *services.Set
	job      *catalog.Job // nil if its file is gone
	run      ledger.Run
	executor executor
	person   *conversation.Person
	began    time.Time
}

// begin returns the work on a run, and a context that ends when the run is canceled.
func (r *Runner) begin(ctx context.Context, run ledger.Run) (_ context.Context, _ *work, done func()) {
	set, release := r.Services.Use()
	w := &work{Runner: r, set: set, job: r.Catalog().Jobs[run.Job], run: run, executor: inProcess{}, began: set.Ledger.Clock().Now()}
	if run.Shared {
		w.executor = onAnyNode{r.Queue}
	}
	ctx, cancel := context.WithCancelCause(ctx)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.active == nil {
		r.active = map[*work]context.CancelCauseFunc{}
	}
	r.active[w] = cancel
	if cause := r.canceled[run.ID]; cause != nil {
		cancel(cause)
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
		if cause := r.canceled[w.run.ID]; cause != nil {
			cancel(cause)
		}
	}
}

// WindDown lets the items in flight end, and starts no other.
func (r *Runner) WindDown() { r.windingDown.Store(true) }

// Work does a run that this process has claimed. person is nil at night. In a
// daemon it may return before the ending is on the disk.
func (r *Runner) Work(ctx context.Context, run ledger.Run, person *conversation.Person) {
	ctx, w, done := r.begin(ctx, run)
	defer done()
	w.person = person
	if w.job == nil {
		w.end(ctx, run, skipped(jobGone))
		return
	}

	w.announce(ctx)
	if err := cmp.Or(context.Cause(ctx), w.recordVersion()); err != nil {
		w.end(ctx, run, failed(err))
		return
	}

	promptContext, early := w.beforeAgent(ctx)
	switch {
	case early != nil:
		w.end(ctx, run, *early)
	case w.job.Batch():
		w.batch(ctx, promptContext)
	default:
		w.end(ctx, run, w.single(ctx, promptContext))
	}
}

func (w *work) ref() journal.Ref { return journal.Ref{Job: w.run.Job, Run: w.run.ID} }

func (w *work) announce(ctx context.Context) {
	w.set.Event("info", "run_start", w.ref(), journal.Fields{"trigger": w.run.Trigger, "scheduled_at": w.run.ScheduledAt, "attempt": w.run.Attempt, "yolo": w.set.YOLO})
	if w.set.YOLO {
		w.set.Say("warn", "yolo", w.ref(), "YOLO is on: only hardline rules and approvals.deny stop a call in this run")
	}
	w.fire(ctx, hooks.OnRunStart, func() journal.Fields {
		return journal.Fields{"trigger": w.run.Trigger, "scheduled_at": w.run.ScheduledAt}
	})
}

// fire builds an event's payload only if some hook listens.
func (w *work) fire(ctx context.Context, name string, extra func() journal.Fields) hooks.Outcome {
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
func (w *work) single(ctx context.Context, promptContext string) ending {
	factory, release, err := w.factory(ctx)
	if err != nil {
		return failed(err)
	}
	outcome := converse(ctx, factory, conversation.Task{Slot: w.slot(), Context: promptContext})
	release()

	e := endingOf(outcome)
	if outcome.Result == nil {
		e.drafts = outcome.Drafts
		return e
	}

	// The result and its drafts commit together, and the table is made from them.
	err = w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		if tx.Lost(w.run) {
			return ledger.ErrLost
		}
		tx.AddResult(w.run, outcome.Result)
		post(tx, w.set, w.ref(), outcome.Drafts)
		return nil
	})
	if err != nil {
		return failed(err)
	}
	e.noRetry = true // it would double the result and the drafts
	return w.withTable(e)
}

// converse holds one conversation. An item's new files replace its earlier ones only if it is done.
func converse(ctx context.Context, factory *conversation.Factory, task conversation.Task) conversation.Outcome {
	c, err := factory.Open(task)
	if err != nil {
		return conversation.Outcome{Status: jobs.Failed, Reason: err.Error()}
	}
	defer c.Close()

	outcome := c.Say(ctx, factory.Message(task))
	if !outcome.Done() || task.Item != nil && task.Item.ForReminder() {
		return outcome
	}
	if err := c.KeepFiles(); err != nil {
		return conversation.Outcome{Status: jobs.Failed, Reason: err.Error()}
	}
	return outcome
}

func post(tx *ledger.Tx, set *services.Set, at journal.Ref, drafts []outbox.Proposal) {
	for _, d := range drafts {
		outbox.New(set).Post(tx, at, d)
	}
}

// reportWriteFailure tells the operator of a write that failed for good, if err is one.
func (w *work) reportWriteFailure(err error) {
	if errors.Is(err, ledger.ErrLost) {
		w.set.Say("warn", "work_lost", w.ref(), fmt.Sprintf("run %s: %v, so this process's part was dropped", w.run.ID, err))
	} else if err != nil {
		w.set.Fault("ledger_error", err)
	}
}

// refusedByLedger reports whether a write failed for what it held, so that another may succeed.
func refusedByLedger(err error) bool {
	return err != nil && !errors.Is(err, ledger.ErrLost) && !errors.Is(err, ledger.ErrUnavailable)
}

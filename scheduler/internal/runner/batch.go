package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/intake"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

func (w *work) intake() intake.Intake {
	return intake.Intake{Set: w.set, Job: w.job.Job, Run: w.run.ID, Attended: w.run.Stage == ledger.StageAside}
}

// batch reads the job's sources, and works through the items that wait.
func (w *work) batch(ctx context.Context, promptContext string) {
	if err := w.makeWorkdir(); err != nil {
		w.end(ctx, w.run, failed(err))
		return
	}

	var totals intake.Totals
	var err error
	readsSources := w.run.Trigger != ledger.TriggerRedo
	if readsSources {
		totals, err = w.intake().ReadAll(ctx)
	}
	if err != nil {
		w.end(ctx, w.run, failed(err))
		return
	}

	b := ledger.Batch{Context: promptContext, Faults: strings.Join(totals.Faults, "\n"), Lanes: w.job.Input.Concurrency, Room: w.job.Input.Max}
	if w.person != nil {
		b.Lanes = 1 // one question at a time
	}

	var opened ledger.Run
	var claims []ledger.Claim
	err = w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		var ok bool
		opened, ok = tx.OpenBatch(w.run, b, totals.Fresh, totals.Known)
		if !ok {
			return ledger.ErrLost
		}
		switch {
		case totals.Incomplete:
			outbox.PostponeReminders(tx, w.job.Name)
		case readsSources:
			outbox.New(w.set).StartReminders(tx, w.job.Job)
		}
		claims = w.executor.startLanes(ctx, tx, w, b.Lanes)
		return nil
	})
	if err != nil {
		w.giveUp(ctx, w.run, err)
		return
	}
	w.runLanes(ctx, opened, promptContext, claims)
}

// runLanes works from each claim, item after item, and closes the batch if one of
// the lanes is told to.
func (w *work) runLanes(ctx context.Context, run ledger.Run, promptContext string, claims []ledger.Claim) {
	_, release := w.share() // so that the lanes keep one Factory between their items
	errs := make([]error, len(claims))
	var lanes sync.WaitGroup
	for i := range claims {
		lanes.Go(func() {
			for claims[i].Item != nil && errs[i] == nil {
				claims[i], errs[i] = w.doItem(ctx, *claims[i].Item, promptContext)
			}
		})
	}
	lanes.Wait()
	release()

	if err := errors.Join(errs...); err != nil {
		w.giveUp(ctx, run, err)
		return
	}
	for _, claim := range claims {
		if claim.Close != nil {
			w.closeBatch(ctx, *claim.Close)
		}
	}
}

// claim takes the run's next item, unless this process is stopping.
func (w *work) claim(ctx context.Context, tx *ledger.Tx) ledger.Claim {
	if cause := w.stopCause(ctx); cause != nil {
		w.executor.stop(tx, w.run, conversation.StopOf(cause))
	}
	return tx.NextItem(w.run.ID)
}

func (w *work) stopCause(ctx context.Context) error {
	if ctx.Err() == nil && w.windingDown.Load() {
		return Shutdown
	}
	return context.Cause(ctx)
}

// closeBatch ends a batch whose last item has ended.
func (w *work) closeBatch(ctx context.Context, run ledger.Run) {
	var b ledger.Batch
	var left, reasons int
	// This only reads. As a write it waits for a ledger that is away, and sees all earlier writes.
	err := w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		b = tx.Batch(run.ID)
		left = tx.Left(run)
		reasons = tx.FailReasons(run)
		return nil
	})
	if err != nil {
		w.giveUp(ctx, run, err)
		return
	}

	if reasons > 1 { // else the first would pass for the cause of them all
		b.FailReason += fmt.Sprintf(" (and %s; see nightjar items %s --status failed)", count(reasons-1, "other reason"), run.Job)
	}
	e := batchEnding(run, b, left)
	if w.job != nil {
		e = w.withTable(e)
	}
	w.end(ctx, run, e)
}

// giveUp ends a run after a write of its own has failed for good. Left running under a
// live daemon, it would make every later run of its job an overlap.
func (w *work) giveUp(ctx context.Context, run ledger.Run, err error) {
	w.reportWriteFailure(err)
	if refusedByLedger(err) {
		w.end(ctx, run, failed(fmt.Errorf("its work could not be recorded: %w", err)))
	}
}

package runner

import (
	"context"
	"errors"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// ErrNotHere means that this node lacks the run's job, so another must take it.
var ErrNotHere = errors.New("this node has no such job")

const (
	// checkEvery is how often shared work asks whether it is still this node's.
	checkEvery = 2 * time.Second
	// betweenItems is how long a node expects another item of the same run.
	betweenItems = time.Second
)

// Lead does the first piece of a cluster's run, unless another node has: the script,
// then the conversation or the reading of the sources.
func (r *Runner) Lead(ctx context.Context, id, jobName string) error {
	job := r.Catalog().Jobs[jobName]
	if job == nil {
		return ErrNotHere
	}
	stage := ledger.StageLead
	if job.Script != "" {
		stage = ledger.StageScript
	}

	var run ledger.Run
	var taken bool
	err := r.Services.Peek().Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		run, taken = tx.Take(id, stage)
		run.LastOK = tx.Job(jobName).LastOK
		return nil
	})
	if err != nil || !taken {
		return err
	}

	ctx, done := r.untilLost(ctx, func(r *ledger.Reader) bool { return r.Lost(run) })
	defer done()
	r.Work(ctx, run, nil)
	return nil
}

// Lane does one item of a cluster's batch, or closes the run if none is left.
func (r *Runner) Lane(ctx context.Context, id string) error {
	l := r.Services.Peek().Ledger
	var promptContext string
	run, err := ledger.Read(l, func(r *ledger.Reader) ledger.Run {
		run, _ := r.Run(id)
		promptContext = r.Batch(id).Context
		return run
	})
	if err != nil || run.Stage != ledger.StageItems {
		return err
	}

	ctx, w, done := r.begin(ctx, run)
	defer done()
	if run.Stop == "" && w.job == nil { // any node can close a run that was stopped
		return ErrNotHere
	}

	var claim ledger.Claim
	err = l.CommitRetrying(func(tx *ledger.Tx) error {
		if cause := w.stopCause(ctx); cause != nil && conversation.StopOf(cause).Status == jobs.Interrupted {
			claim = w.executor.nextInLane(ctx, tx, w) // for a node that is not stopping
		} else {
			claim = w.claim(ctx, tx)
		}
		return nil
	})
	if err != nil {
		return err
	}

	if claim.Item != nil {
		var stopChecking func()
		ctx, stopChecking = r.untilLost(ctx, func(r *ledger.Reader) bool { return r.LostItem(*claim.Item) })
		defer stopChecking()

		_, release := w.share()
		defer release()
		defer w.keepShared(betweenItems)
	} else if claim.Close != nil {
		w.dropShared()
	}
	w.runLanes(ctx, run, promptContext, []ledger.Claim{claim})
	return nil
}

// untilLost returns a context that ends once the work is lost. Its commit would be
// refused, so a node that was frozen stops spending and calling tools for it.
func (r *Runner) untilLost(ctx context.Context, lost func(*ledger.Reader) bool) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkEvery):
			}

			gone, err := ledger.Read(r.Services.Peek().Ledger, lost)
			if gone && err == nil {
				cancel(ledger.ErrLost)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Abandon sees to a shared run whose job no node has any more: one that has not
// begun is skipped, and a batch is stopped, for its next lane to close.
func (r *Runner) Abandon(tx *ledger.Tx, id string) {
	run, _ := tx.Run(id)
	switch {
	case run.Stage == ledger.StageItems:
		tx.Stop(id, jobs.Interrupted, jobGone)
	case run.Stage == ledger.StageLead && run.Owner == "":
		conclude(tx, r.Services.Peek(), r.Catalog(), run, skipped(jobGone))
	}
}

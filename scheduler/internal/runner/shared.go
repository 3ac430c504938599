package runner

import (
	"context"
	"errors"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// ErrNotHere means that this node lacks the run's job, so another must take it.
var ErrNotHere = errors.New("this node has no such job")

// checkEvery is how often shared work asks whether it is still this node's.
const checkEvery = 2 * time.Second

// Lead does the first unit of a cluster's run, unless another node has: the script,
// then the conversation or the reading of the input.
func (r *Runner) Lead(ctx context.Context, id, job string) error {
	found := r.Catalog().Jobs[job]
	if found == nil {
		return ErrNotHere
	}
	stage := ledger.StageLead
	if found.Script != "" {
		stage = ledger.StageScript
	}
	var run ledger.Run
	var taken bool
	err := r.Services.Peek().Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		run, taken = tx.Take(id, stage)
		run.LastOK = tx.Job(job).LastOK
		return nil
	})
	if err == nil && taken {
		ctx, done := r.until(ctx, func(r *ledger.Reader) bool { return r.Lost(run) })
		defer done()
		r.Work(ctx, run, nil)
	}
	return err
}

// Lane does one item of a cluster's batch, or closes the run if none is left.
// successor queues the lane's next turn, in the transaction that ends this one.
func (r *Runner) Lane(ctx context.Context, id string, successor func(*ledger.Tx)) error {
	l := r.Services.Peek().Ledger
	var shared string
	run, err := ledger.Read(l, func(r *ledger.Reader) ledger.Run {
		run, _ := r.Run(id)
		shared = r.Batch(id).Context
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
	var turn ledger.Turn
	if err := l.CommitRetrying(func(tx *ledger.Tx) error {
		if turn = w.next(ctx, tx); turn == (ledger.Turn{}) && (errors.Is(context.Cause(ctx), Shutdown) || w.closing.Load()) {
			successor(tx) // for a node that is not stopping
		}
		return nil
	}); err != nil {
		return err
	}
	if turn.Item != nil {
		w.turn(ctx, *turn.Item, shared, successor)
	} else if turn.Close != nil {
		w.dropFactory()
		w.close(ctx, *turn.Close)
	}
	return nil
}

// turn does an item with what this node's earlier turns at the run have left.
func (w *work) turn(ctx context.Context, it ledger.Item, shared string, successor func(*ledger.Tx)) {
	ctx, done := w.until(ctx, func(r *ledger.Reader) bool { return r.LostItem(it) })
	defer done()
	factory, release := w.reserveFactory()
	defer release()
	before := factory.outages.Load()
	w.outages.Store(before)
	w.fault(w.item(ctx, it, shared, successor))
	if w.outages.Load() > before {
		factory.outages.Add(1)
	} else {
		factory.outages.Store(0)
	}
	w.lingerFactory()
}

// until returns a context that ends once the work is lost. Its commit would be
// refused, so a node that was frozen stops spending and calling tools for it.
func (r *Runner) until(ctx context.Context, lost func(*ledger.Reader) bool) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkEvery):
			}
			if gone, err := ledger.Read(r.Services.Peek().Ledger, lost); gone && err == nil {
				cancel(ledger.ErrLost)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Abandon sees to a shared run whose job no node has any more: one that has not
// begun is skipped, and a batch is stopped, for its next lane to close.
func (r *Runner) Abandon(tx *ledger.Tx, id string) {
	const reason = "its job file is gone or broken"
	switch run, _ := tx.Run(id); {
	case run.Stage == ledger.StageItems:
		tx.Stop(id, jobs.Interrupted, reason)
	case run.Stage == ledger.StageLead && run.Owner == "":
		conclude(tx, r.Services.Peek(), r.Catalog(), run, ending{Ending: ledger.Ending{Status: jobs.Skipped, Reason: reason}})
	}
}

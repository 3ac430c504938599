package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// batch reads the input and works through the new items, in lanes.
func (w *work) batch(ctx context.Context, shared string) {
	if err := w.makeWorkdir(); err != nil {
		w.end(ctx, w.run, failed(err))
		return
	}
	h, err := w.intake(ctx)
	if err != nil {
		w.end(ctx, w.run, failed(err))
		return
	}
	b := ledger.Batch{Context: shared, Faults: strings.Join(h.faults, "\n"), Lanes: w.job.Input.Concurrency, Room: w.job.Input.Max}
	if w.person != nil {
		b.Lanes = 1 // one question at a time
	}
	var first []ledger.Turn
	if err := w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		run, ok := tx.OpenBatch(w.run, b, h.fresh, h.known)
		if first = nil; !ok {
			return ledger.ErrLost
		}
		if run.Shared {
			w.Spread(tx, run, min(b.Lanes, max(tx.Left(run), 1)))
			return nil
		}
		for range b.Lanes {
			turn := w.next(ctx, tx)
			if first = append(first, turn); turn.Item == nil {
				break
			}
		}
		return nil
	}); err != nil {
		w.fault(err)
		return
	}
	_, release := w.reserveFactory()
	var lanes sync.WaitGroup
	var last *ledger.Run
	for _, turn := range first {
		lanes.Go(func() {
			for turn.Item != nil {
				// The next claim shares the commit of this item's ending.
				item := *turn.Item
				if err := w.item(ctx, item, shared, func(tx *ledger.Tx) { turn = w.next(ctx, tx) }); err != nil {
					w.fault(err)
					return
				}
			}
			if turn.Close != nil {
				last = turn.Close
			}
		})
	}
	lanes.Wait()
	if release(); last != nil {
		w.close(ctx, *last)
	}
}

// next claims the run's next item, unless this process is stopping the run.
func (w *work) next(ctx context.Context, tx *ledger.Tx) ledger.Turn {
	if cause := context.Cause(ctx); cause != nil || w.closing.Load() {
		stop := conversation.StopOf(cmp.Or(cause, error(Shutdown)))
		if w.run.Shared && stop.Status == jobs.Interrupted {
			return ledger.Turn{} // the other nodes go on
		}
		tx.Stop(w.run.ID, stop.Status, stop.Reason)
	}
	return tx.NextItem(w.run.ID)
}

// close ends a batch whose last item has ended.
func (w *work) close(ctx context.Context, run ledger.Run) {
	var b ledger.Batch
	var left int
	// Through the writer, which is patient, and behind the last item's charges.
	if err := w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		b, left = tx.Batch(run.ID), tx.Left(run)
		return nil
	}); err != nil {
		w.fault(err)
		return
	}
	e := derive(run, b, left)
	e.final = b.NeedsPerson
	if w.job != nil {
		e = w.withTable(e)
	}
	run.Shared = false // its ending stands, whatever becomes of this node
	w.end(ctx, run, e)
}

// derive gives a batch's status from its rows.
func derive(run ledger.Run, b ledger.Batch, left int) (e ending) {
	n := run.Items
	var trouble []string
	if n.Failed > 0 {
		trouble = append(trouble, fmt.Sprintf("%s failed: %s", count(n.Failed, "item"), b.FailReason))
	}
	if b.Faults != "" {
		trouble = append(trouble, strings.Split(b.Faults, "\n")...)
		trouble = trouble[:min(len(trouble), 5)]
	}
	e.Reason = strings.Join(trouble, "; ")
	switch {
	case run.Stop == jobs.Canceled || run.Stop != "" && (left > 0 || run.Stop != jobs.Interrupted):
		e.Status, e.Reason = run.Stop, run.StopReason
	case e.Reason != "" && n.Done > 0:
		e.Status = jobs.Partial
	case b.Faults != "":
		e.Status = jobs.Failed
	case n.Failed > 0:
		e.Status = b.FailStatus
	case b.Flagged > 0:
		e.Status, e.Reason = jobs.Flagged, fmt.Sprintf("%s flagged: %s", count(b.Flagged, "item"), b.Finding)
	case n.Done+n.Skipped == 0:
		e.Status, e.Reason = jobs.Skipped, nothingNew
		return e
	default:
		e.Status = jobs.OK
	}
	if b.Held > 0 {
		e.hold = fmt.Sprintf("the verifier did not clear %s", count(b.Held, "item"))
		e.Reason = cmp.Or(e.Reason, "unverified: "+e.hold)
	}
	e.Verified = n.Done > 0 && b.Verified == n.Done
	e.Output = fmt.Sprintf("%s done, %d failed, %s.", count(n.Done, "item"), n.Failed, count(run.Drafts, "draft"))
	return e
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

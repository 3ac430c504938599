package runner

import (
	"context"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// executor decides where the next piece of a run is done. Each method runs in the
// transaction that ends the piece before it.
type executor interface {
	// startLanes begins a batch, and returns the claims that this process works on.
	startLanes(ctx context.Context, tx *ledger.Tx, w *work, lanes int) []ledger.Claim
	// nextInLane follows an item. An empty claim ends the lane in this process.
	nextInLane(ctx context.Context, tx *ledger.Tx, w *work) ledger.Claim
	// stop records that a batch must end early.
	stop(tx *ledger.Tx, run ledger.Run, why conversation.Stop)
	// handOver reports whether another process carries on with a run that this one must leave.
	handOver(tx *ledger.Tx, run ledger.Run) bool
}

// inProcess does all of a run in the process that claimed it.
type inProcess struct{}

func (inProcess) startLanes(ctx context.Context, tx *ledger.Tx, w *work, lanes int) []ledger.Claim {
	var claims []ledger.Claim
	for range lanes {
		claim := w.claim(ctx, tx)
		claims = append(claims, claim)
		if claim.Item == nil {
			break
		}
	}
	return claims
}

func (inProcess) nextInLane(ctx context.Context, tx *ledger.Tx, w *work) ledger.Claim {
	return w.claim(ctx, tx)
}

func (inProcess) stop(tx *ledger.Tx, run ledger.Run, why conversation.Stop) {
	tx.Stop(run.ID, why.Status, why.Reason)
}

func (inProcess) handOver(*ledger.Tx, ledger.Run) bool { return false }

// Queue offers work to all nodes of a cluster, once the transaction commits.
type Queue interface {
	// Enqueue has some node call Lead for a run.
	Enqueue(tx *ledger.Tx, run ledger.Run)
	// EnqueueLanes has some nodes call Lane for a run, so many times.
	EnqueueLanes(tx *ledger.Tx, run ledger.Run, count int)
}

// onAnyNode leaves each piece of a run to whichever node takes it from the queue.
type onAnyNode struct{ queue Queue }

func (e onAnyNode) startLanes(_ context.Context, tx *ledger.Tx, w *work, lanes int) []ledger.Claim {
	e.queue.EnqueueLanes(tx, w.run, min(lanes, max(tx.Left(w.run), 1)))
	return nil
}

func (e onAnyNode) nextInLane(_ context.Context, tx *ledger.Tx, w *work) ledger.Claim {
	e.queue.EnqueueLanes(tx, w.run, 1)
	return ledger.Claim{}
}

func (onAnyNode) stop(tx *ledger.Tx, run ledger.Run, why conversation.Stop) {
	if why.Status != jobs.Interrupted { // when one node stops, the others go on
		tx.Stop(run.ID, why.Status, why.Reason)
	}
}

func (e onAnyNode) handOver(tx *ledger.Tx, run ledger.Run) bool {
	// A batch that is closing has nothing left to carry on.
	if run.Stage == ledger.StageClosing || !tx.HandOver(run) {
		return false
	}
	e.queue.Enqueue(tx, run)
	return true
}

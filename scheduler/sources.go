package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/intake"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// wakeDelay lets a burst of posts share one run.
const wakeDelay = 2 * time.Second

// queueWake has a daemon, if there is one, do the items that were posted. The run
// waits for one that is under way, which may have taken its last item already.
func queueWake(tx *ledger.Tx, job string) {
	queued := func(run ledger.Run) bool { return run.Status == jobs.Queued && run.Trigger == ledger.TriggerWake }
	if !tx.DaemonRunning() || tx.Job(job).Paused || slices.ContainsFunc(tx.Open(job), queued) {
		return
	}

	tx.AddRun(ledger.NewRun{Job: job, Trigger: ledger.TriggerWake, Status: jobs.Queued, NotBefore: tx.Now.Add(wakeDelay)})
	tx.Wake()
}

// SourceTrial is the outcome of trying a mailbox, a feed or an API.
type SourceTrial = intake.Trial

// TrySources asks each of a job's servers for its items, and records nothing.
func (h Items) TrySources(ctx context.Context, job string) ([]SourceTrial, error) {
	batch, err := h.s.batchJob(job)
	if err != nil {
		return nil, err
	}

	set, done := h.s.services.Use()
	defer done()
	return intake.Intake{Set: set, Job: batch.Job, Attended: true}.Try(ctx)
}

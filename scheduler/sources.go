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
	expanded, err := batch.WithVariables(set.Getenv)
	if err != nil {
		return nil, err
	}
	return intake.Intake{Set: set, Job: expanded, Attended: true}.Try(ctx)
}

// readSources records the items of a job's sources, for a person who is about to skip some.
// If all are to be skipped, a server that is down is an error: its backlog would be done later.
func (s *Scheduler) readSources(ctx context.Context, job *jobs.Job, needsAll bool) error {
	set, done := s.services.Use()
	defer done()
	expanded, err := job.WithVariables(set.Getenv)
	if err != nil {
		return errorf(ErrInvalid, "%w", err)
	}

	totals, err := intake.Intake{Set: set, Job: expanded, Attended: true}.ReadAll(ctx)
	if err == nil && needsAll && totals.ServerFault != nil {
		return errorf(ErrConflict, "nothing was skipped, since not all items could be read: %w", totals.ServerFault)
	}
	if needsAll && totals.Incomplete {
		set.Tell("warn", "some input is still unread, so it is not skipped and a later run would do it; run this again once it can be read")
	}
	return err
}

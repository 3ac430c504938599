package dispatch

import (
	"fmt"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// maxQueued bounds the runs of one job that wait their turn.
const maxQueued = 100

// Admission decides which runs start, wait or are skipped. All of it happens inside
// the caller's transaction, so the overlap check and the claim are one step.
type Admission struct {
	// Launch hands a running run to the workers. A process that runs nothing
	// leaves it nil, and its runs are queued for a daemon.
	Launch func(*ledger.Tx, ledger.Run)
	// Ended hears, after the commit, of each run that was skipped.
	Ended func(jobs.Run)
}

// Admit records a new run under an overlap policy. open is the job's runs that
// have not ended. It returns false if the run's slot was claimed already.
func (a Admission) Admit(tx *ledger.Tx, n ledger.NewRun, overlap string, open []ledger.Run) (ledger.Run, bool) {
	var ahead []ledger.Run
	for _, run := range open {
		if run.Stage != ledger.StageAside && !run.NotBefore.After(tx.Now) {
			ahead = append(ahead, run)
		}
	}
	// A run that only redrafts, or that a post woke, is no reason to lose a slot.
	overlaps := slices.ContainsFunc(ahead, func(run ledger.Run) bool { return !run.Prompted() })

	n.Status = jobs.Queued
	switch {
	case len(ahead) == 0 && a.Launch != nil:
		n.Status = jobs.Running
	case overlaps && overlap == "skip":
		return a.Skip(tx, n, "overlap")
	case len(ahead) > maxQueued:
		return a.Skip(tx, n, fmt.Sprintf("overlap: %d runs wait already", maxQueued))
	}

	run, added := tx.AddRun(n)
	switch {
	case !added:
	case run.Status == jobs.Running:
		a.Launch(tx, run)
	case overlap == "replace":
		for _, old := range ahead {
			if old.Status == jobs.Queued {
				a.End(tx, old, jobs.Skipped, "overlap")
			} else {
				tx.Stop(old.ID, jobs.Canceled, "replaced by run "+run.ID)
			}
		}
		tx.Wake()
	case len(ahead) == 0:
		tx.Wake()
	}
	return run, added
}

// Skip records a run that does not happen.
func (a Admission) Skip(tx *ledger.Tx, n ledger.NewRun, reason string) (ledger.Run, bool) {
	n.Status = jobs.Skipped
	n.Reason = reason
	run, added := tx.AddRun(n)
	if added {
		tx.After(func() { a.Ended(run.Run) })
	}
	return run, added
}

// End ends a run that never started.
func (a Admission) End(tx *ledger.Tx, run ledger.Run, status jobs.RunStatus, reason string) {
	if ended, ok := tx.End(run, ledger.Ending{Status: status, Reason: reason}); ok {
		tx.After(func() { a.Ended(ended.Run) })
	}
}

// Promote starts each job's first queued run, if the job is idle and the run is
// this process's to start. exists tells a removed job.
func (a Admission) Promote(tx *ledger.Tx, exists func(job string) bool) {
	taken := map[string]bool{}
	for _, run := range tx.Queued() {
		if taken[run.Job] || run.NotBefore.After(tx.Now) {
			continue
		}

		askedFor := run.Trigger == "manual" || run.Trigger == ledger.TriggerRedo
		switch {
		case !tx.Mine(run):
			taken[run.Job] = true
		case !exists(run.Job):
			a.End(tx, run, jobs.Skipped, "its job file is gone or broken")
		case !askedFor && tx.Job(run.Job).Paused:
			a.End(tx, run, jobs.Skipped, "paused")
		default:
			taken[run.Job] = true
			if !tx.Running(run.Job) {
				a.Launch(tx, tx.Start(run))
			}
		}
	}
}

// Supersede ends a job's queued runs that wait for a daemon, for a run by hand
// while there is none. They would otherwise make it an overlap.
func (a Admission) Supersede(tx *ledger.Tx, job string) {
	for _, run := range tx.Open(job) {
		if run.Status == jobs.Queued && run.Owner == "" {
			a.End(tx, run, jobs.Skipped, "overlap: a run by hand took its place")
		}
	}
}

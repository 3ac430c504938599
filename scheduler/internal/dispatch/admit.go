package dispatch

import (
	"fmt"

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
func (d Admission) Admit(tx *ledger.Tx, n ledger.NewRun, overlap string, open []ledger.Run) (ledger.Run, bool) {
	var ahead []ledger.Run
	for _, run := range open {
		if run.Stage != ledger.StageAside && !run.NotBefore.After(tx.Now) {
			ahead = append(ahead, run)
		}
	}
	switch n.Status = jobs.Queued; {
	case len(ahead) == 0 && d.Launch != nil:
		n.Status = jobs.Running
	case len(ahead) > 0 && overlap == "skip":
		return d.Skip(tx, n, "overlap")
	case len(ahead) > maxQueued:
		return d.Skip(tx, n, fmt.Sprintf("overlap: %d runs wait already", maxQueued))
	}
	run, added := tx.AddRun(n)
	switch {
	case !added:
	case run.Status == jobs.Running:
		d.Launch(tx, run)
	case overlap == "replace":
		for _, old := range ahead {
			if old.Status == jobs.Queued {
				d.End(tx, old, jobs.Skipped, "overlap")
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
func (d Admission) Skip(tx *ledger.Tx, n ledger.NewRun, reason string) (ledger.Run, bool) {
	n.Status, n.Reason = jobs.Skipped, reason
	run, added := tx.AddRun(n)
	if added {
		tx.After(func() { d.Ended(run.Run) })
	}
	return run, added
}

// End ends a run that never started.
func (d Admission) End(tx *ledger.Tx, run ledger.Run, status jobs.RunStatus, reason string) {
	if ended, ok := tx.End(run, ledger.Ending{Status: status, Reason: reason}); ok {
		tx.After(func() { d.Ended(ended.Run) })
	}
}

// Promote starts each job's first queued run, if the job is idle and the run is
// this process's to start. exists tells a removed job.
func (d Admission) Promote(tx *ledger.Tx, exists func(job string) bool) {
	taken := map[string]bool{}
	for _, run := range tx.Queued() {
		if taken[run.Job] || run.NotBefore.After(tx.Now) {
			continue
		}
		switch busy := tx.Running(run.Job); {
		case !tx.Mine(run):
			taken[run.Job] = true
		case !exists(run.Job):
			d.End(tx, run, jobs.Skipped, "its job file is gone or broken")
		case run.Trigger != "manual" && tx.Job(run.Job).Paused:
			d.End(tx, run, jobs.Skipped, "paused")
		case !busy:
			d.Launch(tx, tx.Start(run))
			fallthrough
		default:
			taken[run.Job] = true
		}
	}
}

// Supersede ends a job's queued runs that wait for a daemon, for a run by hand
// while there is none. They would otherwise make it an overlap.
func (d Admission) Supersede(tx *ledger.Tx, job string) {
	for _, run := range tx.Open(job) {
		if run.Status == jobs.Queued && run.Owner == "" {
			d.End(tx, run, jobs.Skipped, "overlap: a run by hand took its place")
		}
	}
}

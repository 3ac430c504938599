package scheduler

import (
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/runner"
)

// Runs is the handle for a home's runs.
type Runs struct{ s *Scheduler }

// Runs returns the handle for runs.
func (s *Scheduler) Runs() Runs { return Runs{s} }

// RunQuery picks runs. Its zero value is all that have started.
type RunQuery struct {
	Job    string
	Status []jobs.RunStatus
	Since  time.Time // ended then or later, or not ended
	Before string    // the id of the last run seen, for paging
	Limit  int
}

// List returns runs, newest first.
func (h Runs) List(q RunQuery) ([]jobs.Run, error) {
	if err := h.s.known(q.Job); err != nil {
		return nil, err
	}
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) (runs []jobs.Run) {
		for _, run := range r.Runs(ledger.RunQuery{Job: q.Job, Status: q.Status, Since: q.Since, Before: q.Before, Limit: q.Limit}) {
			runs = append(runs, shown(r, run))
		}
		return runs
	})
}

// OpenRun is a run that has not ended.
type OpenRun struct {
	jobs.Run
	NotBefore time.Time `json:"not_before,omitzero"` // when a queued retry is due
}

// Open returns the running and queued runs of a job, or with "" of all, oldest first.
func (h Runs) Open(job string) ([]OpenRun, error) {
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) (runs []OpenRun) {
		for _, run := range r.Open(job) {
			if !r.Orphaned(run) {
				runs = append(runs, OpenRun{Run: run.Run, NotBefore: run.NotBefore})
			}
		}
		return runs
	})
}

// shown gives a dead process's run the status that the next writer will record.
func shown(r *ledger.Reader, run ledger.Run) jobs.Run {
	if r.Orphaned(run) {
		run.Status = jobs.Interrupted
		run.Reason = runner.Orphaned
	}
	return run.Run
}

// Get returns the run whose id is, or alone starts with, the given text.
func (h Runs) Get(id string) (jobs.Run, error) {
	found, err := ledger.Read(h.s.ledger, func(r *ledger.Reader) (runs []jobs.Run) {
		for _, run := range r.Runs(ledger.RunQuery{Prefix: strings.ToLower(id), Limit: 2}) {
			runs = append(runs, shown(r, run))
		}
		return runs
	})
	return only(found, err, "run", id, "nightjar runs")
}

func only[T any](found []T, err error, what, id, lister string) (one T, _ error) {
	switch {
	case err != nil:
		return one, err
	case len(found) == 0 || id == "":
		return one, errorf(ErrNotFound, "there is no %s %q; list them with %s", what, id, lister)
	case len(found) > 1:
		return one, errorf(ErrInvalid, "more than one %s starts with %q; give more of the id", what, id)
	}
	return found[0], nil
}

// StepQuery picks lines of a run's transcript.
type StepQuery struct {
	Run   string // the whole id
	Item  string // the key of one item
	After int64  // the Seq of the last step seen
	Limit int
}

// Steps returns a transcript, oldest line first.
func (h Runs) Steps(q StepQuery) ([]jobs.Step, error) {
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Step {
		return r.Steps(ledger.StepQuery{Run: q.Run, Item: q.Item, After: q.After, Limit: q.Limit})
	})
}

// Left is how many items a batch run has yet to end.
func (h Runs) Left(run jobs.Run) (int, error) {
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) int { return r.Left(ledger.Run{Run: run}) })
}

// Cancel stops a run at once, in whichever process has it.
func (h Runs) Cancel(id string) (jobs.Run, error) {
	run, err := h.Get(id)
	if err != nil {
		return run, err
	}
	const reason = "canceled by the operator"
	return run, h.s.steer("cancel", run.Job, run.ID, func(tx *ledger.Tx) error {
		current, _ := tx.Run(run.ID)
		switch {
		case current.EndedAt != nil:
			return errorf(ErrConflict, "run %s has already ended %s; there is nothing to cancel", run.ID, current.Status)
		case current.Status == jobs.Queued || tx.Orphaned(current) || current.Owner == "" && current.Stage == ledger.StageLead:
			h.s.admission(nil).End(tx, current, jobs.Canceled, reason)
		default:
			tx.Stop(run.ID, jobs.Canceled, reason)
		}
		return nil
	})
}

// steer commits what a person asked for, logs it, and wakes whoever must act on it.
func (s *Scheduler) steer(action, job, run string, change func(*ledger.Tx) error) error {
	return s.write(func(tx *ledger.Tx) error {
		tx.After(func() {
			s.journal.Event("info", "steer", journal.Ref{Job: job, Run: run}, journal.Fields{"action": action})
		})
		tx.Wake()
		return change(tx)
	})
}

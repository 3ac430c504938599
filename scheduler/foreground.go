package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/runner"
)

// ErrShutdown is the cause to cancel a context with when the process must exit.
// Its run then ends interrupted, and is carried on later; any other ends canceled.
var ErrShutdown error = runner.Shutdown

// Person is whoever attends a run, so that approvals.mode applies and not cron_mode.
type Person struct {
	// Ask puts a risky call to them, and must return when its context ends. Nil denies.
	Ask func(context.Context, approval.Request) approval.Choice
	// Remember adds an entry to the allowlist for good.
	Remember func(entry string) error
}

// RunOptions are for a run in this process. The zero value follows the night's policy.
type RunOptions struct {
	Person *Person
	// Started hears of the run once it is claimed. It may be nil.
	Started func(jobs.Run)
}

// Run does one run of a job in this process, and returns its record. With no
// daemon it also does the jobs that run after it, and sends what needs no approval.
func (h Runs) Run(ctx context.Context, name string, opts RunOptions) (jobs.Run, error) {
	s := h.s
	job, err := s.job(name)
	if err == nil {
		err = s.join(false)
	}
	if err != nil {
		return jobs.Run{}, err
	}
	defer s.watchCancels()()
	news, stop := s.listen()
	defer stop()
	var mine ledger.Run
	var launched []ledger.Run
	admission := s.admission(func(tx *ledger.Tx, run ledger.Run) {
		run.LastOK = tx.Job(run.Job).LastOK
		tx.After(func() { launched = append(launched, run) })
	})
	all := s.catalog()
	if err := s.write(func(tx *ledger.Tx) error {
		s.runner.Reap(tx, all)
		if !tx.DaemonRunning() {
			admission.Supersede(tx, name)
		}
		mine, _ = admission.Admit(tx, ledger.NewRun{Job: name, Trigger: "manual", Own: true}, job.Overlap, tx.Open(name))
		return nil
	}); err != nil {
		return jobs.Run{}, err
	}
	if mine.Status == jobs.Queued {
		s.journal.Tell("info", name+" is running already, so this run waits for its turn")
	}
	for {
		for ; len(launched) > 0; launched = launched[1:] {
			if launched[0].ID == mine.ID && opts.Started != nil {
				opts.Started(launched[0].Run)
			}
			s.runner.Work(ctx, launched[0], (*conversation.Person)(opts.Person))
		}
		if s.serving.Load() != nil && mine.Status == jobs.Running {
			break // the dispatcher sees to what follows
		}
		var waiting bool
		if waiting, err = s.promoteOwn(ctx, admission.Promote); err != nil || !waiting && len(launched) == 0 {
			break
		}
		if len(launched) == 0 {
			select {
			case <-news:
			case <-ctx.Done():
			case <-time.After(time.Second): // nobody rings for a process that died
			}
		}
	}
	if err = errors.Join(err, s.flush(ctx)); err != nil {
		return mine.Run, err
	}
	return h.settled(mine.ID)
}

// promoteOwn starts this process's queued runs whose turn has come, and reports
// whether any still waits. After ctx has ended they are canceled instead.
func (s *Scheduler) promoteOwn(ctx context.Context, promote func(*ledger.Tx, func(string) bool)) (waiting bool, err error) {
	all := s.catalog()
	err = s.ledger.CommitRetrying(func(tx *ledger.Tx) error {
		if waiting = false; ctx.Err() == nil && s.serving.Load() == nil {
			s.runner.Reap(tx, all)
			promote(tx, func(name string) bool { return all.Jobs[name] != nil })
		}
		for _, run := range tx.Queued() {
			if run.Owner == "" || !tx.Mine(run) {
				continue
			}
			if waiting = ctx.Err() == nil; !waiting {
				s.admission(nil).End(tx, run, jobs.Canceled, "canceled while it waited for its turn")
			}
		}
		return nil
	})
	return waiting, err
}

// settled returns a run's record once all that was queued for the ledger is in it.
func (h Runs) settled(id string) (jobs.Run, error) {
	var run ledger.Run
	err := h.s.ledger.Commit(func(tx *ledger.Tx) error {
		run, _ = tx.Run(id)
		return nil
	})
	return run.Run, err
}

// watchCancels stops this process's runs when another cancels them, until stop is called.
func (s *Scheduler) watchCancels() (stop func()) {
	news, unsubscribe := s.listen()
	quit := make(chan struct{})
	var ended sync.WaitGroup
	ended.Go(func() {
		for {
			select {
			case <-quit:
				return
			case <-news:
			}
			canceled, _ := ledger.Read(s.ledger, (*ledger.Reader).Canceled) // a ledger that is away rings when it is back
			s.runner.Cancel(canceled)
			if d := s.serving.Load(); d != nil {
				d.dropWaiting(canceled)
			}
		}
	})
	return func() {
		unsubscribe()
		close(quit)
		ended.Wait()
	}
}

// Trial is what one conversation of a dry run would have led to.
type Trial struct {
	Key    string            `json:"key"` // of its item
	Status jobs.RunStatus    `json:"status"`
	Reason string            `json:"reason"`
	Output string            `json:"output"`
	Result json.RawMessage   `json:"result"`
	Files  map[string]string `json:"files"` // the start of each that it would write
	Drafts []jobs.Draft      `json:"drafts"`
}

// Try is a dry run: it calls the model on a few items, and records only the cost.
// The job's script runs in the sandbox, where it can change nothing.
func (h Runs) Try(ctx context.Context, name string, opts RunOptions) (jobs.Run, []Trial, error) {
	if _, err := h.s.job(name); err != nil {
		return jobs.Run{}, nil, err
	}
	run, err := h.s.aside(name, "dry_run")
	if err != nil {
		return jobs.Run{}, nil, err
	}
	defer h.s.watchCancels()()
	if opts.Started != nil {
		opts.Started(run.Run)
	}
	var trials []Trial
	for _, t := range h.s.runner.Dry(ctx, run, (*conversation.Person)(opts.Person)) {
		trials = append(trials, Trial(t))
	}
	record, err := h.settled(run.ID)
	return record, trials, err
}

// aside claims a run that overlaps nothing.
func (s *Scheduler) aside(job, trigger string) (run ledger.Run, err error) {
	if err := s.join(false); err != nil {
		return run, err
	}
	err = s.write(func(tx *ledger.Tx) error {
		run, _ = tx.AddRun(ledger.NewRun{Job: job, Trigger: trigger, Status: jobs.Running, Own: true, Aside: true})
		return nil
	})
	return run, err
}

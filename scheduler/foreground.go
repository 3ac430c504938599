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
	"github.com/nightjar-cron/nightjar/scheduler/internal/dispatch"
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
	if err != nil {
		return jobs.Run{}, err
	}
	if err := s.join(false); err != nil {
		return jobs.Run{}, err
	}
	defer s.giveUpOnShutdown(ctx)()
	defer s.watchCancels()()
	news, stop := s.listen()
	defer stop()

	// The same pool as a daemon's, with one worker. It starts once mine is known.
	var mine ledger.Run
	pool := &dispatch.Pool{Work: func(run ledger.Run) {
		if run.ID == mine.ID && opts.Started != nil {
			opts.Started(run.Run)
		}
		s.runner.Work(ctx, run, (*conversation.Person)(opts.Person))
	}}
	admission := s.admission(func(tx *ledger.Tx, run ledger.Run) { addToPool(tx, pool, run) })

	all := s.catalog()
	err = s.write(func(tx *ledger.Tx) error {
		s.runner.Reap(tx, all)
		if !tx.DaemonRunning() {
			admission.Supersede(tx, name)
		}
		mine, _ = admission.Admit(tx, ledger.NewRun{Job: name, Trigger: "manual", Own: true}, job.Overlap, tx.Open(name))
		return nil
	})
	if err != nil {
		return jobs.Run{}, err
	}
	if mine.Status == jobs.Queued {
		s.journal.Tell("info", name+" is running already, so this run waits for its turn")
	}

	pool.Resize(1)
	pool.Wait()
	if s.serving.Load() == nil || mine.Status != jobs.Running { // or the dispatcher sees to what follows
		err = s.workOwnRuns(ctx, pool, admission, news)
	}
	if err := errors.Join(err, s.flush(ctx)); err != nil {
		return mine.Run, err
	}
	return h.final(mine.ID)
}

// addToPool hands a claimed run to the workers once its claim is on the disk.
func addToPool(tx *ledger.Tx, pool *dispatch.Pool, run ledger.Run) {
	run.LastOK = tx.Job(run.Job).LastOK
	tx.After(func() { pool.Add(run) })
}

// workOwnRuns does this process's queued runs as their turns come, until none is left.
func (s *Scheduler) workOwnRuns(ctx context.Context, pool *dispatch.Pool, admission dispatch.Admission, news <-chan struct{}) error {
	for {
		started, waiting, err := s.promoteOwn(ctx, admission)
		pool.Wait()
		if err != nil || !started && !waiting {
			return err
		}
		if started {
			continue
		}

		select {
		case <-news:
		case <-ctx.Done():
		case <-time.After(time.Second): // a process that died wakes nobody
		}
	}
}

// promoteOwn starts this process's queued runs whose turn has come, and reports whether
// any did and any still waits. After ctx has ended they are canceled instead.
func (s *Scheduler) promoteOwn(ctx context.Context, admission dispatch.Admission) (started, waiting bool, err error) {
	all := s.catalog()
	launch := admission.Launch
	admission.Launch = func(tx *ledger.Tx, run ledger.Run) {
		started = true
		launch(tx, run)
	}

	err = s.ledger.CommitRetrying(func(tx *ledger.Tx) error {
		started = false
		waiting = false
		if ctx.Err() == nil && s.serving.Load() == nil {
			s.runner.Reap(tx, all)
			admission.Promote(tx, func(name string) bool { return all.Jobs[name] != nil })
		}

		for _, run := range tx.Queued() {
			switch {
			case run.Owner == "" || !tx.Mine(run):
			case ctx.Err() == nil:
				waiting = true
			default:
				admission.End(tx, run, jobs.Canceled, "canceled while it waited for its turn")
			}
		}
		return nil
	})
	return started, waiting, err
}

// final returns a run's record once all that was queued for the ledger is in it.
func (h Runs) final(id string) (jobs.Run, error) {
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
			canceled, _ := ledger.Read(s.ledger, (*ledger.Reader).Canceled) // a ledger that is away wakes us when it is back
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
	run, err := h.s.startAside(name, "dry_run")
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
	record, err := h.final(run.ID)
	return record, trials, err
}

// startAside claims a run that overlaps nothing.
func (s *Scheduler) startAside(job, trigger string) (run ledger.Run, err error) {
	if err := s.join(false); err != nil {
		return run, err
	}
	err = s.write(func(tx *ledger.Tx) error {
		run, _ = tx.AddRun(ledger.NewRun{Job: job, Trigger: trigger, Status: jobs.Running, Own: true, Aside: true})
		return nil
	})
	return run, err
}

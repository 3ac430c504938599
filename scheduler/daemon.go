package scheduler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/cluster"
	"github.com/nightjar-cron/nightjar/scheduler/internal/dispatch"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/review"
)

// ServeOptions connect a daemon to its supervisor. Any field may be zero.
type ServeOptions struct {
	// Ready is called once the jobs are loaded and what was missed is claimed, or
	// when a cluster's node begins to wait for its database.
	Ready func()
	// Beat is called by the dispatcher itself, at least every BeatEvery, so it
	// stops when scheduling does.
	Beat      func()
	BeatEvery time.Duration
	// Abort cuts the drain short when it is closed.
	Abort <-chan struct{}
}

type daemon struct {
	*Scheduler
	work       context.Context // ends when the drain does
	dispatcher *dispatch.Dispatcher
	pool       dispatch.Pool
	node       *cluster.Node // nil on SQLite
	pollers    review.Pollers
	told       *catalog.Catalog // the jobs that the operator last heard of
	tidied     time.Time
	chores     sync.WaitGroup
}

// Serve runs the schedules until ctx ends. It then starts nothing new, gives the
// runs under way Config.Drain to end, and interrupts the rest.
func (s *Scheduler) Serve(ctx context.Context, opts ServeOptions) error {
	if opts.Beat == nil {
		opts.Beat = func() {}
	}
	if opts.Ready == nil {
		opts.Ready = func() {}
	}
	opts.Ready = sync.OnceFunc(opts.Ready)

	work, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	defer interrupt(ErrShutdown)
	d := &daemon{Scheduler: s, work: work, pollers: review.Pollers{Services: &s.services, Decide: s.decide}}
	joined, err := d.joinLedger(ctx, opts)
	if !joined {
		return err
	}

	news, unsubscribe := s.listen()
	defer unsubscribe()
	d.pool.Work = func(run ledger.Run) { s.runner.Work(work, run, nil) }
	d.dispatcher = dispatch.New(dispatch.Config{
		Ledger:    s.ledger,
		Admission: s.admission(d.launch),
		Wake:      news,
		Chores:    func() time.Time { return d.doChores(ctx) },
		Reap:      d.reap,
		Soon:      d.prepare,
		Beat:      opts.Beat,
		BeatEvery: opts.BeatEvery,
		OnError:   d.cannotStart,
	})
	s.serving.Store(d)
	defer s.serving.Store(nil)

	if err := s.Briefs().Recover(); err != nil {
		s.journal.Say("warn", "warning", journal.Ref{}, err.Error())
	}
	defer d.watchJobs()()
	// Once more, since gateway hooks run only in a daemon.
	if err := s.Reload(s.Config()); err != nil {
		return err
	}
	defer s.watchCancels()()

	d.dispatcher.Run(ctx, func() {
		d.announce()
		if d.node != nil {
			d.node.Start()
		}
		opts.Ready()
	})
	d.pollers.Stop()
	d.drain(opts, func() { interrupt(ErrShutdown) })
	return nil
}

// joinLedger makes this process the home's daemon, or a node of its cluster. A node
// waits for a database that is away, until ctx ends.
func (d *daemon) joinLedger(ctx context.Context, opts ServeOptions) (joined bool, err error) {
	for owner := false; ; {
		if !owner {
			err = d.join(true)
			owner = err == nil
		}
		if owner && d.ledger.Clustered() {
			d.node, err = cluster.Join(cluster.Config{Ledger: d.ledger, Runner: &d.runner, Work: d.work, Limits: d.limits, Reread: d.rereader()})
		}
		if !d.ledger.Clustered() || !errors.Is(err, ledger.ErrUnavailable) {
			return err == nil, err
		}
		d.cannotStart(err)
		opts.Ready() // a supervisor that restarted us would mend nothing
		opts.Beat()
		select {
		case <-ctx.Done():
			return false, nil
		case <-time.After(time.Second):
		}
	}
}

func (d *daemon) cannotStart(err error) {
	d.journal.Fault("ledger_error", fmt.Errorf("nothing can start: %w", err))
}

// adopt fits the workers to the settings and the jobs.
func (d *daemon) adopt(all *catalog.Catalog) {
	d.pool.Resize(d.Config().MaxParallel)
	if d.node != nil {
		d.node.Publish(all)
		d.node.Refresh()
	}
}

func (d *daemon) reap(tx *ledger.Tx) {
	if d.node != nil {
		d.node.Reap(tx)
	} else {
		d.runner.Reap(tx, d.catalog())
	}
}

func (d *daemon) announce() {
	cfg := d.Config()
	names := d.catalog().Names()
	d.journal.Event("info", "daemon_start", journal.Ref{}, journal.Fields{"pid": os.Getpid(), "jobs": len(names), "yolo": cfg.YOLO})
	d.journal.Tell("info", fmt.Sprintf("the daemon is running on %s; jobs: %d", cfg.Home, len(names)))
	if cfg.YOLO {
		d.journal.Say("warn", "yolo", journal.Ref{}, "YOLO is on: only hardline rules and approvals.deny stop a call, until the daemon is restarted without it")
	}
	set, done := d.services.Use()
	defer done()
	for _, hook := range set.Hooks.List() {
		if !hook.Approved && !cfg.AcceptHooks {
			d.journal.Say("warn", "warning", journal.Ref{}, fmt.Sprintf("the %s hook %s has no consent and will not run; %s", hook.Event, hook.Command, hook.Repair))
		}
	}
	set.Hooks.Fire(d.work, hooks.Event{Name: hooks.GatewayStartup, Workdir: cfg.Home, Extra: map[string]any{"platforms": []string{"cron"}}})
}

// prepare does ahead of a slot what its runs would otherwise begin with.
func (d *daemon) prepare(due []*jobs.Job) {
	d.chores.Go(func() {
		scripts := slices.DeleteFunc(due, func(job *jobs.Job) bool { return job.Script == "" })
		process.Warm(min(len(scripts), d.Config().MaxParallel))
		for _, job := range scripts {
			_ = os.MkdirAll(job.Workdir, 0o777) // the run reports a failure
		}
	})
}

// launch hands a claimed run to this process's workers, or to the cluster's.
func (d *daemon) launch(tx *ledger.Tx, run ledger.Run) {
	if run.Shared {
		d.node.Enqueue(tx, run)
		return
	}
	addToPool(tx, &d.pool, run)
}

// dropWaiting ends the canceled runs that no worker has taken up yet.
func (d *daemon) dropWaiting(canceled []ledger.Run) {
	for _, run := range canceled {
		if d.pool.Remove(run.ID) {
			d.ledger.QueueRetrying(func(tx *ledger.Tx) error {
				d.admission(nil).End(tx, run, jobs.Canceled, run.StopReason)
				tx.Wake()
				return nil
			})
		}
	}
}

// doChores starts the daemon's other work, and returns when it next has some.
func (d *daemon) doChores(ctx context.Context) time.Time {
	next, err := d.sender.Start(d.work)
	if err != nil {
		d.journal.Fault("ledger_error", err)
	}

	now := d.ledger.Clock().Now()
	keep := d.Config().Retention
	every := time.Hour
	if keep > 0 {
		every = min(max(keep, time.Second), every)
	}
	if now.Sub(d.tidied) > every {
		d.tidied = now
		d.chores.Go(func() { d.tidyLedger(ctx, keep) })
		d.chores.Go(d.tidyUndo)
	}

	if report := d.sendReport(); next.IsZero() || !report.IsZero() && report.Before(next) {
		return report
	}
	return next
}

// tidyLedger records the expiry of drafts and deletes old history, in small
// transactions with room between them for claims.
func (d *daemon) tidyLedger(ctx context.Context, keep time.Duration) {
	for {
		var more bool
		err := d.ledger.Commit(func(tx *ledger.Tx) error {
			more = d.outbox().ExpireOverdue(tx) || keep > 0 && tx.Prune(tx.Now.Add(-keep))
			return nil
		})
		if err != nil || !more {
			return // the dispatcher reports a ledger in trouble
		}

		select {
		case <-ctx.Done():
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// drain lets what is under way end. A batch takes new items for the first half of
// the time, so that those in flight can end in the second; a cluster's node leaves
// them all to the others.
func (d *daemon) drain(opts ServeOptions, interrupt func()) {
	limit := d.Config().Drain
	d.journal.Say("info", "daemon_stopping", journal.Ref{}, fmt.Sprintf("stopping; runs under way have %s to end", limit))
	if d.node != nil {
		d.node.Stop()
	}

	unstarted := d.pool.Stop()
	d.ledger.QueueRetrying(func(tx *ledger.Tx) error {
		for _, run := range unstarted {
			tx.Requeue(run)
		}
		return nil
	})

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		d.pool.Wait()
		if d.node != nil {
			d.node.Wait()
		}
		d.chores.Wait()
		// What the last runs approved goes now, or it would wait for the next daemon.
		if d.ledger.Commit(func(*ledger.Tx) error { return nil }) == nil && d.work.Err() == nil {
			d.sender.Last(d.work)
		}
		d.sender.Stop()
	}()

	half := time.After(limit / 2)
	whole := time.After(limit)
	abort := opts.Abort
	beat := time.NewTicker(time.Second)
	defer beat.Stop()
	for {
		select {
		case <-beat.C:
			opts.Beat()
		case <-half:
			d.runner.WindDown()
		case <-abort:
			abort = nil
			whole = time.After(0)
		case <-whole:
			interrupt()
			d.ledger.GiveUp()
		case <-ended:
			d.journal.Say("info", "daemon_stop", journal.Ref{}, "stopped")
			return
		}
	}
}

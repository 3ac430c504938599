// Package cluster spreads a PostgreSQL ledger's shared runs over daemons, through
// River. A River job only asks some node to look at a run. Who owns the work is the
// ledger's to say, so a job too many does nothing, and one that was lost is queued again.
package cluster

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/runner"
)

// Config is what a Node needs.
type Config struct {
	Ledger *ledger.Ledger
	Runner *runner.Runner
	// Work is the context of all runs. It ends when the drain does.
	Work context.Context
	// Limits returns this node's limits as they are now.
	Limits func() Limits
	// Reread loads the job files again: if they have changed, or always.
	Reread func(always bool)
}

// Node is one daemon's part in a cluster.
type Node struct {
	Config
	driver   *riverdatabasesql.Driver
	listener *pgxpool.Pool
	inserter *river.Client[*sql.Tx]
	changed  chan struct{}
	taking   context.Context // ends with Stop
	stop     context.CancelFunc
	loops    sync.WaitGroup // serve, watch and each River client
	leads    atomic.Int64   // conversations of their own that this node holds

	mu      sync.Mutex // orders admit and Stop
	working sync.WaitGroup
}

// Join brings River's tables up to date, and readies a node to queue runs.
func Join(cfg Config) (*Node, error) {
	db, conn := cfg.Ledger.Postgres()
	listen, err := pgxpool.ParseConfig(conn.ConnString())
	if err != nil {
		return nil, err
	}
	listen.ConnConfig = conn
	listen.MinConns = 0
	listen.MaxConns = 1

	n := &Node{Config: cfg, changed: make(chan struct{}, 1)}
	n.listener, err = pgxpool.NewWithConfig(context.Background(), listen)
	if err != nil {
		return nil, err
	}
	n.driver = riverdatabasesql.NewWithPgxListener(db, n.listener)

	// River drops a notification that follows another within the cooldown.
	n.inserter, err = river.NewClient(n.driver, &river.Config{Logger: n.logger(), FetchCooldown: river.FetchCooldownMin, MaxAttempts: 1})
	if err == nil {
		err = n.migrate()
	}
	if err != nil {
		n.listener.Close()
		return nil, err
	}

	n.taking, n.stop = context.WithCancel(context.Background())
	cfg.Runner.Queue = n
	return n, nil
}

// migrate takes each step in a transaction of its own, as River needs, and under
// the ledger's write lock, so that daemons which start together take turns.
func (n *Node) migrate() error {
	migrator, err := rivermigrate.New(n.driver, &rivermigrate.Config{Logger: n.logger()})
	for more := true; more && err == nil; {
		err = n.Ledger.Commit(func(tx *ledger.Tx) error {
			tx.Join(func(tx *sql.Tx) error {
				done, err := migrator.MigrateTx(n.Work, tx, rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{MaxSteps: 1}) //nolint:staticcheck // deprecated since steps cannot share a transaction
				more = err == nil && len(done.Versions) > 0
				return err
			})
			return nil
		})
	}
	return err
}

// Start takes work, until Stop.
func (n *Node) Start() {
	n.loops.Go(func() { n.serve(n.taking) })
	n.loops.Go(func() { n.watch(n.taking) })
}

// Refresh takes up changed limits. It does not block.
func (n *Node) Refresh() {
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

// serve keeps a River client running whose queues fit the limits. River cannot
// resize a queue, so a new client takes over while the old one ends its jobs.
func (n *Node) serve(ctx context.Context) {
	var serving map[string]river.QueueConfig
	retire := func() {}
	for generation := 1; ; generation++ {
		var retry <-chan time.Time
		if queues := n.Limits().queues(); !maps.Equal(queues, serving) {
			retire()
			fetch, cancel := context.WithCancel(ctx)
			retire = cancel
			serving = queues
			if err := n.startClient(fetch, generation, queues); err != nil {
				n.fault(err)
				serving = nil
				retry = time.After(time.Second)
			}
		}
		select {
		case <-ctx.Done():
			retire()
			return
		case <-n.changed:
		case <-retry:
		}
	}
}

func (n *Node) startClient(ctx context.Context, generation int, queues map[string]river.QueueConfig) error {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(n.lead))
	river.AddWorker(workers, river.WorkFunc(n.lane))
	river.AddWorker(workers, river.WorkFunc(n.repair))
	client, err := river.NewClient(n.driver, &river.Config{
		ID: fmt.Sprintf("%s-%d", n.Ledger.Self(), generation), Logger: n.logger(), Queues: queues, Workers: workers,
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: 500 * time.Millisecond,
		// Runs have their own limits, retries and leases, and do not heed River's
		// timeout. Its rescue only clears the rows that a dead node left.
		MaxAttempts: 1, JobTimeout: 24 * time.Hour, RescueStuckJobsAfter: 25 * time.Hour,
		CompletedJobRetentionPeriod: time.Minute, DiscardedJobRetentionPeriod: time.Hour,
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(repairEvery), func() (river.JobArgs, *river.InsertOpts) {
			return repairArgs{}, &river.InsertOpts{Queue: repairQueue}
		}, &river.PeriodicJobOpts{RunOnStart: true})},
	})
	if err == nil {
		err = client.Start(ctx)
	}
	if err == nil {
		n.loops.Go(func() { <-client.Stopped() })
	}
	return err
}

// admit counts a job in, unless the node is stopping.
func (n *Node) admit() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.taking.Err() != nil {
		return false
	}
	n.working.Add(1)
	return true
}

// Stop takes no more work, and gives up the leadership.
func (n *Node) Stop() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stop()
}

// Wait returns, after Stop, when this node's work has ended or was handed over.
func (n *Node) Wait() {
	n.working.Wait()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		n.loops.Wait()
		n.listener.Close()
	}()
	select {
	case <-ended:
	case <-time.After(2 * time.Second): // River waits long for a database that is away, with nothing that matters to write
	}
}

func (n *Node) fault(err error) {
	n.Runner.Services.Peek().Fault("queue_error", fmt.Errorf("the cluster's queue: %w", err))
}

func (n *Node) logger() *slog.Logger { return slog.New(riverLog{slog.DiscardHandler, n}) }

// riverLog passes River's errors on to the journal.
type riverLog struct {
	slog.Handler
	node *Node
}

func (riverLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (h riverLog) Handle(ctx context.Context, r slog.Record) error {
	text := r.Message
	for attr := range r.Attrs {
		text += " " + attr.String()
	}
	if ctx.Err() == nil { // or it is only stopping
		h.node.fault(fmt.Errorf("%s", text))
	}
	return nil
}

package scheduler

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler/internal/cluster"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Node is a daemon of a cluster.
type Node struct {
	ID        string    `json:"id"` // new at each start
	Name      string    `json:"name"`
	Alive     bool      `json:"alive"` // false from the end of its lease until its work is taken over
	StartedAt time.Time `json:"started_at"`
	SeenAt    time.Time `json:"seen_at"`
	Runs      int       `json:"runs"`  // in its hands now, apart from batches at their items
	Items     int       `json:"items"` // in its hands now
	Jobs      int       `json:"jobs"`
	Differs   []string  `json:"differs"` // the jobs whose file here is not what most nodes have
}

// Nodes lists the daemons of the cluster, oldest first. On SQLite there are none.
func (s *Scheduler) Nodes() (nodes []Node, err error) {
	all, err := ledger.Read(s.ledger, (*ledger.Reader).Nodes)
	differ := cluster.Differences(all)
	for _, n := range all {
		nodes = append(nodes, Node{
			ID: n.Owner, Name: n.Name, Alive: n.Alive, StartedAt: n.StartedAt, SeenAt: n.SeenAt,
			Runs: n.Runs, Items: n.Items, Jobs: len(n.JobFiles), Differs: append([]string{}, differ[n.Owner]...),
		})
	}
	return nodes, err
}

// CopiedTable is one table that CopyLedger has copied and verified.
type CopiedTable struct {
	Table  string `json:"table"`
	Rows   int64  `json:"rows"`
	Mended int64  `json:"mended"` // texts in which a NUL, or bytes that are not UTF-8, became U+FFFD
}

// CopyLedger copies a home's state.db into the empty PostgreSQL database at url: all
// of it or nothing. No process may be at work on either, and state.db stays as it is.
func CopyLedger(ctx context.Context, home, url string) (tables []CopiedTable, err error) {
	copied, err := ledger.Copy(ctx, home, url)
	for _, table := range copied {
		tables = append(tables, CopiedTable(table))
	}
	return tables, err
}

func (d *daemon) limits() cluster.Limits {
	cfg := d.Config()
	limits := cluster.Limits{Runs: cfg.MaxParallel, Model: cfg.Models.Model.Default, Providers: map[string]int{"": cfg.Models.Model.MaxConcurrency}}
	for name, provider := range cfg.Models.Providers {
		limits.Providers[name] = provider.MaxConcurrency
	}
	return limits
}

// rereader returns the function by which a node loads the job files again.
func (d *daemon) rereader() func(always bool) {
	var last atomic.Int64
	return func(always bool) {
		now := jobStamps(filepath.Join(d.Config().Home, "jobs"))
		changed := last.Swap(now) != now
		if changed || always {
			d.reloadJobs()
		}
	}
}

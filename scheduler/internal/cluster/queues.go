package cluster

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const (
	leadQueue   = "leads"
	repairQueue = "mend"
	// lanesPerRun is the items that a node takes for a provider with no max_concurrency,
	// for each run that it may hold.
	lanesPerRun = 16
)

// Limits are what one node can serve.
type Limits struct {
	Runs int
	// Model is the default model.
	Model string
	// Providers has each provider's max_concurrency, or 0; "" is the section `model`.
	Providers map[string]int
}

// Each provider has a queue of lanes, so that a node takes only the items that it
// can ask a model about, and the rest stay for the others.
func (l Limits) queues() map[string]river.QueueConfig {
	queues := map[string]river.QueueConfig{leadQueue: {MaxWorkers: min(l.Runs, river.QueueNumWorkersMax)}, repairQueue: {MaxWorkers: 1}}
	for provider, limit := range l.Providers {
		if limit == 0 {
			limit = lanesPerRun * l.Runs
		}
		queues[laneQueue(provider)] = river.QueueConfig{MaxWorkers: min(limit, river.QueueNumWorkersMax)}
	}
	return queues
}

// laneQueue is a name that River allows, whatever the provider's.
func laneQueue(provider string) string { return "lanes-" + Digest([]byte(provider)) }

// provider returns the entry of Providers that a job's model belongs to.
func (n *Node) provider(job string) (name string, limit int) {
	limits := n.Limits()
	model := limits.Model
	if found := n.Runner.Catalog().Jobs[job]; found != nil && found.Model != "" {
		model = found.Model
	}
	name, _, _ = strings.Cut(model, "/")
	if _, known := limits.Providers[name]; !known {
		name = ""
	}
	return name, limits.Providers[name]
}

type unit struct {
	Run string `json:"run"`
	Job string `json:"job"`
}

// The kinds of River job: a run's first unit, one item of a batch, and the leader's round.
type (
	leadArgs   unit
	laneArgs   unit
	repairArgs struct{}
)

func (leadArgs) Kind() string   { return "lead" }
func (laneArgs) Kind() string   { return "lane" }
func (repairArgs) Kind() string { return "mend" }

func leadOf(run, job string) []river.InsertManyParams {
	return []river.InsertManyParams{{Args: leadArgs{run, job}, InsertOpts: &river.InsertOpts{Queue: leadQueue}}}
}

func (n *Node) lanes(run, job string, count int) []river.InsertManyParams {
	provider, _ := n.provider(job)
	return slices.Repeat([]river.InsertManyParams{{Args: laneArgs{run, job}, InsertOpts: &river.InsertOpts{Queue: laneQueue(provider)}}}, count)
}

// Enqueue offers a shared run to all nodes, in the transaction that claims it.
func (n *Node) Enqueue(tx *ledger.Tx, run ledger.Run) { n.insert(tx, leadOf(run.ID, run.Job)) }

// EnqueueLanes offers so many of a shared batch's items to all nodes.
func (n *Node) EnqueueLanes(tx *ledger.Tx, run ledger.Run, count int) {
	n.insert(tx, n.lanes(run.ID, run.Job, count))
}

func (n *Node) insert(tx *ledger.Tx, all []river.InsertManyParams) {
	if len(all) == 0 {
		return
	}
	tx.Join(func(tx *sql.Tx) error {
		_, err := n.inserter.InsertManyTx(context.Background(), tx, all) // also after the drain, to hand work over
		return err
	})
}

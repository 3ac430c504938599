package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/runner"
)

const (
	repairEvery = 2 * time.Second
	// patience is how long a job is left for a node that is better placed to do it.
	patience = 5 * time.Second
)

var errBusy = errors.New("this node has its share")

func (n *Node) lead(_ context.Context, job *river.Job[leadArgs]) error {
	return n.work(job.JobRow, unit(job.Args), func() error {
		// River hands a burst to whoever asks first, where it would wait for the model.
		if _, limit := n.provider(job.Args.Job); limit > 0 && n.converses(job.Args.Job) {
			held := int(n.leads.Add(1))
			if held > limit && time.Since(job.CreatedAt) < patience {
				if share, _ := ledger.Read(n.Ledger, (*ledger.Reader).Share); held > share {
					n.leads.Add(-1)
					return errBusy
				}
			}
			defer n.leads.Add(-1)
		}
		return n.Runner.Lead(n.Work, job.Args.Run, job.Args.Job)
	})
}

func (n *Node) converses(name string) bool {
	job := n.Runner.Catalog().Jobs[name]
	return job != nil && !job.NoAgent && !job.Batch()
}

func (n *Node) lane(_ context.Context, job *river.Job[laneArgs]) error {
	return n.work(job.JobRow, unit(job.Args), func() error {
		return n.Runner.Lane(n.Work, job.Args.Run)
	})
}

// work does a job, or leaves it for another node.
func (n *Node) work(job *rivertype.JobRow, u unit, do func() error) error {
	if !n.admit() {
		return river.JobSnooze(0)
	}
	defer n.working.Done()

	err := do()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errBusy):
		return river.JobSnooze(0)
	case errors.Is(err, runner.ErrNotHere):
		n.Reread(false)
		if time.Since(job.CreatedAt) > patience {
			n.Ledger.QueueBestEffort(func(tx *ledger.Tx) error {
				if !tx.Served(u.Job) {
					n.Runner.Abandon(tx, u.Run)
				}
				return nil
			})
		}
	default:
		n.fault(err)
	}
	// At random, or this node's next poll could always come first.
	return river.JobSnooze(rand.N(time.Second))
}

// repair is the leader's round. It finds what no event tells of, such as a job that
// was fetched as the database went away. It reads first, so that a cluster in good
// order takes no lock.
func (n *Node) repair(context.Context, *river.Job[repairArgs]) error {
	if !n.admit() {
		return nil
	}
	defer n.working.Done()
	needed, err := ledger.Read(n.Ledger, func(r *ledger.Reader) bool { return len(r.Dead()) > 0 || len(n.wants(r)) > 0 })
	if err == nil && needed {
		err = n.Ledger.Commit(func(tx *ledger.Tx) error {
			if !n.Reap(tx) {
				n.topUp(tx)
			}
			return nil
		})
	}
	if err != nil {
		n.fault(err)
	}
	return nil // the next round is the retry
}

// Reap takes over from dead owners, queues what they left, and reports whether there were any.
func (n *Node) Reap(tx *ledger.Tx) bool {
	if len(tx.Dead()) == 0 {
		return false
	}
	before := tx.Nodes()
	n.Runner.Reap(tx, n.Runner.Catalog())
	left := tx.Nodes()
	for _, node := range before {
		if !slices.ContainsFunc(left, func(other ledger.Node) bool { return other.Owner == node.Owner }) {
			message := fmt.Sprintf("node %s stopped answering, so its work was taken over (runs: %d, items: %d); see to that machine", node.Name, node.Runs, node.Items)
			tx.After(func() { n.Runner.Services.Peek().Say("warn", "node_lost", journal.Ref{}, message) })
		}
	}
	n.topUp(tx)
	tx.Wake()
	return true
}

// wants counts only the queues that this node serves, since nobody may serve the others.
func (n *Node) wants(r *ledger.Reader) []ledger.Want {
	return r.Wants(slices.Collect(maps.Keys(n.Limits().queues())))
}

func (n *Node) topUp(tx *ledger.Tx) {
	var all []river.InsertManyParams
	for _, want := range n.wants(&tx.Reader) {
		if want.Stage == ledger.StageLead {
			all = append(all, leadOf(want.Run, want.Job)...)
		} else {
			all = append(all, n.lanes(want.Run, want.Job, want.Workers)...)
		}
	}
	n.insert(tx, all)
}

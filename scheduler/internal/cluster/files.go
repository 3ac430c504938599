package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const compareEvery = 2 * time.Second

// Digest stands for a job's file.
func Digest(source []byte) string {
	sum := sha256.Sum256(source)
	return hex.EncodeToString(sum[:6])
}

// Publish tells the other nodes which job files this one runs by.
func (n *Node) Publish(all *catalog.Catalog) {
	digests := make(map[string]string, len(all.Jobs))
	for name, job := range all.Jobs {
		digests[name] = Digest(job.Source())
	}
	n.Ledger.Publish(digests)
}

// Differences returns, by owner, the jobs whose file on that node is not what most
// live nodes have. A missing file is one more version; in a tie, all sides differ.
func Differences(nodes []ledger.Node) map[string][]string {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n ledger.Node) bool { return !n.Alive || n.JobFiles == nil })
	names := map[string]string{}
	differ := map[string][]string{}
	for _, n := range nodes {
		maps.Copy(names, n.JobFiles)
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		votes := map[string]int{}
		for _, n := range nodes {
			votes[n.JobFiles[name]]++
		}
		for _, n := range nodes {
			if 2*votes[n.JobFiles[name]] <= len(nodes) {
				differ[n.Owner] = append(differ[n.Owner], name)
			}
		}
	}
	return differ
}

// watch reports the end of an outage, and a difference in job files that has stood
// for a whole round, which an edit on its way to all nodes does not.
func (n *Node) watch(ctx context.Context) {
	var last, told []string
	for away := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(compareEvery):
		}
		sets, err := ledger.Read(n.Ledger, (*ledger.Reader).FileSets)
		set := n.Runner.Services.Peek()
		if away && err == nil {
			set.Say("info", "database_back", journal.Ref{}, "the database is back, and work goes on")
		}
		away = err != nil

		switch {
		case away || len(sets) == 0:
			continue // the lease's renewal reports an outage
		case len(sets) == 1 && len(last) > 1:
			// The ledger may hold the schedule of a node that has left.
			n.Reread(true)
			if told != nil {
				set.Say("info", "job_files_agree", journal.Ref{}, "all nodes have the same job files again")
			}
			told = nil
		case len(sets) > 1 && slices.Equal(sets, last) && !slices.Equal(sets, told):
			if message := n.describe(); message != "" {
				set.Say("warn", "job_files_differ", journal.Ref{}, message)
				told = sets
			}
		case len(sets) > 1:
			n.Reread(false) // a network disk tells of no edit
		}
		last = sets
	}
}

func (n *Node) describe() string {
	nodes, _ := ledger.Read(n.Ledger, (*ledger.Reader).Nodes) // the next round asks again
	differ := Differences(nodes)
	var parts []string
	for _, node := range nodes {
		if names := differ[node.Owner]; len(names) > 0 {
			parts = append(parts, fmt.Sprintf("%s (%s)", node.Name, strings.Join(names[:min(len(names), 10)], ", ")))
		}
	}
	if parts == nil {
		return ""
	}
	return "job files differ on " + strings.Join(parts, " and ") + "; give every node the same jobs/, and see nightjar nodes"
}

package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/scheduler"
)

func nodesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "nodes",
		Short: "List the cluster's daemons, and the job files that differ among them",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			nodes, err := s.Nodes()
			switch {
			case err != nil:
				return err
			case s.Config().DatabaseURL == "":
				a.hint("This home is no cluster: its ledger is state.db. To make one, see docs/cluster.md")
				return nil
			case a.json:
				err = emitEach(a, nodes)
			case len(nodes) > 0:
				a.printNodes(nodes)
			}

			if slices.ContainsFunc(nodes, func(n scheduler.Node) bool { return len(n.Differs) > 0 }) {
				a.tell("warn", "the nodes' job files differ, and each runs by its own; give every node the same jobs/")
			}
			a.warnOfNoDaemon(s)
			return err
		},
	}
}

func (a *app) printNodes(nodes []scheduler.Node) {
	t := a.newTable("NODE", "STATE", "STARTED", "SEEN", "RUNS", "ITEMS", "JOB FILES")
	for _, n := range nodes {
		state := "up"
		files := english.Plural(n.Jobs, "job", "")
		if !n.Alive {
			state = "lost"
		}
		if len(n.Differs) > 0 {
			files += "; differs in " + strings.Join(n.Differs, ", ")
		}
		t.add(n.Name, state, localTime(n.StartedAt), localTime(n.SeenAt), strconv.Itoa(n.Runs), strconv.Itoa(n.Items), files)
	}
	t.end()
}

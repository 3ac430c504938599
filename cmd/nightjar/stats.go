package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func statsCommand(a *app) *cobra.Command {
	var since sinceFlag
	cmd := &cobra.Command{
		Use:   "stats JOB",
		Short: "Show how each version of a job has fared in review",
		Long: "Show, for each version of a job, how many of its drafts were approved as written, edited and\n" +
			"rejected, and what they cost. A new prompt, model, skill or lesson makes a new version.",
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE: func(_ *cobra.Command, args []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			versions, err := s.Jobs().Stats(args[0], since.at)
			if err != nil {
				return err
			}
			if a.json {
				return emitEach(a, versions)
			}

			a.printStats(args[0], versions)
			return nil
		},
	}
	cmd.Flags().Var(&since, "since", "only the runs since this time, or this long ago, such as 14d")
	return cmd
}

func (a *app) printStats(job string, versions []scheduler.VersionStats) {
	if len(versions) == 0 {
		a.hint("No agent has worked for %s in that time. See: nightjar runs %[1]s", job)
		return
	}

	t := a.newTable("VERSION", "FROM", "ITEMS", "APPROVED", "EDITED", "REJECTED", "WAITING", "REPLIES", "DECIDED IN", "PER ITEM", "PER ACCEPTED")
	for _, v := range versions {
		judged := v.Approved + v.Edited + v.Rejected
		t.add(versionName(v), v.FirstAt.Local().Format(time.DateOnly), strconv.Itoa(v.Items),
			share(v.Approved, judged), share(v.Edited, judged), share(v.Rejected, judged), strconv.Itoa(v.Waiting),
			fmt.Sprintf("%d of %d", v.Replies, v.Sent), decisionTime(v.DecisionSeconds), costEach(v.Usage, v.Items), costEach(v.Usage, v.Approved+v.Edited))
	}
	t.end()

	for _, v := range versions {
		if len(v.Reasons) > 0 {
			a.printf("\nWhy drafts of %s were rejected:\n", cmp.Or(v.Version, "earlier runs"))
		}
		for _, reason := range v.Reasons {
			a.printf("%5d  %s\n", reason.Count, flat(reason.Text))
		}
	}

	if slices.ContainsFunc(versions, func(v scheduler.VersionStats) bool { return v.Current }) {
		a.hint("\n* is the job as it is now. Shares are of the drafts that a person judged.")
	} else {
		a.hint("\nThe job has changed since its last work. Try it as it is now with: nightjar replay %s", job)
	}
}

func versionName(v scheduler.VersionStats) string {
	if v.Current {
		return v.Version + "*"
	}
	return cmp.Or(v.Version, "earlier")
}

func share(n, all int) string {
	if all == 0 {
		return "-"
	}
	return fmt.Sprintf("%d (%.0f%%)", n, 100*float64(n)/float64(all))
}

func decisionTime(seconds *float64) string {
	switch {
	case seconds == nil:
		return "-"
	case *seconds < 120:
		return fmt.Sprintf("%.0f s", *seconds)
	case *seconds < 2*3600:
		return fmt.Sprintf("%.0f min", *seconds/60)
	}
	return fmt.Sprintf("%.1f h", *seconds/3600)
}

// costEach is a cost shared among n, in tokens if the model has no price.
func costEach(u jobs.Usage, n int) string {
	if n == 0 {
		return "-"
	}
	if u.USD == nil {
		return fmt.Sprintf("%d tokens", (u.InputTokens+u.OutputTokens)/int64(n))
	}
	u.USD = new(*u.USD / float64(n))
	return costOf(u)
}

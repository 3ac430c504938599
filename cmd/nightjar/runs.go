package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

var runStatuses = []jobs.RunStatus{
	jobs.Queued, jobs.Running, jobs.OK, jobs.Skipped, jobs.Blocked, jobs.Flagged,
	jobs.Partial, jobs.Failed, jobs.Timeout, jobs.OverBudget, jobs.Interrupted, jobs.Canceled,
}

func runsCommand(a *app) *cobra.Command {
	limit := countFlag(20)
	var since sinceFlag
	var status []string
	cmd := &cobra.Command{
		Use:               "runs [JOB]",
		Short:             "List runs, newest first",
		Example:           "  nightjar runs crm-intake --limit 5\n  nightjar runs --status failed,timeout --since 7d",
		Args:              takes(0, 1),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE: func(_ *cobra.Command, args []string) error {
			statuses, err := oneOf("status", status, runStatuses...)
			if err != nil {
				return err
			}
			return a.listRuns(scheduler.RunQuery{Job: cmp.Or(args...), Status: statuses, Since: since.at, Limit: int(limit)})
		},
	}

	cmd.Flags().Var(&limit, "limit", "show this many; 0 is all")
	cmd.Flags().Var(&since, "since", "only runs that ended since, such as 24h or 2026-03-01")
	cmd.Flags().StringSliceVar(&status, "status", nil, "only runs with one of these `statuses`")
	return cmd
}

func (a *app) listRuns(q scheduler.RunQuery) error {
	s, err := a.open(read)
	if err != nil {
		return err
	}
	runs := pagedRuns(s.Runs(), q)
	if a.json {
		return emitAll(a, runs)
	}

	t := a.newTable("RUN", "JOB", "STATUS", "STARTED", "TOOK", "COST", "NOTE")
	t.hasIDs = true
	for run, err := range runs {
		if err != nil {
			return err
		}
		note := cmp.Or(run.Reason, itemSummary(run.Items), run.Output)
		if run.Trigger == "dry_run" || run.Trigger == "replay" {
			note = joinNonEmpty(": ", strings.ReplaceAll(run.Trigger, "_", " "), note)
		}
		took := cmp.Or(runDuration(run), "-")
		t.add(run.ID, run.Job, string(run.Status), runTime(run), took, costOf(run.Usage), clipped(note, 160))
	}
	t.end()

	switch {
	case t.rows == 0 && (len(q.Status) > 0 || !q.Since.IsZero()):
		a.hint("No run matches. See them all with: nightjar runs %s", q.Job)
	case t.rows == 0:
		a.hint("No runs yet. Try a job with: nightjar run %s", cmp.Or(q.Job, "JOB"))
	case t.rows == q.Limit:
		a.hint("These are the newest %d; --limit 0 shows all.", q.Limit)
	}
	return nil
}

// printRun prints one run's record, without its output.
func (a *app) printRun(run jobs.Run) {
	trigger := run.Trigger
	if run.ScheduledAt != nil {
		trigger += ", due " + localTime(*run.ScheduledAt)
	}

	a.printField("Run", run.ID)
	a.printField("Job", run.Job)
	a.printField("Status", string(run.Status))
	a.printField("Reason", run.Reason)
	a.printField("Trigger", trigger)
	a.printField("Version", run.Version)
	a.printField("Started", runTime(run))
	a.printField("Took", runDuration(run))
	a.printField("Items", itemSummary(run.Items))
	if run.Denied > 0 {
		a.printField("Denied", english.Plural(run.Denied, "call", ""))
	}

	if run.Drafts > 0 {
		a.printField("Drafts", fmt.Sprint(run.Drafts))
	}
	if run.Verified {
		a.printField("Verified", "yes")
	}

	if usage := run.Usage; usage.InputTokens+usage.OutputTokens > 0 {
		cost := fmt.Sprintf("%s (%d tokens in, %d out)", costOf(usage), usage.InputTokens, usage.OutputTokens)
		if usage.USD == nil {
			cost += "; to know it, add the model under prices in config.yaml"
		}
		a.printField("Cost", cost)
	}
}

// runTime is when a run started, or else the nearest time that it has.
func runTime(run jobs.Run) string {
	if at := cmp.Or(run.StartedAt, run.ScheduledAt, run.EndedAt); at != nil {
		return localTime(*at)
	}
	return "-"
}

// runDuration is how long a run took or has taken so far. It is empty if that is not known.
func runDuration(run jobs.Run) string {
	neverRan := run.StartedAt == nil || run.Status == jobs.Skipped
	endUnknown := run.EndedAt == nil && run.Status != jobs.Running
	if neverRan || endUnknown {
		return ""
	}

	end := time.Now()
	if run.EndedAt != nil {
		end = *run.EndedAt
	}
	took := end.Sub(*run.StartedAt)
	if took < time.Second {
		return took.Round(time.Millisecond).String()
	}
	return took.Round(time.Second).String()
}

// itemSummary is "3 done, 1 failed", without the counts that are zero.
func itemSummary(c jobs.ItemCounts) string {
	var parts []string
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	add(c.Done, "done")
	add(c.Failed, "failed")
	add(c.Skipped, "skipped")
	add(c.Pending, "pending")
	add(c.Duplicate, "known already")
	return strings.Join(parts, ", ")
}

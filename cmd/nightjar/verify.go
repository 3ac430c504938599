package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/logs"
	"github.com/nightjar-cron/nightjar/scheduler"
	"github.com/nightjar-cron/nightjar/verifier"
)

func verifyCommand(a *app) *cobra.Command {
	return helpGroup("verify", "See what the verifier did, measure a model for it, and accept briefs",
		verifyStatusCommand(a), verifyEvalCommand(a), verifyAcceptCommand(a))
}

func verifyStatusCommand(a *app) *cobra.Command {
	var q logs.Query
	var since, severity string
	var follow bool
	cmd := &cobra.Command{
		Use:   "status [JOB]",
		Short: "Sum up each verifier's reviews, findings, errors and cost",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Job = cmp.Or(strings.Join(args, ""), q.Job)
			if since != "" {
				var start sinceFlag
				if start.Set(since) != nil {
					return usagef("--since %q: write a duration such as 24h, or an RFC 3339 time", since)
				}
				q.Since = start.at
			}

			if !slices.Contains([]string{"", verifier.None, verifier.Note, verifier.Caution, verifier.Blocker}, severity) {
				return usagef("--severity %q: use none, note, caution or blocker", severity)
			}
			if severity != "" {
				q.Match = func(line logs.Line) bool {
					var f verifier.Finding
					return json.Unmarshal(line.Raw, &f) == nil && f.Severity == severity
				}
			}

			s, err := a.open(read)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.verifyStatus(ctx, s, q, follow)
		},
	}

	cmd.Flags().StringVar(&q.Job, "job", "", "only this job")
	cmd.Flags().StringVar(&q.Run, "run", "", "only this run")
	cmd.Flags().StringVar(&since, "since", "", "only since this long ago, or this time")
	cmd.Flags().StringVar(&severity, "severity", "", "only reviews of this severity")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "print the sums again whenever they change")
	return cmd
}

func (a *app) verifyStatus(ctx context.Context, s *scheduler.Scheduler, q logs.Query, follow bool) error {
	pending, err := s.Briefs().Pending()
	if err != nil {
		return err
	}
	for _, file := range pending {
		if q.Job == "" || q.Job == file.Job {
			tell("warn", fmt.Sprintf("%s %s during a run and is set aside; read it, then run: nightjar verify accept %s", file.Path, file.Change, file.Job))
		}
	}

	q.Glob = "gate.*.jsonl"
	if !q.Since.IsZero() {
		q.OnGap = func(file string, oldest time.Time) { tell("warn", file+" is kept only since "+localTime(oldest)) }
	}

	var shown []verifier.Summary
	for {
		sums, err := a.sumReviews(ctx, s, q)
		if err != nil || ctx.Err() != nil {
			return err
		}
		q.OnGap = nil // warn only once

		if !follow || !slices.Equal(sums, shown) {
			shown = sums
			if err := errors.Join(a.printVerifiers(sums), a.out.Flush()); err != nil || !follow {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(2 * time.Second):
		}
	}
}

func (a *app) printVerifiers(summaries []verifier.Summary) error {
	if len(summaries) == 0 && !a.json {
		a.printf("No reviews and no findings.\n")
	}
	return printEach(a, summaries, func(s verifier.Summary) {
		a.printf("%s\n  findings: %d blocker, %d caution, %d note; %d dropped\n",
			strings.TrimPrefix(s.Job+" / "+s.Verifier, " / "), s.Findings.Blocker, s.Findings.Caution, s.Findings.Note, s.Dropped)
		if s.Verifier != verifier.RulesName {
			a.printf("  reviews: %d; %d failed, %d empty responses\n  tokens: %d in, %d out; cost: %s\n",
				s.Reviews, s.Failed, s.EmptyResponses, s.Usage.InputTokens, s.Usage.OutputTokens, reviewCost(s.Usage))
		}
		if s.LastError != "" {
			a.printf("  last error: %s\n", s.LastError)
		}
	})
}

func reviewCost(u llm.Usage) string {
	if !u.Priced {
		return "unpriced"
	}
	return fmt.Sprintf("$%.4f", u.USD)
}

func verifyAcceptCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "accept JOB|PATH|--all",
		Short: "Trust briefs that were set aside, as they now stand",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if all == (len(args) == 1) || !all && args[0] == "" {
				return usagef("name a job or a file, or give --all; nightjar verify status lists what is set aside")
			}
			if err := a.load(inspect); err != nil {
				return err
			}
			if a.config.Scheduler.DatabaseURL != "" { // a cluster keeps its record of briefs in the ledger
				a.config.Scheduler.Access = scheduler.ReadWrite
			}
			s, err := a.open(inspect)
			if err != nil {
				return err
			}

			var job, workdir, path string
			if !all {
				job = args[0]
				info, err := s.Jobs().Get(job)
				if err == nil {
					workdir = info.Job.Workdir
				} else if filepath.IsAbs(job) { // not a job that can run, so it may be a file
					path = job
				} else {
					path, _ = filepath.Abs(job) // with no current folder it names nothing
				}
			}

			accepted, err := s.Briefs().Accept(job, workdir, path)
			if err != nil {
				return err
			}
			if len(accepted) == 0 {
				tell("info", "Nothing is set aside there. See nightjar verify status.")
			}
			return printEach(a, accepted, func(file verifier.SetAside) { a.printf("Accepted %s\n", file.Path) })
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "accept every file that is set aside")
	return cmd
}

// sumReviews adds up the findings, triage and pre-call reviews that a query picks.
func (a *app) sumReviews(ctx context.Context, s *scheduler.Scheduler, q logs.Query) ([]verifier.Summary, error) {
	var tally verifier.Tally
	add := func(line logs.Line) error {
		tally.Add(line.Raw)
		return nil
	}

	findingsErr := s.Findings(ctx, q, add)
	gatesErr := logs.Read(ctx, filepath.Join(a.start.Home, "logs"), q, add)
	return tally.Summaries(), errors.Join(findingsErr, gatesErr)
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func replayCommand(a *app) *cobra.Command {
	var opts scheduler.ReplayOptions
	cmd := &cobra.Command{
		Use:   "replay JOB",
		Short: "Put past items through a job again, and show old beside new",
		Long: "Put past items through a job as it is now, or through another file or model, and show each old\n" +
			"answer beside the new one. The model sees neither the old answer nor its verdict. A replay costs\n" +
			"what a run costs and obeys the same budgets, but changes no item, draft or file.",
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.Last < 1 {
				return usagef("--last %d leaves nothing to replay; give 1 or more", opts.Last)
			}
			opts.Only = strings.ToLower(opts.Only)
			if cmd.Flags().Changed("file") {
				source, err := readJobFile(opts.File)
				if err != nil {
					return err
				}
				opts.Source = source
			}

			result, err := a.replay(cmd.Context(), args[0], opts)
			if err != nil {
				return err
			}
			return a.reportReplay(args[0], opts, result)
		},
	}

	cmd.Flags().IntVar(&opts.Last, "last", scheduler.DefaultReplayItems, "replay the last `N` items")
	cmd.Flags().StringVar(&opts.File, "file", "", "try this `JOBFILE`, with the job's name, workdir and lessons")
	cmd.Flags().StringVar(&opts.Model, "model", "", "try this `MODEL`")
	cmd.Flags().StringVar(&opts.Only, "only", "", "only items with this `VERDICT`: approved, edited or rejected")
	_ = cmd.RegisterFlagCompletionFunc("only", cobra.FixedCompletions([]string{"approved", "edited", "rejected"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func readJobFile(path string) ([]byte, error) {
	const limit = 1 << 20
	var source []byte
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		source, err = io.ReadAll(io.LimitReader(f, limit+1))
	}

	switch {
	case err != nil:
		return nil, usagef("--file %q: %w; give the path of a job file, from the current folder", path, cmp.Or(errors.Unwrap(err), err))
	case len(source) > limit:
		return nil, usagef("--file %q is larger than 1 MiB, which no job file is", path)
	}
	return source, nil
}

func (a *app) replay(ctx context.Context, job string, opts scheduler.ReplayOptions) (scheduler.Replay, error) {
	if err := a.load(work); err != nil {
		return scheduler.Replay{}, err
	}
	bar := &progressBar{}
	defer bar.draw("")
	a.config.Scheduler.Tell = bar.tell
	s, err := a.open(work)
	if err != nil {
		return scheduler.Replay{}, err
	}

	if screenWidth(os.Stderr) > 0 && os.Getenv("TERM") != "dumb" {
		began := time.Now()
		opts.Progress = func(p scheduler.ReplayProgress) {
			run, _ := s.Runs().Get(p.Run) // only for its cost so far
			run.Items = jobs.ItemCounts{Done: p.Ended - p.Failed, Failed: p.Failed}
			bar.draw(progressLine(run, p.Total-p.Ended, time.Since(began)))
		}
	}

	ctx, stop := interruptible(ctx)
	defer stop()
	return s.Runs().Replay(ctx, job, opts)
}

func (a *app) reportReplay(job string, opts scheduler.ReplayOptions, result scheduler.Replay) error {
	if result.Run == nil {
		a.hint("%s has no %s to replay. See: nightjar items %[1]s", job, joinNonEmpty(" ", cmp.Or(opts.Only, "done"), "item"))
		return nil
	}
	if err := printEach(a, result.Items, a.printReplayed); err != nil {
		return err
	}

	if !a.json {
		a.printReplaySummary(result)
		a.hint("This was a replay: no item, draft or file was changed.")
	}
	if result.Run.Status != jobs.OK {
		a.tell("error", fmt.Sprintf("the replay ended %s: %s", result.Run.Status, result.Run.Reason))
		return errSilent
	}
	return nil
}

func (a *app) printReplayed(it scheduler.ReplayedItem) {
	verdict := cmp.Or(it.Verdict, "not reviewed")
	if it.Note != "" {
		verdict += fmt.Sprintf(" (%q)", flat(it.Note))
	}
	change := "changed"
	switch {
	case !it.Answered():
		change = string(it.Status) + ": " + it.Reason
	case it.Same:
		change = "same"
	}
	a.printf("%s\n", flat(joinNonEmpty("  ", it.Key, "was "+verdict+", now "+change, costEach(it.Usage, 1))))

	var shown []string
	for _, name := range it.Changed {
		a.printDiff(name, it.Diffs[name])
		shown = append(shown, it.Diffs[name])
	}
	for _, d := range it.Drafts {
		a.printReplayedDraft(d, strings.Join(shown, "\n"))
	}

	if it.Status == jobs.Flagged {
		a.printf("  flagged: %s\n", flat(it.Reason))
	}
	if note := untracedNote(jobs.Draft{Untraced: it.Untraced}); note != "" {
		a.printf("  untraced: %s\n", note)
	}
	if !it.Same || it.Verdict == "edited" {
		a.printf("\n")
	}
}

// printReplayedDraft leaves out a diff that would only repeat those of the result.
func (a *app) printReplayedDraft(d scheduler.ReplayedDraft, shown string) {
	heading := "draft for " + d.Channel
	repeats := true
	for _, change := range wordChanges().FindAllString(d.Diff, -1) {
		repeats = repeats && strings.Contains(shown, change)
	}

	switch {
	case d.Change == "added" || d.Change == "dropped":
		a.printDiff(heading+", "+d.Change, d.Diff)
	case !repeats:
		a.printDiff(heading, d.Diff)
	}
	if d.Edit != "" {
		moved := map[string]string{"toward": "moved toward it", "away": "moved away from it", "level": "is no closer to it"}
		a.printDiff(fmt.Sprintf("the reviewer's edit for %s; the new draft %s", d.Channel, moved[d.Moved]), d.Edit)
	}
}

// wordChanges finds what a word diff marks.
var wordChanges = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\[-.*?-\]|\{\+.*?\+\}`) })

// printDiff prints a word diff, in colour where statuses are.
func (a *app) printDiff(heading, diff string) {
	const shortLine = 60
	text := "\n" + indented(diff)
	if len(diff) <= shortLine && !strings.Contains(diff, "\n") {
		text = " " + flat(diff) + "\n"
	}

	hasColour := painter()("ok") != "ok"
	if hasColour {
		text = wordChanges().ReplaceAllStringFunc(text, func(change string) string {
			if change[0] == '[' {
				return "\x1b[31m" + change + "\x1b[0m"
			}
			return "\x1b[32m" + change + "\x1b[0m"
		})
	}
	fmt.Fprintf(a.out, "  %s:%s", flat(heading), text)
}

func (a *app) printReplaySummary(result scheduler.Replay) {
	sum := result.Summary
	if n := len(result.Items); n > 0 && result.Items[n-1].Same && result.Items[n-1].Verdict != "edited" {
		a.printf("\n")
	}
	a.printf("%s Version %s; cost %s.\n", result.Run.Output, result.Run.Version, costEach(result.Run.Usage, 1))

	if sum.Approved > 0 {
		a.printField("Approved", fmt.Sprintf("%d of %d changed", sum.ApprovedChanged, sum.Approved))
	}
	if sum.Edited > 0 {
		a.printField("Edited", fmt.Sprintf("%d of %d moved toward the edit, and %d away", sum.EditedToward, sum.Edited, sum.EditedAway))
	}
	if sum.Rejected > 0 {
		a.printField("Rejected", joinNonEmpty(": ", fmt.Sprintf("%d of %d still the same", len(sum.StillRejected), sum.Rejected), strings.Join(sum.StillRejected, ", ")))
	}
	if sum.Untraced > 0 {
		a.printField("Untraced", english.Plural(sum.Untraced, "item has", "items have")+" a figure with no source")
	}
	if sum.Failed > 0 {
		a.printField("No answer", english.Plural(sum.Failed, "item", ""))
	}
}

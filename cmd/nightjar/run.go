package main

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/terminal"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func runCommand(a *app) *cobra.Command {
	var attended, dry bool
	cmd := &cobra.Command{
		Use:   "run JOB",
		Short: "Run a job once, in the foreground, under the night's policy",
		Long: "Run a job once, in the foreground. Risky calls are judged as they would be at night, unless you\n" +
			"attend. Ctrl-C cancels the run. The exit status is 1 unless it ends ok or skipped.",
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE: func(cmd *cobra.Command, args []string) error {
			ended, err := a.runJob(cmd.Context(), args[0], attended, dry)
			if err != nil {
				return err
			}

			if !a.json {
				a.printEnded(ended, dry)
			} else if err := a.emit(ended); err != nil {
				return err
			}
			if ended.Status != jobs.OK && ended.Status != jobs.Skipped {
				return errSilent
			}
			return nil
		},
	}

	cmd.Flags().BoolVar(&attended, "attended", false, "ask me about risky calls and new hooks")
	cmd.Flags().BoolVar(&dry, "dry-run", false, "call the model on a few items and show what would be written and sent; record only the cost")
	return cmd
}

func (a *app) runJob(ctx context.Context, job string, attended, dry bool) (runOutcome, error) {
	if err := a.load(work); err != nil {
		return runOutcome{}, err
	}
	bar := &progressBar{}
	defer bar.stop()
	a.config.Scheduler.Tell = bar.tell

	var opts scheduler.RunOptions
	if attended {
		tty := terminal.New()
		opts.Person = a.attend(tty)
		if !tty.Attended() {
			tell("warn", "--attended has no terminal to ask on, so each question is answered with no")
		}
	}

	s, err := a.open(work)
	if err != nil {
		return runOutcome{}, err
	}
	if !attended { // a bar would draw over the questions
		opts.Started = func(run jobs.Run) { bar.start(s.Runs(), run) }
	}

	ctx, stop := interruptible(ctx)
	defer stop()
	var ended runOutcome
	if dry {
		ended.Run, ended.Trials, err = s.Runs().Try(ctx, job, opts)
	} else {
		ended.Run, err = s.Runs().Run(ctx, job, opts)
	}
	return ended, err
}

// runOutcome is a run's record, and for a dry run what it would have led to.
type runOutcome struct {
	jobs.Run
	Trials []scheduler.Trial `json:"trials,omitempty"`
}

func (a *app) printEnded(ended runOutcome, dry bool) {
	for _, trial := range ended.Trials {
		a.printField("Item", trial.Key)
		a.printField("Status", string(trial.Status))
		a.printField("Reason", trial.Reason)
		a.printSection("Result", cmp.Or(prettyJSON(trial.Result), trial.Output))
		for _, name := range slices.Sorted(maps.Keys(trial.Files)) {
			a.printSection("Would write "+name, trial.Files[name]+"\n")
		}
		for _, d := range trial.Drafts {
			a.printSection(joinNonEmpty(" ", "Would draft for", d.Channel, d.To), joinNonEmpty("\n", d.Subject, d.Message, prettyJSON(d.Data)))
			a.printField("Untraced", untracedNote(d))
		}
		a.printf("\n")
	}

	a.printRun(ended.Run)
	a.printSection("Output", ended.Output)
	if dry {
		a.hint("This was a dry run: no item, draft or file was changed.")
	} else if ended.Drafts > 0 {
		a.hint("See its drafts with: nightjar outbox list --all --run %s", shortID(ended.ID))
	}
	if ended.Status != jobs.Skipped && !dry { // a dry run keeps no transcript
		a.hint("See each step with: nightjar show %s", shortID(ended.ID))
	}
}

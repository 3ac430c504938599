package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func completionCommand(a *app) *cobra.Command {
	shell := func(name, install string, write func(root *cobra.Command) error) *cobra.Command {
		return &cobra.Command{
			Use:              name,
			Short:            "Print the script for " + name,
			Example:          "  " + install,
			Args:             takes(0, 0),
			PersistentPreRun: func(*cobra.Command, []string) { a.called = true }, // needs no home
			RunE:             func(cmd *cobra.Command, _ []string) error { return write(cmd.Root()) },
		}
	}

	return strictGroup("completion", "Print a shell script that completes commands, job names and ids",
		shell("bash", "source <(nightjar completion bash)", func(root *cobra.Command) error {
			return root.GenBashCompletionV2(a.out, true)
		}),
		shell("zsh", `nightjar completion zsh > "${fpath[1]}/_nightjar"`, func(root *cobra.Command) error {
			return root.GenZshCompletion(a.out)
		}),
		shell("fish", "nightjar completion fish > ~/.config/fish/completions/nightjar.fish", func(root *cobra.Command) error {
			return root.GenFishCompletion(a.out, true)
		}),
	)
}

// completeFrom offers what list returns, each a word with an optional tab and
// description. A home that cannot be read offers nothing.
func (a *app) completeFrom(list func() []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		// The line's own --home was not parsed when the root's hook ran.
		if start, err := config.ReadStart(cmd.Flags()); err == nil {
			a.start = start
		}
		for _, offer := range list() {
			if strings.HasPrefix(offer, typed) {
				offers = append(offers, offer)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// firstOnly completes a command's first argument, and no other.
func firstOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// completeJobs completes the name of a job.
func (a *app) completeJobs() cobra.CompletionFunc {
	return a.completeFrom(func() (names []string) {
		entries, _ := os.ReadDir(filepath.Join(a.start.Home, "jobs"))
		for _, entry := range entries {
			if name, ok := jobs.NameOf(entry.Name()); ok && jobs.CheckName(name) == nil {
				names = append(names, name)
			}
		}
		return names
	})
}

// completeRuns completes the id of a recent run, of any status if none is given.
func (a *app) completeRuns(status ...jobs.RunStatus) cobra.CompletionFunc {
	return a.completeFrom(func() (ids []string) {
		if s, err := a.open(read); err == nil {
			runs, _ := s.Runs().List(scheduler.RunQuery{Status: status, Limit: 200})
			for _, run := range runs {
				ids = append(ids, run.ID+"\t"+flat(run.Job+" "+string(run.Status)+" "+runTime(run)))
			}
		}
		return ids
	})
}

// completeDrafts completes the id of a draft, of any open one if no status is given.
func (a *app) completeDrafts(status ...jobs.DraftStatus) cobra.CompletionFunc {
	return a.completeFrom(func() (ids []string) {
		if s, err := a.open(read); err == nil {
			drafts, _ := s.Outbox().List(scheduler.DraftQuery{Status: status, Limit: 1000})
			for _, d := range drafts {
				ids = append(ids, d.ID+"\t"+clipped(d.Job+" "+d.Channel+" "+draftGist(d), 60))
			}
		}
		return ids
	})
}

// jobFlag adds --job, with its completion.
func (a *app) jobFlag(cmd *cobra.Command, job *string, usage string) {
	cmd.Flags().StringVar(job, "job", "", usage)
	_ = cmd.RegisterFlagCompletionFunc("job", a.completeJobs()) // it fails only without the flag
}

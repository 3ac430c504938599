package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/starter"
)

func initCommand(a *app) *cobra.Command {
	var names []string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make a home, or install an example into it",
		Long: "Make the home's config.yaml, .env and folders. No file is overwritten; a job example\n" +
			"adds the channels that it needs to config.yaml.\n\nExamples to install:\n" +
			"  jobs     crm-intake, content-repurposing, morning-digest\n" +
			"  plugins  memory, status-message, usage-alert, voice-transcriber\n" +
			"  hooks    format-after-write, git-context, refuse-rm-rf, scan-secrets",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var wanted []starter.Example
			for _, name := range names {
				e, err := starter.Find(name)
				if err != nil {
					return usageError{err}
				}
				wanted = append(wanted, e)
			}

			home, err := starter.Init(a.start.Home)
			if err != nil {
				return err
			}
			for _, e := range wanted {
				if err := home.Install(e); err != nil {
					return usageError{err}
				}
			}

			for _, name := range home.KeptChannels {
				tell("warn", fmt.Sprintf("the example will use your own channel %q; check that before it runs on the samples", name))
			}
			if a.json {
				return a.emit(home)
			}
			a.printInstalled(home, wanted, cmd.Flags().Changed("home"))
			return nil
		},
	}

	cmd.Flags().StringSliceVar(&names, "example", nil, "install the example job, plugin or hook `NAME`")
	_ = cmd.RegisterFlagCompletionFunc("example", func(*cobra.Command, []string, string) (all []string, _ cobra.ShellCompDirective) {
		for _, e := range starter.Examples() {
			all = append(all, e.Name+"\t"+e.Kind)
		}
		return all, cobra.ShellCompDirectiveNoFileComp
	}) // it fails only for an unknown flag
	return cmd
}

func (a *app) printInstalled(home *starter.Home, installed []starter.Example, namedHome bool) {
	a.printf("The home is %s\n", home.Dir)
	list := func(verb string, names []string) {
		for _, name := range names {
			a.printf("  %-8s %s\n", verb, name)
		}
	}

	list("created", home.Created)
	list("kept", home.Kept)
	if len(home.AddedChannels) > 0 {
		a.printf("  %-8s the channels %s to config.yaml; they write to files in sent/\n", "added", strings.Join(home.AddedChannels, ", "))
	}
	for _, e := range installed {
		a.printf("\n%s: %s", e.Name, e.About())
	}

	next := [][]string{{"init --example crm-intake", "install a job with sample leads, or:"}, {`add "daily at 7am" "PROMPT"`, "write your own"}}
	if i := slices.IndexFunc(installed, func(e starter.Example) bool { return e.Kind == starter.Job }); i >= 0 {
		next = [][]string{{"run " + installed[i].Name, "run it now, on the samples"}, {"outbox review", "approve, edit or reject what it drafted"}}
	} else if len(installed) > 0 {
		return
	}

	a.printf("\nNext:\n")
	if a.load(inspect) != nil || a.config.Scheduler.Models.Model.Default == "" {
		a.printf("  Name a model in config.yaml, and put its key in .env. Then:\n")
	}
	if namedHome {
		a.printf("  %s\n", exportHome(home.Dir))
	}
	a.suggest(slices.Concat([][]string{{"doctor", "check the model and this machine"}}, next, [][]string{{"daemon", "run the schedules"}}))
}

// suggest prints our own commands to type, each with what it does as a shell comment.
func (a *app) suggest(commands [][]string) {
	width := 0
	for _, c := range commands {
		width = max(width, len(c[0]))
	}
	for _, c := range commands {
		a.printf("  %s %-*s  # %s\n", program(), width, c[0], c[1])
	}
}

func exportHome(dir string) string {
	quoted, _ := syntax.Quote(dir, syntax.LangBash) // it fails only for a NUL, which no path has
	return "export NIGHTJAR_HOME=" + quoted
}

// program is what the user typed to start us, which need not be on their PATH.
func program() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/nightjar"
	}
	return os.Args[0]
}

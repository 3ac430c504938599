// Nightjar is a cron and batch scheduler for unattended LLM-agent jobs.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func main() {
	twwidth.SetCacheCapacity(0) // the mail library links this in; its cache takes 650 kB, for tables that we never draw

	a := newApp()
	cmd, err := rootCommand(a).ExecuteC()
	a.close()
	if err == nil {
		return
	}

	if !errors.Is(err, errSilent) {
		fmt.Fprintln(os.Stderr, clean(err.Error()))
	}
	if !a.called {
		fmt.Fprintf(os.Stderr, "See: %s --help\n", cmd.CommandPath())
		os.Exit(2)
	}
	os.Exit(exitStatus(err))
}

// exitStatus is 2 for what the caller got wrong, and 1 for any other failure.
func exitStatus(err error) int {
	_, isUsage := errors.AsType[usageError](err)
	if isUsage || errors.Is(err, scheduler.ErrInvalid) || errors.Is(err, scheduler.ErrNotFound) {
		return 2
	}
	return 1
}

// errSilent is exit status 1 from a command that has said why already.
var errSilent = errors.New("not ok")

// usageError is exit status 2: a wrong call, setting or job file.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func rootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "nightjar",
		Short:         "A cron and batch scheduler for unattended LLM-agent jobs",
		Long:          "Nightjar runs LLM-agent jobs on a schedule while nobody watches.\nNew here? Try `nightjar demo`, then `nightjar init`.",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			a.start, err = config.ReadStart(cmd.Flags())
			a.called = true
			if err != nil || keepsRoot(cmd) {
				return err
			}
			return becomeOwner(a.start.Home)
		},
	}

	flags := root.PersistentFlags()
	flags.String("home", "", "Nightjar's home (default $NIGHTJAR_HOME, else ~/.nightjar)")
	flags.BoolVar(&a.json, "json", false, "print one JSON object a line")
	flags.Bool("yolo", false, "let every call run that no hardline rule or approvals.deny stops")
	flags.Bool("accept-hooks", false, "approve and record each hook when it first fires")

	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}

	group("Set up", demoCommand(a), initCommand(a), validateCommand(a), doctorCommand(a), oauthCommand(a), versionCommand(a), completionCommand(a))
	group("Run", daemonCommand(a), runCommand(a), chatCommand(a))
	group("Jobs", jobsCommand(a), addCommand(a), editCommand(a), removeCommand(a), nextCommand(a),
		pauseCommand(a), resumeCommand(a), triggerCommand(a), cancelCommand(a))
	group("The morning after", reportCommand(a), outboxCommand(a), runsCommand(a), showCommand(a), itemsCommand(a),
		suppressCommand(a), findingsCommand(a), logsCommand(a), diffCommand(a), undoCommand(a))
	group("Improve a job", replayCommand(a), lessonsCommand(a), statsCommand(a))
	group("Guards", approvalsCommand(a), hooksCommand(a), pluginsCommand(a), verifyCommand(a))
	group("Deploy", serviceCommand(a), backupCommand(a), restoreCommand(a), importCommand(a), nodesCommand(a), copyLedgerCommand(a))
	return root
}

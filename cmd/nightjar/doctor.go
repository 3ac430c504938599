package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/doctor"
)

func doctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that tonight's jobs can run, and that you would hear of a failure",
		Long: "Check the settings, models, MCP servers, HTTP tools, scripts, sandbox, hooks, plugins, channels, logins, sources, disk, daemon and alerts.\n" +
			"It asks each model for a tool call, lists the tools of the MCP servers that jobs use, renews\n" +
			"each OAuth login, and tries each source and the approved hooks. It runs no job's script, and sends no message.\n" +
			"The exit status is 1 if a check fails; warnings leave it 0.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()

			results := a.examine(ctx)
			if ctx.Err() != nil {
				return errSilent
			}
			return a.printChecks(results)
		},
	}
}

func (a *app) printChecks(results []doctor.Result) (failed error) {
	for _, r := range results {
		if r.Status == doctor.Fail {
			failed = errSilent
		}
		if !a.json {
			a.printCheck(r)
			continue
		}
		if err := a.emit(r); err != nil {
			return err
		}
	}
	return failed
}

func (a *app) printCheck(r doctor.Result) {
	if r.Subject != "" && r.Check != "settings" { // those messages begin with their file
		r.Detail = r.Subject + ": " + r.Detail
	}
	a.printf("%-4s  %-8s  %s\n", r.Status, r.Check, r.Detail)
	if r.Repair != "" {
		a.printf("%16sRepair: %s\n", "", r.Repair)
	}
}

// examine reports the faults of the settings, and if they load, runs every check.
func (a *app) examine(ctx context.Context) []doctor.Result {
	if err := a.load(inspect); err != nil {
		return doctor.Settings(config.Name, doctor.Fail, err.Error())
	}

	var results []doctor.Result
	if a.config.Unset != nil {
		results = doctor.Settings(config.Name, doctor.Fail, a.config.Unset.Error())
	}
	warnings := doctor.Settings(config.Name, doctor.Warn, strings.Join(a.settingsWarnings(), "\n"))
	return slices.Concat(results, warnings, doctor.Examine(ctx, a.config.Scheduler))
}

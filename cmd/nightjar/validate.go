package main

import (
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func validateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "validate", Short: "Check the settings and every job",
		Long: "Check config.yaml, .env and every job file as the daemon would read them, and run nothing.\nA fault is exit status 2; a warning is not. nightjar doctor also checks the host and the model.",
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) (err error) {
			if _, err := os.Stat(a.start.Home); errors.Is(err, os.ErrNotExist) {
				return usagef("%s does not exist; make it with nightjar init, or name another with --home", a.start.Home)
			}
			if a.config, err = config.Load(a.start, false); err != nil {
				return usageError{err}
			}
			a.config.Scheduler.Access = scheduler.NoLedger
			s, err := a.open(inspect)
			if err != nil {
				return err
			}
			all, err := s.Jobs().List()
			if err != nil {
				return err
			}
			warnings, channels := slices.Concat(a.config.Warnings, s.Jobs().Risks()), a.config.Scheduler.Channels
			for _, name := range slices.Sorted(maps.Keys(channels)) {
				if err := channels[name].Check(a.config.Getenv); err != nil {
					warnings = append(warnings, a.config.Errorf([]string{"channels", name}, "channel %s: %w", name, err).Error())
				}
			}
			var faults error
			for _, info := range all {
				if warnings = append(warnings, info.Warnings...); info.Error != "" {
					faults = errors.Join(faults, usagef("%s", info.Error))
				}
			}
			for _, warning := range warnings {
				tell("warn", warning)
			}
			if faults != nil {
				return faults
			} else if a.json {
				return a.emit(map[string]int{"jobs": len(all), "warnings": len(warnings)})
			}
			a.printf("No faults in the settings and %s.\n", english.Plural(len(all), "job", ""))
			return nil
		},
	}
}

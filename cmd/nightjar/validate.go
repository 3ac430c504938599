package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func validateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "validate",
		Short: "Check the settings and every job",
		Long: "Check config.yaml, .env and every job file as the daemon would read them, and run nothing.\n" +
			"A fault is exit status 2; a warning is not. nightjar doctor also checks the host and the model.",
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error { return a.validate() },
	}
}

func (a *app) validate() error {
	if err := a.start.CheckHome(); err != nil {
		return usageError{err}
	}
	loaded, err := config.Load(a.start, false)
	if err != nil {
		return usageError{err}
	}
	a.config = loaded
	a.config.Scheduler.Access = scheduler.NoLedger

	s, err := a.open(inspect)
	if err != nil {
		return err
	}
	all, err := s.Jobs().List()
	if err != nil {
		return err
	}

	warnings := slices.Concat(a.settingsWarnings(), s.Jobs().Risks(), a.channelWarnings())
	var faults error
	for _, info := range all {
		warnings = append(warnings, info.Warnings...)
		if info.Error != "" {
			faults = errors.Join(faults, usagef("%s", info.Error))
		}
	}

	for _, warning := range warnings {
		tell("warn", warning)
	}
	if faults != nil {
		return faults
	}

	if a.json {
		return a.emit(map[string]int{"jobs": len(all), "warnings": len(warnings)})
	}
	a.printf("No faults in the settings and %s.\n", english.Plural(len(all), "job", ""))
	return nil
}

// settingsWarnings includes what is wrong with the dashboard's tokens. That is no fault
// here, since a service may have variables that this shell lacks.
func (a *app) settingsWarnings() []string {
	_, err := webConfig(a.config) // it adds to a.config.Warnings
	if err != nil {
		return append(a.config.Warnings, fmt.Sprintf("the daemon would not start: %v", err))
	}
	return a.config.Warnings
}

// channelWarnings names the channels that could not send as they are set up.
func (a *app) channelWarnings() []string {
	var warnings []string
	channels := a.config.Scheduler.Channels
	for _, name := range slices.Sorted(maps.Keys(channels)) {
		if err := channels[name].Check(a.config.Getenv); err != nil {
			located := a.config.Errorf([]string{"channels", name}, "channel %s: %w", name, err)
			warnings = append(warnings, located.Error())
		}
	}
	return warnings
}

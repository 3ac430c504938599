package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/scheduler"
)

func outboxPauseCommand(a *app) *cobra.Command {
	return pauseOrResumeCommand(a, "pause", "Let nothing leave through a channel until it is resumed", true)
}

func outboxResumeCommand(a *app) *cobra.Command {
	return pauseOrResumeCommand(a, "resume", "Let a paused channel send again", false)
}

func pauseOrResumeCommand(a *app, verb, short string, pause bool) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               verb + " CHANNEL|--all",
		Short:             short,
		Args:              takes(0, 1),
		ValidArgsFunction: firstOnly(a.completeChannels()),
		RunE: func(_ *cobra.Command, args []string) error {
			channel := cmp.Or(args...)
			if all == (len(args) == 1) || (!all && channel == "") {
				return usagef("give either a channel's name or --all")
			}
			s, err := a.open(steer)
			if err != nil {
				return err
			}

			change := s.Outbox().Resume
			if pause {
				change = s.Outbox().Pause
			}
			if err := change(channel); err != nil {
				return err
			}
			if !pause && !s.DaemonRunning() {
				a.hint("No daemon is running, so approved drafts wait for the next daemon, run or outbox approve.")
			}
			return a.printPauses(s)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "every channel")
	return cmd
}

func (a *app) printPauses(s *scheduler.Scheduler) error {
	all, channels, err := s.Outbox().Paused()
	if err != nil {
		return err
	}
	if a.json {
		return a.emit(map[string]any{"all": all, "paused": append([]string{}, channels...)})
	}
	a.printf("%s\n", cmp.Or(pauseNote(all, channels), "No channel is paused."))
	return nil
}

// pauseNote says what is paused, and how to end that. It is empty if nothing is.
func pauseNote(all bool, channels []string) string {
	switch {
	case all:
		return "All channels are paused, except for alerts and reports. End that with: nightjar outbox resume --all"
	case len(channels) > 0:
		return "Paused: " + strings.Join(channels, ", ") + ". End that with: nightjar outbox resume " + channels[0]
	}
	return ""
}

func (a *app) completeChannels() cobra.CompletionFunc {
	return a.completeFrom(func() []string {
		if a.load(inspect) != nil {
			return nil
		}
		return slices.Sorted(maps.Keys(a.config.Scheduler.Channels))
	})
}

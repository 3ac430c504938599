package main

import (
	"cmp"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/scheduler"
)

func suppressCommand(a *app) *cobra.Command {
	return strictGroup("suppress", "Keep the list of addresses and domains that are never written to",
		suppressAddCommand(a),
		a.steerCommand("remove ADDRESS|DOMAIN", "Take an entry off the list", cobra.NoFileCompletions, unsuppress),
		suppressListCommand(a),
	)
}

func suppressAddCommand(a *app) *cobra.Command {
	var reason string
	add := func(s *scheduler.Scheduler, address string) (any, string, error) {
		entry, rejected, err := s.Outbox().Suppress(address, reason)
		record := struct {
			scheduler.Suppression
			Rejected int `json:"rejected"`
		}{entry, rejected}

		text := entry.Address + " is suppressed."
		if rejected > 0 {
			text += " That rejected " + english.Plural(rejected, "waiting draft", "") + "."
		}
		return record, text, err
	}
	cmd := a.steerCommand("add ADDRESS|DOMAIN", "Never write to it again, and reject the drafts that wait for it", cobra.NoFileCompletions, add)
	cmd.Flags().StringVar(&reason, "reason", "", "record why, as this `text`")
	return cmd
}

func unsuppress(s *scheduler.Scheduler, address string) (any, string, error) {
	err := s.Outbox().Unsuppress(address)
	text := address + " is off the list. Drafts that were rejected for it stay so; take one back with: nightjar outbox hold ID"
	return map[string]any{"address": address, "removed": true}, text, err
}

func suppressListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the entries",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			entries, err := s.Outbox().Suppressions()
			if err != nil {
				return err
			}
			if a.json {
				return emitEach(a, entries)
			}

			t := a.newTable("ADDRESS", "SINCE", "BY", "REASON")
			for _, entry := range entries {
				t.add(entry.Address, localTime(entry.At), entry.By, cmp.Or(entry.Reason, "-"))
			}
			t.end()
			if len(entries) == 0 {
				a.hint("Nobody is suppressed. Add someone with: nightjar suppress add ADDRESS")
			}
			return nil
		},
	}
}

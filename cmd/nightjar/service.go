package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/systemd"
)

func serviceCommand(a *app) *cobra.Command {
	var unit systemd.Unit
	var target systemd.Target
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Print or install a systemd unit",
		Long: "Print or install a systemd unit for this binary. The system unit runs as the user nightjar,\n" +
			"on " + systemd.StateHome + " unless --home or NIGHTJAR_HOME names another home.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("say service print or service install") },
	}

	cmd.PersistentFlags().BoolVar(&unit.User, "user", false, "a unit for your own user, not the system's")
	cmd.PersistentFlags().StringVar(&unit.Binary, "binary", "", "the path that the unit runs (default this binary's)")
	show := &cobra.Command{
		Use:   "print",
		Short: "Print the unit",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := a.fillUnit(cmd, &unit, "")
			if err != nil {
				return err
			}
			if a.json {
				return a.emit(map[string]string{"unit": text})
			}
			a.printf("%s", text)
			return nil
		},
	}

	install := &cobra.Command{
		Use:   "install",
		Short: "Write the unit, and make its user and home",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := a.fillUnit(cmd, &unit, target.Root); err != nil {
				return err
			}
			done, err := unit.Install(cmd.Context(), target)
			if err != nil {
				return err
			}
			if a.json {
				return a.emit(done)
			}
			a.printf("Wrote %s\nThe service's home is %s. To start it:\n  %s\n", strings.Join(done.Files, " and "), done.Home, strings.Join(done.Next, "\n  "))
			return nil
		},
	}

	install.Flags().StringVar(&target.Root, "root", "", "write the files under this folder, and leave the running system alone")
	install.Flags().BoolVar(&target.Force, "force", false, "replace a unit that differs")
	cmd.AddCommand(show, install)
	return cmd
}

// fillUnit adds what the flags left open, and returns the unit's text.
func (a *app) fillUnit(cmd *cobra.Command, unit *systemd.Unit, root string) (text string, err error) {
	if unit.Binary == "" {
		if unit.Binary, err = os.Executable(); err != nil {
			return "", fmt.Errorf("%w; name the binary with --binary", err)
		}
	}
	if unit.User || cmd.Flags().Changed("home") || os.Getenv("NIGHTJAR_HOME") != "" {
		unit.Home = a.start.Home
	}

	start := a.start
	start.Home = cmp.Or(unit.Home, filepath.Join(root, systemd.StateHome))
	unit.Drain = config.Default().Scheduler.Drain
	if settings, err := config.Load(start, true); err == nil {
		unit.Drain = settings.Scheduler.Drain
	} else {
		tell("warn", fmt.Sprintf("%v (so the stop timeout is for a drain of %s)", err, unit.Drain))
	}
	if text, err = unit.Text(); err != nil {
		return "", usageError{err}
	}
	return text, nil
}

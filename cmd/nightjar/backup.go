package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/scheduler"
)

func backupCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the ledger, or the whole home, in a new file",
		Long: "Save the ledger in a new file, also while the daemon runs. It holds runs, items and drafts.\n" +
			"With --all, the file is an archive of the whole home, secrets included, for nightjar restore.",
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			if all {
				return a.backupAll(cmd.Context(), s, args[0])
			}

			if err := s.Backup(args[0]); err != nil {
				return err
			}
			if a.json {
				return a.emit(map[string]string{"file": args[0]})
			}
			a.printf("Saved the ledger in %s\n", args[0])
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "also save settings, secrets, jobs, workdirs, hooks, skills, plugins and logs")
	return cmd
}

func (a *app) backupAll(ctx context.Context, s *scheduler.Scheduler, file string) error {
	ctx, stop := interruptible(ctx)
	defer stop()

	saved, err := s.BackupAll(ctx, file)
	if err != nil {
		return err
	}
	return a.printArchive(saved, "Saved %s (%s) of %s in %s\n")
}

// printArchive takes a format for the number of files, their size, the home and the archive.
func (a *app) printArchive(archive scheduler.Archive, format string) error {
	for _, warning := range archive.Warnings {
		a.tell("warn", warning)
	}
	if a.json {
		return a.emit(archive)
	}
	a.printf(format, english.Plural(archive.Files, "file", ""), humanize.IBytes(uint64(archive.Bytes)), a.start.Home, archive.File)
	return nil
}

func restoreCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty home from an archive of backup --all",
		Long: "Fill an empty or missing home from an archive of backup --all. Approved drafts become held, and\n" +
			"those that were being sent become unknown, since any of them may have left after the backup.",
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Root opens the archive first, since the home's owner may not be able to.
			file, err := os.Open(args[0])
			if err != nil {
				return usagef("cannot read %s: %w", args[0], errors.Unwrap(err))
			}
			defer file.Close()
			if err := becomeOwner(a.start.Home); err != nil {
				return err
			}

			ctx, stop := interruptible(cmd.Context())
			defer stop()
			restored, err := scheduler.Restore(ctx, file, a.start.Home)
			if err != nil {
				return fmt.Errorf("cannot restore %s: %w", args[0], err)
			}

			restored.File = args[0]
			defer a.hint("Look at nightjar outbox list and nightjar doctor before you start the daemon.")
			return a.printArchive(restored, "Restored %s (%s) into %s from %s\n")
		},
	}
}

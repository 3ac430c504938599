package main

import "github.com/spf13/cobra"

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the ledger to a new file, also while the daemon runs",
		Long: "Copy the ledger to a new file, also while the daemon runs. The copy holds runs, items and drafts,\n" +
			"but no settings or job files. To restore it, see docs/operations.md.",
		Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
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
}

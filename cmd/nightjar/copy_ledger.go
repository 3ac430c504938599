package main

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/scheduler"
)

func copyLedgerCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "copy-ledger",
		Short: "Copy state.db into the PostgreSQL database of database.url, and verify the copy",
		Long: "Copy state.db into the empty PostgreSQL database that database.url names. Stop the daemon first.\n" +
			"The copy is kept only if every table reads back the same; state.db stays as it is.",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.load(read); err != nil {
				return err
			}
			cfg := a.config.Scheduler
			if cfg.DatabaseURL == "" {
				return usagef("config.yaml: database.url is empty, so there is nowhere to copy to; set it to postgres://USER:PASSWORD@HOST:5432/DATABASE")
			}

			ctx, stop := interruptible(cmd.Context())
			defer stop()
			tables, err := scheduler.CopyLedger(ctx, cfg.Home, cfg.DatabaseURL)
			if err != nil {
				return err
			}

			if a.json {
				return emitEach(a, tables)
			}
			t := a.newTable("TABLE", "ROWS")
			var mended int64
			for _, table := range tables {
				t.add(table.Table, strconv.FormatInt(table.Rows, 10))
				mended += table.Mended
			}

			t.end()
			a.printf("Copied and verified: every table reads back the same.\n")
			if mended > 0 {
				a.tell("warn", fmt.Sprintf("%s held a NUL or bytes that are not UTF-8, which PostgreSQL cannot store; those became U+FFFD", english.Plural(int(mended), "text", "")))
			}
			a.hint("state.db is no longer used. Start the nodes with: nightjar daemon")
			return nil
		},
	}
}

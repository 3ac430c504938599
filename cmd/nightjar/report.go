package main

import (
	"time"

	"github.com/spf13/cobra"
)

func reportCommand(a *app) *cobra.Command {
	formats := []string{"text", "markdown", "json"}
	var since sinceFlag
	var format string
	var all bool
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Sum up the night: what needs you, then a line for each job",
		Example: "  nightjar report\n  nightjar report --since 7d --format markdown\n  nightjar report --json | jq .attention",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			picked, err := oneOf("format", []string{format}, formats...)
			if err != nil {
				return err
			}
			s, err := a.open(read)
			if err != nil {
				return err
			}

			if since.at.IsZero() {
				since.at = time.Now().Add(-24 * time.Hour)
			}
			report, err := s.Report(since.at)
			switch {
			case err != nil:
				return err
			case a.json || picked[0] == "json":
				return a.emit(report)
			case picked[0] == "markdown":
				a.printf("%s", report.Markdown(all))
			default:
				a.printf("%s", report.Text(all))
			}
			return nil
		},
	}

	cmd.Flags().Var(&since, "since", "cover the time since, such as 7d or 2026-03-01T08:00 (default 24h)")
	cmd.Flags().StringVar(&format, "format", "text", "text, markdown or json")
	cmd.Flags().BoolVar(&all, "all", false, "cut no list or line to fit a screen")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // it fails only without the flag
	return cmd
}

package main

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/hermes"
)

func importCommand(a *app) *cobra.Command {
	var dryRun bool
	from := &cobra.Command{
		Use:   "hermes DIR",
		Short: "Convert a home of Hermes Agent, such as ~/.hermes",
		Long: "Convert Hermes Agent's jobs, scripts, skills, settings, hooks, plugins and verifier files.\n" +
			"The source is not changed, no file is overwritten, and jobs arrive disabled.",
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			plan, err := hermes.Read(args[0], a.start.Home)
			if err != nil {
				return usageError{err}
			}
			if err := becomeOwner(a.start.Home); err != nil {
				return err
			}

			report, err := plan.Write(dryRun)
			if err != nil {
				return err
			}
			if a.json {
				return emitEach(a, report)
			}
			a.printImport(report, dryRun)
			return nil
		},
	}

	from.Flags().BoolVar(&dryRun, "dry-run", false, "report, and write nothing")
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Move in from Hermes Agent",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("say import hermes DIR") },
	}
	cmd.AddCommand(from)
	return cmd
}

func (a *app) printImport(report []hermes.Entry, dryRun bool) {
	written := "Written in "
	if dryRun {
		written = "Would be written in "
	}
	a.printImportPart(report, hermes.Written, written+a.start.Home)
	a.printImportPart(report, hermes.Kept, "There already, and kept")
	a.printImportPart(report, hermes.LeftOut, "Not carried over")
	a.printImportPart(report, hermes.Differs, "Behaves differently here")

	a.printf("Imported jobs are disabled. Run `nightjar doctor`, and try each with `nightjar run JOB`;\n" +
		"then set enabled: true in its file, and pause it in Hermes.\n")
}

// printImportPart lists the entries of one kind. A skill or plugin can have hundreds
// of files, so only its folder is named.
func (a *app) printImportPart(report []hermes.Entry, kind hermes.Kind, title string) {
	var lines []string
	folders := map[string]bool{}
	for _, e := range report {
		if e.Kind != kind {
			continue
		}
		parts := strings.SplitN(e.Subject, "/", 3)
		switch {
		case e.Detail != "":
			lines = append(lines, e.Subject+": "+e.Detail)
		case len(parts) == 3:
			folders[path.Join(parts[:2]...)+"/"] = true
		default:
			lines = append(lines, e.Subject)
		}
	}

	lines = slices.AppendSeq(lines, maps.Keys(folders))
	slices.Sort(lines)
	if len(lines) > 0 {
		a.printf("%s:\n  %s\n\n", title, strings.Join(lines, "\n  "))
	}
}

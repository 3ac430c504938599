package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs/input"
)

func itemsPreviewCommand(a *app) *cobra.Command {
	var limit countFlag
	var options input.Options
	cmd := &cobra.Command{
		Use:   "preview FILE...",
		Short: "Show the items that files or folders would yield, and record nothing",
		Args:  takes(1, anyNumber),
		RunE: func(_ *cobra.Command, names []string) (failed error) {
			if err := options.Check(); err != nil {
				return usageError{err}
			}

			var files []input.File
			for _, name := range names {
				found, err := input.Find(name)
				if err != nil {
					return usageError{err}
				}
				if len(found) == 0 {
					a.tell("warn", name+" holds no file to read")
				}
				files = append(files, found...)
			}

			for _, file := range files {
				file.Options = options
				if err := a.previewFile(file, int(limit)); err != nil {
					a.tell("error", err.Error())
					failed = errSilent
				}
			}
			return failed
		},
	}
	cmd.Flags().Var(&limit, "limit", "show only the first so many items of each file")
	cmd.Flags().StringVar(&options.Encoding, "encoding", "", "as a job's input.encoding")
	cmd.Flags().StringVar(&options.Separator, "separator", "", "as a job's input.separator")
	return cmd
}

func (a *app) previewFile(file input.File, limit int) error {
	n := 0
	detected, err := input.Read(file, func(item input.Item) error {
		n++
		if limit > 0 && n > limit {
			return nil
		}
		if a.json {
			return a.emit(item)
		}

		place := item.Path
		widest := 0
		if item.Line > 0 {
			place += fmt.Sprint(":", item.Line)
		}
		a.printf("%s %s\n", item.Type, flat(place))
		for _, name := range item.Names {
			widest = max(widest, columnsOf(name))
		}

		for _, name := range item.Names {
			a.printf("  %s%*s  %s\n", name, widest-columnsOf(name), "", clipped(item.Fields[name], 200))
		}
		a.printf("\n")
		return nil
	})
	if err != nil {
		return err
	}

	warnings := detected.Warnings
	detected.Warnings = nil
	if !a.json {
		a.printf("%s: %s\n", flat(file.Path), detected)
	}
	for _, warning := range warnings {
		a.tell("warn", warning)
	}
	return nil
}

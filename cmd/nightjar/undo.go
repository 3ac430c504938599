package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/scheduler"
)

func diffCommand(a *app) *cobra.Command {
	var query scheduler.DiffQuery
	cmd := &cobra.Command{
		Use:               "diff RUN [PATH...]",
		Short:             "List the files that a run's agent added, changed or deleted",
		Args:              takes(1, anyNumber),
		ValidArgsFunction: firstOnly(a.completeRuns()),
		RunE: func(_ *cobra.Command, args []string) error {
			query.Run = args[0]
			query.Paths = args[1:]
			return a.diff(query)
		},
	}
	cmd.Flags().BoolVarP(&query.Patches, "patch", "p", false, "also show the lines that differ")
	return cmd
}

func (a *app) diff(query scheduler.DiffQuery) error {
	s, err := a.open(read)
	if err != nil {
		return err
	}
	diff, err := s.Runs().Diff(query)
	if err != nil {
		return err
	}
	if len(diff.Files) == 0 && diff.NoUndo != "" {
		return fmt.Errorf("run %s has no undo: %s", query.Run, diff.NoUndo)
	}

	err = printEach(a, diff.Files, func(file scheduler.FileChange) {
		a.printf("%-8s %s\n", file.Change, describeFile(file))
		if file.Patch != "" {
			a.printf("%s", indented(file.Patch))
		}
	})
	if diff.NoUndo != "" {
		a.tell("warn", "this is not all: "+diff.NoUndo)
	}
	if len(diff.Files) == 0 {
		a.hint("No change to the workdir is on record for this run.")
	} else {
		a.hint("These are in %s. Put them back with: nightjar undo %s [PATH...]", diff.Workdir, query.Run)
	}
	return err
}

func describeFile(file scheduler.FileChange) string {
	switch {
	case file.Emptied:
		return flat(file.Path) + " (emptied)"
	case file.Kind != "file":
		return flat(file.Path) + " (" + file.Kind + ")"
	}
	return flat(file.Path)
}

func undoCommand(a *app) *cobra.Command {
	var request scheduler.UndoRequest
	cmd := &cobra.Command{
		Use:   "undo RUN [PATH...]",
		Short: "Put files back as they were before a run",
		Long: "Put files back as they were before a run: all that its agent changed, or those at the paths.\n" +
			"A file that was changed again since is left as it is, and the exit status is then 1.\n" +
			"The undo is recorded as a run of its own, which can be undone in turn.",
		Args:              takes(1, anyNumber),
		ValidArgsFunction: firstOnly(a.completeRuns()),
		RunE: func(_ *cobra.Command, args []string) error {
			request.Run = args[0]
			request.Paths = args[1:]
			return a.undo(request)
		},
	}
	cmd.Flags().BoolVar(&request.Force, "force", false, "also overwrite later changes")
	return cmd
}

func (a *app) undo(request scheduler.UndoRequest) error {
	s, err := a.open(steer)
	if err != nil {
		return err
	}
	undone, err := s.Runs().Undo(request)
	if err != nil {
		return err
	}
	if err := printEach(a, undone, a.printUndone); err != nil {
		return err
	}

	if len(undone) == 0 {
		a.hint("No change to the workdir is on record for this run, so there is nothing to undo.")
	} else if undone[0].Undo != "" {
		a.hint("Take this back with: nightjar undo %s", shortID(undone[0].Undo))
	}

	if slices.ContainsFunc(undone, func(u scheduler.Undone) bool { return u.Later }) {
		return fmt.Errorf("some files were changed later, and are left as they are; overwrite them with: nightjar undo %s --force [PATH...]", request.Run)
	}
	if slices.ContainsFunc(undone, func(u scheduler.Undone) bool { return u.Outcome == "left" }) {
		return errSilent
	}
	return nil
}

func (a *app) printUndone(u scheduler.Undone) {
	switch {
	case u.Outcome == "left":
		a.printf("%-9s %s: %s\n", "left", flat(u.Path), u.Reason)
	case u.Outcome == "already":
		a.printf("%-9s %s: it is as it was before the run\n", "unchanged", flat(u.Path))
	case u.Change == "added":
		a.printf("%-9s %s\n", "removed", flat(u.Path))
	default:
		a.printf("%-9s %s\n", "restored", flat(u.Path))
	}
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func editCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "edit JOB",
		Short: "Change a job in your editor, and check it before it is saved",
		Long: "Change a job in $VISUAL or $EDITOR. The job's file is replaced only by a version that is sound.\n" +
			"A running daemon picks it up by itself.",
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.editJob(cmd.Context(), args[0]) },
	}
}

func (a *app) editJob(ctx context.Context, name string) error {
	s, paths, err := a.openJob(name)
	if err != nil {
		return err
	}
	path := paths[0]
	before, err := os.ReadFile(path)
	if err != nil {
		return err
	}

	var info scheduler.JobInfo
	save := func(text []byte) (err error) {
		info, err = s.Jobs().Check(path, text)
		if err != nil {
			return err
		}
		if now, _ := os.ReadFile(path); !bytes.Equal(now, before) {
			return fmt.Errorf("%s was changed while you edited it; edit it again", info.Job.File)
		}
		return config.Replace(path, string(text))
	}

	ctx, stop := interruptible(ctx)
	defer stop()
	changed, err := a.inEditor(ctx, filepath.Base(path), before, save)
	if err != nil {
		return err
	}
	if changed {
		return a.printSaved(s, "Saved", info)
	}

	info, err = s.Jobs().Get(name)
	if err != nil {
		return err
	}
	return a.printSaved(s, "No change to", info)
}

func removeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "remove JOB",
		Short: "Delete a job's file, and keep its history",
		Long: "Delete a job's file. Its runs, items, drafts and workdir stay, and a run under way goes on.\n" +
			"To stop a job for a while, use nightjar pause.",
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE:              func(_ *cobra.Command, args []string) error { return a.removeJob(args[0]) },
	}
}

func (a *app) removeJob(name string) error {
	s, paths, err := a.openJob(name)
	if err != nil {
		return err
	}
	if len(paths) > 1 {
		return usagef("%s has more than one file; delete those that you mean by hand: %s", name, strings.Join(paths, ", "))
	}
	if err := checkNoJobNeeds(s, name); err != nil {
		return err
	}

	if err := os.Remove(paths[0]); err != nil {
		return err
	}
	if a.json {
		return a.emit(map[string]any{"job": name, "removed": true})
	}
	a.printf("Removed %s. Its runs, items, drafts and workdir stay.\n", paths[0])
	return nil
}

func checkNoJobNeeds(s *scheduler.Scheduler, name string) error {
	all, err := s.Jobs().List()
	for _, info := range all {
		other := info.Job
		if other == nil || other.Name == name {
			continue
		}
		if slices.Contains(other.After, name) || slices.Contains(other.ContextFrom, name) {
			const text = "%s names %s in after or context_from, and would break; first take it out with nightjar edit %s"
			err = errors.Join(err, usagef(text, other.File, name, other.Name))
		}
	}
	return err
}

// openJob opens the home, and finds a job's files, even broken ones.
func (a *app) openJob(name string) (*scheduler.Scheduler, []string, error) {
	s, err := a.open(read)
	if err != nil {
		return nil, nil, err
	}
	if paths := a.jobFiles(name); len(paths) > 0 {
		return s, paths, nil
	}

	_, err = s.Jobs().Get(name) // for its error, which suggests a name
	return nil, nil, cmp.Or(err, fmt.Errorf("the file of %s has just come or gone; try again", name))
}

// jobFiles lists the files that define a job. More than one is a fault.
func (a *app) jobFiles(name string) (paths []string) {
	dir := filepath.Join(a.start.Home, "jobs")
	entries, _ := os.ReadDir(dir) // no folder, no files
	for _, entry := range entries {
		if job, ok := jobs.NameOf(entry.Name()); ok && job == name {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func lessonsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lessons JOB",
		Short: "List what a job was told to remember",
		Long: "List a job's lessons. Each joins its prompt as your own word, until you remove it.\n" +
			"They come from outbox reject --reason TEXT --remember, or from lessons add.",
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE:              func(_ *cobra.Command, args []string) error { return a.listLessons(args[0]) },
	}

	add := lessonChange{use: "add JOB TEXT", short: "Have a job follow one more lesson, from its next run on", done: "added", change: scheduler.Lessons.Add}
	remove := lessonChange{use: "remove JOB ID", short: "Drop a lesson, from the job's next run on", done: "removed", change: scheduler.Lessons.Remove}
	cmd.AddCommand(add.command(a), remove.command(a))
	return cmd
}

func (a *app) listLessons(job string) error {
	s, err := a.open(read)
	if err != nil {
		return err
	}
	lessons, err := s.Lessons().List(job)
	if err != nil {
		return err
	}
	if a.json {
		return emitEach(a, lessons)
	}

	// Not a table, which would cut a long text to the screen.
	for _, lesson := range lessons {
		a.printSection(joinNonEmpty("  ", shortID(lesson.ID), localTime(lesson.At), "by "+lesson.By), lesson.Text)
	}
	if len(lessons) == 0 {
		a.hint("%s has no lessons. Give it one with: nightjar outbox reject ID --reason TEXT --remember", job)
	}
	return nil
}

// lessonChange is a command that takes a job and one more argument, and changes one lesson.
type lessonChange struct {
	use, short, done string
	change           func(lessons scheduler.Lessons, job, argument string) (jobs.Lesson, error)
}

func (c lessonChange) command(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               c.use,
		Short:             c.short,
		Args:              takes(2, 2),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE: func(_ *cobra.Command, args []string) error {
			s, err := a.open(steer)
			if err != nil {
				return err
			}
			lesson, err := c.change(s.Lessons(), args[0], args[1])
			if err != nil {
				return err
			}
			if a.json {
				return a.emit(lesson)
			}

			a.printf("%s %s: %s\n", shortID(lesson.ID), c.done, flat(lesson.Text))
			a.hint("See what that changes with: nightjar replay %s", args[0])
			return nil
		},
	}
}

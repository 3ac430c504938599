package main

import (
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// steerFunc changes the ledger. It returns its answer twice: for --json, and for a person.
type steerFunc func(s *scheduler.Scheduler, arg string) (record any, text string, err error)

// steerCommand makes a command of one argument that changes the ledger.
func (a *app) steerCommand(use, short string, complete cobra.CompletionFunc, act steerFunc) *cobra.Command {
	return &cobra.Command{
		Use:               use,
		Short:             short,
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(complete),
		RunE: func(_ *cobra.Command, args []string) error {
			if args[0] == "" {
				return usagef("the argument is empty; write nightjar %s", use)
			}
			s, err := a.open(steer)
			if err != nil {
				return err
			}
			record, text, err := act(s, args[0])
			if err != nil {
				return err
			}

			if a.json {
				return a.emit(record)
			}
			a.printf("%s\n", text)
			return nil
		},
	}
}

func pauseCommand(a *app) *cobra.Command {
	return a.steerCommand("pause JOB", "Keep a job's schedule from firing, until resume", a.completeJobs(), pauseJob)
}

func pauseJob(s *scheduler.Scheduler, job string) (any, string, error) {
	err := s.Jobs().Pause(job)
	text := job + " is paused. A run under way goes on. Undo with: nightjar resume " + job
	return map[string]any{"job": job, "paused": true}, text, err
}

func resumeCommand(a *app) *cobra.Command {
	return a.steerCommand("resume JOB", "Let a paused job fire again", a.completeJobs(), resumeJob)
}

func resumeJob(s *scheduler.Scheduler, job string) (any, string, error) {
	if err := s.Jobs().Resume(job); err != nil {
		return nil, "", err
	}

	text := job + " is resumed."
	info, err := s.Jobs().Get(job)
	switch {
	case err != nil: // its file is broken or gone, so there is no more to say
	case info.Next != nil:
		text += " Next: " + localTime(*info.Next)
	case !info.Enabled:
		text += " It is still disabled; set enabled: true in " + info.Job.File
	}
	return map[string]any{"job": job, "paused": false}, text, nil
}

func triggerCommand(a *app) *cobra.Command {
	return a.steerCommand("trigger JOB", "Ask the daemon to run a job now", a.completeJobs(), triggerJob)
}

func triggerJob(s *scheduler.Scheduler, job string) (any, string, error) {
	run, err := s.Jobs().Trigger(job)
	if run.Status == jobs.Skipped {
		return run, job + " was skipped: " + run.Reason, err
	}
	return run, "The daemon has " + job + " as run " + run.ID + ". See it with: nightjar show " + shortID(run.ID), err
}

func cancelCommand(a *app) *cobra.Command {
	complete := a.completeRuns(jobs.Running, jobs.Queued)
	return a.steerCommand("cancel RUN", "Stop a run, in the daemon or in the foreground", complete, cancelRun)
}

func cancelRun(s *scheduler.Scheduler, id string) (any, string, error) {
	run, err := s.Runs().Cancel(id)
	if err != nil {
		return nil, "", err
	}
	run, err = s.Runs().Get(run.ID)
	return run, "Run " + run.ID + " of " + run.Job + " is canceled.", err
}

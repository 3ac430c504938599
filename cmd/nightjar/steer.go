package main

import (
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// steering makes a command of one argument that writes the ledger. act returns its
// answer for --json, and for a person.
func (a *app) steering(use, short string, complete cobra.CompletionFunc, act func(s *scheduler.Scheduler, arg string) (any, string, error)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: takes(1, 1), ValidArgsFunction: firstOnly(complete),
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
			} else if a.json {
				return a.emit(record)
			}
			a.printf("%s\n", text)
			return nil
		},
	}
}

func pauseCommand(a *app) *cobra.Command {
	return a.steering("pause JOB", "Keep a job's schedule from firing, until resume", a.completeJobs(), func(s *scheduler.Scheduler, job string) (any, string, error) {
		return map[string]any{"job": job, "paused": true}, job + " is paused. A run under way goes on. Undo with: nightjar resume " + job, s.Jobs().Pause(job)
	})
}

func resumeCommand(a *app) *cobra.Command {
	return a.steering("resume JOB", "Let a paused job fire again", a.completeJobs(), func(s *scheduler.Scheduler, job string) (any, string, error) {
		err, text := s.Jobs().Resume(job), job+" is resumed."
		if info, broken := s.Jobs().Get(job); broken == nil && info.Next != nil {
			text += " Next: " + localTime(*info.Next)
		} else if broken == nil && !info.Enabled {
			text += " It is still disabled; set enabled: true in " + info.Job.File
		}
		return map[string]any{"job": job, "paused": false}, text, err
	})
}

func triggerCommand(a *app) *cobra.Command {
	return a.steering("trigger JOB", "Ask the daemon to run a job now", a.completeJobs(), func(s *scheduler.Scheduler, job string) (any, string, error) {
		run, err := s.Jobs().Trigger(job)
		if run.Status == jobs.Skipped {
			return run, job + " was skipped: " + run.Reason, err
		}
		return run, "The daemon has " + job + " as run " + run.ID + ". See it with: nightjar show " + shortID(run.ID), err
	})
}

func cancelCommand(a *app) *cobra.Command {
	return a.steering("cancel RUN", "Stop a run, in the daemon or in the foreground", a.completeRuns(jobs.Running, jobs.Queued), func(s *scheduler.Scheduler, id string) (any, string, error) {
		run, err := s.Runs().Cancel(id)
		if err == nil {
			run, err = s.Runs().Get(run.ID)
		}
		return run, "Run " + run.ID + " of " + run.Job + " is canceled.", err
	})
}

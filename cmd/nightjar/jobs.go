package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/scheduler"
)

func jobsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "jobs",
		Short: "List the jobs, with their next and last runs",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			all, err := s.Jobs().List()
			if err != nil {
				return err
			}

			if len(all) == 0 {
				a.hint("No jobs yet. Write one with: nightjar add \"weekdays at 8am\" \"PROMPT\"\nOr install an example: nightjar init --example crm-intake")
				return nil
			}
			if err := a.printJobs(all); err != nil {
				return err
			}

			for _, info := range all {
				if info.Error != "" {
					a.tell("error", info.Error)
				}
			}
			a.warnOfNoDaemon(s)
			return nil
		},
	}
}

func (a *app) warnOfNoDaemon(s *scheduler.Scheduler) {
	if !s.DaemonRunning() {
		a.tell("warn", "no daemon is running, so no schedule fires; start one with nightjar daemon, or nightjar service install")
	}
}

func (a *app) warnIfIdle(info scheduler.JobInfo) {
	if info.Paused {
		a.tell("warn", info.Name+" is paused, so it does not fire; undo that with nightjar resume "+info.Name)
	} else if !info.Enabled {
		a.tell("warn", info.Name+" is disabled, so it does not fire; set enabled: true in "+info.Job.File)
	}
}

// openAny opens the home for reading. One that does not exist yet reads as empty.
func (a *app) openAny() (*scheduler.Scheduler, error) {
	if _, err := os.Stat(a.start.Home); err != nil {
		return a.open(inspect)
	}
	return a.open(read)
}

func (a *app) printJobs(all []scheduler.JobInfo) error {
	if a.json {
		return emitEach(a, all)
	}

	t := a.newTable("JOB", "STATE", "NEXT", "LAST", "STATUS", "SCHEDULE")
	for _, info := range all {
		next := "-"
		if info.Next != nil {
			next = localTime(*info.Next)
		}
		last := "-"
		status := "-"
		if info.Last != nil {
			last = runTime(*info.Last)
			status = string(info.Last.Status)
		}
		t.add(info.Name, jobState(info), next, last, status, whenItRuns(info))
	}
	t.end()
	return nil
}

func jobState(info scheduler.JobInfo) string {
	switch {
	case info.Error != "":
		return "broken"
	case info.Paused:
		return "paused"
	case !info.Enabled:
		return "disabled"
	}
	return "on"
}

func whenItRuns(info scheduler.JobInfo) string {
	if info.Job == nil {
		return "-"
	}
	var ways []string
	if info.Words != "" {
		ways = append(ways, strings.TrimSuffix(info.Words+" ("+info.Timezone+")", " (Local)"))
	}
	if len(info.Job.After) > 0 {
		ways = append(ways, "after "+strings.Join(info.Job.After, " or "))
	}
	return cmp.Or(strings.Join(ways, ", and "), "on demand")
}

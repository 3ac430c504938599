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
		Use: "jobs", Short: "List the jobs, with their next and last runs", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			all, err := s.Jobs().List()
			if err != nil {
				return err
			} else if len(all) == 0 {
				a.hint("No jobs yet. Write one with: nightjar add \"weekdays at 8am\" \"PROMPT\"\nOr install an example: nightjar init --example crm-intake")
				return nil
			} else if !a.json {
				a.printJobs(all)
			} else if err := emitEach(a, all); err != nil {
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

// openAny opens the home to read, and takes one that is not there yet for empty.
func (a *app) openAny() (*scheduler.Scheduler, error) {
	if _, err := os.Stat(a.start.Home); err != nil {
		return a.open(inspect)
	}
	return a.open(read)
}

func (a *app) printJobs(all []scheduler.JobInfo) {
	var rows [][]string
	for _, info := range all {
		state, next, last, status := "on", "-", "-", "-"
		switch {
		case info.Error != "":
			state = "broken"
		case info.Paused:
			state = "paused"
		case !info.Enabled:
			state = "disabled"
		}
		if info.Next != nil {
			next = localTime(*info.Next)
		}
		if info.Last != nil {
			last, status = runTime(*info.Last), string(info.Last.Status)
		}
		rows = append(rows, []string{info.Name, state, next, last, status, whenItRuns(info)})
	}
	t := a.newTable("JOB", "STATE", "NEXT", "LAST", "STATUS", "SCHEDULE")
	for _, row := range rows {
		t.add(row...)
	}
	t.end()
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

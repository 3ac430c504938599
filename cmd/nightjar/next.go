package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// slotLayout shows the offset, since a wall time can come twice.
const slotLayout = "Mon 2006-01-02 15:04:05 -07:00"

func nextCommand(a *app) *cobra.Command {
	var tz, from string
	count := countFlag(5)
	cmd := &cobra.Command{
		Use:               "next JOB|SCHEDULE",
		Short:             "Show when a job or a schedule fires next",
		Example:           "  nightjar next crm-intake\n  nightjar next \"weekdays at 8:30am\"\n  nightjar next --tz Europe/Berlin --from 2027-03-27 -n 3 \"30 2 * * *\"",
		Args:              takes(1, anyNumber),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE: func(_ *cobra.Command, args []string) error {
			times, zone, err := a.scheduleOf(strings.Join(args, " "), tz)
			if err != nil {
				return err
			}
			at := time.Now()
			if from != "" {
				if at, err = timeIn(from, zone); err != nil {
					return usagef("--from %q is not a time; write one such as 2027-03-01, 2027-03-01T08:00 or 2027-03-01T08:00:00Z", from)
				}
			}

			a.hint("%s (%s)", times.Words(), times.Zone())
			for n := range int(count) {
				at = times.Next(at)
				if at.IsZero() && n == 0 {
					a.hint("Its time has passed, so it does not fire again.")
				}
				if at.IsZero() {
					break
				}

				if !a.json {
					a.printf("%s\n", at.In(zone).Format(slotLayout))
				} else if err := a.emit(map[string]time.Time{"at": at.In(zone)}); err != nil {
					return err
				}
			}
			return nil
		},
	}

	cmd.Flags().StringVar(&tz, "tz", "", "the `zone` to read a schedule in, and to show times in (default: the job's, or the settings')")
	cmd.Flags().StringVar(&from, "from", "", "show the times after this `time` (default: now)")
	cmd.Flags().VarP(&count, "count", "n", "show this many")
	return cmd
}

// scheduleOf returns the schedule of the job that text names, or else the one that
// it spells, and the zone to show it in.
func (a *app) scheduleOf(text, tz string) (times *schedule.Schedule, zone *time.Location, err error) {
	if zone, err = schedule.LoadZone(tz); err != nil {
		return nil, nil, usagef("--tz: %w", err)
	}
	var noJob error
	if jobs.CheckName(text) == nil {
		times, noJob = a.scheduleOfJob(text)
		if noJob != nil && !errors.Is(noJob, scheduler.ErrNotFound) {
			return nil, nil, noJob
		}
	}

	if times == nil {
		if tz == "" {
			if err := a.load(inspect); err != nil {
				return nil, nil, err
			}
			zone = a.config.Scheduler.Zone
		}
		if times, err = schedule.Parse(text, zone); err != nil {
			return nil, nil, usageError{errors.Join(noJob, err)}
		}
	}

	if tz == "" {
		zone = times.Zone()
	}
	return times, zone, nil
}

func (a *app) scheduleOfJob(name string) (*schedule.Schedule, error) {
	s, err := a.openAny()
	if err != nil {
		return nil, err
	}
	info, err := s.Jobs().Get(name)
	if err != nil {
		return nil, err
	}

	if info.Job.Times == nil {
		return nil, usagef("%s has no schedule: it runs %s; to give it one, add schedule: to %s", name, whenItRuns(info), info.Job.File)
	}
	a.warnIfIdle(info)
	return info.Job.Times, nil
}

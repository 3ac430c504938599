package dispatch

import (
	"maps"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// JobSet is a home's jobs as of one moment.
type JobSet struct {
	Jobs map[string]*jobs.Job
	// Broken names the jobs whose file cannot be read. They keep their place in
	// their schedule.
	Broken []string
	// Written says when each one-time job's file was written.
	Written map[string]time.Time

	readAt time.Time
}

// SetJobs replaces the jobs.
func (d *Dispatcher) SetJobs(set JobSet) {
	set.readAt = d.clock.Now()
	d.incoming.Store(&set)
	d.wake()
}

// adopt makes set the jobs that are dispatched.
func (d *Dispatcher) adopt(set *JobSet) error {
	groups := map[string]*group{}    // by schedule key
	schedules := map[string]string{} // each scheduled job's key
	for name, job := range set.Jobs {
		if job.Times == nil || !job.Enabled {
			continue
		}
		key := job.Times.Key()
		if groups[key] == nil {
			groups[key] = &group{times: job.Times, next: set.readAt} // due at once, to find what was missed
		}
		groups[key].jobs = append(groups[key].jobs, job)
		schedules[name] = key
	}

	err := d.cfg.Ledger.Commit(func(tx *ledger.Tx) error {
		d.storeSchedules(tx, set, schedules)
		return nil
	})
	if err != nil {
		return err
	}

	d.jobs = set.Jobs
	d.jobsReadAt = set.readAt
	d.groups = slices.Collect(maps.Values(groups))
	return nil
}

// storeSchedules records the schedules that were removed, added or changed.
func (d *Dispatcher) storeSchedules(tx *ledger.Tx, set *JobSet, schedules map[string]string) {
	stored := tx.Jobs()
	for name, state := range stored {
		removed := state.Schedule != "" && schedules[name] == "" && !slices.Contains(set.Broken, name)
		// In a cluster, a job that this node never had may be another node's.
		ours := set.Jobs[name] != nil || d.jobs[name] != nil || !d.cfg.Ledger.Clustered()
		if removed && ours {
			tx.SetSchedule(name, "", set.readAt)
		}
	}

	for name, key := range schedules {
		if stored[name].Schedule != key {
			tx.SetSchedule(name, key, d.scheduleStart(set, name, stored[name]))
		}
	}
}

// scheduleStart is the time after which a new or changed schedule owes its slots.
// That is now, except for a one-time job in a file that no daemon has seen yet:
// it has no later slot, so it is owed from when it was written.
func (d *Dispatcher) scheduleStart(set *JobSet, name string, state ledger.JobState) time.Time {
	written := set.Written[name]
	unseen := written.After(state.HandledTo) && written.After(d.jobsReadAt)
	if !unseen || written.After(set.readAt) {
		return set.readAt
	}
	if state.LastOK.After(written) && state.LastOK.Before(set.readAt) {
		return state.LastOK // a run by hand after its time has made up for it
	}
	return written
}

package dispatch

import (
	"fmt"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const (
	// grace is how late a slot may be seen, by a running daemon, and still be on time.
	grace = 30 * time.Second
	// maxCatchUp is how many missed slots `catch_up: all` runs: the newest.
	maxCatchUp = 50
	// maxCounted bounds the walk through a very long stretch of missed slots.
	maxCounted = 100_000
	// wrongClock is how far ahead the last handled slot may lie before we take it
	// that the clock was wrong then, and carry on from now.
	wrongClock = 3 * time.Hour
)

// stretch is the slots of a schedule that are due and have no record.
type stretch struct {
	first  time.Time
	newest []time.Time // up to maxCatchUp, oldest first
	count  int
	more   bool // there were too many to count
}

func slotsBetween(times *schedule.Schedule, from, to time.Time) (s stretch) {
	for slot := times.Next(from); !slot.IsZero() && !slot.After(to); slot = times.Next(slot) {
		s.count++
		if s.count == 1 {
			s.first = slot
		}
		s.newest = append(s.newest, slot)
		if len(s.newest) > maxCatchUp {
			s.newest = s.newest[1:]
		}

		// With too many to count, go on near the end: as far before it as the slots so far took.
		if leap := to.Add(-slot.Sub(s.first)); s.count == maxCounted && leap.After(slot) {
			slot = leap
			s.more = true
		}
	}
	return s
}

// firstJobs cuts the groups down to firstClaimSize jobs, and reports whether many more are left.
func firstJobs(due []*group) (head []*group, more bool) {
	total := 0
	for _, g := range due {
		if total < firstClaimSize {
			head = append(head, &group{times: g.times, jobs: g.jobs[:min(len(g.jobs), firstClaimSize-total)]})
		}
		total += len(g.jobs)
	}
	return head, total > 2*firstClaimSize
}

func (d *Dispatcher) commit(due []*group, now time.Time) error {
	return d.cfg.Ledger.Commit(func(tx *ledger.Tx) error {
		d.cfg.Reap(tx)
		d.resume(tx)
		d.cfg.Admission.Promote(tx, func(name string) bool { return d.jobs[name] != nil || d.cfg.Ledger.Clustered() && tx.Served(name) })
		d.claimAll(tx, due, now)
		d.queued = tx.NextDelayed()
		return nil
	})
}

func (d *Dispatcher) claimAll(tx *ledger.Tx, due []*group, now time.Time) {
	if len(due) == 0 {
		return
	}
	open := map[string][]ledger.Run{}
	for _, run := range tx.Open("") {
		open[run.Job] = append(open[run.Job], run)
	}
	for _, g := range due {
		stretches := map[time.Time]stretch{} // a group's jobs mostly stand at the same slot
		for _, job := range g.jobs {
			state := tx.Job(job.Name)
			if state.HandledTo.After(now.Add(wrongClock)) {
				tx.Handled(job.Name, now)
			}
			if state.Schedule != g.times.Key() {
				continue // another node has another file, and its schedule stands
			}
			s, known := stretches[state.HandledTo]
			if !known {
				s = slotsBetween(g.times, state.HandledTo, now)
				stretches[state.HandledTo] = s
			}
			if s.count > 0 {
				d.claim(tx, job, state.Paused, s, now, open[job.Name])
			}
		}
	}
}

// claim gives each slot of a stretch its record: a run, or a share in a skipped one.
func (d *Dispatcher) claim(tx *ledger.Tx, job *jobs.Job, paused bool, s stretch, now time.Time, open []ledger.Run) {
	last := s.newest[len(s.newest)-1]
	onTime := last.After(d.started) && now.Sub(last) <= grace
	slot := func(trigger string, at time.Time) ledger.NewRun {
		return ledger.NewRun{Job: job.Name, Trigger: trigger, Slot: true, ScheduledAt: at}
	}

	trigger := "catch_up"
	overlap := job.Overlap
	toRun := []time.Time{last}
	switch {
	case paused:
		toRun = nil
	case onTime && (s.count == 1 || job.CatchUp == "none"):
		trigger = "schedule"
	case job.CatchUp == "none":
		toRun = nil
	case job.CatchUp == "all":
		overlap = "queue"
		toRun = s.newest
	}

	if left := s.count - len(toRun); left > 0 {
		skipped := slot("schedule", s.first)
		if !paused || left > 1 {
			skipped.Missed = left
		}
		d.cfg.Admission.Skip(tx, skipped, missed(paused, left, s.more))
	}
	for _, at := range toRun {
		admitted, ok := d.cfg.Admission.Admit(tx, slot(trigger, at), overlap, open)
		if ok && len(toRun) > 1 {
			open = append(open, admitted)
		}
	}
	tx.Handled(job.Name, last)
}

func missed(paused bool, count int, more bool) string {
	switch {
	case paused && count == 1:
		return "paused"
	case paused:
		return fmt.Sprintf("paused for %d slots", count)
	case more:
		return fmt.Sprintf("missed more than %d slots", count)
	case count == 1:
		return "missed 1 slot"
	}
	return fmt.Sprintf("missed %d slots", count)
}

// SkipPaused gives a paused job's slots up to now their record.
func (a Admission) SkipPaused(tx *ledger.Tx, job *jobs.Job, state ledger.JobState) {
	if job.Times == nil || state.Schedule != job.Times.Key() {
		return
	}
	if s := slotsBetween(job.Times, state.HandledTo, tx.Now); s.count > 0 {
		a.Skip(tx, ledger.NewRun{Job: job.Name, Trigger: "schedule", Slot: true, ScheduledAt: s.first, Missed: s.count}, missed(true, s.count, s.more))
		tx.Handled(job.Name, s.newest[len(s.newest)-1])
	}
}

package scheduler

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/scheduler/internal/report"
)

// Report is the morning summary; docs/report.md gives its fields. Its methods Text
// and Markdown render it.
type Report = report.Report

// Night is a Report with a timeline of runs and the cost of the last days.
type Night = report.Night

// Vitals are the numbers that a monitor watches for one job.
type Vitals = report.Vitals

// Report sums up the runs that ended since a time, and what waits for a person now.
func (s *Scheduler) Report(since time.Time) (Report, error) { return sumUp(s, since, report.Build) }

// Night is Report, with the numbers for charts.
func (s *Scheduler) Night(since time.Time) (Night, error) { return sumUp(s, since, report.BuildNight) }

// Vitals returns each job's vitals, counting runs and findings since a time.
func (s *Scheduler) Vitals(since time.Time) ([]Vitals, error) {
	return sumUp(s, since, report.BuildVitals)
}

func sumUp[T any](s *Scheduler, since time.Time, build func(*ledger.Reader, report.Scope) T) (sum T, _ error) {
	c := s.catalog()
	scope := report.Scope{Since: since, Until: s.ledger.Clock().Now().In(s.Config().Zone), Jobs: make(map[string]*jobs.Job, len(c.Jobs)), Broken: c.Broken}
	if since.After(scope.Until) {
		return sum, errorf(ErrInvalid, "%s has not come yet; give a time in the past, or a duration such as 24h", since.Format(time.RFC3339))
	}
	for name, job := range c.Jobs {
		scope.Jobs[name] = job.Job
	}
	scope.Unrecorded = s.services.Peek().KilledRunNotices()
	return ledger.Read(s.ledger, func(r *ledger.Reader) T { return build(r, scope) })
}

// sendReport posts the report if its slot is due, and returns when the next one is.
func (d *daemon) sendReport() time.Time {
	times := d.Config().ReportSchedule
	if times == nil {
		return time.Time{}
	}
	// The slots' record is a row among the jobs, under a name that no job can have.
	// Each schedule has its own, so that a new one owes nothing.
	name := "/report " + times.Key()
	now := d.ledger.Clock().Now()
	state, err := ledger.Read(d.ledger, func(r *ledger.Reader) ledger.JobState { return r.Job(name) })
	due := times.Next(state.HandledTo)

	switch {
	case err != nil:
	case state.HandledTo.IsZero() || state.HandledTo.After(now.Add(24*time.Hour)): // new, or the clock was wrong
		err = d.claimReport(state, now, func(*ledger.Tx) {})
	case due.IsZero() || due.After(now):
		return due
	default:
		err = d.postReport(state, now)
	}
	if err != nil {
		d.journal.Fault("ledger_error", fmt.Errorf("the report waits: %w", err))
		return now.Add(10 * time.Second)
	}
	return times.Next(now)
}

// postReport covers the time since the last report, or a day for the first.
func (d *daemon) postReport(state ledger.JobState, now time.Time) error {
	since := state.HandledTo
	if state.LastOK.IsZero() {
		since = now.Add(-24 * time.Hour)
	}
	r, err := d.Report(since)
	if err != nil {
		return err
	}
	text := d.journal.Logs.Redact(r.Text(false))
	if link := d.services.Peek().Link("night"); link != "" {
		text += "\n" + link + "\n"
	}
	data, _ := json.Marshal(map[string]any{"since": r.Since, "until": r.Until, "attention": len(r.Attention)}) // nothing here can fail
	return d.claimReport(state, r.Until, func(tx *ledger.Tx) {
		tx.Succeeded(state.Name, "")
		for _, channel := range d.Config().ReportTo {
			draft := jobs.Draft{Kind: jobs.KindDelivery, Channel: channel, Subject: "Nightjar report: " + r.Headline(), Message: text, Data: data}
			d.outbox().Post(tx, journal.Ref{}, outbox.Proposal{Draft: draft})
		}
	})
}

// claimReport moves the record on and calls post, unless another node was first.
func (d *daemon) claimReport(seen ledger.JobState, to time.Time, post func(*ledger.Tx)) error {
	return d.ledger.Commit(func(tx *ledger.Tx) error {
		if tx.Job(seen.Name).HandledTo.Equal(seen.HandledTo) {
			tx.SetSchedule(seen.Name, "", to)
			post(tx)
		}
		return nil
	})
}

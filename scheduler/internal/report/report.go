// Package report sums up a stretch of the ledger for a person: first what needs
// them, then a line for each job.
package report

import (
	"maps"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Report is the morning summary.
type Report struct {
	Since     time.Time `json:"since"`
	Until     time.Time `json:"until"`
	Attention []Entry   `json:"attention"` // the most urgent first
	Jobs      []Line    `json:"jobs"`      // by name
	Total     Line      `json:"total"`
}

// Line is what one job did, or all.
type Line struct {
	Job      string                   `json:"job,omitempty"`
	Runs     int                      `json:"runs"`
	Statuses map[jobs.RunStatus]int   `json:"statuses"`
	Items    Items                    `json:"items"`
	Usage    jobs.Usage               `json:"usage"`
	Missed   int                      `json:"missed"` // slots
	Denied   int                      `json:"denied"` // calls
	Drafts   map[jobs.DraftStatus]int `json:"drafts"` // open now, however old
	Paused   bool                     `json:"paused"`
}

// Items counts what became of items.
type Items struct {
	Done   int `json:"done"`
	Failed int `json:"failed"`
	Parked int `json:"parked"` // now, however old
}

// Scope says what a report covers.
type Scope struct {
	Since, Until time.Time // shown in Until's zone
	Jobs         map[string]*jobs.Job
	Broken       map[string]error
	Unrecorded   []ledger.Notice // those that the ledger does not have yet
}

// Build makes the report.
func Build(r *ledger.Reader, s Scope) Report { return build(r, s, tally(r, s, 1)) }

// tally is the ledger's sums, and one more for each run that has not ended.
func tally(r *ledger.Reader, s Scope, columns int) []ledger.Tally {
	all := r.Tallies(s.Since, s.Until, columns)
	for _, run := range r.Open("") {
		t := ledger.Tally{
			Job: run.Job, Status: run.Status, Column: columns - 1, Runs: 1, Oldest: run.Seq, Newest: run.Seq, NewestID: run.ID,
			Denied: run.Denied, Done: run.Items.Done, Failed: run.Items.Failed, Input: run.Usage.InputTokens, Output: run.Usage.OutputTokens, Unpriced: 1,
		}
		if run.Usage.USD != nil {
			t.USD = *run.Usage.USD
			t.Unpriced = 0
		}
		if run.Stage == ledger.StageAside {
			t.Status = ledger.Aside
		} else if r.Orphaned(run) {
			t.Status = jobs.Interrupted
		}
		all = append(all, t)
	}
	return all
}

func build(r *ledger.Reader, s Scope, tallies []ledger.Tally) Report {
	rep := Report{Since: s.Since.In(s.Until.Location()), Until: s.Until, Jobs: []Line{}, Total: *newLine("")}
	lines := map[string]*Line{}
	states := r.Jobs()
	line := func(job string) *Line {
		if lines[job] == nil {
			lines[job] = newLine(job)
			lines[job].Paused = states[job].Paused
		}
		return lines[job]
	}
	for name := range s.Jobs {
		line(name)
	}
	for _, t := range tallies {
		line(t.Job).add(t)
		rep.Total.add(t)
	}

	drafts := r.DraftCounts()
	parked := r.ParkedItems()
	for _, c := range drafts {
		rep.Total.Drafts[jobs.DraftStatus(c.Kind)] += c.N
		if c.Job != "" {
			line(c.Job).Drafts[jobs.DraftStatus(c.Kind)] += c.N
		}
	}
	for _, c := range parked {
		line(c.Job).Items.Parked = c.N
		rep.Total.Items.Parked += c.N
	}
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		rep.Jobs = append(rep.Jobs, *lines[name])
	}
	rep.Attention = attention(r, s, states, tallies, append(drafts, parked...))
	return rep
}

func newLine(job string) *Line {
	return &Line{Job: job, Statuses: map[jobs.RunStatus]int{}, Usage: jobs.Usage{USD: new(0.0)}, Drafts: map[jobs.DraftStatus]int{
		jobs.DraftHeld: 0, jobs.DraftApproved: 0, jobs.DraftSending: 0, jobs.DraftFailed: 0, jobs.DraftUnknown: 0,
	}}
}

func (l *Line) add(t ledger.Tally) {
	l.Usage.InputTokens += t.Input
	l.Usage.OutputTokens += t.Output
	if t.Unpriced > 0 {
		l.Usage.USD = nil
	} else if l.Usage.USD != nil {
		*l.Usage.USD += t.USD
	}
	if t.Status != ledger.Aside {
		l.Runs += t.Runs
		l.Missed += t.Missed
		l.Denied += t.Denied
		l.Items.Done += t.Done
		l.Items.Failed += t.Failed
		l.Statuses[t.Status] += t.Runs
	}
}

package report

import (
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Night is a Report with the numbers behind the dashboard's charts.
type Night struct {
	Report
	Columns  int               `json:"columns"`  // equal parts of the span
	Timeline map[string][]Mark `json:"timeline"` // by job
	Days     []Day             `json:"days"`     // oldest first
}

// Mark is a job's runs that ended in one way within one column.
type Mark struct {
	Column int            `json:"column"`
	Status jobs.RunStatus `json:"status"`
	Runs   int            `json:"runs"`
	Run    string         `json:"run"` // the newest
}

// Day is what all jobs spent on one day. USD leaves out models with no price.
type Day struct {
	Day    string  `json:"day"`
	Tokens int64   `json:"tokens"`
	USD    float64 `json:"usd"`
}

const (
	days = 14
	// cells bounds a timeline: with more jobs, it has fewer columns.
	cells = 4800
)

// BuildNight makes the report and its charts in one pass over the runs.
func BuildNight(r *ledger.Reader, s Scope) Night {
	n := Night{Columns: min(max(cells/max(len(s.Jobs), 1), 6), 96), Timeline: map[string][]Mark{}}
	tallies := tally(r, s, n.Columns)
	n.Report = build(r, s, tallies)
	for _, t := range tallies {
		if t.Status != ledger.Aside {
			n.Timeline[t.Job] = append(n.Timeline[t.Job], Mark{t.Column, t.Status, t.Runs, t.NewestID})
		}
	}
	year, month, today := s.Until.Date()
	date := func(ago int) string {
		return time.Date(year, month, today-ago, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	spent := r.SpendByDay(date(days - 1))
	for ago := days - 1; ago >= 0; ago-- {
		n.Days = append(n.Days, Day{date(ago), spent[date(ago)].Tokens, spent[date(ago)].USD})
	}
	return n
}

// Vitals are the numbers that a monitor watches for one job.
type Vitals struct {
	Line
	LastOK   time.Time
	Lateness *time.Duration // of its last run for a slot, if it had one
	Findings map[string]int // accepted ones in the span, by severity
	Tokens   int64          // ever
	USD      float64        // ever
}

// BuildVitals returns each job's vitals, by name.
func BuildVitals(r *ledger.Reader, s Scope) []Vitals {
	states := r.Jobs()
	late := r.Lateness()
	spent := r.SpendByJob()
	findings := map[[2]string]int{}
	for _, c := range r.FindingCounts(s.Since) {
		findings[[2]string{c.Job, c.Kind}] = c.N
	}
	var all []Vitals
	for _, line := range Build(r, s).Jobs {
		v := Vitals{Line: line, LastOK: states[line.Job].LastOK, Findings: map[string]int{}, Tokens: spent[line.Job].Tokens, USD: spent[line.Job].USD}
		if by, known := late[line.Job]; known {
			v.Lateness = &by
		}
		for _, severity := range []string{"note", "caution", "blocker"} {
			v.Findings[severity] = findings[[2]string{line.Job, severity}]
		}
		all = append(all, v)
	}
	return all
}

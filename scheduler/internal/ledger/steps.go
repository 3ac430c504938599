package ledger

import (
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// AddStep appends a line to a run's transcript.
func (tx *Tx) AddStep(s jobs.Step) {
	tx.exec("INSERT INTO steps (run, item, at, kind, text, data) VALUES (?, ?, ?, ?, ?, ?)", s.Run, s.Item, s.At, s.Kind, s.Text, string(s.Data))
}

// StepQuery picks transcript lines, oldest first.
type StepQuery struct {
	Run, Item string
	Findings  bool // only findings; Run may then be empty
	Since     time.Time
	After     int64 // the seq of the last step seen
	Limit     int
}

// Steps lists the transcript lines that a query picks.
func (r *Reader) Steps(q StepQuery) []jobs.Step {
	var f filter
	f.when(q.Run != "", "run = ?", q.Run)
	f.when(q.Item != "", "item = ?", q.Item)
	f.when(q.Findings, "kind = 'finding'")
	f.when(!q.Since.IsZero(), "at >= ?", q.Since)
	f.when(q.After > 0, "seq > ?", q.After)
	query := "SELECT seq, run, item, at, kind, text, data FROM steps" + f.sql("seq", q.Limit)
	return list(r, func(scan func(...any)) (s jobs.Step) {
		var at int64
		var data []byte
		scan(&s.Seq, &s.Run, &s.Item, &at, &s.Kind, &s.Text, &data)
		if len(data) > 0 {
			s.Data = data
		}
		s.At = fromMicros(at)
		return s
	}, query, f.args...)
}

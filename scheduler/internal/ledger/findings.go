package ledger

import (
	"encoding/json"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// FindingQuery picks findings.
type FindingQuery struct {
	Job, Run, Verifier string
	Severity           []string
	All                bool // also reviews that found nothing or failed, and findings that were dropped
	Since              time.Time
	Before             int64 // the Seq of the last one seen
	Limit              int
}

// accepted is word for word the condition of the index steps_accepted.
const accepted = `kind = 'finding' AND data LIKE '%"accepted":true%'`

// Findings lists the steps that are findings, newest first.
func (r *Reader) Findings(q FindingQuery) []jobs.Step {
	var f filter
	f.when(q.All, "kind = 'finding'")
	f.when(!q.All, accepted)
	f.when(q.Run != "", "run = ?", q.Run)
	f.when(!q.Since.IsZero(), "at >= ?", q.Since)
	f.when(q.Before > 0, "(at, seq) < (SELECT at, seq FROM steps WHERE seq = ?)", q.Before)
	f.member("job", q.Job)
	f.member("verifier", q.Verifier)
	f.member("severity", q.Severity...)
	return r.findings(f, q.Limit)
}

func (r *Reader) findings(f filter, limit int) []jobs.Step {
	query := "SELECT seq, run, item, at, text, data FROM steps" + f.sql("at DESC, seq DESC", limit)
	return list(r, func(scan func(...any)) jobs.Step {
		var at int64
		s := jobs.Step{Kind: "finding"}
		scan(&s.Seq, &s.Run, &s.Item, &at, &s.Text, (*[]byte)(&s.Data))
		s.At = fromMicros(at)
		return s
	}, query, f.args...)
}

// member wants a step's data to have one of the values under a name. The two
// databases share no JSON function, and their LIKE differs on case. The text cannot
// match inside a JSON string, where quotes are escaped.
func (f *filter) member(name string, values ...string) {
	var condition string
	var args []any
	for _, value := range values {
		if value == "" {
			continue
		}
		quoted, _ := json.Marshal(value) // a string always encodes
		condition += " OR REPLACE(data, ?, '') <> data"
		args = append(args, `"`+name+`":`+string(quoted))
	}
	f.when(len(args) > 0, "(1 = 0"+condition+")", args...)
}

package ledger

import (
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// Aside stands for the status of a chat or a dry run in a Tally: they cost, but
// somebody saw how they ended.
const Aside jobs.RunStatus = "aside"

// Tally sums the runs of one job that ended in one way, in one column of time.
type Tally struct {
	Job            string
	Status         jobs.RunStatus
	Column         int
	Runs           int
	Oldest, Newest int64  // Seq
	NewestID       string // of the run
	Missed, Denied int
	Done, Failed   int // items
	Input, Output  int64
	USD            float64
	Unpriced       int
}

// Tallies sums the runs that ended in a span, which it cuts into equal columns.
func (r *Reader) Tallies(since, until time.Time, columns int) []Tally {
	width := (micros(until)-micros(since))/int64(columns) + 1
	return list(r, func(scan func(...any)) (t Tally) {
		scan(&t.Column, &t.Job, (*string)(&t.Status), &t.Runs, &t.Oldest, &t.Newest, &t.Missed, &t.Denied, &t.Done, &t.Failed, &t.Input, &t.Output, &t.USD, &t.Unpriced, &t.NewestID)
		return t
	}, `SELECT t.*, (SELECT id FROM runs WHERE seq = t.newest) FROM (
		SELECT (ended_at - ?) / ? AS col, job, CASE WHEN cause IN ('chat', 'dry_run', 'replay', 'undo') THEN 'aside' ELSE status END AS ending,
			COUNT(*) AS n, MIN(seq) AS oldest, MAX(seq) AS newest, SUM(CASE WHEN missed > 0 AND reason LIKE 'missed%' THEN missed ELSE 0 END) AS missed,
			SUM(denied) AS denied, SUM(done) AS done, SUM(failed) AS failed, SUM(input_tokens) AS input, SUM(output_tokens) AS output, SUM(usd) AS usd, SUM(unpriced) AS unpriced
		FROM runs WHERE ended_at >= ? AND ended_at <= ? GROUP BY 1, 2, 3) AS t`, since, width, max(micros(since), 1), until)
}

// Reason is why a run ended as it did.
func (r *Reader) Reason(run string) (reason string) {
	r.one("SELECT reason FROM runs WHERE id = ?", []any{run}, &reason)
	return reason
}

// GateSteps returns the item and data of the latest gate steps in a Tally's runs that had a call denied.
func (r *Reader) GateSteps(t Tally) []jobs.Step {
	read := func(scan func(...any)) jobs.Step {
		var s jobs.Step
		scan(&s.Item, (*[]byte)(&s.Data))
		return s
	}
	return list(r, read, `SELECT item, data FROM steps WHERE kind = 'gate' AND data LIKE '%"decision":"deny"%' AND run IN (
		SELECT id FROM runs WHERE job = ? AND seq >= ? AND seq <= ? AND status = ? AND denied > 0 ORDER BY seq DESC LIMIT 20)
		ORDER BY seq + 0 DESC LIMIT 200`, t.Job, t.Oldest, t.Newest, string(t.Status))
}

// Count is how many things of one kind a job has.
type Count struct {
	Job, Kind string
	N         int
}

func scanCount(scan func(...any)) (c Count) {
	scan(&c.Job, &c.Kind, &c.N)
	return c
}

// ParkedItems counts the items that are out of attempts.
func (r *Reader) ParkedItems() []Count {
	return list(r, scanCount, "SELECT job, 'parked', COUNT(*) FROM items WHERE status = 'failed' AND failures >= ? GROUP BY job", jobs.ItemAttempts)
}

// FindingCounts counts the accepted findings since a time, by severity. The patterns
// cannot match inside a JSON string, where quotes are escaped.
func (r *Reader) FindingCounts(since time.Time) []Count {
	return list(r, scanCount, `SELECT runs.job, CASE WHEN data LIKE '%"severity":"blocker"%' THEN 'blocker' WHEN data LIKE '%"severity":"caution"%' THEN 'caution' ELSE 'note' END, COUNT(*)
		FROM steps JOIN runs ON runs.id = steps.run WHERE kind = 'finding' AND at >= ? AND data LIKE '%"accepted":true%' GROUP BY 1, 2`, since)
}

// Lateness is how long after its slot each job's last run on schedule began.
// It looks at a job's last hundred runs.
func (r *Reader) Lateness() map[string]time.Duration {
	late := map[string]time.Duration{}
	r.each(`SELECT job, started_at - scheduled_at FROM runs WHERE seq IN (SELECT (
		SELECT MAX(seq) FROM (SELECT seq, slot, status FROM runs WHERE job = jobs.name ORDER BY seq DESC LIMIT 100) AS latest
		WHERE slot IS NOT NULL AND status NOT IN ('skipped', 'queued')) FROM jobs)`, nil, func(scan func(...any)) bool {
		var job string
		var us int64
		scan(&job, &us)
		late[job] = time.Duration(us) * time.Microsecond
		return true
	})
	return late
}

// SpendByDay is what all jobs spent on each day from one on, by date.
func (r *Reader) SpendByDay(from string) map[string]Cost {
	return r.spend("SELECT day, SUM(tokens), SUM(usd) FROM spend WHERE day >= ? GROUP BY day", from)
}

// SpendByJob is what each job has ever spent.
func (r *Reader) SpendByJob() map[string]Cost {
	return r.spend("SELECT job, SUM(tokens), SUM(usd) FROM spend GROUP BY job")
}

func (r *Reader) spend(query string, args ...any) map[string]Cost {
	costs := map[string]Cost{}
	r.each(query, args, func(scan func(...any)) bool {
		var key string
		var c Cost
		scan(&key, &c.Tokens, &c.USD)
		costs[key] = c
		return true
	})
	return costs
}

// Marks are the newest Seq in each table that grows. Writes are serial, so no
// row with a lower one is committed later.
type Marks struct{ Run, Step, Draft int64 } // Draft is that of the drafts' events

// Marks returns how far the ledger has come.
func (r *Reader) Marks() (m Marks) {
	r.one("SELECT COALESCE((SELECT MAX(seq) FROM runs), 0), COALESCE((SELECT MAX(seq) FROM steps), 0), COALESCE((SELECT MAX(seq) FROM draft_events), 0)", nil, &m.Run, &m.Step, &m.Draft)
	return m
}

// RunsAfter lists the first runs that were recorded after a Seq.
func (r *Reader) RunsAfter(seq int64, limit int) []Run {
	return list(r, scanRun, "SELECT "+runColumns+" FROM runs WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit)
}

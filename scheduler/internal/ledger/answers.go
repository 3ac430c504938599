package ledger

import "time"

// This file finds what a job knew and answered in the past, for a replay.

// Answered names an item, and when it was last done.
type Answered struct {
	Key string
	At  time.Time
}

// AnsweredItems lists a job's items that were done from an input, latest first. With a
// verdict, it lists only those that have such a draft. A limit of 0 is none.
func (r *Reader) AnsweredItems(job string, verdict Verdict, limit int) []Answered {
	var f filter
	f.when(true, "job = ? AND answered_at > 0 AND input <> '{}'", job)
	f.when(verdict != "", "key IN (SELECT item FROM drafts WHERE job = ? AND verdict = ?)", job, string(verdict))
	query := "SELECT key, answered_at FROM items" + f.sql("answered_at DESC, seq DESC", limit)

	return list(r, func(scan func(...any)) Answered {
		var a Answered
		var at int64
		scan(&a.Key, &at)
		a.At = fromMicros(at)
		return a
	}, query, f.args...)
}

// RejectedResult is the result that a rejected draft was made from, if that is known.
func (r *Reader) RejectedResult(draft string) []byte {
	var result []byte
	r.one("SELECT rejected_result FROM drafts WHERE id = ?", []any{draft}, &result)
	return result
}

// ScriptOutput is what a run's script printed, while the run is kept.
func (r *Reader) ScriptOutput(run string) (output string, found bool) {
	// Its stderr has data. Both come before the first item's steps.
	found = r.one(`SELECT text FROM (SELECT kind, text, data FROM steps WHERE run = ? ORDER BY seq LIMIT 20) AS opening
		WHERE kind = 'script' AND data = '' LIMIT 1`, []any{run}, &output)
	return output, found
}

// LastOKBefore returns a job's last ordinary run that ended ok before a time.
func (r *Reader) LastOKBefore(job string, at time.Time) (Run, bool) {
	return first(list(r, scanRun, "SELECT "+runColumns+` FROM runs WHERE job = ? AND status = 'ok' AND ended_at + 0 < ?
		AND cause NOT IN ('chat', 'dry_run', 'replay', 'undo', 'redo') ORDER BY seq DESC LIMIT 1`, job, at))
}

package ledger

import (
	"strings"
	"time"
	"unicode"

	"github.com/nightjar-cron/nightjar/jobs"
)

// Stats are counted as things happen, and not from the runs and drafts afterwards.
// Retention prunes rejected drafts and keeps sent ones, so a count of what is left
// would make every old version look perfect.

// Verdict is what people made of a draft. The table stats has a column for each.
type Verdict string

// The verdicts. A draft that no person is meant to judge, such as an alert, has none.
const (
	Undecided  Verdict = "waiting"
	Approved   Verdict = "approved" // as it was written
	Edited     Verdict = "edited"   // and not rejected
	Rejected   Verdict = "rejected"
	Unreviewed Verdict = "unreviewed" // it needed no approval, or ended before anyone decided
)

// Review is a draft's verdict, with what came with it.
type Review struct {
	Verdict Verdict
	Note    string
	Waited  time.Duration // until a person first decided; zero if nobody has
}

// SetVersion records the version of a run's job. If counted, the run's items, cost and
// drafts will count in that version's stats.
func (tx *Tx) SetVersion(run Run, version string, counted bool) {
	var row int64
	if counted {
		tx.one(`INSERT INTO stats (job, version, hour, first_at, last_at) VALUES (?, ?, ?, ?, ?)
			ON CONFLICT (job, version, hour) DO UPDATE SET last_at = excluded.last_at RETURNING seq`,
			[]any{run.Job, version, tx.Now.Unix() / 3600, tx.Now, tx.Now}, &row)
	}
	tx.exec("UPDATE runs SET version = ?, stats_row = ? WHERE id = ?", version, row, run.ID)
}

// countRun adds a run that has just ended to its version's stats.
func (tx *Tx) countRun(run Run) {
	if run.statsRow == 0 {
		return
	}
	items := run.Items.Done
	if run.Items == (jobs.ItemCounts{}) && (run.Status == jobs.OK || run.Status == jobs.Flagged) {
		items = 1 // a job with no input
	}
	usd := 0.0
	if run.Usage.USD != nil {
		usd = *run.Usage.USD
	}

	tx.exec(`UPDATE stats SET items = items + ?, input_tokens = input_tokens + ?, output_tokens = output_tokens + ?,
		usd = usd + ?, unpriced = unpriced + ? WHERE seq = ?`,
		items, run.Usage.InputTokens, run.Usage.OutputTokens, usd, run.Usage.USD == nil, run.statsRow)
}

// Review returns how a draft has been judged so far.
func (r *Reader) Review(draft string) Review {
	var review Review
	var waited int64
	r.one("SELECT verdict, verdict_note, waited FROM drafts WHERE id = ?", []any{draft}, (*string)(&review.Verdict), &review.Note, &waited)
	review.Waited = time.Duration(waited) * time.Millisecond
	return review
}

// StartReview gives a new draft its first verdict, and counts it for its run's version.
func (tx *Tx) StartReview(d Draft, verdict Verdict) {
	var row int64
	tx.one("UPDATE drafts SET verdict = ?, stats_row = COALESCE((SELECT stats_row FROM runs WHERE id = ?), 0) WHERE id = ? RETURNING stats_row",
		[]any{string(verdict), d.Run, d.ID}, &row)
	tx.countReview(row, Review{Verdict: verdict}, 1)
}

// ChangeReview moves a draft from one review to another, in the stats too.
func (tx *Tx) ChangeReview(d Draft, from, to Review) {
	var row int64
	tx.one("UPDATE drafts SET verdict = ?, verdict_note = ?, waited = ? WHERE id = ? RETURNING stats_row",
		[]any{string(to.Verdict), to.Note, to.Waited.Milliseconds(), d.ID}, &row)
	tx.countReview(row, from, -1)
	tx.countReview(row, to, 1)

	if to.Verdict == Rejected {
		tx.exec("UPDATE drafts SET rejected_result = COALESCE((SELECT result FROM items WHERE job = ? AND key = ? AND answered_at = ?), rejected_result) WHERE id = ?",
			d.Job, d.Item, d.CreatedAt, d.ID)
	}
}

// countReview adds a review to a row of stats, or with a sign of -1 takes it out.
func (tx *Tx) countReview(row int64, review Review, sign int64) {
	if row == 0 {
		return
	}
	waited := review.Waited.Milliseconds()
	column := string(review.Verdict)
	tx.exec("UPDATE stats SET "+column+" = "+column+" + ?, timed = timed + ?, waited = waited + ? WHERE seq = ?", sign, sign*min(waited, 1), sign*waited, row)

	text := reasonText(review.Note)
	if review.Verdict == Rejected && text != "" {
		tx.exec(`INSERT INTO stats_reasons (stats_row, gist, text, drafts) VALUES (?, ?, ?, ?)
			ON CONFLICT (stats_row, gist) DO UPDATE SET drafts = stats_reasons.drafts + excluded.drafts`, row, gistOf(text), text, sign)
	}
}

// reasonText is the start of a note, on one line.
func reasonText(note string) string {
	const maxLetters = 120
	letters := []rune(strings.Join(strings.Fields(note), " "))
	return string(letters[:min(len(letters), maxLetters)])
}

// gistOf makes "Too long." and "too long" one reason.
func gistOf(text string) string {
	separates := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), separates), " ")
}

// CountSent counts a draft that has left.
func (tx *Tx) CountSent(draft string) {
	tx.exec("UPDATE stats SET sent = sent + 1 WHERE seq = (SELECT stats_row FROM drafts WHERE id = ?)", draft)
}

// CountReply counts the first reply to a draft.
func (tx *Tx) CountReply(draft string) {
	tx.exec("UPDATE stats SET replies = replies + 1 WHERE seq = (SELECT stats_row FROM drafts WHERE id = ?)", draft)
}

// Totals is what one version of a job has done.
type Totals struct {
	Version         string
	FirstAt, LastAt time.Time
	Items           int
	Usage           jobs.Usage

	Waiting, Approved, Edited, Rejected, Unreviewed int
	Sent, Replies                                   int

	Timed        int   // decisions
	WaitedMillis int64 // for all of those
}

// Totals sums a job's stats for each version that has done something since a time, oldest first.
func (r *Reader) Totals(job string, since time.Time) []Totals {
	read := func(scan func(...any)) Totals {
		var t Totals
		var first, last, unpriced int64
		var usd float64
		scan(&t.Version, &first, &last, &t.Items, &t.Usage.InputTokens, &t.Usage.OutputTokens, &usd, &unpriced,
			&t.Waiting, &t.Approved, &t.Edited, &t.Rejected, &t.Unreviewed, &t.Sent, &t.Replies, &t.Timed, &t.WaitedMillis)

		t.FirstAt = fromMicros(first)
		t.LastAt = fromMicros(last)
		if unpriced == 0 {
			t.Usage.USD = &usd
		}
		return t
	}
	return list(r, read, `SELECT version, MIN(first_at), MAX(last_at), SUM(items), SUM(input_tokens), SUM(output_tokens), SUM(usd), SUM(unpriced),
		SUM(waiting), SUM(approved), SUM(edited), SUM(rejected), SUM(unreviewed), SUM(sent), SUM(replies), SUM(timed), SUM(waited)
		FROM stats WHERE job = ? AND last_at >= ? AND items + input_tokens + waiting + approved + edited + rejected + unreviewed > 0
		GROUP BY version ORDER BY 2`, job, since)
}

// Reason is why some drafts of a version were rejected.
type Reason struct {
	Version, Text string
	Drafts        int
}

// Reasons lists the most usual reasons of each of a job's versions, most usual first.
func (r *Reader) Reasons(job string, since time.Time, each int) []Reason {
	read := func(scan func(...any)) Reason {
		var reason Reason
		scan(&reason.Version, &reason.Text, &reason.Drafts)
		return reason
	}
	return list(r, read, `SELECT version, text, drafts FROM (
		SELECT version, MIN(text) AS text, SUM(drafts) AS drafts, ROW_NUMBER() OVER (PARTITION BY version ORDER BY SUM(drafts) DESC, MAX(seq) DESC, gist) AS place
		FROM stats JOIN stats_reasons ON stats_row = seq WHERE job = ? AND last_at >= ? AND drafts > 0 GROUP BY version, gist) AS ranked
		WHERE place <= ? ORDER BY place`, job, since, each)
}

package ledger

import (
	"encoding/json"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

const draftColumns = "id, kind, job, run, item, channel, recipient, subject, message, data, in_reply_to, finding, status, reason, created_at, expires_at, attempts, untraced"

const (
	expiredReason = "nobody decided in time"
	diedSending   = "Nightjar stopped while sending it"
)

// scanDraft shows a held draft as expired from the moment it is, without a write.
func scanDraft(scan func(...any)) (d jobs.Draft) {
	var data, untraced []byte
	var created, expires int64
	scan(&d.ID, &d.Kind, &d.Job, &d.Run, &d.Item, &d.Channel, &d.To, &d.Subject, &d.Message, &data, &d.InReplyTo, &d.Finding,
		(*string)(&d.Status), &d.Reason, &created, &expires, &d.Attempts, &untraced)
	_ = json.Unmarshal(untraced, &d.Untraced) // we wrote it
	if len(data) > 0 {
		d.Data = data
	}
	d.CreatedAt, d.ExpiresAt = fromMicros(created), fromMicros(expires)
	if d.Status == jobs.DraftHeld && time.Now().After(d.ExpiresAt) {
		d.Status, d.Reason = jobs.DraftExpired, expiredReason
	}
	return d
}

// DraftQuery picks drafts, oldest first.
type DraftQuery struct {
	Job, Run, Item string
	Prefix         string // of the id
	Status         []jobs.DraftStatus
	After          string // the id of the last draft seen, for paging
	Limit          int
}

// Drafts lists the drafts that a query picks.
func (r *Reader) Drafts(q DraftQuery) []jobs.Draft {
	var f filter
	f.prefix(q.Prefix)
	f.when(q.Job != "", "job = ?", q.Job)
	f.when(q.Run != "", "run = ?", q.Run)
	f.when(q.Item != "", "item = ?", q.Item)
	f.when(q.After != "", "seq > (SELECT seq FROM drafts WHERE id = ?)", q.After)
	stored := q.Status
	for _, status := range q.Status {
		if status == jobs.DraftExpired {
			stored = append(stored[:len(stored):len(stored)], jobs.DraftHeld)
		}
	}
	oneOf(&f, "status", stored)
	if len(q.Status) > 0 {
		shown := filter{}
		oneOf(&shown, "CASE WHEN status = 'held' AND expires_at < ? THEN 'expired' ELSE status END", q.Status)
		f.when(true, shown.conditions[0], append([]any{time.Now()}, shown.args...)...)
	}
	query := "SELECT " + draftColumns + " FROM drafts" + f.sql("seq", q.Limit)
	return list(r, scanDraft, query, f.args...)
}

// ShownDrafts is Drafts, with those that a dead process was sending as the
// unknown that the next writer will make them.
func (r *Reader) ShownDrafts(q DraftQuery) []jobs.Draft {
	drafts := r.Drafts(q)
	for i, d := range drafts {
		var owner string
		if d.Status == jobs.DraftSending && r.one("SELECT owner FROM drafts WHERE id = ? AND status = 'sending'", []any{d.ID}, &owner) && !r.l.backend.alive(r, owner) {
			drafts[i].Status, drafts[i].Reason = jobs.DraftUnknown, diedSending
		}
	}
	return drafts
}

// Draft returns the draft with this id.
func (r *Reader) Draft(id string) (jobs.Draft, bool) {
	return first(list(r, scanDraft, "SELECT "+draftColumns+" FROM drafts WHERE id = ?", id))
}

// AddDraft puts a draft into the outbox.
func (tx *Tx) AddDraft(d jobs.Draft) {
	tx.exec("INSERT INTO drafts ("+draftColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?)",
		d.ID, d.Kind, d.Job, d.Run, d.Item, d.Channel, d.To, d.Subject, d.Message, string(d.Data), d.InReplyTo, d.Finding,
		string(d.Status), d.Reason, d.CreatedAt, d.ExpiresAt, jsonList(d.Untraced))
	if d.Kind == jobs.KindMessage || d.Kind == jobs.KindCall {
		tx.exec("UPDATE runs SET drafts = drafts + 1 WHERE id = ?", d.Run)
	}
	tx.wake = tx.wake || d.Status == jobs.DraftApproved
}

// Decide records a person's decision on a draft, and gives it fresh attempts.
func (tx *Tx) Decide(id string, status jobs.DraftStatus, reason string) {
	tx.exec("UPDATE drafts SET status = ?, reason = ?, attempts = 0, next_at = 0, owner = '' WHERE id = ?", string(status), reason, id)
	tx.wake = tx.wake || status == jobs.DraftApproved
}

// EditDraft replaces a draft's content. It is then held, whatever it was.
func (tx *Tx) EditDraft(d jobs.Draft) {
	tx.exec("UPDATE drafts SET recipient = ?, subject = ?, message = ?, data = ?, expires_at = ?, untraced = ?, status = 'held', reason = '' WHERE id = ?",
		d.To, d.Subject, d.Message, string(d.Data), d.ExpiresAt, jsonList(d.Untraced), d.ID)
}

// Waiting returns, for each channel with approved drafts, when the first may go.
func (r *Reader) Waiting() map[string]time.Time {
	waiting := map[string]time.Time{}
	r.each("SELECT channel, MIN(next_at) FROM drafts WHERE status = 'approved' GROUP BY channel", nil, func(scan func(...any)) bool {
		var channel string
		var next int64
		scan(&channel, &next)
		waiting[channel] = fromMicros(next)
		return true
	})
	return waiting
}

// ClaimDraft marks a channel's next approved draft as being sent by this process.
// With a rate (count above 0), a channel that has had its share makes its drafts wait.
func (tx *Tx) ClaimDraft(channel string, count int, window time.Duration) (jobs.Draft, bool) {
	var tried int64
	if count > 0 && tx.one("SELECT tried_at FROM drafts WHERE channel = ? AND tried_at > 0 AND tried_at > ? ORDER BY tried_at DESC LIMIT 1 OFFSET ?",
		[]any{channel, tx.Now.Add(-window), count - 1}, &tried) {
		// No longer than a minute, since the operator may raise the rate.
		tx.Postpone(channel, tx.Now.Add(min(fromMicros(tried).Add(window).Sub(tx.Now), time.Minute)))
		return jobs.Draft{}, false
	}
	return first(list(&tx.Reader, scanDraft, `UPDATE drafts SET status = 'sending', owner = ?, attempts = attempts + 1, tried_at = ?
		WHERE seq = (SELECT seq FROM drafts WHERE status = 'approved' AND channel = ? AND next_at <= ? ORDER BY next_at, seq LIMIT 1) RETURNING `+draftColumns,
		tx.l.self, tx.Now, channel, tx.Now))
}

// Postpone makes all of a channel's approved drafts wait.
func (tx *Tx) Postpone(channel string, until time.Time) {
	tx.exec("UPDATE drafts SET next_at = ? WHERE status = 'approved' AND channel = ? AND next_at < ?", until, channel, until)
}

// EndSend records how a try ended; a draft that stays approved goes again at next.
// Only news that it was sent may still correct an `unknown`.
func (tx *Tx) EndSend(id string, status jobs.DraftStatus, reason string, next time.Time) bool {
	return tx.exec("UPDATE drafts SET status = ?, reason = ?, next_at = ? WHERE id = ? AND owner = ? AND (status = 'sending' OR status = 'unknown' AND ? = 1)",
		string(status), reason, next, id, tx.l.self, status == jobs.DraftSent) > 0
}

func jsonList(texts []string) string {
	encoded, _ := json.Marshal(append([]string{}, texts...)) // only strings
	return string(encoded)
}

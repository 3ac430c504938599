package ledger

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// This file only stores drafts. The package outbox decides every change to one.

// Draft is a draft's record, with what the outbox needs to know.
type Draft struct {
	jobs.Draft
	Seq      int64
	Owner    string    // the process that made the latest try
	RetryAt  time.Time // when a try that failed is repeated
	Doubtful bool      // some try may have arrived
	Entry    int       // the entry of result.send that made it, from 1
	Facts    Facts     // as they stood when it was approved, or else written

	RemindAfter time.Duration // zero if no reminder follows it
	RemindAt    time.Time     // set from its sending until a reminder or a reply
}

// DueAt is the earliest time that the draft itself allows for its next try.
func (d Draft) DueAt() time.Time {
	if d.SendAt != nil && d.SendAt.After(d.RetryAt) {
		return *d.SendAt
	}
	return d.RetryAt
}

const draftColumns = `seq, id, kind, job, run, item, channel, recipient, subject, message, data, in_reply_to, thread, finding,
	status, reason, created_at, expires_at, attempts, untraced, send_at, sent_at, receipt, owner, retry_at, doubtful,
	entry, replaces, replaced_by, item_revision, contact_revision, reminder, remind_after, remind_at, replied_at`

func scanDraft(scan func(...any)) Draft {
	var d Draft
	var data []byte
	var thread, untraced string
	var created, expires, send, sent, retry, remind, replied int64
	scan(&d.Seq, &d.ID, &d.Kind, &d.Job, &d.Run, &d.Item, &d.Channel, &d.To, &d.Subject, &d.Message, &data, &d.InReplyTo, &thread, &d.Finding,
		(*string)(&d.Status), &d.Reason, &created, &expires, &d.Attempts, &untraced, &send, &sent, &d.Receipt, &d.Owner, &retry, &d.Doubtful,
		&d.Entry, &d.Replaces, &d.ReplacedBy, &d.Facts.Item, &d.Facts.Contact, &d.Reminder, (*int64)(&d.RemindAfter), &remind, &replied)

	if len(data) > 0 {
		d.Data = data
	}
	d.References = fromJSONList(thread)
	d.Untraced = fromJSONList(untraced)
	d.CreatedAt = fromMicros(created)
	d.ExpiresAt = fromMicros(expires)
	d.SendAt = optional(send)
	d.SentAt = optional(sent)
	d.RepliedAt = optional(replied)
	d.RetryAt = fromMicros(retry)
	d.RemindAt = fromMicros(remind)
	return d
}

// DraftQuery picks drafts, oldest first.
type DraftQuery struct {
	Job, Run, Item string
	Jobs, IDs      []string // any of these, if there are some
	Contact        string   // of its item, with Job
	Channel        string
	Prefix         string             // of the id
	Status         []jobs.DraftStatus // a held draft counts as expired from the moment it is overdue
	After          string             // the id of the last draft seen, for paging
	Limit          int
}

// Drafts lists the drafts that a query picks, as they are stored.
func (r *Reader) Drafts(q DraftQuery) []Draft {
	f := r.draftFilter(q)
	query := "SELECT " + draftColumns + " FROM drafts" + f.sql("seq", q.Limit)
	return list(r, scanDraft, query, f.args...)
}

// openDraft is word for word the condition of the index drafts_open.
const openDraft = "status NOT IN ('sent', 'rejected', 'expired')"

// draftFilter steers the planner, which does not know that nearly all drafts were sent and
// that most belong to one job. It uses no index for a column with an empty text appended.
func (r *Reader) draftFilter(q DraftQuery) filter {
	settled := func(s jobs.DraftStatus) bool {
		return s == jobs.DraftSent || s == jobs.DraftRejected || s == jobs.DraftExpired
	}
	held := slices.Contains(q.Status, jobs.DraftHeld)
	ofItems := q.Item != "" || q.Contact != ""
	few := ofItems || q.Run != "" || q.Prefix != "" || len(q.IDs) > 0
	manyOpen := !few && held && !slices.ContainsFunc(q.Status, settled)

	job := "job"
	if !ofItems && (few || len(q.Status) > 0) {
		job = "job || ''"
	}
	status := "status"
	if few || manyOpen {
		status = "status || ''"
	}

	var f filter
	f.when(manyOpen, openDraft)
	oneOf(&f, "id", q.IDs)
	oneOf(&f, job, q.Jobs)
	f.prefix(q.Prefix)
	f.when(q.Job != "", job+" = ?", q.Job)
	f.when(q.Run != "", "run = ?", q.Run)
	f.when(q.Item != "", "item = ?", q.Item)
	f.when(q.Contact != "", "item IN (SELECT key FROM items WHERE job = ? AND contact <> '' AND contact = ?)", q.Job, q.Contact)
	f.when(q.Channel != "", "channel = ?", q.Channel)
	f.when(q.After != "", "seq > (SELECT seq FROM drafts WHERE id = ?)", q.After)

	expired := slices.Contains(q.Status, jobs.DraftExpired)
	if expired {
		q.Status = append(slices.Clip(q.Status), jobs.DraftHeld)
	}
	oneOf(&f, status, q.Status)
	f.when(held && !expired, "(status <> 'held' OR expires_at >= ?)", r.Now)
	f.when(expired && !held, "(status <> 'held' OR expires_at < ?)", r.Now)
	return f
}

// Draft returns the draft with this id.
func (r *Reader) Draft(id string) (Draft, bool) {
	return first(list(r, scanDraft, "SELECT "+draftColumns+" FROM drafts WHERE id = ?", id))
}

// DraftByReceipt returns the latest draft that a channel sent with this receipt.
func (r *Reader) DraftByReceipt(channel, receipt string) (Draft, bool) {
	return first(list(r, scanDraft, "SELECT "+draftColumns+" FROM drafts WHERE status = 'sent' AND channel = ? AND receipt = ? ORDER BY sent_at DESC LIMIT 1", channel, receipt))
}

// OverdueDrafts lists held drafts that are past their expiry.
func (r *Reader) OverdueDrafts(limit int) []Draft {
	return list(r, scanDraft, "SELECT "+draftColumns+" FROM drafts WHERE status || '' = 'held' AND expires_at < ? LIMIT ?", r.Now, limit)
}

// DueReminders lists a job's sent drafts whose time for a reminder has come.
func (r *Reader) DueReminders(job string) []Draft {
	return list(r, scanDraft, "SELECT "+draftColumns+" FROM drafts WHERE job = ? AND remind_at > 0 AND remind_at <= ? ORDER BY remind_at", job, r.Now)
}

// HasDrafts reports whether a job has ever had a draft for an item.
func (r *Reader) HasDrafts(job string) bool {
	return r.exists("SELECT 1 FROM drafts WHERE job = ? AND item > ''", job)
}

// DraftCounts counts the drafts that are held, approved, failed or unknown, by job and status.
// One whose sender died counts as the unknown that the next writer will make it.
func (r *Reader) DraftCounts() []Count {
	counts := list(r, scanCount, `SELECT job, status || '', COUNT(*) FROM drafts WHERE `+openDraft+` AND status <> 'sending'
		AND (status <> 'held' OR expires_at >= ?) GROUP BY 2, 1`, r.Now)

	for _, d := range r.Drafts(DraftQuery{Status: []jobs.DraftStatus{jobs.DraftSending}}) {
		if !r.Alive(d.Owner) {
			counts = append(counts, Count{Job: d.Job, Kind: string(jobs.DraftUnknown), N: 1})
		}
	}
	return counts
}

// UndecidedCounts counts, by job, the drafts that expired since a time because nobody decided.
func (r *Reader) UndecidedCounts(since time.Time, reason string) []Count {
	return list(r, scanCount, `SELECT job, 'expired', COUNT(*) FROM drafts WHERE status IN ('held', 'expired') AND (status = 'held' OR reason = ?)
		AND expires_at >= ? AND expires_at < ? GROUP BY job`, reason, since, r.Now)
}

// AddDraft stores what never changes about a new draft. UpdateDraft stores the rest.
func (tx *Tx) AddDraft(d Draft) {
	tx.exec(`INSERT INTO drafts (id, kind, job, run, item, channel, in_reply_to, thread, finding, created_at, entry, replaces, reminder, remind_after,
		recipient, subject, message, data, status, reason, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '', '', '', '', '', '', 0)`,
		d.ID, d.Kind, d.Job, d.Run, d.Item, d.Channel, d.InReplyTo, jsonList(d.References), d.Finding, d.CreatedAt, d.Entry, d.Replaces, d.Reminder, int64(d.RemindAfter))
	tx.exec("INSERT INTO channels (name) VALUES (?) ON CONFLICT DO NOTHING", d.Channel)
	if d.Kind == jobs.KindMessage || d.Kind == jobs.KindCall {
		tx.exec("UPDATE runs SET drafts = drafts + 1 WHERE id = ?", d.Run)
	}
}

// UpdateDraft stores all that can change about a draft.
func (tx *Tx) UpdateDraft(d Draft) {
	tx.exec(`UPDATE drafts SET recipient = ?, subject = ?, message = ?, data = ?, untraced = ?, status = ?, reason = ?, expires_at = ?,
		attempts = ?, send_at = ?, sent_at = ?, receipt = ?, owner = ?, retry_at = ?, due_at = ?, queue = ?, doubtful = ?,
		replaced_by = ?, item_revision = ?, contact_revision = ?, remind_at = ?, replied_at = ? WHERE id = ?`,
		d.To, d.Subject, d.Message, string(d.Data), jsonList(d.Untraced), string(d.Status), d.Reason, d.ExpiresAt,
		d.Attempts, d.SendAt, d.SentAt, d.Receipt, d.Owner, d.RetryAt, d.DueAt(), int(d.Queue()), d.Doubtful,
		d.ReplacedBy, d.Facts.Item, d.Facts.Contact, d.RemindAt, d.RepliedAt, d.ID)
}

func jsonList(texts []string) string {
	encoded, _ := json.Marshal(append([]string{}, texts...)) // only strings
	return string(encoded)
}

func fromJSONList(encoded string) []string {
	texts := []string{}
	if encoded != "[]" { // most are, and decoding is a good part of reading a draft
		_ = json.Unmarshal([]byte(encoded), &texts) // we wrote it
	}
	return texts
}

// AddDraftEvent appends to a draft's history.
func (tx *Tx) AddDraftEvent(d Draft, e jobs.DraftEvent) {
	var previous []byte
	if e.Before != nil {
		previous, _ = json.Marshal(e.Before) // strings, and data that is valid JSON
	}
	tx.exec("INSERT INTO draft_events (draft, channel, at, action, actor, note, previous) VALUES (?, ?, ?, ?, ?, ?, ?)",
		d.ID, d.Channel, e.At, e.Action, e.By, e.Note, string(previous))
}

// DraftHistories returns the events of each of the drafts, oldest first, by id.
func (r *Reader) DraftHistories(ids []string) map[string][]jobs.DraftEvent {
	histories := map[string][]jobs.DraftEvent{}
	for part := range slices.Chunk(ids, keysPerQuery) {
		var f filter
		oneOf(&f, "draft", part)
		r.each("SELECT draft, at, action, actor, note, previous FROM draft_events"+f.sql("draft, seq", 0), f.args, func(scan func(...any)) bool {
			var e jobs.DraftEvent
			var id string
			var at int64
			var previous []byte
			scan(&id, &at, &e.Action, &e.By, &e.Note, &previous)

			e.At = fromMicros(at)
			if len(previous) > 0 {
				_ = json.Unmarshal(previous, &e.Before) // we wrote it
			}
			histories[id] = append(histories[id], e)
			return true
		})
	}
	return histories
}

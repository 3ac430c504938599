package ledger

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// keysPerQuery is how many rows are looked up at once.
const keysPerQuery = 250

// Input is what was read for an item.
type Input struct {
	Type   string            `json:"type"`
	Path   string            `json:"path"`
	Names  []string          `json:"names,omitempty"` // the fields' order
	Fields map[string]string `json:"fields"`
	// Earlier has the watched values that came before these and got no answer, oldest first.
	Earlier []map[string]string `json:"earlier,omitempty"`
	// Reread means that format 1 stored the item, and today's reader has since replaced its fields.
	Reread bool `json:"reread,omitempty"`
}

// Redo says why an item that was done is done again, with the same input.
type Redo struct {
	// Drafts has the ids of those to replace.
	Drafts []string `json:"drafts,omitempty"`
	// Notes are what a signed-in person asked for.
	Notes []string `json:"notes,omitempty"`
	// RemindOf is the id of a sent draft that got no reply. Nothing else is then set.
	RemindOf string `json:"remind_of,omitempty"`
	// Changed means that the input has changed since, so all drafts are made anew.
	Changed bool `json:"changed,omitempty"`
	// OnlyReminders means that each of Drafts is a reminder.
	OnlyReminders bool `json:"only_reminders,omitempty"`
}

// ForReminder reports whether the item is done again only to write or rewrite a reminder.
// Its result and files then stay as they were.
func (it Item) ForReminder() bool {
	return it.Redo != nil && (it.Redo.RemindOf != "" || it.Redo.OnlyReminders && !it.Redo.Changed)
}

// Item is an item's record, with what its owner needs to know.
type Item struct {
	jobs.Item
	Seq        int64
	Input      Input
	Attempt    int // counts the claims; a commit needs the one that was claimed
	Owned      bool
	Redo       *Redo
	Automatic  bool      // a bounce or an automatic reply
	ReceivedAt time.Time // zero if format 1 stored it
}

const itemColumns = "seq, job, key, source, input, status, reason, run, result, failures, attempt, owner, folder, redo, contact, automatic, received_at"

func scanItem(scan func(...any)) Item {
	var it Item
	var input, result, redo []byte
	var owner, folder string
	var received int64
	scan(&it.Seq, &it.Job, &it.Key, &it.Source, &input, (*string)(&it.Status), &it.Reason, &it.Run, &result, &it.Attempts, &it.Attempt,
		&owner, &folder, &redo, &it.Contact, &it.Automatic, &received)

	_ = json.Unmarshal(input, &it.Input) // we wrote it
	if len(redo) > 0 {
		_ = json.Unmarshal(redo, &it.Redo)
	}
	if len(result) > 0 {
		it.Result = result
	}
	it.ID = cmp.Or(folder, jobs.ItemID(it.Key))
	it.Fields = it.Input.Fields
	it.Owned = owner != ""
	it.Parked = it.Status == jobs.ItemFailed && it.Attempts >= jobs.ItemAttempts
	it.ReceivedAt = fromMicros(received)
	return it
}

// ItemQuery picks items, oldest first.
type ItemQuery struct {
	Job     string
	Status  []jobs.ItemStatus
	Parked  bool
	Run     string // the one that last had it
	Format1 bool   // only those that ledger format 1 stored, and that have not changed since
	Search  string // text in its key, fields, result or reason, in any case
	After   string // the key of the last item seen, for paging
	Limit   int
}

// Items yields the items that a query picks.
func (r *Reader) Items(q ItemQuery) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		var f filter
		f.when(q.Job != "", "job = ?", q.Job)
		f.when(q.Run != "", "run = ?", q.Run)
		f.when(q.Parked, "status = 'failed' AND failures >= ?", jobs.ItemAttempts)
		f.when(!q.Parked && !q.Format1, "seq > 0") // asks for the index items_job
		f.when(q.Format1, "received_at = 0")
		f.when(q.After != "", "seq > (SELECT seq FROM items WHERE job = ? AND key = ?)", q.Job, q.After)
		oneOf(&f, "status", q.Status)

		search := strings.ToLower(strings.TrimSpace(q.Search))
		limit := q.Limit
		if search != "" {
			// Neither database folds the case of all letters, so SQL only narrows the rows.
			part := "%" + longestPlainPart(search) + "%"
			f.when(true, "("+r.like("input")+" OR "+r.like("result")+" OR key LIKE ? OR "+r.like("reason")+")", part, part, part, part)
			limit = 0
		}

		found := 0
		query := "SELECT " + itemColumns + " FROM items" + f.sql("seq", limit)
		r.each(query, f.args, func(scan func(...any)) bool {
			it := scanItem(scan)
			if search != "" && !it.mentions(search) {
				return true
			}
			found++
			return yield(it) && found != q.Limit
		})
	}
}

// like is the condition that a column matches a pattern, whatever the case of its ASCII letters.
func (r *Reader) like(column string) string {
	if r.l.Clustered() {
		return column + " ILIKE ?"
	}
	return column + " LIKE ?"
}

// longestPlainPart is the longest run of characters that JSON stores as they are, and
// that have no other case outside ASCII.
func longestPlainPart(text string) string {
	other := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && !strings.ContainsRune("@.+- ", r)
	}
	longest := ""
	for part := range strings.FieldsFuncSeq(text, other) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return longest
}

// mentions reports whether one of the item's values has a text, which is in lower case.
func (it Item) mentions(text string) bool {
	values := slices.AppendSeq([]string{it.Key, it.Reason}, maps.Values(it.Fields))
	values = append(values, jobs.Draft{Data: it.Result}.Texts()...)
	return slices.ContainsFunc(values, func(value string) bool { return strings.Contains(strings.ToLower(value), text) })
}

// Item returns a job's item by its key.
func (r *Reader) Item(job, key string) (Item, bool) {
	return first(list(r, scanItem, "SELECT "+itemColumns+" FROM items WHERE job = ? AND key = ?", job, key))
}

// Results yields the key and result of each item that has one, oldest first.
func (r *Reader) Results(job string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		r.each("SELECT key, result FROM items WHERE job = ? AND result <> '' ORDER BY seq", []any{job}, func(scan func(...any)) bool {
			var key string
			var result []byte
			scan(&key, &result)
			return r.err == nil && yield(key, result)
		})
	}
}

// Parked counts a job's items that are out of attempts.
func (r *Reader) Parked(job string) int {
	return r.count("SELECT COUNT(*) FROM items WHERE job = ? AND status = 'failed' AND failures >= ?", job, jobs.ItemAttempts)
}

// StoredInput is an item's status with its input, which is decoded only if needed.
type StoredInput struct {
	Status jobs.ItemStatus
	JSON   []byte
}

// StoredInputs looks up many keys at once, since tomorrow's export repeats today's rows.
func (r *Reader) StoredInputs(job string, keys []string) map[string]StoredInput {
	stored := map[string]StoredInput{}
	for part := range slices.Chunk(keys, keysPerQuery) {
		var f filter
		f.when(true, "job = ?", job)
		oneOf(&f, "key", part)
		r.each("SELECT key, status, input FROM items"+f.sql("key", 0), f.args, func(scan func(...any)) bool {
			var key string
			var s StoredInput
			scan(&key, (*string)(&s.Status), &s.JSON)
			stored[key] = s
			return true
		})
	}
	return stored
}

func (in Input) json() string {
	text, _ := json.Marshal(in) // only strings
	return string(text)
}

// AddItem records a new item. It returns false if the job knows the key already.
func (tx *Tx) AddItem(it Item) bool {
	return tx.exec("INSERT INTO items (job, key, source, input, contact, automatic, received_at) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
		it.Job, it.Key, it.Source, it.Input.json(), it.Contact, it.Automatic, tx.Now) > 0
}

// SetInput replaces what is stored of an item's input, and leaves its status alone.
func (tx *Tx) SetInput(it Item) {
	tx.exec("UPDATE items SET source = ?, input = ? WHERE seq = ?", it.Source, it.Input.json(), it.Seq)
}

// Revise records that new watched values have come for an item.
func (tx *Tx) Revise(it Item) {
	tx.exec("UPDATE items SET revision = revision + 1, received_at = ? WHERE seq = ?", tx.Now, it.Seq)
}

// Reopen makes an item that nobody is working on pending again, with fresh attempts and with its Redo.
func (tx *Tx) Reopen(it Item) {
	var redo []byte
	if it.Redo != nil {
		redo, _ = json.Marshal(it.Redo) // only strings
	}
	tx.exec("UPDATE items SET status = 'pending', reason = '', failures = 0, due = 1, redo = ? WHERE seq = ?", string(redo), it.Seq)
}

// DropRedo takes back the Redo of an item that nobody is working on. It is then done, as before.
func (tx *Tx) DropRedo(it Item) {
	tx.exec("UPDATE items SET status = 'done', reason = '', failures = 0, due = 0, redo = '' WHERE seq = ?", it.Seq)
}

// CountSkippedByPerson counts the items of a job that a person set aside.
func (r *Reader) CountSkippedByPerson(job string) int {
	return r.count("SELECT COUNT(*) FROM items WHERE job = ? AND status = 'skipped' AND reason = ?", job, SkippedByPerson)
}

// SeparateFolder gives an item a folder of its own, if an item of one of the other
// jobs has used the one that its key gives. It returns the item as it then is.
func (tx *Tx) SeparateFolder(it Item, others []string) Item {
	if it.ID != jobs.ItemID(it.Key) {
		return it
	}
	for _, other := range others {
		if tx.exists("SELECT 1 FROM items WHERE job = ? AND key = ? AND attempt > 0 AND folder = ''", other, it.Key) {
			it.ID = jobs.ItemID(it.Key + " " + it.Job)
			tx.exec("UPDATE items SET folder = ? WHERE seq = ?", it.ID, it.Seq)
			break
		}
	}
	return it
}

// RetryItems gives failed items fresh attempts: all of a job's (key ""), or one,
// which may also be a skipped one. It returns how many.
func (tx *Tx) RetryItems(job, key string) int {
	const retry = "UPDATE items SET status = 'pending', reason = '', failures = 0, due = 1 WHERE job = ? AND owner = '' AND "
	if key == "" {
		return tx.exec(retry+"status = 'failed'", job)
	}
	return tx.exec(retry+"key = ? AND status IN ('failed', 'skipped')", job, key)
}

// SkippedByPerson is the reason of an item that a person, not a hook, set aside.
const SkippedByPerson = "skipped by the operator"

// SkipItems sets aside items that are not done: all of a job's (key ""), or one.
func (tx *Tx) SkipItems(job, key string) int {
	where := " WHERE job = ?"
	args := []any{job}
	if key != "" {
		where += " AND key = ?"
		args = append(args, key)
	}

	tx.exec("UPDATE versions SET source = '', input = ''"+where+" AND input <> ''", args...)
	return tx.exec("UPDATE items SET status = 'skipped', reason = ?, due = 0, redo = ''"+where+" AND owner = '' AND status IN ('pending', 'failed')",
		append([]any{SkippedByPerson}, args...)...)
}

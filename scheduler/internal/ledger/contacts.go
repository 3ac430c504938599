package ledger

import (
	"encoding/json"
	"slices"
	"time"
)

// Facts counts the inputs that have come for an item, and from its contact. An
// approval holds only while they stay the same.
type Facts struct {
	Item    int `json:"item"`
	Contact int `json:"contact"` // automatic replies and bounces left out
}

// Facts returns how an item stands now.
func (r *Reader) Facts(job, key string) Facts {
	var f Facts
	var contact string
	r.one("SELECT revision, contact FROM items WHERE job = ? AND key = ?", []any{job, key}, &f.Item, &contact)
	if contact != "" {
		f.Contact = r.count("SELECT COALESCE(SUM(revision), 0) FROM items WHERE job = ? AND contact <> '' AND contact = ? AND automatic = 0", job, contact)
	}
	return f
}

// ContactItems lists a contact's latest items in a job, oldest first.
func (r *Reader) ContactItems(job, contact string, limit int) []Item {
	items := list(r, scanItem, "SELECT "+itemColumns+" FROM items WHERE job = ? AND contact <> '' AND contact = ? ORDER BY seq + 0 DESC LIMIT ?", job, contact, limit)
	slices.Reverse(items)
	return items
}

// SetContact records who an item is from.
func (tx *Tx) SetContact(it Item) {
	tx.exec("UPDATE items SET contact = ?, automatic = ? WHERE seq = ?", it.Contact, it.Automatic, it.Seq)
}

// EarlierInput is an input that an item was done with, before it changed.
type EarlierInput struct {
	Source     string
	Input      Input
	ReceivedAt time.Time
	ReplacedAt time.Time
}

// KeepEarlierInput saves an item's input before it is replaced.
func (tx *Tx) KeepEarlierInput(it Item) {
	tx.exec("INSERT INTO earlier_inputs (job, key, source, input, received_at, replaced_at) VALUES (?, ?, ?, ?, ?, ?)",
		it.Job, it.Key, it.Source, it.Input.json(), it.ReceivedAt, tx.Now)
}

const earlierInputQuery = "SELECT source, input, received_at, replaced_at FROM earlier_inputs WHERE job = ? AND key = ?"

func scanEarlierInput(scan func(...any)) EarlierInput {
	var e EarlierInput
	var input []byte
	var received, replaced int64
	scan(&e.Source, &input, &received, &replaced)

	_ = json.Unmarshal(input, &e.Input) // we wrote it
	e.ReceivedAt = fromMicros(received)
	e.ReplacedAt = fromMicros(replaced)
	return e
}

// EarlierInputs lists the latest of an item's earlier inputs, oldest first.
func (r *Reader) EarlierInputs(job, key string, limit int) []EarlierInput {
	inputs := list(r, scanEarlierInput, earlierInputQuery+" ORDER BY seq DESC LIMIT ?", job, key, limit)
	slices.Reverse(inputs)
	return inputs
}

// ItemAsOf returns an item with the input that it had at a time, such as a draft's making.
func (r *Reader) ItemAsOf(job, key string, at time.Time) (Item, bool) {
	it, found := r.Item(job, key)
	if earlier, changed := first(list(r, scanEarlierInput, earlierInputQuery+" AND replaced_at >= ? ORDER BY seq LIMIT 1", job, key, at)); changed {
		it.Source = earlier.Source
		it.Input = earlier.Input
		it.Fields = earlier.Input.Fields
		it.ReceivedAt = earlier.ReceivedAt
	}
	return it, found
}

package ledger

import (
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// Queue is one of the three lines in which a channel's approved drafts wait. Each
// obeys other rules, so that a draft which must wait holds up none that may go.
type Queue int

// The queues of a channel.
const (
	QueueOrdinary Queue = iota
	QueueRetry          // it has had its slot
	QueueOperator       // alerts and reports
)

// Queue says where the draft waits while it is approved.
func (d Draft) Queue() Queue {
	switch {
	case d.Kind == jobs.KindAlert || d.Job == "":
		return QueueOperator
	case d.Attempts > 0:
		return QueueRetry
	}
	return QueueOrdinary
}

// Channel is what the ledger knows of a channel.
type Channel struct {
	Name      string
	NotBefore time.Time // its receiver asked for a wait
	LastSlot  time.Time // the latest of its slots at which a draft left
	Paused    bool
}

const channelQuery = "SELECT name, not_before, last_slot, paused FROM channels"

func scanChannel(scan func(...any)) Channel {
	var c Channel
	var notBefore, lastSlot int64
	scan(&c.Name, &notBefore, &lastSlot, &c.Paused)
	c.NotBefore = fromMicros(notBefore)
	c.LastSlot = fromMicros(lastSlot)
	return c
}

// Channel returns a channel's record, which is blank for one never used.
func (r *Reader) Channel(name string) Channel {
	c, _ := first(list(r, scanChannel, channelQuery+" WHERE name = ?", name))
	c.Name = name
	return c
}

// Channels lists those that have had a draft or were paused.
func (r *Reader) Channels() []Channel { return list(r, scanChannel, channelQuery+" ORDER BY name") }

// WaitingChannels lists the channels that have approved drafts.
func (r *Reader) WaitingChannels() []Channel {
	return list(r, scanChannel, channelQuery+" WHERE EXISTS (SELECT 1 FROM drafts WHERE status = 'approved' AND channel = channels.name)")
}

// SetChannel stores a channel's record.
func (tx *Tx) SetChannel(c Channel) {
	tx.exec(`INSERT INTO channels (name, not_before, last_slot, paused) VALUES (?, ?, ?, ?) ON CONFLICT (name)
		DO UPDATE SET not_before = excluded.not_before, last_slot = excluded.last_slot, paused = excluded.paused`,
		c.Name, c.NotBefore, c.LastSlot, c.Paused)
}

// Waiting is an approved draft's place in its queue.
type Waiting struct {
	ID    string
	Seq   int64
	Queue Queue
	DueAt time.Time
}

// Waiting lists the drafts in one queue of a channel, in the order in which they
// go. With a limit, it costs the same however many wait.
func (r *Reader) Waiting(channel string, queue Queue, limit int) []Waiting {
	var f filter
	f.when(true, "status = 'approved' AND channel = ? AND queue = ?", channel, int(queue))
	query := "SELECT id, seq, due_at FROM drafts" + f.sql("due_at, seq", limit)

	return list(r, func(scan func(...any)) Waiting {
		w := Waiting{Queue: queue}
		var due int64
		scan(&w.ID, &w.Seq, &due)
		w.DueAt = fromMicros(due)
		return w
	}, query, f.args...)
}

// Tries returns the times of a channel's tries since a time, oldest first.
func (r *Reader) Tries(channel string, since time.Time) []time.Time {
	return list(r, func(scan func(...any)) time.Time {
		var at int64
		scan(&at)
		return fromMicros(at)
	}, "SELECT at FROM draft_events WHERE action = 'send' AND channel = ? AND at > ? ORDER BY at", channel, since)
}

// NthLatestTry is when a channel made its nth latest try, if that was after since.
func (r *Reader) NthLatestTry(channel string, n int, since time.Time) (time.Time, bool) {
	var at int64
	found := r.one("SELECT at FROM draft_events WHERE action = 'send' AND channel = ? AND at > ? ORDER BY at DESC LIMIT 1 OFFSET ?",
		[]any{channel, since, n - 1}, &at)
	return fromMicros(at), found
}

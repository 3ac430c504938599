package outbox

import (
	"cmp"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler/internal/calendar"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const statePaused = "outbox paused"

var queues = []ledger.Queue{ledger.QueueOrdinary, ledger.QueueRetry, ledger.QueueOperator}

// timetable says when a channel's approved drafts may leave. The sender and the times
// that people are shown both come from it.
type timetable struct {
	channel   ledger.Channel
	calendar  calendar.Calendar
	allPaused bool
	rateCount int // 0 for no rate
	rateSpan  time.Duration
	rateOpens time.Time // when the rate has room for another try
}

func (o Outbox) timetable(r *ledger.Reader, channel ledger.Channel) *timetable {
	t := &timetable{channel: channel, calendar: o.set.Calendars[channel.Name], allPaused: r.State(statePaused) != ""}
	t.rateCount, t.rateSpan = o.set.Channels[channel.Name].RateLimit()
	if t.rateCount > 0 {
		if oldest, full := r.NthLatestTry(channel.Name, t.rateCount, r.Now.Add(-t.rateSpan)); full {
			t.rateOpens = oldest.Add(t.rateSpan)
		}
	}
	return t
}

// departure is a draft's turn to leave.
type departure struct {
	ledger.Waiting
	at   time.Time // no earlier than the time that was asked about
	slot time.Time // that it takes, if any
}

// departureOf returns the first time from now on at which a draft may leave, unless it never may.
func (t *timetable) departureOf(w ledger.Waiting, now time.Time) (departure, bool) {
	if t.channel.Paused || t.allPaused && w.Queue != ledger.QueueOperator {
		return departure{}, false
	}

	at := slices.MaxFunc([]time.Time{now, w.DueAt, t.channel.NotBefore, t.rateOpens}, time.Time.Compare)
	switch {
	case w.Queue == ledger.QueueOperator:
		return departure{Waiting: w, at: at}, true
	case w.Queue == ledger.QueueOrdinary && t.calendar.HasSlots():
		// A slot from before the approval, or one that a draft has had, is not free.
		after := slices.MaxFunc([]time.Time{w.DueAt.Add(-time.Microsecond), t.channel.LastSlot}, time.Time.Compare)
		slot := t.calendar.Slot(after, at)
		return departure{Waiting: w, at: slices.MaxFunc([]time.Time{at, slot}, time.Time.Compare), slot: slot}, !slot.IsZero()
	}
	return departure{Waiting: w, at: t.calendar.Open(at)}, true
}

// earliest picks the first to leave from the heads of the queues.
func (t *timetable) earliest(heads []ledger.Waiting, now time.Time) (departure, bool) {
	var all []departure
	for _, w := range heads {
		if d, ok := t.departureOf(w, now); ok {
			all = append(all, d)
		}
	}
	if len(all) == 0 {
		return departure{}, false
	}
	return slices.MinFunc(all, func(a, b departure) int {
		return cmp.Or(a.at.Compare(b.at), a.DueAt.Compare(b.DueAt), cmp.Compare(a.Seq, b.Seq))
	}), true
}

// next returns the channel's next departure. It costs the same however many drafts wait.
func (t *timetable) next(r *ledger.Reader) (departure, bool) {
	var heads []ledger.Waiting
	for _, queue := range queues {
		heads = append(heads, r.Waiting(t.channel.Name, queue, 1)...)
	}
	return t.earliest(heads, r.Now)
}

// forecast plays the channel's queues until the wanted drafts have left, and returns when
// each of those will, by id. It uses the timetable up.
func (t *timetable) forecast(r *ledger.Reader, wanted map[string]bool) map[string]time.Time {
	waiting := map[ledger.Queue][]ledger.Waiting{}
	for _, queue := range queues {
		waiting[queue] = r.Waiting(t.channel.Name, queue, 0)
	}
	var tries []time.Time
	if t.rateCount > 0 {
		tries = r.Tries(t.channel.Name, r.Now.Add(-t.rateSpan))
	}

	times := map[string]time.Time{}
	now := r.Now
	for len(times) < len(wanted) {
		var heads []ledger.Waiting
		for _, queue := range waiting {
			heads = append(heads, queue[:min(len(queue), 1)]...)
		}
		d, found := t.earliest(heads, now)
		if !found {
			break
		}

		if wanted[d.ID] {
			times[d.ID] = d.at
		}
		now = d.at
		waiting[d.Queue] = waiting[d.Queue][1:]
		if !d.slot.IsZero() {
			t.channel.LastSlot = d.slot
		}
		tries = append(tries, d.at)
		if t.rateCount > 0 && len(tries) >= t.rateCount {
			t.rateOpens = tries[len(tries)-t.rateCount].Add(t.rateSpan)
		}
	}
	return times
}

// SetPaused stops a channel or lets it send again; "" stands for all of them.
func (o Outbox) SetPaused(tx *ledger.Tx, name string, paused bool) {
	tx.Wake()
	switch {
	case name != "":
		channel := tx.Channel(name)
		channel.Paused = paused
		tx.SetChannel(channel)
	case paused:
		tx.SetState(statePaused, "1")
	default:
		tx.SetState(statePaused, "")
		acknowledgeRestore(tx)
		for _, channel := range tx.Channels() {
			channel.Paused = false
			tx.SetChannel(channel)
		}
	}
}

// Paused reports whether all channels are paused, and lists those that are by name.
func Paused(r *ledger.Reader) (all bool, names []string) {
	for _, channel := range r.Channels() {
		if channel.Paused {
			names = append(names, channel.Name)
		}
	}
	return r.State(statePaused) != "", names
}

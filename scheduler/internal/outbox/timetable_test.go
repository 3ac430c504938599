package outbox

import (
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const layout = "Mon 15:04"

// Each draft must leave at the time that it was shown with, and not a moment before.
func TestDraftsLeaveWhenTheySay(t *testing.T) {
	for name, c := range map[string]struct {
		keys string
		at   time.Duration // that the first is approved for, from Monday 06:00
		want []string
	}{
		"at once":            {"", 0, []string{"Mon 06:00", "Mon 06:00"}},
		"a time":             {"", 5 * time.Hour, []string{"Mon 11:00", "Mon 06:00"}},
		"a rate":             {"rate: 2/h", 0, []string{"Mon 06:00", "Mon 06:00", "Mon 07:00"}},
		"a window":           {"window: mon-fri 09:00-17:00", 0, []string{"Mon 09:00", "Mon 09:00"}},
		"a window's zone":    {"window: mon-fri 09:00-17:00, timezone: Europe/Berlin", 0, []string{"Mon 08:00"}},
		"a time after hours": {"window: mon-fri 09:00-17:00", 12 * time.Hour, []string{"Tue 09:00", "Mon 09:00"}},
		"a rate, in hours":   {"window: mon-fri 09:00-10:00, rate: 1/40m", 0, []string{"Mon 09:00", "Mon 09:40", "Tue 09:00"}},
		"slots":              {`slots: "0 9 * * tue,thu"`, 0, []string{"Tue 09:00", "Thu 09:00", "Tue 09:00"}},
		"slots and a time":   {`slots: "0 9 * * tue,thu"`, 48 * time.Hour, []string{"Thu 09:00", "Tue 09:00"}},
		"slots in a window":  {`slots: "0 9 * * *", window: sat-sun`, 0, []string{"Sat 09:00", "Sun 09:00"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, c.keys)
			for i := range c.want {
				decision := Decision{Action: Approve}
				if i == 0 {
					decision.At = monday.Add(c.at)
				}
				b.must(b.decide(decision, b.add(mailTo("ann@example.com"))))
			}
			shown := b.drafts(ledger.DraftQuery{})

			for range 10 * 24 * 3 {
				departures, err := ledger.Read(b.set.Ledger, b.Departures)
				b.must(err)
				if at, waits := departures["mail"]; waits && at.After(b.clock.Now()) {
					b.clock.Advance(at.Sub(b.clock.Now()) - time.Millisecond)
					equal(t, "sent early", b.sendAll(), 0)
					b.clock.Advance(time.Millisecond)
				}
				if b.sendAll() == 0 {
					break
				}
			}
			for i, d := range b.drafts(ledger.DraftQuery{}) {
				equal(t, "shown", shown[i].SendAt.Format(layout), c.want[i])
				equal(t, "sent", d.SentAt, shown[i].SendAt)
			}
		})
	}
}

func TestMissedSlotsAreNotMadeUp(t *testing.T) {
	b := newBox(t, `slots: "0 9 * * *"`)
	for range 3 {
		b.approved(mailTo("ann@example.com"))
	}

	b.clock.Advance(3*24*time.Hour + 9*time.Hour)
	equal(t, "sent three days late, at 15:00", b.sendAll(), 0)
	b.clock.Advance(18*time.Hour + 2*time.Minute)
	equal(t, "sent after a restart at 09:02", b.sendAll(), 1)
	equal(t, "sent by another process", b.another().sendAll(), 0)
}

func TestARetryKeepsItsSlot(t *testing.T) {
	b := newBox(t, `slots: "0 7 * * *"`)
	first := b.approved(mailTo("ann@example.com"))
	b.approved(mailTo("bob@example.com"))
	b.clock.Advance(time.Hour)

	b.end(b.begin(), channel.ErrRetry)
	equal(t, "the second, while the first waits", b.begin(), "")
	b.clock.Advance(time.Second)
	equal(t, "the retry", b.begin(), first)
}

func TestAlertsIgnoreTheWindowAndAPauseOfAll(t *testing.T) {
	b := newBox(t, "window: 09:00-17:00")
	ordinary := b.approved(mailTo("ann@example.com"))
	alert := mailTo("ops@example.com")
	alert.Kind = jobs.KindAlert

	b.add(alert)
	b.write(func(tx *ledger.Tx) { b.SetPaused(tx, "", true) })
	equal(t, "alerts sent out of hours", b.sendAll(), 1)

	b.clock.Advance(4 * time.Hour)
	equal(t, "sent while all are paused", b.sendAll(), 0)
	equal(t, "it shows no time", b.get(ordinary).SendAt == nil, true)
	contains(t, b.get(ordinary).Reason, "paused")

	b.add(alert)
	b.write(func(tx *ledger.Tx) { b.SetPaused(tx, "mail", true) })
	equal(t, "sent while the channel is paused", b.sendAll(), 0)
	b.write(func(tx *ledger.Tx) { b.SetPaused(tx, "", false) })
	equal(t, "sent after the pause", b.sendAll(), 2)
}

package dispatch

import (
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const onceAtOne = `schedule: "2026-01-05T01:00"`

// writtenAtHalfPastTwelve is a home whose one-time job is written half an hour before its time.
func writtenAtHalfPastTwelve(t *testing.T) *bench {
	b := newBench(t, "2026-01-05T00:30:00Z")
	b.written = b.clock.Now()
	return b
}

func TestAOneTimeJobThatNoDaemonSawFollowsCatchUp(t *testing.T) {
	for policy, want := range map[string]string{
		"last": "01:00 catch_up",
		"all":  "01:00 catch_up",
		"none": "01:00 schedule missed 1 slot",
	} {
		b := writtenAtHalfPastTwelve(t)
		keys := onceAtOne + ", catch_up: " + policy
		b.clock.Advance(time.Hour)
		b.after(0, b.start(keys), want)
		b.after(time.Hour, b.start(keys))
	}
}

func TestAOneTimeJobWrittenAfterItsTimeOwesNothing(t *testing.T) {
	b := newBench(t, "2026-01-05T01:30:00Z")
	b.written = b.clock.Now()
	b.clock.Advance(time.Hour)
	b.after(0, b.start(onceAtOne))
}

func TestAOneTimeJobThatRanIsNotOwedInAnotherZone(t *testing.T) {
	b := writtenAtHalfPastTwelve(t)
	d := b.start(onceAtOne)
	b.after(0, d)
	b.after(30*time.Minute, d, "01:00 schedule")

	// The settings change the zone, and the job's file stays as it was.
	b.clock.Advance(24 * time.Hour)
	b.after(0, b.start(onceAtOne+", timezone: America/New_York"))
}

func TestAOneTimeJobThatWasSwitchedOffOwesNothing(t *testing.T) {
	b := writtenAtHalfPastTwelve(t)
	d := b.start(onceAtOne + ", enabled: false")
	b.after(0, d)
	b.after(time.Hour, d)

	b.edit(d, onceAtOne) // by the settings' defaults
	b.after(0, d)
}

func TestAOneTimeJobThatWasRunByHandSinceOwesNothing(t *testing.T) {
	b := writtenAtHalfPastTwelve(t)
	b.clock.Advance(time.Hour)
	err := b.Commit(func(tx *ledger.Tx) error {
		tx.Succeeded("a", "")
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}

	b.clock.Advance(time.Hour)
	b.after(0, b.start(onceAtOne))
}

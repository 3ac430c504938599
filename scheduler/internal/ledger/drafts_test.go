package ledger

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

func TestAnOverdueDraftCountsAsExpired(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		old := draft("old", jobs.DraftHeld)
		old.ExpiresAt = time.Now().Add(-time.Minute)
		o.write(func(tx *Tx) {
			store(tx, old)
			store(tx, draft("new", jobs.DraftHeld))
		})

		for status, want := range map[jobs.DraftStatus]string{jobs.DraftExpired: "old", jobs.DraftHeld: "new"} {
			found := read(o, func(r *Reader) []Draft { return r.Drafts(DraftQuery{Status: []jobs.DraftStatus{status}}) })
			if len(found) != 1 || found[0].ID != want {
				t.Errorf("%s: %+v", status, found)
			}
		}
	})
}

func TestAnAlertOpensOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		var opened, closed atomic.Int32
		race(t, cfg, func(o *owner) {
			if in(o, func(tx *Tx) bool { return tx.OpenAlert("job", "run", "exit 1") }) {
				opened.Add(1)
			}
		})
		race(t, cfg, func(o *owner) {
			if in(o, func(tx *Tx) bool { return tx.CloseAlerts("job", "run") }) {
				closed.Add(1)
			}
		})
		equal(t, "opened and closed", [2]int32{opened.Load(), closed.Load()}, [2]int32{1, 1})
	})
}

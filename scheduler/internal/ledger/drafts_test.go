package ledger

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

func (o *owner) claim(rate int) string {
	return in(o, func(tx *Tx) string { d, _ := tx.ClaimDraft("crm", rate, time.Hour); return d.ID })
}

func (o *owner) endSend(id string, status jobs.DraftStatus, next time.Time) bool {
	return in(o, func(tx *Tx) bool { return tx.EndSend(id, status, "", next) })
}

func TestOnlyApprovedDraftsAreClaimedAndEachOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		const total = 30
		o := join(t, cfg)
		o.write(func(tx *Tx) {
			for _, status := range []jobs.DraftStatus{jobs.DraftHeld, jobs.DraftRejected, jobs.DraftUnknown, jobs.DraftFailed} {
				tx.AddDraft(draft(string(status), status))
			}
			for i := range total {
				tx.AddDraft(draft(fmt.Sprint(i), jobs.DraftApproved))
			}
		})
		var claims atomic.Int32
		race(t, cfg, func(o *owner) {
			for id := o.claim(0); id != ""; id = o.claim(0) {
				claims.Add(1)
				o.endSend(id, jobs.DraftSent, time.Time{})
			}
		})
		equal(t, "claims", claims.Load(), total)
		for i := range total {
			d := o.draft(fmt.Sprint(i))
			equal(t, "status and attempts", fmt.Sprint(d.Status, d.Attempts), "sent1")
		}
	})
}

func TestALostSendersDraftIsUnknownAndNeverSentAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		frozen, heir := join(t, cfg), join(t, cfg)
		heir.write(func(tx *Tx) { tx.AddDraft(draft("d", jobs.DraftApproved)) })
		equal(t, "claimed", frozen.claim(0), "d")
		equal(t, "another ends the send", heir.endSend("d", jobs.DraftSent, time.Time{}), false)
		equal(t, "drafts left", len(in(heir, func(tx *Tx) Leftovers { return tx.Reap(frozen.Self()) }).Drafts), 1)
		equal(t, "status", heir.draft("d").Status, jobs.DraftUnknown)
		equal(t, "the lost sender asks for another try", frozen.endSend("d", jobs.DraftApproved, time.Time{}), false)
		equal(t, "claimed again", heir.claim(0), "")
		equal(t, "the lost sender says that it went", frozen.endSend("d", jobs.DraftSent, time.Time{}), true)
	})
}

func TestADeadSendersDraftReadsAsUnknown(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		a, b := join(t, cfg), join(t, cfg)
		a.write(func(tx *Tx) { tx.AddDraft(draft("d", jobs.DraftApproved)) })
		a.claim(0)
		shown := func(r *Reader) jobs.DraftStatus { return r.ShownDrafts(DraftQuery{})[0].Status }
		equal(t, "while it lives", read(b, shown), jobs.DraftSending)
		a.Close()
		equal(t, "once it is gone", read(b, shown), jobs.DraftUnknown)
	})
}

func TestRetriesAndRatesHoldForAllSenders(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		a, b := join(t, cfg), join(t, cfg)
		a.write(func(tx *Tx) {
			for _, id := range []string{"1", "2", "3"} {
				tx.AddDraft(draft(id, jobs.DraftApproved))
			}
		})
		a.endSend(a.claim(2), jobs.DraftApproved, time.Now().Add(2*time.Hour))
		equal(t, "the next, while the first waits for its retry", b.claim(2), "2")
		asked := time.Now()
		equal(t, "a third within the hour", a.claim(2), "")
		equal(t, "it is put off", read(b, (*Reader).Waiting)["crm"].After(asked), true)
	})
}

func TestHeldDraftsExpireAndEditsAreHeld(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o, old, edited := join(t, cfg), draft("old", jobs.DraftHeld), draft("edited", jobs.DraftHeld)
		old.ExpiresAt = time.Now().Add(-time.Minute)
		o.write(func(tx *Tx) {
			tx.AddDraft(old)
			tx.AddDraft(edited)
			tx.Decide(edited.ID, jobs.DraftApproved, "")
			tx.EditDraft(edited)
		})
		for status, want := range map[jobs.DraftStatus]string{jobs.DraftExpired: "old", jobs.DraftHeld: "edited"} {
			found := read(o, func(r *Reader) []jobs.Draft { return r.Drafts(DraftQuery{Status: []jobs.DraftStatus{status}}) })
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

package outbox

import (
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const (
	// UndecidedReason is that of a draft which was held until it expired.
	UndecidedReason   = "nobody decided in time"
	diedSendingReason = "Nightjar stopped while sending it"
)

func overdue(r *ledger.Reader, d ledger.Draft) bool {
	return d.Status == jobs.DraftHeld && d.ExpiresAt.Before(r.Now)
}

func (o Outbox) expireIfOverdue(tx *ledger.Tx, d *ledger.Draft) {
	if overdue(&tx.Reader, *d) {
		o.applyBecause(tx, d, expire, UndecidedReason)
	}
}

// ExpireOverdue records the expiry of some overdue drafts, which readers already see
// as expired. It reports whether more may be left.
func (o Outbox) ExpireOverdue(tx *ledger.Tx) (more bool) {
	const atOnce = 200
	drafts := tx.OverdueDrafts(atOnce)
	for _, d := range drafts {
		o.expireIfOverdue(tx, &d)
	}
	return len(drafts) == atOnce
}

// Recover makes the drafts that dead processes were sending unknown, and returns them.
func (o Outbox) Recover(tx *ledger.Tx, dead []string) []jobs.Draft {
	var unknown []jobs.Draft
	for _, d := range tx.Drafts(ledger.DraftQuery{Status: states(jobs.DraftSending)}) {
		if slices.Contains(dead, d.Owner) {
			d.Doubtful = true
			o.applyBecause(tx, &d, endUnknown, diedSendingReason)
			unknown = append(unknown, d.Draft)
		}
	}
	return unknown
}

// holdBack takes an approval back, or gives a held or failed draft one more reason. A draft
// that may have arrived becomes unknown, since a held one would pass for never sent.
func (o Outbox) holdBack(tx *ledger.Tx, d *ledger.Draft, reason string) {
	switch {
	case d.Status == jobs.DraftHeld || d.Status == jobs.DraftFailed:
		if joined := joinReasons(d.Reason, reason); joined != d.Reason {
			d.Reason = joined
			o.apply(tx, d, change{action: warn, note: reason})
		}
	case d.Status == jobs.DraftApproved && d.Doubtful:
		o.applyBecause(tx, d, endUnknown, "an earlier try may have arrived, and "+reason)
	case d.Status == jobs.DraftApproved:
		o.renew(tx, d)
		d.Reason = joinReasons(heldReason(&tx.Reader, *d), reason)
		o.apply(tx, d, change{action: Hold, note: reason})
	}
}

package outbox

import (
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Proposal is a draft that is not in the outbox yet.
type Proposal struct {
	jobs.Draft
	// HoldReason makes it wait for a person, on every channel.
	HoldReason  string
	Entry       int           // the entry of result.send that made it, from 1
	RemindAfter time.Duration // zero if no reminder follows it
}

// HoldBecause adds a reason to hold the draft.
func (p *Proposal) HoldBecause(reason string) { p.HoldReason = joinReasons(p.HoldReason, reason) }

// Preview is the draft as a dry run shows it.
func (p Proposal) Preview() jobs.Draft {
	p.Reason = p.HoldReason
	return p.Draft
}

// Post puts a draft that belongs to no item into the outbox.
func (o Outbox) Post(tx *ledger.Tx, at journal.Ref, p Proposal) {
	o.post(tx, at, p, ledger.Facts{})
}

// post stores a new draft. facts are its item's, as the model saw them.
func (o Outbox) post(tx *ledger.Tx, at journal.Ref, p Proposal, facts ledger.Facts) ledger.Draft {
	d := ledger.Draft{Draft: p.Preview(), Entry: p.Entry, RemindAfter: p.RemindAfter, Facts: facts}
	d.ID = ledger.NewID()
	d.Job = at.Job
	d.Run = at.Run
	d.Item = at.Item
	d.CreatedAt = tx.Now
	d.ExpiresAt = tx.Now.Add(o.set.DraftExpiry)

	d.Status = jobs.DraftHeld
	switch {
	case o.needsApproval(p):
	case d.Kind == jobs.KindMessage && tx.State(stateRestored) != "":
		d.Reason = restoredReason
	default:
		d.Status = jobs.DraftApproved
		d.SendAt = o.earliestSend(tx, d, time.Time{})
	}

	tx.AddDraft(d)
	o.apply(tx, &d, change{action: create, note: d.Reason})
	o.rejectIfSuppressed(tx, &d)
	return d
}

// needsApproval reports whether a new draft waits for a person.
func (o Outbox) needsApproval(p Proposal) bool {
	if p.HoldReason != "" || p.Finding != "" {
		return true
	}
	switch p.Kind {
	case jobs.KindDelivery, jobs.KindAlert:
		return false
	case jobs.KindMessage:
		config, known := o.set.Channels[p.Channel]
		return !known || config.NeedsApproval()
	}
	return true
}

// earliestSend is the SendAt of a draft that is approved now, for a time or for none.
// On a channel with slots, it gives the draft its place at the end of the calendar.
func (o Outbox) earliestSend(tx *ledger.Tx, d ledger.Draft, asked time.Time) *time.Time {
	switch {
	case asked.After(tx.Now):
		return &asked
	case o.set.Calendars[d.Channel].HasSlots() && d.Queue() == ledger.QueueOrdinary:
		return new(tx.Now)
	}
	return nil
}

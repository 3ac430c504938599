package outbox

import (
	"fmt"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Done is an item whose conversation ended well.
type Done struct {
	Item   ledger.Item
	Drafts []Proposal
	Facts  ledger.Facts // as they stood when the conversation began
	// Unsent has the ids of the drafts that the model was told had not been sent.
	Unsent []string
}

func (d Done) ref() journal.Ref {
	return journal.Ref{Job: d.Item.Job, Run: d.Item.Run, Item: d.Item.Key}
}

// PostItem puts an item's drafts into the outbox, in the transaction that marks it done.
func (o Outbox) PostItem(tx *ledger.Tx, job *jobs.Job, done Done) {
	if len(done.Drafts) == 0 && done.Item.Redo == nil {
		return
	}
	done.Drafts = slices.Clone(done.Drafts) // the transaction may run twice
	o.holdOutdatedProposals(&tx.Reader, done)

	redo := done.Item.Redo
	switch {
	case redo != nil && redo.RemindOf != "":
		o.postReminder(tx, job, done)
	case redo != nil && !redo.Changed:
		o.postRedrafts(tx, done)
	default:
		o.postAnswers(tx, done)
	}
}

// holdOutdatedProposals holds drafts for what happened during their conversation.
func (o Outbox) holdOutdatedProposals(r *ledger.Reader, done Done) {
	outdated := outdatedReason(done.Facts, r.Facts(done.Item.Job, done.Item.Key))
	for i := range done.Drafts {
		p := &done.Drafts[i]
		if outdated != "" {
			p.HoldBecause(outdated)
		}
		for _, id := range done.Unsent {
			if d, _ := r.Draft(id); d.Channel == p.Channel && MayHaveLeft(d) {
				p.HoldBecause("draft " + id + " left while this one was written")
			}
		}
	}
}

// MayHaveLeft reports whether a draft's receiver has it, or may have.
func MayHaveLeft(d ledger.Draft) bool {
	return d.Status == jobs.DraftSent || d.Status == jobs.DraftSending || d.Doubtful
}

// postAnswers posts drafts that answer all that is open, so that they replace those
// which waited on the same channel for the same item or contact.
func (o Outbox) postAnswers(tx *ledger.Tx, done Done) {
	var waiting []ledger.Draft
	if done.Item.Attempt > 1 || done.Item.Contact != "" {
		waiting = related(&tx.Reader, done.Item, jobs.DraftHeld, jobs.DraftApproved, jobs.DraftFailed, jobs.DraftRejected)
	}
	var sentBack []string
	if done.Item.Redo != nil {
		sentBack = done.Item.Redo.Drafts
	}

	for _, p := range done.Drafts {
		var older, standing []ledger.Draft
		for _, d := range waiting {
			// A rejection is final, unless it asked for a redraft.
			open := d.Status != jobs.DraftRejected || slices.Contains(sentBack, d.ID)
			if open && o.takesPlaceOf(done.Item, p, d) {
				older = append(older, d)
			} else {
				standing = append(standing, d)
			}
		}
		waiting = standing

		if len(older) > 0 {
			p.Replaces = older[len(older)-1].ID
		}
		if done.Item.Redo != nil {
			p.HoldBecause("its item was sent back")
		}
		d := o.post(tx, done.ref(), p, done.Facts)
		for _, old := range older {
			o.supersede(tx, old, d)
		}
	}
}

// takesPlaceOf reports whether a new draft for an item makes a waiting one needless. A
// draft to someone else does not answer the contact, whatever the headers said.
func (o Outbox) takesPlaceOf(it ledger.Item, p Proposal, d ledger.Draft) bool {
	if d.Channel != p.Channel || d.Doubtful || d.ReplacedBy != "" {
		return false
	}
	if d.Item == it.Key {
		return true
	}
	to := o.recipients(p.Draft)
	return !IsAutomatic(it.Input) && (slices.Contains(to, it.Contact) || slices.Equal(to, o.recipients(d.Draft)))
}

// supersede ends a draft in favour of a newer one.
func (o Outbox) supersede(tx *ledger.Tx, old, newer ledger.Draft) {
	old.ReplacedBy = newer.ID
	if !allowed(expire, old) {
		o.apply(tx, &old, change{action: replace, note: "by draft " + newer.ID})
		return
	}

	reason := "its item was done again"
	if old.Item != newer.Item {
		reason = "a newer draft answers the same contact"
	}
	o.applyBecause(tx, &old, expire, reason+": draft "+newer.ID)

	isEdit := func(e jobs.DraftEvent) bool { return e.Action == string(Edit) }
	if slices.ContainsFunc(tx.DraftHistories([]string{old.ID})[old.ID], isEdit) {
		tx.AddNotice(ledger.Notice{Job: old.Job, Kind: ledger.NoticeEditReplaced, Subject: old.ID, Run: newer.Run,
			Text: fmt.Sprintf("draft %s, which a person had edited, was replaced by %s; it keeps the edited text", old.ID, newer.ID)})
	}
}

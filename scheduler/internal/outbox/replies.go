package outbox

import (
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// maxReferences bounds the ids that are looked up for one mail.
const maxReferences = 50

// IsAutomatic reports whether an input is a bounce or an automatic reply. A web form's
// mail is generated too, but a person filled in the form.
func IsAutomatic(in ledger.Input) bool {
	kind := in.Fields["auto_submitted"]
	answersSomething := in.Fields["references"] != ""
	return in.Type == input.Mail && (kind == "bounce" || kind == "auto-replied" || kind != "" && answersSomething)
}

func isBounce(it ledger.Item) bool {
	return it.Input.Type == input.Mail && it.Fields["auto_submitted"] == "bounce"
}

// MessageIDs lists the ids in a header such as References.
func MessageIDs(header string) []string {
	var ids []string
	for _, part := range strings.Split(header, "<")[1:] {
		if id, _, closed := strings.Cut(part, ">"); closed && id != "" {
			ids = append(ids, "<"+id+">")
		}
	}
	return ids
}

// quotedDraft finds the job's latest mail that has left among those that a header names.
func quotedDraft(r *ledger.Reader, job, header string) (ledger.Draft, bool) {
	ids := MessageIDs(header)
	for _, messageID := range slices.Backward(ids[max(0, len(ids)-maxReferences):]) {
		id, ours := channel.DraftID(messageID)
		if !ours {
			continue
		}
		if d, found := r.Draft(id); found && d.Job == job && (d.Attempts > 0 || d.Doubtful) {
			return d, true
		}
	}
	return ledger.Draft{}, false
}

// Answered returns the job's mail that an input answers, by its headers.
func Answered(r *ledger.Reader, job string, in ledger.Input) (ledger.Draft, bool) {
	if in.Type != input.Mail {
		return ledger.Draft{}, false
	}
	return quotedDraft(r, job, in.Fields["references"]+in.Fields["in_reply_to"]+in.Fields["bounce_message_id"])
}

// related lists the drafts of an item, and of its contact's other items.
func related(r *ledger.Reader, it ledger.Item, statuses ...jobs.DraftStatus) []ledger.Draft {
	if it.Contact != "" {
		return r.Drafts(ledger.DraftQuery{Job: it.Job, Contact: it.Contact, Status: statuses})
	}
	return r.Drafts(ledger.DraftQuery{Job: it.Job, Item: it.Key, Status: statuses})
}

// NewInput takes note that an item is new or has changed. What was sent to its contact
// has then had its reply, and what still waits was written without it.
func (o Outbox) NewInput(tx *ledger.Tx, it ledger.Item) {
	if it.Automatic {
		return
	}
	drafts := related(&tx.Reader, it, jobs.DraftHeld, jobs.DraftApproved, jobs.DraftFailed, jobs.DraftSent)
	if answered, found := Answered(&tx.Reader, it.Job, it.Input); found && it.Contact == "" {
		drafts = append(drafts, tx.Drafts(ledger.DraftQuery{Job: it.Job, Item: answered.Item})...)
	}

	for _, d := range drafts {
		switch {
		case d.Status == jobs.DraftSent && d.RepliedAt == nil && d.To != "":
			d.RepliedAt = new(tx.Now)
			d.RemindAt = time.Time{}
			o.apply(tx, &d, change{action: answer, note: it.Key})
		case d.Reminder > 0 && !d.Doubtful:
			o.applyBecause(tx, &d, expire, "a reply has come")
		case d.Item == it.Key:
			o.holdBack(tx, &d, itemChangedReason)
		default:
			o.holdBack(tx, &d, contactWroteReason)
		}
	}
}

const (
	itemChangedReason  = "its item has changed since"
	contactWroteReason = "the contact has written since"
)

// outdatedReason says how the facts have changed, or is empty.
func outdatedReason(then, now ledger.Facts) string {
	switch {
	case now.Item != then.Item:
		return itemChangedReason
	case now.Contact != then.Contact && then.Contact > 0:
		return contactWroteReason
	}
	return ""
}

// holdIfOutdated takes an approval back if the facts are no longer those that it was for.
func (o Outbox) holdIfOutdated(tx *ledger.Tx, d *ledger.Draft) bool {
	if d.Item == "" {
		return false
	}
	reason := outdatedReason(d.Facts, tx.Facts(d.Job, d.Item))
	if reason != "" {
		o.holdBack(tx, d, reason)
	}
	return reason != ""
}

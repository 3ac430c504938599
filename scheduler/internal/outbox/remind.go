package outbox

import (
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// RemindEntry returns the index of the entry of result.send that a reminder of a draft
// goes through. The job may have been edited since the draft was made.
func RemindEntry(job *jobs.Job, d ledger.Draft) (index int, found bool) {
	fits := func(entry jobs.ResultSend) bool { return entry.Channel == d.Channel && d.Reminder < entry.Remind.Times }
	if index := d.Entry - 1; index >= 0 && index < len(job.Result.Send) && fits(job.Result.Send[index]) {
		return index, true
	}
	index = slices.IndexFunc(job.Result.Send, fits)
	return index, index >= 0
}

// StartReminders reopens the items whose sent messages have waited long enough for a
// reply. Call it once the job's sources have been read, so that no reply is overlooked.
func (o Outbox) StartReminders(tx *ledger.Tx, job *jobs.Job) {
	tx.ReplaceNotices(job.Name, ledger.NoticeRemindersWait, nil)

	for _, d := range tx.DueReminders(job.Name) {
		it, _ := tx.Item(d.Job, d.Item)
		if it.Owned || it.Status == jobs.ItemPending || it.Status == jobs.ItemFailed {
			continue // a later run looks again
		}

		note := o.whyNoReminder(&tx.Reader, job, it, d)
		if note == "" {
			it.Redo = &ledger.Redo{RemindOf: d.ID}
			tx.Reopen(it)
			note = "no reply has come"
		} else {
			note = "no reminder: " + note
		}
		d.RemindAt = time.Time{}
		o.apply(tx, &d, change{action: endWait, note: note})
	}
}

// PostponeReminders takes the place of StartReminders when a source was not read to its
// end, since a reply could be in it. It has the report say that reminders wait.
func PostponeReminders(tx *ledger.Tx, job string) {
	var notices []ledger.Notice
	if due := len(tx.DueReminders(job)); due > 0 {
		notices = append(notices, ledger.Notice{
			Text: english.Plural(due, "due reminder waits", "due reminders wait") + " until every source has been read to its end, since a reply may be in one",
		})
	}
	tx.ReplaceNotices(job, ledger.NoticeRemindersWait, notices)
}

// whyNoReminder is empty if a sent draft calls for a reminder.
func (o Outbox) whyNoReminder(r *ledger.Reader, job *jobs.Job, it ledger.Item, d ledger.Draft) string {
	_, wanted := RemindEntry(job, d)
	suppressed := o.suppressedReason(r, d)
	isLater := func(other ledger.Draft) bool { return other.Channel == d.Channel && other.Seq > d.Seq }
	open := states(jobs.DraftHeld, jobs.DraftApproved, jobs.DraftSending, jobs.DraftSent, jobs.DraftUnknown)

	switch {
	case !wanted:
		return "the job asks for no more"
	case it.Status != jobs.ItemDone:
		return "its item was set aside"
	case suppressed != "":
		return suppressed
	case d.RepliedAt != nil || outdatedReason(d.Facts, r.Facts(d.Job, d.Item)) != "":
		return "a reply has come"
	case slices.ContainsFunc(related(r, it, open...), isLater):
		return "there is a later message"
	case it.Contact != "" && slices.ContainsFunc(r.ContactItems(it.Job, it.Contact, maxReferences), func(other ledger.Item) bool {
		return other.Fields["bounce"] == "hard" && other.ReceivedAt.After(d.CreatedAt)
	}):
		return "it bounced"
	}
	return ""
}

// postReminder puts the one draft of a reminder's conversation into the thread of the
// message that it recalls.
func (o Outbox) postReminder(tx *ledger.Tx, job *jobs.Job, done Done) {
	sent, _ := tx.Draft(done.Item.Redo.RemindOf)
	index, _ := RemindEntry(job, sent)
	it := done.Item
	it.Status = jobs.ItemDone
	if o.whyNoReminder(&tx.Reader, job, it, sent) != "" { // something came during the conversation
		return
	}

	for _, p := range done.Drafts {
		if p.Entry != index+1 {
			continue
		}
		p.To = sent.To
		p.Reminder = sent.Reminder + 1
		p.InReplyTo = o.set.Channels[sent.Channel].MessageID(sent.ID)
		p.References = sent.References
		if p.InReplyTo != "" {
			p.References = append(slices.Clip(sent.References), p.InReplyTo)
		}
		if p.Subject == "" {
			p.Subject = sent.Subject
		}
		if p.Reminder >= job.Result.Send[index].Remind.Times {
			p.RemindAfter = 0
		}
		o.post(tx, done.ref(), p, done.Facts)
	}
}

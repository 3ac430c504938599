package outbox

import (
	"fmt"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// replaceable reports whether a new draft may take a draft's place without anything leaving twice.
func replaceable(d ledger.Draft) bool {
	unsent := states(jobs.DraftHeld, jobs.DraftRejected, jobs.DraftExpired, jobs.DraftFailed)
	return slices.Contains(unsent, d.Status) && d.ReplacedBy == "" && !d.Doubtful
}

// requestRedraft has a draft's item done again, for a new draft in its place.
func requestRedraft(tx *ledger.Tx, d ledger.Draft, note string) error {
	it, found := tx.Item(d.Job, d.Item)
	switch {
	case !found:
		return Errorf(ErrInvalid, "draft %s belongs to no item, so it cannot be redrafted; edit it, or reject it and run the job again", d.ID)
	case d.Doubtful:
		return Errorf(ErrConflict, "draft %s may have arrived, so a new one could be a second message; reject it without a redraft", d.ID)
	}
	return requestRedo(tx, it, []string{d.ID}, note)
}

// RequestRedo has an item done again. Its rejected drafts are replaced, or if it has
// none, all that have not been approved.
func RequestRedo(tx *ledger.Tx, it ledger.Item, note string) error {
	note, err := cleanNote(note)
	if err != nil {
		return err
	}

	var rejected, unsent []string
	for _, d := range latestDrafts(tx.Drafts(ledger.DraftQuery{Job: it.Job, Item: it.Key})) {
		if !replaceable(d) {
			continue
		}
		unsent = append(unsent, d.ID)
		if d.Status == jobs.DraftRejected {
			rejected = append(rejected, d.ID)
		}
	}
	if len(rejected) > 0 {
		return requestRedo(tx, it, rejected, note)
	}
	return requestRedo(tx, it, unsent, note)
}

// latestDrafts leaves out the drafts that a later run followed on the same channel.
func latestDrafts(drafts []ledger.Draft) []ledger.Draft {
	return slices.DeleteFunc(slices.Clone(drafts), func(d ledger.Draft) bool {
		return slices.ContainsFunc(drafts, func(later ledger.Draft) bool {
			return later.Seq > d.Seq && later.Run != d.Run && later.Channel == d.Channel && later.Replaces == ""
		})
	})
}

func requestRedo(tx *ledger.Tx, it ledger.Item, drafts []string, note string) error {
	if it.Owned {
		return Errorf(ErrConflict, "the item %q is being done right now; try again when its run has ended", it.Key)
	}

	redo := it.Redo
	switch {
	case redo == nil:
		redo = &ledger.Redo{Changed: it.Status == jobs.ItemPending || it.Status == jobs.ItemFailed}
	case redo.RemindOf != "":
		return Errorf(ErrConflict, "the item %q waits for a reminder to be written; run the job, then try again", it.Key)
	}
	for _, id := range drafts {
		if !slices.Contains(redo.Drafts, id) {
			redo.Drafts = append(redo.Drafts, id)
		}
	}
	for _, asked := range append(earlierReasons(&tx.Reader, drafts), note) {
		if asked != "" && !slices.Contains(redo.Notes, asked) {
			redo.Notes = append(redo.Notes, asked)
		}
	}
	redo.OnlyReminders = onlyReminders(&tx.Reader, redo.Drafts)

	it.Redo = redo
	tx.Reopen(it)
	return nil
}

// maxRedrafts bounds how far earlierReasons looks back from one draft.
const maxRedrafts = 5

// earlierReasons lists why people rejected these drafts, and those of the same item that
// they replace, oldest first. Without them a second redraft would bring back the first fault.
func earlierReasons(r *ledger.Reader, ids []string) []string {
	var reasons []string
	for _, id := range ids {
		d, _ := r.Draft(id)
		item := d.Item
		for n := 0; n < maxRedrafts && d.Item == item; n++ {
			reasons = slices.Insert(reasons, 0, personsReason(r, d))
			d, _ = r.Draft(d.Replaces)
		}
	}
	return reasons
}

// personsReason is what a person gave as the reason for a rejection that stands.
func personsReason(r *ledger.Reader, d ledger.Draft) string {
	if d.Status != jobs.DraftRejected {
		return ""
	}
	for _, event := range slices.Backward(r.DraftHistories([]string{d.ID})[d.ID]) {
		if event.Action != string(Reject) {
			continue
		}
		if event.By == system {
			return ""
		}
		return event.Note
	}
	return ""
}

func onlyReminders(r *ledger.Reader, ids []string) bool {
	for _, id := range ids {
		if d, _ := r.Draft(id); d.Reminder == 0 {
			return false
		}
	}
	return len(ids) > 0
}

// withdrawRedraft takes back the request to replace a draft, if its run has not begun.
func withdrawRedraft(tx *ledger.Tx, d ledger.Draft) {
	it, _ := tx.Item(d.Job, d.Item)
	if it.Owned || it.Redo == nil || !slices.Contains(it.Redo.Drafts, d.ID) {
		return
	}

	it.Redo.Drafts = slices.DeleteFunc(it.Redo.Drafts, func(id string) bool { return id == d.ID })
	it.Redo.Notes = slices.DeleteFunc(it.Redo.Notes, func(note string) bool { return note == d.Reason && len(it.Redo.Drafts) == 0 })
	it.Redo.OnlyReminders = onlyReminders(&tx.Reader, it.Redo.Drafts)
	if len(it.Redo.Drafts) > 0 || it.Redo.Changed {
		tx.Reopen(it)
	} else {
		tx.DropRedo(it)
	}
}

// postRedrafts keeps those of a conversation's drafts that take the place of one which
// was sent back, or that the item never had. The others would repeat a draft that stands.
func (o Outbox) postRedrafts(tx *ledger.Tx, done Done) {
	var targets, standing []ledger.Draft
	earlier := tx.Drafts(ledger.DraftQuery{Job: done.Item.Job, Item: done.Item.Key})
	for _, d := range earlier {
		if slices.Contains(done.Item.Redo.Drafts, d.ID) && replaceable(d) {
			targets = append(targets, d)
		} else if d.ReplacedBy == "" {
			standing = append(standing, d)
		}
	}

	proposals := slices.Clone(done.Drafts)
	for _, old := range targets {
		if old.Reminder > 0 && outdatedReason(old.Facts, tx.Facts(old.Job, old.Item)) != "" {
			tx.AddNotice(ledger.Notice{Job: old.Job, Kind: ledger.NoticeNoRedraft, Subject: old.ID, Run: done.Item.Run,
				Text: fmt.Sprintf("the reminder %s was sent back, and gets no new draft since a reply has come", old.ID)})
			continue
		}

		i := bestReplacement(old, proposals, standing)
		if i < 0 {
			tx.AddNotice(ledger.Notice{Job: old.Job, Kind: ledger.NoticeNoRedraft, Subject: old.ID, Run: done.Item.Run,
				Text: fmt.Sprintf("the item %s was done again, and its new result has no draft for %s in place of %s", old.Item, old.Channel, old.ID)})
			continue
		}

		p := proposals[i]
		proposals = slices.Delete(proposals, i, i+1)
		p.Replaces = old.ID
		if old.Reminder > 0 {
			p.To = old.To
			p.Reminder = old.Reminder
			p.RemindAfter = old.RemindAfter
			p.InReplyTo = old.InReplyTo
			p.References = old.References
		}
		p.HoldBecause("it replaces draft " + old.ID)
		o.supersede(tx, old, o.postRedraft(tx, done, p))
	}

	if done.Item.ForReminder() {
		return
	}
	for _, p := range proposals {
		repeats := func(d ledger.Draft) bool { return d.Channel == p.Channel && (d.Entry == p.Entry || d.Entry == 0) }
		if !slices.ContainsFunc(earlier, repeats) {
			p.HoldBecause("its item was done again")
			o.postRedraft(tx, done, p)
		}
	}
}

// postRedraft also ends what waits on the channel for the contact's other items, so that
// the contact gets one answer. A reminder answers nothing, and ends none.
func (o Outbox) postRedraft(tx *ledger.Tx, done Done, p Proposal) ledger.Draft {
	d := o.post(tx, done.ref(), p, done.Facts)
	if p.Reminder > 0 {
		return d
	}

	for _, other := range related(&tx.Reader, done.Item, jobs.DraftHeld, jobs.DraftApproved, jobs.DraftFailed) {
		sameMessage := other.Entry == p.Entry // another entry's draft gets none in its place
		if other.Item != d.Item && sameMessage && o.takesPlaceOf(done.Item, p, other) {
			o.supersede(tx, other, d)
		}
	}
	return d
}

// bestReplacement returns the index of the proposal that stands for the same message
// as a draft, or -1.
func bestReplacement(old ledger.Draft, proposals []Proposal, standing []ledger.Draft) int {
	best := -1
	bestScore := 0
	for i, p := range proposals {
		belongsToAnother := slices.ContainsFunc(standing, func(d ledger.Draft) bool {
			if d.Channel != p.Channel || p.Entry > 0 && p.Entry == old.Entry {
				return false
			}
			return p.Entry > 0 && d.Entry == p.Entry || d.Digest() == p.Digest()
		})
		if p.Channel != old.Channel || belongsToAnother {
			continue
		}

		score := 1
		if p.Entry == old.Entry {
			score += 2
		}
		if p.To == old.To {
			score++
		}
		if score > bestScore {
			best = i
			bestScore = score
		}
	}
	return best
}

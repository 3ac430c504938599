package outbox

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// maxNote bounds a person's note, in bytes.
const maxNote = 8 << 10

// Decision is what a person decided about some drafts.
type Decision struct {
	Action Action
	// Shown has the drafts as the person saw them. One that has changed since is refused.
	Shown []jobs.Draft
	By    string
	Note  string

	At      time.Time         // with Approve: it leaves no earlier
	Redraft bool              // with Reject: its item is done again, with the note
	Content jobs.DraftContent // with Edit

	// Before and After, if set, run in the decision's transaction. An error undoes it.
	Before func(*ledger.Tx)
	After  []func(*ledger.Tx, []jobs.Draft) error
}

// Decide carries out a decision on all of its drafts, or with an error on none. It
// returns them as they then are.
func (o Outbox) Decide(ctx context.Context, decision Decision) ([]jobs.Draft, error) {
	if err := o.checkDecision(&decision); err != nil {
		return nil, err
	}
	// What was shown may be older than a restore. The refusal must not undo its effects.
	if err := o.CheckRestored(); err != nil {
		return nil, err
	}

	var decided []jobs.Draft
	err := o.set.Ledger.Commit(func(tx *ledger.Tx) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if decision.Before != nil {
			decision.Before(tx)
		}

		var stored []ledger.Draft
		seen := map[string]bool{}
		for _, shown := range decision.Shown {
			if seen[shown.ID] {
				continue
			}
			seen[shown.ID] = true

			d, err := o.decideOne(tx, decision, shown)
			if err != nil {
				return err
			}
			stored = append(stored, d)
		}
		if len(stored) > 0 {
			acknowledgeRestore(tx)
		}

		decided = o.View(&tx.Reader, stored)
		for _, after := range decision.After {
			if err := after(tx, decided); err != nil {
				return err
			}
		}
		return nil
	})
	return decided, err
}

// checkDecision refuses what is wrong whatever the drafts' state, and tidies the rest.
func (o Outbox) checkDecision(decision *Decision) error {
	if !slices.Contains([]Action{Approve, Reject, Retry, Edit, Hold, Arrived}, decision.Action) {
		return Errorf(ErrInvalid, "%q is no decision; use approve, reject, retry, edit, hold or arrived", decision.Action)
	}
	if decision.By == system { // a service's account has this name, and commands run as the home's owner
		decision.By = "operator"
	}

	note, err := cleanNote(decision.Note)
	decision.Note = note
	if err != nil || decision.Action != Edit {
		return err
	}

	content := &decision.Content
	var data bytes.Buffer
	if len(content.Data) > 0 && string(content.Data) != "null" {
		if err := json.Compact(&data, content.Data); err != nil {
			return Errorf(ErrInvalid, "the draft's data is not JSON (%w); mend it", err)
		}
	}
	content.Data = data.Bytes()
	if strings.TrimSpace(content.Message) == "" && len(content.Data) == 0 {
		return Errorf(ErrInvalid, "the draft would be empty; give it a message, or reject it")
	}

	for _, d := range decision.Shown {
		config, known := o.set.Channels[d.Channel]
		if err := config.Allows(content.To); known && err != nil {
			return Errorf(ErrInvalid, "%w", err)
		}
	}
	return nil
}

func cleanNote(note string) (string, error) {
	if len(note) > maxNote {
		return "", Errorf(ErrInvalid, "the note has %d bytes, and the most is %d; shorten it", len(note), maxNote)
	}
	return strings.ToValidUTF8(strings.TrimSpace(note), "\uFFFD"), nil
}

func (o Outbox) decideOne(tx *ledger.Tx, decision Decision, shown jobs.Draft) (ledger.Draft, error) {
	d, found := tx.Draft(shown.ID)
	if !found {
		return d, Errorf(ErrNotFound, "there is no draft %q; list them with nightjar outbox list --all", shown.ID)
	}
	o.expireIfOverdue(tx, &d)
	if err := o.refusal(&tx.Reader, decision.Action, d, shown); err != nil {
		return d, err
	}

	c := change{action: decision.Action, by: decision.By, note: decision.Note}
	switch decision.Action {
	case Approve, Retry:
		d.Reason = ""
		d.Attempts = 0
		d.RetryAt = time.Time{}
		d.Facts = tx.Facts(d.Job, d.Item)
		d.SendAt = o.earliestSend(tx, d, decision.At)
	case Reject:
		d.Reason = decision.Note
		if decision.Redraft {
			if err := requestRedraft(tx, d, decision.Note); err != nil {
				return d, err
			}
		}
	case Hold:
		withdrawRedraft(tx, d)
		d.Reason = heldReason(&tx.Reader, d)
		if d.Item != "" { // a rejected or expired draft got no warning when its facts changed
			d.Reason = joinReasons(d.Reason, outdatedReason(d.Facts, tx.Facts(d.Job, d.Item)))
		}
		d.Reason = joinReasons(d.Reason, decision.Note)
		o.renew(tx, &d)
	case Edit:
		c.before = &jobs.DraftContent{To: d.To, Subject: d.Subject, Message: d.Message, Data: d.Data}
		setContent(&d, decision.Content)
		o.renew(tx, &d)
	case Arrived:
		markSent(&d, lastTry(&tx.Reader, d))
	}

	o.apply(tx, &d, c)
	if d.Status == jobs.DraftApproved { // an edit may have named a suppressed address
		o.rejectIfSuppressed(tx, &d)
	}
	return d, nil
}

// refusal says why an action cannot be taken on a draft, if it cannot.
func (o Outbox) refusal(r *ledger.Reader, action Action, d ledger.Draft, shown jobs.Draft) error {
	switch {
	case action == Approve && allowed(Retry, d):
		return Errorf(ErrConflict, "draft %s is %s, not held; to send it again, use nightjar outbox retry %[1]s", d.ID, d.Status)
	case action == Arrived && !allowed(action, d):
		return Errorf(ErrConflict, "draft %s is %s, and only an unknown one can be marked as arrived; see nightjar outbox list", d.ID, d.Status)
	case action == Hold && d.Status == jobs.DraftUnknown:
		return Errorf(ErrConflict, "draft %s is unknown and may have arrived, so it cannot be held; look at the receiver, then use nightjar outbox arrived, retry or reject", d.ID)
	case action == Reject && d.Status == jobs.DraftRejected && d.Item != "" && replaceable(d):
		return Errorf(ErrConflict, "draft %s is rejected already; for a new draft, use nightjar items redo %s %q --note TEXT", d.ID, d.Job, d.Item)
	case !allowed(action, d):
		return Errorf(ErrConflict, "draft %s is %s, so there is nothing to %s; see nightjar outbox list", d.ID, d.Status, action)
	case d.Digest() != shown.Digest():
		return Errorf(ErrConflict, "draft %s has changed since it was shown; look at it again", d.ID)
	case action == Hold && d.Doubtful:
		return Errorf(ErrConflict, "draft %s was once unknown and may have arrived, so it cannot be held again; look at the receiver", d.ID)
	case action == Hold && d.ReplacedBy != "":
		return Errorf(ErrConflict, "draft %s was replaced by %s; decide on that one", d.ID, d.ReplacedBy)
	case action == Hold && o.suppressedReason(r, d) != "":
		return Errorf(ErrConflict, "draft %s cannot be held: %s; first use nightjar suppress remove", d.ID, o.suppressedReason(r, d))
	}
	return nil
}

// heldReason is what Nightjar has had against a draft since its last edit. A decision
// clears the draft's own reason, so this comes from its history.
func heldReason(r *ledger.Reader, d ledger.Draft) string {
	reason := ""
	for _, event := range r.DraftHistories([]string{d.ID})[d.ID] {
		action := Action(event.Action)
		switch {
		case action == Edit:
			reason = ""
		case action == create, action == warn, action == Hold && event.By == system:
			reason = joinReasons(reason, event.Note)
		}
	}
	return reason
}

// renew readies a draft to be held for a new decision.
func (o Outbox) renew(tx *ledger.Tx, d *ledger.Draft) {
	d.ExpiresAt = tx.Now.Add(o.set.DraftExpiry)
	d.SendAt = nil
	d.RetryAt = time.Time{}
}

func setContent(d *ledger.Draft, content jobs.DraftContent) {
	d.To = content.To
	d.Subject = content.Subject
	d.Message = content.Message
	d.Data = content.Data
	d.Reason = ""

	// A figure that the person typed is their own, and one that they removed is gone.
	text := strings.Join(d.Texts(), "\n")
	d.Untraced = slices.DeleteFunc(d.Untraced, func(figure string) bool { return !strings.Contains(text, figure) })
}

// markSent also starts the wait for a reply.
func markSent(d *ledger.Draft, at time.Time) {
	d.Reason = ""
	d.SentAt = &at
	if d.RemindAfter > 0 {
		d.RemindAt = at.Add(d.RemindAfter)
	}
}

func lastTry(r *ledger.Reader, d ledger.Draft) time.Time {
	for _, event := range slices.Backward(r.DraftHistories([]string{d.ID})[d.ID]) {
		if event.Action == string(startTry) {
			return event.At
		}
	}
	return r.Now
}

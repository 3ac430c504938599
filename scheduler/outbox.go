package scheduler

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Outbox is the handle for drafts.
type Outbox struct{ s *Scheduler }

// Outbox returns the handle for drafts.
func (s *Scheduler) Outbox() Outbox { return Outbox{s} }

// DraftQuery picks drafts. Its zero value is all that are not sent, rejected or expired.
type DraftQuery struct {
	Job, Run string
	Item     string // a key, with Job
	Status   []jobs.DraftStatus
	All      bool   // whatever their status
	After    string // the id of the last draft seen, for paging
	Limit    int
}

// List returns drafts, oldest first.
func (h Outbox) List(q DraftQuery) ([]jobs.Draft, error) {
	if err := h.s.known(q.Job); err != nil {
		return nil, err
	}
	if len(q.Status) == 0 && !q.All {
		q.Status = []jobs.DraftStatus{jobs.DraftHeld, jobs.DraftApproved, jobs.DraftSending, jobs.DraftFailed, jobs.DraftUnknown}
	}
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Draft {
		return r.ShownDrafts(ledger.DraftQuery{Job: q.Job, Run: q.Run, Item: q.Item, Status: q.Status, After: q.After, Limit: q.Limit})
	})
}

// Get returns the draft whose id is, or alone starts with, the given text.
func (h Outbox) Get(id string) (jobs.Draft, error) {
	found, err := ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Draft {
		return r.ShownDrafts(ledger.DraftQuery{Prefix: strings.ToLower(id), Limit: 2})
	})
	return only(found, err, "draft", id, "nightjar outbox list --all")
}

// Approve lets held drafts go, as they were shown: all of them, or with an error
// none, if one has changed or was decided since. A daemon sends them; see Flush.
func (h Outbox) Approve(shown ...jobs.Draft) error {
	return h.decide("approve", jobs.DraftApproved, shown, jobs.DraftHeld)
}

// Reject ends drafts that have not been sent, and sends nothing.
func (h Outbox) Reject(shown ...jobs.Draft) error {
	return h.decide("reject", jobs.DraftRejected, shown, jobs.DraftHeld, jobs.DraftApproved, jobs.DraftFailed, jobs.DraftUnknown)
}

// Retry lets failed and unknown drafts go again. An unknown one may then arrive twice.
func (h Outbox) Retry(shown ...jobs.Draft) error {
	return h.decide("retry", jobs.DraftApproved, shown, jobs.DraftFailed, jobs.DraftUnknown)
}

func (h Outbox) decide(action string, to jobs.DraftStatus, shown []jobs.Draft, from ...jobs.DraftStatus) error {
	all := h.s.catalog()
	return h.s.write(func(tx *ledger.Tx) error {
		h.s.runner.Reap(tx, all) // so that a dead sender's draft is the unknown that it was shown as
		decided := map[string]bool{}
		for _, seen := range shown {
			if decided[seen.ID] {
				continue
			}
			d, err := unchanged(tx, action, seen, from)
			if err != nil {
				return err
			}
			decided[d.ID], d.Status, d.Reason = true, to, ""
			tx.Decide(d.ID, to, "")
			tx.After(func() { h.s.journal.DraftEvent("info", "draft_"+action, d) })
		}
		return nil
	})
}

func unchanged(tx *ledger.Tx, action string, seen jobs.Draft, from []jobs.DraftStatus) (jobs.Draft, error) {
	d, found := tx.Draft(seen.ID)
	switch {
	case !found:
		return d, errorf(ErrNotFound, "there is no draft %q; list them with nightjar outbox list --all", seen.ID)
	case action == "approve" && (d.Status == jobs.DraftFailed || d.Status == jobs.DraftUnknown):
		return d, errorf(ErrConflict, "draft %s is %s, not held; to send it again, use nightjar outbox retry %[1]s", d.ID, d.Status)
	case !slices.Contains(from, d.Status):
		return d, errorf(ErrConflict, "draft %s is %s, so there is nothing to %s; see nightjar outbox list", d.ID, d.Status, action)
	case d.Digest() != seen.Digest():
		return d, errorf(ErrConflict, "draft %s has changed since it was shown; look at it again", d.ID)
	}
	return d, nil
}

// Edit gives a draft the recipient, subject, message and data of edited, unless it
// has changed since it was shown. The draft is then held.
func (h Outbox) Edit(shown, edited jobs.Draft) (d jobs.Draft, err error) {
	set := h.s.services.Peek()
	var data bytes.Buffer
	if len(edited.Data) > 0 && string(edited.Data) != "null" {
		if err := json.Compact(&data, edited.Data); err != nil {
			return d, errorf(ErrInvalid, "the draft's data is not JSON (%w); mend it", err)
		}
	}
	if strings.TrimSpace(edited.Message) == "" && data.Len() == 0 {
		return d, errorf(ErrInvalid, "the draft would be empty; give it a message, or reject it")
	}
	if channel, known := set.Channels[shown.Channel]; known {
		if err := channel.Allows(edited.To); err != nil {
			return d, kindError{err, ErrInvalid}
		}
	}
	err = h.s.write(func(tx *ledger.Tx) (err error) {
		if d, err = unchanged(tx, "edit", shown, []jobs.DraftStatus{jobs.DraftHeld, jobs.DraftFailed}); err != nil {
			return err
		}
		d.To, d.Subject, d.Message, d.Data, d.ExpiresAt = edited.To, edited.Subject, edited.Message, data.Bytes(), tx.Now.Add(set.DraftExpiry)
		text := strings.Join(d.Texts(), "\n")
		d.Untraced = slices.DeleteFunc(d.Untraced, func(figure string) bool { return !strings.Contains(text, figure) })
		tx.EditDraft(d)
		d, _ = tx.Draft(d.ID)
		tx.After(func() { set.DraftEvent("info", "draft_edit", d) })
		return nil
	})
	return d, err
}

// Flush sends the approved drafts from this process, unless a daemon is there to.
// It waits a few seconds at most for retries and rates; the rest stay approved.
func (h Outbox) Flush(ctx context.Context) error { return h.s.flush(ctx) }

func (s *Scheduler) flush(ctx context.Context) error {
	due, err := ledger.Read(s.ledger, func(r *ledger.Reader) bool { return len(r.Waiting()) > 0 && !r.DaemonRunning() })
	if err != nil || !due {
		return err
	}
	if err := s.join(false); err != nil {
		return err
	}
	return s.sender.Flush(ctx)
}

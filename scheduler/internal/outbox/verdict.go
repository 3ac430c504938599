package outbox

import (
	"reflect"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// countChange keeps a draft's verdict, and so the job's stats, in step with a change
// that has been stored. from is the state that the draft was in.
func countChange(tx *ledger.Tx, d ledger.Draft, from jobs.DraftStatus, action Action, note string, byPerson bool) {
	if d.Kind != jobs.KindMessage && d.Kind != jobs.KindCall {
		return
	}

	switch action {
	case create:
		verdict := ledger.Unreviewed
		if d.Status == jobs.DraftHeld {
			verdict = ledger.Undecided
		}
		tx.StartReview(d, verdict)
	case endSent, Arrived:
		tx.CountSent(d.ID)
	case answer:
		tx.CountReply(d.ID)
	case Approve, Reject, Edit, Hold, expire:
		before := tx.Review(d.ID)
		edited := !SameContent(AsWritten(d.Draft, tx.DraftHistories([]string{d.ID})[d.ID]), d.Draft)
		after := nextReview(before, step{action, from, byPerson, edited, note, tx.Now.Sub(d.CreatedAt)})
		if after != before {
			tx.ChangeReview(d, before, after)
		}
	}
}

// step is a change to a draft, as far as its verdict goes.
type step struct {
	action   Action
	from     jobs.DraftStatus
	byPerson bool
	edited   bool // the draft now differs from what the model wrote
	note     string
	age      time.Duration
}

func nextReview(review ledger.Review, s step) ledger.Review {
	// Giving up on a delivery says nothing about the text, and neither does Nightjar's own rejection.
	judgesText := s.byPerson && s.from != jobs.DraftFailed && s.from != jobs.DraftUnknown
	switch {
	case s.action == Reject && judgesText:
		review.Verdict = ledger.Rejected
	case s.action == Reject || s.action == expire:
		if review.Verdict == ledger.Undecided {
			review.Verdict = ledger.Unreviewed
		}
		return review
	case s.edited:
		review.Verdict = ledger.Edited
	case s.action == Approve:
		review.Verdict = ledger.Approved
	default:
		review.Verdict = ledger.Undecided
	}

	review.Note = ""
	if s.action == Approve || s.action == Reject {
		review.Note = s.note
		if review.Waited == 0 {
			review.Waited = max(s.age, time.Millisecond)
		}
	}
	return review
}

// AsWritten returns a draft with the content that the model gave it, before any edit.
func AsWritten(d jobs.Draft, history []jobs.DraftEvent) jobs.Draft {
	for _, event := range history {
		if before := event.Before; before != nil {
			d.To = before.To
			d.Subject = before.Subject
			d.Message = before.Message
			d.Data = before.Data
			break
		}
	}
	return d
}

// SameContent ignores what an editor changes by itself: line endings, space at either
// end, and the layout of the data.
func SameContent(a, b jobs.Draft) bool {
	same := func(x, y string) bool {
		return strings.TrimSpace(strings.ReplaceAll(x, "\r\n", "\n")) == strings.TrimSpace(strings.ReplaceAll(y, "\r\n", "\n"))
	}
	return same(a.To, b.To) && same(a.Subject, b.Subject) && same(a.Message, b.Message) &&
		reflect.DeepEqual(gjson.ParseBytes(a.Data).Value(), gjson.ParseBytes(b.Data).Value())
}

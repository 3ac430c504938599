package outbox

import (
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

func TestADraftsVerdict(t *testing.T) {
	approve := step{action: Approve, from: jobs.DraftHeld, byPerson: true}
	reject := step{action: Reject, from: jobs.DraftHeld, byPerson: true}
	edit := step{action: Edit, from: jobs.DraftHeld, byPerson: true, edited: true}

	for name, c := range map[string]struct {
		steps []step
		want  ledger.Verdict
	}{
		"approved as written":          {[]step{approve}, ledger.Approved},
		"edited, then approved":        {[]step{edit, {action: Approve, byPerson: true, edited: true}}, ledger.Edited},
		"edited back, then approved":   {[]step{edit, {action: Edit, byPerson: true}, approve}, ledger.Approved},
		"edited, then rejected":        {[]step{edit, reject}, ledger.Rejected},
		"rejected, then held again":    {[]step{reject, {action: Hold, byPerson: true}}, ledger.Undecided},
		"expired":                      {[]step{{action: expire}}, ledger.Unreviewed},
		"approved, then replaced":      {[]step{approve, {action: expire}}, ledger.Approved},
		"suppressed while held":        {[]step{{action: Reject, from: jobs.DraftHeld}}, ledger.Unreviewed},
		"approved, then suppressed":    {[]step{approve, {action: Reject, from: jobs.DraftApproved}}, ledger.Approved},
		"given up after a failed send": {[]step{approve, {action: Reject, from: jobs.DraftFailed, byPerson: true}}, ledger.Approved},
	} {
		review := ledger.Review{Verdict: ledger.Undecided}
		for _, s := range c.steps {
			review = nextReview(review, s)
		}
		if review.Verdict != c.want {
			t.Errorf("%s: got %s, want %s", name, review.Verdict, c.want)
		}
	}
}

func TestTheWaitEndsAtTheFirstDecision(t *testing.T) {
	review := nextReview(ledger.Review{}, step{action: Reject, byPerson: true, age: time.Hour})
	review = nextReview(review, step{action: Hold, byPerson: true, age: 2 * time.Hour})
	review = nextReview(review, step{action: Approve, byPerson: true, age: 3 * time.Hour})
	if review.Waited != time.Hour {
		t.Errorf("waited %s", review.Waited)
	}
}

func TestWhatAnEditorChangesIsNoEdit(t *testing.T) {
	written := jobs.Draft{Message: "Hello,\nAda", Data: []byte(`{"a":1,"b":2}`)}
	if !SameContent(written, jobs.Draft{Message: "Hello,\r\nAda\r\n", Data: []byte(`{"b": 2, "a": 1}`)}) {
		t.Error("line endings and the order of keys count as an edit")
	}
	if SameContent(written, jobs.Draft{Message: written.Message, Data: []byte(`{"a":1,"b":3}`)}) {
		t.Error("a changed value counts as no edit")
	}
}

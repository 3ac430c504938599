package outbox

import (
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// reminderSentBack has a reminder to ann that waits for its redraft.
func reminderSentBack(t *testing.T) *box {
	b, _ := mailed(t)
	b.clock.Advance(72 * time.Hour)
	b.must(b.decide(Decision{Action: Reject, Redraft: true}, b.run(mailTo(ann))))
	return b
}

func TestARedraftedReminderIsOnlyAReminder(t *testing.T) {
	b := reminderSentBack(t)
	redraft := b.run(crmUpdate(), mailTo("other@example.com"))
	equal(t, "drafts", b.statuses(), "sent rejected held")
	equal(t, "its recipient", b.get(redraft).To, ann)
}

func TestAReplyEndsAReminderThatWasSentBack(t *testing.T) {
	b := reminderSentBack(t)
	b.receive("reply")
	b.run(mailTo(ann))
	equal(t, "drafts of the first item", len(b.drafts(ledger.DraftQuery{Job: "leads", Item: "first"})), 2)
}

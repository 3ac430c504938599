package outbox

import (
	"fmt"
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

func (b *box) redo(key, note string) {
	b.write(func(tx *ledger.Tx) {
		it, _ := tx.Item("leads", key)
		b.must(RequestRedo(tx, it, note))
	})
}

func TestARedoLeavesAContactOneWaitingDraft(t *testing.T) {
	t.Run("of a draft that a newer one replaced", func(t *testing.T) {
		b := newBox(t, "")
		b.receive("first")
		b.run(mailTo(ann))
		b.receive("second")
		b.run(mailTo(ann))

		b.redo("first", "")
		b.run(mailTo(ann))
		equal(t, "drafts", b.statuses(), "expired held")
	})

	t.Run("of a rejected draft", func(t *testing.T) {
		b := newBox(t, "")
		b.receive("first")
		b.must(b.decide(Decision{Action: Reject}, b.run(mailTo(ann))))
		b.receive("second")
		toColleague := mailTo("sales@example.com")
		toColleague.Entry++
		b.run(mailTo(ann), toColleague)

		b.redo("first", "")
		b.run(mailTo(ann))
		equal(t, "drafts", b.statuses(), "rejected expired held held")
	})
}

func TestADraftThatIsHeldAgainSaysWhatCameMeanwhile(t *testing.T) {
	b := newBox(t, "")
	b.receive("first")
	id := b.run(mailTo(ann))
	b.must(b.decide(Decision{Action: Reject}, id))
	contains(t, fmt.Sprint(b.decide(Decision{Action: Reject, Redraft: true}, id)), `nightjar items redo leads "first"`)

	b.receive("second")
	b.must(b.decide(Decision{Action: Hold}, id))
	equal(t, "its reason", b.get(id).Reason, contactWroteReason)
}

func TestARedraftKeepsTheEarlierReasons(t *testing.T) {
	b := newBox(t, "")
	b.receive("first")
	b.must(b.decide(Decision{Action: Reject, Redraft: true, Note: "shorter", By: "ana"}, b.run(mailTo(ann))))
	b.must(b.decide(Decision{Action: Reject, Note: "warmer", By: "ana"}, b.run(mailTo(ann))))

	b.redo("first", "no call")
	b.write(func(tx *ledger.Tx) {
		it, _ := tx.Item("leads", "first")
		equal(t, "the notes", it.Redo.Notes, []string{"shorter", "warmer", "no call"})
	})
}

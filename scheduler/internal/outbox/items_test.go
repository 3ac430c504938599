package outbox

import (
	"fmt"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const ann = "ann@example.com"

func TestARedraftReplacesOnlyTheRejectedDraft(t *testing.T) {
	b := newBox(t, "approval: none, window: 09:00-17:00")
	b.receive("first")
	rejected := b.run(crmUpdate(), mailTo(ann))
	b.must(b.decide(Decision{Action: Reject, Redraft: true, Note: "warmer"}, rejected))

	redraft := b.run(crmUpdate(), mailTo(ann))
	equal(t, "drafts", b.statuses(), "held rejected held") // held, though its channel needs no approval
	equal(t, "it replaces", b.get(redraft).Replaces, rejected)
	equal(t, "the reason", b.get(rejected).Reason, "warmer")
	contains(t, fmt.Sprint(b.decide(Decision{Action: Hold}, rejected)), "was replaced by "+redraft)
}

func TestHoldTakesBackARedraft(t *testing.T) {
	b := newBox(t, "")
	b.receive("first")
	id := b.run(mailTo(ann))
	b.must(b.decide(Decision{Action: Reject, Redraft: true}, id))
	b.must(b.decide(Decision{Action: Hold}, id))

	b.run(mailTo(ann))
	equal(t, "drafts", b.statuses(), "held")
}

func TestARedoSendsNothingAgain(t *testing.T) {
	b := newBox(t, "approval: none")
	b.receive("first")
	b.run(crmUpdate(), mailTo(ann))
	b.sendAll()
	b.write(func(tx *ledger.Tx) {
		it, _ := tx.Item("leads", "first")
		b.must(RequestRedo(tx, it, "score it again"))
	})

	b.run(crmUpdate(), mailTo(ann))
	equal(t, "drafts", b.statuses(), "expired sent held")
}

func TestAContactHasOneWaitingDraftOnAChannel(t *testing.T) {
	b := newBox(t, "")
	b.receive("sheet")
	older := b.run(crmUpdate(), mailTo(ann))
	b.must(b.decide(Decision{Action: Approve}, older))

	b.receive("mailbox")
	equal(t, "after the contact wrote", b.get(older).Status, jobs.DraftHeld)
	contains(t, b.get(older).Reason, "the contact has written since")

	b.run(mailTo(ann))
	equal(t, "after the newer draft", b.statuses(), "held expired held")

	b.receive("forged")
	b.run(mailTo("stranger@example.org"))
	equal(t, "after a draft to someone else", b.statuses(), "held expired held held")
}

func TestAnApprovalIsCheckedAsTheDraftLeaves(t *testing.T) {
	b := newBox(t, "")
	b.receive("first")
	id := b.run(mailTo(ann))
	b.must(b.decide(Decision{Action: Approve}, id))

	b.begin()
	b.receive("during the try")
	b.end(id, channel.ErrRetry)
	b.clock.Advance(time.Minute)
	equal(t, "sent on old facts", b.sendAll(), 0)
	equal(t, "status", b.get(id).Status, jobs.DraftHeld)

	b.must(b.decide(Decision{Action: Approve}, id))
	b.receive("away", "auto_submitted", "auto-replied")
	equal(t, "sent after a new approval and an automatic reply", b.sendAll(), 1)
}

// mailed has sent one mail to ann.
func mailed(t *testing.T) (b *box, id string) {
	b = newBox(t, "")
	b.receive("first")
	id = b.run(mailTo(ann))
	b.must(b.decide(Decision{Action: Approve}, id))
	b.sendAll()
	return b, id
}

func TestRemindersFollowInTheThread(t *testing.T) {
	b, first := mailed(t)
	b.clock.Advance(71 * time.Hour)
	equal(t, "the latest draft, an hour early", b.run(crmUpdate(), mailTo(ann)), first)

	thread := []string{b.set.Channels["mail"].MessageID(first)}
	for n := 1; n <= 2; n++ {
		b.clock.Advance(72 * time.Hour)
		reminder := b.get(b.run(crmUpdate(), mailTo("other@example.com")))
		equal(t, "its number", reminder.Reminder, n)
		equal(t, "its status", reminder.Status, jobs.DraftHeld)
		equal(t, "its recipient", reminder.To, ann)
		equal(t, "its thread", reminder.References, thread)

		b.must(b.decide(Decision{Action: Approve}, reminder.ID))
		b.sendAll()
		thread = append(thread, b.set.Channels["mail"].MessageID(reminder.ID))
	}

	b.clock.Advance(30 * 24 * time.Hour)
	b.run(crmUpdate(), mailTo(ann))
	equal(t, "drafts after the last reminder", b.statuses(), "sent sent sent")
}

func TestWhatStopsAReminder(t *testing.T) {
	for name, c := range map[string]struct {
		happens func(*box)
		want    string
	}{
		"a reply":            {func(b *box) { b.receive("reply") }, "sent"},
		"an automatic reply": {func(b *box) { b.receive("away", "auto_submitted", "auto-replied") }, "sent held"},
		"a hard bounce":      {func(b *box) { b.receive("bounce", "auto_submitted", "bounce", "bounce", "hard") }, "sent"},
		"a job without it":   {func(b *box) { b.job.Result.Send[0].Remind = jobs.Remind{} }, "sent"},
		"suppression": {func(b *box) {
			b.write(func(tx *ledger.Tx) { b.Suppress(tx, ledger.Suppression{Address: ann}) })
		}, "sent"},
	} {
		t.Run(name, func(t *testing.T) {
			b, _ := mailed(t)
			b.clock.Advance(time.Hour)
			c.happens(b)
			b.run() // what came needs no answer

			b.clock.Advance(72 * time.Hour)
			b.run(mailTo(ann))
			equal(t, "drafts", b.statuses(), c.want)
		})
	}
}

func TestAReplyEndsAReminderThatWaits(t *testing.T) {
	b, first := mailed(t)
	b.clock.Advance(73 * time.Hour)
	b.must(b.decide(Decision{Action: Approve}, b.run(mailTo(ann))))

	b.receive("reply")
	equal(t, "drafts", b.statuses(), "sent expired")
	equal(t, "the reply is recorded", b.get(first).RepliedAt != nil, true)
}

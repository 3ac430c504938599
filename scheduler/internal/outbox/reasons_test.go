package outbox

import (
	"testing"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

func TestAFailedDraftGivesWayToANewerOne(t *testing.T) {
	b := newBox(t, "")
	b.receive("first")
	failed := b.run(mailTo(ann))
	b.must(b.decide(Decision{Action: Approve}, failed))
	b.end(b.begin(), channel.ErrRefused)

	b.receive("second")
	equal(t, "after the contact wrote", b.get(failed).Status, jobs.DraftFailed)
	contains(t, b.get(failed).Reason, contactWroteReason)

	newer := b.run(mailTo(ann))
	equal(t, "after the newer draft", b.statuses(), "expired held")
	equal(t, "it was replaced by", b.get(failed).ReplacedBy, newer)
}

func TestADraftThatIsHeldAgainSaysWhyItWasHeld(t *testing.T) {
	const why = "it goes to another address"
	decides := func(action Action) func(*box, string) {
		return func(b *box, id string) {
			b.must(b.decide(Decision{Action: action, Note: "on a whim"}, id))
			b.must(b.decide(Decision{Action: Hold}, id))
		}
	}

	for name, c := range map[string]struct {
		happens func(b *box, id string)
		want    string
	}{
		"an approval is taken back": {decides(Approve), why},
		"a rejection is taken back": {decides(Reject), why},
		"the contact writes": {func(b *box, id string) {
			b.must(b.decide(Decision{Action: Approve}, id))
			b.receive("second")
		}, why + "; " + contactWroteReason},
		"an edit has mended it": {func(b *box, id string) {
			b.must(b.decide(Decision{Action: Edit, Content: jobs.DraftContent{To: ann, Message: "Hi"}}, id))
			decides(Approve)(b, id)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, "")
			b.receive("first")
			p := mailTo(ann)
			p.HoldBecause(why)
			id := b.run(p)

			c.happens(b, id)
			equal(t, "status", b.get(id).Status, jobs.DraftHeld)
			equal(t, "reason", b.get(id).Reason, c.want)
		})
	}
}

func TestALiftedSuppressionIsNoReasonToHold(t *testing.T) {
	b := newBox(t, "")
	b.write(func(tx *ledger.Tx) { b.Suppress(tx, ledger.Suppression{Address: ann}) })
	p := mailTo(ann)
	p.HoldBecause("no source was found for 20%")
	id := b.add(p)
	equal(t, "status", b.get(id).Status, jobs.DraftRejected)

	b.write(func(tx *ledger.Tx) { tx.RemoveSuppression(ann) })
	b.must(b.decide(Decision{Action: Hold}, id))
	equal(t, "reason", b.get(id).Reason, p.HoldReason)
}

func TestAPersonsDecisionNeverPassesForNightjars(t *testing.T) {
	b := newBox(t, "")
	id := b.add(mailTo(ann))
	b.must(b.decide(Decision{Action: Approve, By: "nightjar"}, id))

	equal(t, "who approved", b.get(id).History[1].By, "operator")
}

package outbox

import (
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// noticed returns the subjects of the job's notices of one kind.
func (b *box) noticed(kind string) (subjects []string) {
	b.write(func(tx *ledger.Tx) {
		for _, n := range tx.NoticesOf("leads", kind) {
			subjects = append(subjects, n.Subject)
		}
	})
	return subjects
}

func TestARedraftThatBringsNoDraftIsReported(t *testing.T) {
	b := newBox(t, "")
	b.receive("first")
	rejected := b.run(crmUpdate(), mailTo(ann))
	b.must(b.decide(Decision{Action: Reject, Redraft: true}, rejected))
	b.run(crmUpdate())

	equal(t, "drafts", b.statuses(), "held rejected")
	equal(t, "notices", b.noticed(ledger.NoticeNoRedraft), []string{rejected})
}

func TestASuppressionByAResultIsReported(t *testing.T) {
	b := newBox(t, "")
	it := b.receive("first")
	b.write(func(tx *ledger.Tx) { b.SuppressSender(tx, b.job, it) })

	equal(t, "notices", b.noticed(ledger.NoticeSuppressed), []string{ann})
}

func TestADraftIsHeldIfAnotherLeftWhileItWasWritten(t *testing.T) {
	b := newBox(t, "approval: none")
	it := b.receive("first")
	first := b.run(mailTo(ann))
	b.sendAll()

	b.write(func(tx *ledger.Tx) {
		b.PostItem(tx, b.job, Done{Item: it, Drafts: []Proposal{mailTo(ann)}, Facts: tx.Facts("leads", "first"), Unsent: []string{first}})
	})
	second := b.drafts(ledger.DraftQuery{})[1]
	equal(t, "status", second.Status, jobs.DraftHeld)
	contains(t, second.Reason, first+" left while")
}

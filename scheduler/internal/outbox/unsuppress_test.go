package outbox

import (
	"fmt"
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

func TestUnsuppressNamesTheEntryThatCoversAnAddress(t *testing.T) {
	b := newBox(t, "")
	b.write(func(tx *ledger.Tx) {
		b.Suppress(tx, ledger.Suppression{Address: "example.com"})
		contains(t, fmt.Sprint(Unsuppress(tx, ann)), "is suppressed through example.com")
		contains(t, fmt.Sprint(Unsuppress(tx, "ann@example.org")), "is not on the suppression list")
	})
}

func TestADraftEditedToASuppressedAddressEndsAtItsApproval(t *testing.T) {
	b := newBox(t, "")
	b.write(func(tx *ledger.Tx) { b.Suppress(tx, ledger.Suppression{Address: "example.org"}) })
	id := b.add(mailTo(ann))

	b.must(b.decide(Decision{Action: Edit, Content: jobs.DraftContent{To: "bob@example.org", Message: "Hello"}}, id))
	b.must(b.decide(Decision{Action: Approve}, id))
	equal(t, "its status", b.get(id).Status, jobs.DraftRejected)
}

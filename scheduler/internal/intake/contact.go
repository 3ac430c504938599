package intake

import (
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

// findContact says whose history an item shares: that of the mail of ours which it
// answers, or else its sender's.
func (in Intake) findContact(r *ledger.Reader, it *ledger.Item) {
	it.Automatic = outbox.IsAutomatic(it.Input)
	it.Contact = in.Job.Input.ContactOf(it.Fields)
	if len(in.Job.Input.Contact) == 0 {
		return
	}

	if answered, found := outbox.Answered(r, it.Job, it.Input); found {
		if first, _ := r.Item(it.Job, answered.Item); first.Contact != "" {
			it.Contact = first.Contact
			return
		}
	}
	if it.Fields["auto_submitted"] == "bounce" {
		it.Contact = "" // one mail server is no contact of all those who bounce
	}
}

// updateContacts gives stored items their contacts, after input.contact has changed.
func (in Intake) updateContacts() error {
	state := "contact of " + in.Job.Name
	rule := strings.Join(in.Job.Input.Contact, " ")
	applied, err := ledger.Read(in.Set.Ledger, func(r *ledger.Reader) string { return r.State(state) })
	if err != nil || applied == rule {
		return err
	}

	for after, more := "", true; more && err == nil; {
		from := after
		err = in.Set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
			items := slices.Collect(tx.Items(ledger.ItemQuery{Job: in.Job.Name, After: from, Limit: chunkItems}))
			for _, it := range items {
				in.findContact(&tx.Reader, &it)
				tx.SetContact(it)
				after = it.Key
			}

			more = len(items) == chunkItems
			if !more {
				tx.SetState(state, rule)
			}
			return nil
		})
	}
	return err
}

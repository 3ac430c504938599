package scheduler

import (
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

// Suppression is a mail address, or a domain, that is never written to.
type Suppression = ledger.Suppression

// Suppressions returns the suppression list, by address.
func (h Outbox) Suppressions() ([]Suppression, error) {
	return ledger.Read(h.s.ledger, (*ledger.Reader).Suppressions)
}

// Suppress puts an address or a domain on the list, if it is not there, and rejects the
// drafts that wait for it. It returns the entry, and how many those were.
func (h Outbox) Suppress(address, reason string) (entry Suppression, rejected int, err error) {
	address, err = outbox.ParseSuppression(address)
	if err != nil {
		return entry, 0, err
	}

	wanted := Suppression{Address: address, Reason: reason, By: h.who()}
	err = h.s.steer("suppress", "", "", func(tx *ledger.Tx) error {
		rejected, _ = h.s.outbox().Suppress(tx, wanted)
		entry, _ = tx.FindSuppression([]string{address})
		return nil
	})
	return entry, rejected, err
}

// Unsuppress takes an entry off the list. The drafts that it rejected stay so.
func (h Outbox) Unsuppress(address string) error {
	address, err := outbox.ParseSuppression(address)
	if err != nil {
		return err
	}

	return h.s.steer("unsuppress", "", "", func(tx *ledger.Tx) error {
		return outbox.Unsuppress(tx, address)
	})
}

package services

import (
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/verifier"
)

// Briefs is the record of which verifier briefs an agent wrote. A cluster keeps it in
// the ledger, or the other nodes would trust a brief that was planted on one.
func (s *Set) Briefs() verifier.Briefs {
	briefs := verifier.Briefs{Home: s.Home}
	if s.Ledger.Clustered() {
		briefs.Store = ledgerStore{s.Ledger}
	}
	return briefs
}

type ledgerStore struct{ ledger *ledger.Ledger }

const briefsPrefix = "briefs "

func (s ledgerStore) Read(key string) ([]byte, error) {
	return ledger.Read(s.ledger, func(r *ledger.Reader) []byte { return []byte(r.State(briefsPrefix + key)) })
}

func (s ledgerStore) Update(key string, change func(old []byte) ([]byte, error)) error {
	return s.ledger.CommitRetrying(func(tx *ledger.Tx) error {
		old := tx.State(briefsPrefix + key)
		value, err := change([]byte(old))
		if err == nil && string(value) != old {
			tx.SetState(briefsPrefix+key, string(value))
		}
		return err
	})
}

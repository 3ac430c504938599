package ledger

import "time"

// Suppression is an address, or a domain, that is never written to.
type Suppression struct {
	Address string    `json:"address"`
	Reason  string    `json:"reason"`
	By      string    `json:"by"`
	Job     string    `json:"job"` // that added it, if one did
	At      time.Time `json:"at"`
}

const suppressionQuery = "SELECT address, reason, actor, job, at FROM suppressed"

func scanSuppression(scan func(...any)) Suppression {
	var s Suppression
	var at int64
	scan(&s.Address, &s.Reason, &s.By, &s.Job, &at)
	s.At = fromMicros(at)
	return s
}

// Suppressions lists them all, by address.
func (r *Reader) Suppressions() []Suppression {
	return list(r, scanSuppression, suppressionQuery+" ORDER BY address")
}

// FindSuppression returns the entry for one of the addresses and domains, if any has one.
func (r *Reader) FindSuppression(candidates []string) (Suppression, bool) {
	if len(candidates) == 0 {
		return Suppression{}, false
	}
	var f filter
	oneOf(&f, "address", candidates)
	query := suppressionQuery + f.sql("address", 1)
	return first(list(r, scanSuppression, query, f.args...))
}

// AddSuppression records an entry, and reports whether it is new.
func (tx *Tx) AddSuppression(s Suppression) bool {
	return tx.exec("INSERT INTO suppressed (address, reason, actor, job, at) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
		s.Address, s.Reason, s.By, s.Job, tx.Now) > 0
}

// RemoveSuppression deletes an entry, and reports whether it was there.
func (tx *Tx) RemoveSuppression(address string) bool {
	return tx.exec("DELETE FROM suppressed WHERE address = ?", address) > 0
}

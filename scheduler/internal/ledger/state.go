package ledger

// State returns a value that all processes share, or "" if it was never set.
func (r *Reader) State(name string) string {
	var value string
	r.one("SELECT value FROM state WHERE name = ?", []any{name}, &value)
	return value
}

// SetState is the counterpart of State.
func (tx *Tx) SetState(name, value string) {
	tx.exec(setState, name, value)
}

const setState = "INSERT INTO state (name, value) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"

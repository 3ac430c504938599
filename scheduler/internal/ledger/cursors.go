package ledger

// Cursor is how far one source of a job's items has been read.
type Cursor struct {
	Source string // its name, such as a file's path
	Mark   string // only the source knows what this means
	Items  int    // how many it had at that reading
}

// Cursors returns a job's cursors, by source.
func (r *Reader) Cursors(job string) map[string]Cursor {
	cursors := map[string]Cursor{}
	r.each("SELECT source, mark, items FROM cursors WHERE job = ?", []any{job}, func(scan func(...any)) bool {
		var c Cursor
		scan(&c.Source, &c.Mark, &c.Items)
		cursors[c.Source] = c
		return true
	})
	return cursors
}

// SetCursor moves a cursor. Commit it with, or after, the items that it covers.
func (tx *Tx) SetCursor(job string, c Cursor) {
	tx.exec(`INSERT INTO cursors (job, source, mark, items) VALUES (?, ?, ?, ?)
		ON CONFLICT (job, source) DO UPDATE SET mark = excluded.mark, items = excluded.items`, job, c.Source, c.Mark, c.Items)
}

// DropCursor forgets a source that is gone. Its items stay.
func (tx *Tx) DropCursor(job, source string) {
	tx.exec("DELETE FROM cursors WHERE job = ? AND source = ?", job, source)
}

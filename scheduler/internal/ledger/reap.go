package ledger

import (
	"time"
)

// Dead lists the owners that hold something and no longer live.
func (r *Reader) Dead() (dead []string) {
	for _, owner := range list(r, scanText, `SELECT owner FROM runs WHERE ended_at = 0 UNION SELECT owner FROM items WHERE owner <> ''
		UNION SELECT owner FROM drafts WHERE status = 'sending' UNION SELECT owner FROM holds UNION SELECT id FROM owners`) {
		if owner != "" && owner != r.l.self && !r.l.backend.alive(r, owner) {
			dead = append(dead, owner)
		}
	}
	return dead
}

// Reap takes the items, runs and reservations of a dead owner, and returns the runs
// that must be ended. Items go back without using up an attempt, and so do the
// shared runs that another node can safely carry on.
func (tx *Tx) Reap(owner string) (unfinished []Run) {
	for _, item := range list(&tx.Reader, scanItem, "SELECT "+itemColumns+" FROM items WHERE owner <> '' AND owner = ?", owner) {
		tx.ReleaseItem(item)
	}
	for _, run := range list(&tx.Reader, scanRun, "SELECT "+runColumns+" FROM runs WHERE ended_at = 0 AND owner = ?", owner) {
		if !tx.HandOver(run) {
			unfinished = append(unfinished, run)
		}
	}
	tx.exec("DELETE FROM holds WHERE owner = ?", owner)
	tx.exec("DELETE FROM owners WHERE id = ?", owner)
	return unfinished
}

// HandOver frees a shared run for another node, unless its script may have run.
func (tx *Tx) HandOver(run Run) (freed bool) {
	switch {
	case run.Shared && run.Stage == StageLead:
		_, freed = tx.change(run, "owner = '', fence = fence + 1")
	case run.Shared && run.Stage == StageClosing:
		_, freed = tx.change(run, "owner = '', stage = 'items', fence = fence + 1")
	}
	return freed
}

// Prune deletes a few of the runs that ended before a time, with their
// transcripts and decided drafts, and reports whether more may be left. Items
// stay: their keys are what keeps work from being done twice.
func (tx *Tx) Prune(before time.Time) (more bool) {
	const runsAtOnce = 200
	const rowsAtOnce = 2000

	old := list(&tx.Reader, scanText, "SELECT id FROM runs WHERE ended_at > 0 AND ended_at < ? ORDER BY ended_at LIMIT ?", before, runsAtOnce)
	room := rowsAtOnce
	for _, id := range old {
		room -= tx.exec("DELETE FROM steps WHERE seq IN (SELECT seq FROM steps WHERE run = ? LIMIT ?)", id, room)
		if room == 0 {
			return true
		}
		tx.exec("DELETE FROM runs WHERE id = ?", id)
	}
	tx.exec("DELETE FROM notices WHERE standing = 0 AND last_at < ?", before)
	tx.exec("DELETE FROM lessons WHERE removed_at > 0 AND removed_at < ?", before)

	// What was sent for an item stays, since a second enquiry must see it.
	// The condition is word for word that of the index drafts_prunable, and fits no other.
	drafts := list(&tx.Reader, scanText, `SELECT id FROM drafts WHERE (status || '' IN ('rejected', 'expired') OR status || '' = 'sent' AND item = '')
		AND created_at < ? LIMIT ?`, before, runsAtOnce)
	for _, id := range drafts {
		tx.exec("DELETE FROM draft_events WHERE draft = ?", id)
		tx.exec("DELETE FROM drafts WHERE id = ?", id)
	}
	return len(old) == runsAtOnce || len(drafts) == runsAtOnce
}

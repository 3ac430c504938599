package ledger

import (
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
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

// Leftovers is what a dead owner left that its heir must see to.
type Leftovers struct {
	Runs   []Run        // to be ended
	Drafts []jobs.Draft // now unknown
}

// Reap takes everything from a dead owner. Items go back without using up an
// attempt, and so do the shared runs that another node can safely carry on.
func (tx *Tx) Reap(owner string) (e Leftovers) {
	for _, item := range list(&tx.Reader, scanItem, "SELECT "+itemColumns+" FROM items WHERE owner <> '' AND owner = ?", owner) {
		tx.ReleaseItem(item)
	}
	for _, run := range list(&tx.Reader, scanRun, "SELECT "+runColumns+" FROM runs WHERE ended_at = 0 AND owner = ?", owner) {
		if !tx.HandOver(run) {
			e.Runs = append(e.Runs, run)
		}
	}
	e.Drafts = list(&tx.Reader, scanDraft, `UPDATE drafts SET status = 'unknown', reason = ?
		WHERE status = 'sending' AND owner = ? RETURNING `+draftColumns, diedSending, owner)
	tx.exec("DELETE FROM holds WHERE owner = ?", owner)
	tx.exec("DELETE FROM owners WHERE id = ?", owner)
	return e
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
	const runsAtOnce, stepsAtOnce = 200, 2000
	old, room := list(&tx.Reader, scanText, "SELECT id FROM runs WHERE ended_at > 0 AND ended_at < ? ORDER BY ended_at LIMIT ?", before, runsAtOnce), stepsAtOnce
	for _, id := range old {
		if room -= tx.exec("DELETE FROM steps WHERE seq IN (SELECT seq FROM steps WHERE run = ? LIMIT ?)", id, room); room == 0 {
			return true
		}
		tx.exec("DELETE FROM runs WHERE id = ?", id)
	}
	tx.exec("UPDATE drafts SET status = 'expired', reason = ? WHERE status = 'held' AND expires_at < ?", expiredReason, tx.Now)
	// What was sent for an item stays, since a second enquiry must see it.
	drafts := tx.exec(`DELETE FROM drafts WHERE seq IN (SELECT seq FROM drafts WHERE (status IN ('rejected', 'expired') OR status = 'sent' AND item = '')
		AND created_at < ? LIMIT ?)`, before, stepsAtOnce)
	return len(old) == runsAtOnce || drafts == stepsAtOnce
}

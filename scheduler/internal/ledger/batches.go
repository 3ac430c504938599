package ledger

import (
	"cmp"

	"github.com/nightjar-cron/nightjar/jobs"
)

// Batch is what a run's items share, and the count of how they ended.
type Batch struct {
	Context string // joins each item's prompt
	Faults  string // the sources that could not be read, a line each
	Lanes   int    // items at a time
	Room    int    // items that may still start

	Flagged     int
	Verified    int
	Held        int            // items whose review failed or blocked
	Finding     string         // of the first flagged item
	FailStatus  jobs.RunStatus // how the items failed, if all in one way
	FailReason  string         // of the first that did
	NeedsPerson bool           // it stopped for a cause that another try would meet again
}

// Batch returns the batch of a run that is working through its items.
func (r *Reader) Batch(run string) Batch {
	var b Batch
	r.one("SELECT context, faults, lanes, room, flagged, verified, held, finding, fail_status, fail_reason, needs_person FROM batches WHERE run = ?", []any{run},
		&b.Context, &b.Faults, &b.Lanes, &b.Room, &b.Flagged, &b.Verified, &b.Held, &b.Finding, (*string)(&b.FailStatus), &b.FailReason, &b.NeedsPerson)
	return b
}

// FailReasons counts the different reasons for which a run's items failed.
func (r *Reader) FailReasons(run Run) int {
	return r.count("SELECT COUNT(DISTINCT reason) FROM items WHERE job = ? AND status = 'failed' AND run = ?", run.Job, run.ID)
}

// OpenBatch moves a run on to its items, among them those that failed before and
// have attempts left. A shared run then has no owner: each item has its own.
// fresh and known count the rows that were read.
func (tx *Tx) OpenBatch(run Run, b Batch, fresh, known int) (Run, bool) {
	run, ok := tx.change(run, "stage = 'items', owner = CASE WHEN shared = 1 THEN '' ELSE owner END")
	if !ok {
		return run, false
	}
	tx.exec("INSERT INTO batches (run, context, faults, lanes, room) VALUES (?, ?, ?, ?, ?)", run.ID, b.Context, b.Faults, b.Lanes, b.Room)
	if run.Trigger == TriggerRedo {
		return run, true
	}
	tx.exec("UPDATE items SET due = 1 WHERE job = ? AND status = 'failed' AND failures < ?", run.Job, jobs.ItemAttempts)
	tx.exec("UPDATE jobs SET resume = 0, last_context = ? WHERE name = ?", b.Context, run.Job)

	// A known row whose item still waits is work, not a duplicate.
	carried := max(tx.count("SELECT COUNT(*) FROM items WHERE job = ? AND due = 1", run.Job)-fresh, 0)
	tx.exec("UPDATE runs SET duplicate = ? WHERE id = ?", max(known-carried, 0), run.ID)
	return run, true
}

// Claim is what a lane does next: an item, the closing of the run, or nothing.
type Claim struct {
	Item  *Item
	Close *Run
}

// NextItem claims a run's next item. When none is left to start and none is in
// flight, exactly one caller is told to close the run.
func (tx *Tx) NextItem(runID string) Claim {
	var job, trigger, stop string
	var lanes, room, active int
	const query = "SELECT r.job, r.cause, r.stop, b.lanes, b.room, b.active FROM runs r JOIN batches b ON b.run = r.id WHERE r.id = ? AND r.stage = 'items'"
	if !tx.one(query, []any{runID}, &job, &trigger, &stop, &lanes, &room, &active) {
		return Claim{}
	}

	if stop == "" && room > 0 && active < lanes {
		// A contact's items go one after the other, so that each sees what the last one drafted.
		item, found := first(list(&tx.Reader, scanItem, `UPDATE items SET due = 0, owner = ?, run = ?, attempt = attempt + 1 WHERE seq = (
			SELECT seq FROM items i WHERE job = ? AND due = 1 AND (? = 0 OR redo <> '')
			AND (contact = '' OR contact NOT IN (SELECT contact FROM items WHERE owner <> '' AND run = ?))
			ORDER BY outages, seq LIMIT 1) RETURNING `+itemColumns, tx.l.self, runID, job, trigger == TriggerRedo, runID))
		if found {
			tx.exec("UPDATE batches SET room = room - 1, active = active + 1 WHERE run = ?", runID)
			return Claim{Item: &item}
		}
	}
	if active > 0 {
		return Claim{}
	}

	run, _ := tx.Run(runID)
	run, _ = tx.change(run, "stage = 'closing', owner = ?, fence = fence + 1", tx.l.self)
	return Claim{Close: &run}
}

// ItemEnding is how an item's conversation ended.
type ItemEnding struct {
	Status   jobs.RunStatus // OK and Flagged are done, Skipped is skipped, the rest failed
	Reason   string
	Result   []byte
	Verified bool
	Held     bool // its review failed or blocked
	Outage   bool // the provider was away, which uses up no attempt
}

// ItemStatus is the status that the ending gives its item.
func (e ItemEnding) ItemStatus() jobs.ItemStatus {
	switch e.Status {
	case jobs.OK, jobs.Flagged:
		return jobs.ItemDone
	case jobs.Skipped:
		return jobs.ItemSkipped
	}
	return jobs.ItemFailed
}

// EndItem commits an item's ending. It returns false if the item was taken from its caller.
func (tx *Tx) EndItem(it Item, e ItemEnding) bool {
	status := e.ItemStatus()
	if status == jobs.ItemFailed && !e.Outage {
		it.Attempts++
	}
	result := cmp.Or(string(e.Result), string(it.Result))
	answered := status == jobs.ItemDone && !it.ForReminder()
	changed := tx.exec(`UPDATE items SET status = ?, reason = ?, result = ?, failures = ?, owner = '',
		answered_at = CASE WHEN ? = 1 THEN ? ELSE answered_at END,
		outages = CASE WHEN ? = 1 THEN outages + 1 ELSE 0 END, redo = CASE WHEN ? = 1 THEN redo ELSE '' END
		WHERE seq = ? AND attempt = ? AND owner <> ''`,
		string(status), e.Reason, result, it.Attempts, answered, tx.Now, e.Outage, status == jobs.ItemFailed, it.Seq, it.Attempt)
	if changed == 0 {
		return false
	}

	counter := string(status) // a run has a column for each
	tx.exec("UPDATE runs SET "+counter+" = "+counter+" + 1 WHERE id = ?", it.Run)
	tx.exec("UPDATE batches SET active = active - 1, flagged = flagged + ?, verified = verified + ?, held = held + ? WHERE run = ?",
		e.Status == jobs.Flagged, e.Verified && status == jobs.ItemDone, e.Held, it.Run)
	switch {
	case e.Status == jobs.Flagged:
		tx.exec("UPDATE batches SET finding = ? WHERE run = ? AND finding = ''", e.Reason, it.Run)
	case status == jobs.ItemFailed:
		tx.exec("UPDATE batches SET fail_status = ?, fail_reason = ? WHERE run = ? AND fail_status = ''", string(e.Status), e.Reason, it.Run)
		tx.exec("UPDATE batches SET fail_status = 'failed' WHERE run = ? AND fail_status <> ?", it.Run, string(e.Status))
	}
	if len(e.Result) > 0 {
		tx.exec("UPDATE jobs SET table_stale = 1 WHERE name = ? AND table_stale = 0", it.Job)
	}
	return true
}

// AddResult records the result of a run with no input as an item, so that it has
// a row in the table. From here on the run must not start again.
func (tx *Tx) AddResult(run Run, result []byte) {
	tx.exec("INSERT INTO items (job, key, source, input, status, run, result, due) VALUES (?, ?, '', '{}', 'done', ?, ?, 0)", run.Job, run.ID, run.ID, string(result))
	tx.exec("UPDATE runs SET stage = 'script' WHERE id = ?", run.ID)
	tx.setJob(run.Job, "table_stale", true)
}

// Left is how many items a run has yet to end.
func (r *Reader) Left(run Run) int {
	var room, active int
	r.one("SELECT room, active FROM batches WHERE run = ?", []any{run.ID}, &room, &active)
	return active + r.count("SELECT COUNT(*) FROM (SELECT 1 FROM items WHERE job = ? AND due = 1 AND (? = 0 OR redo <> '') LIMIT ?) AS due",
		run.Job, run.Trigger == TriggerRedo, room)
}

// ReleaseItem hands an item back without using up an attempt.
func (tx *Tx) ReleaseItem(it Item) bool {
	if tx.exec("UPDATE items SET owner = '', due = 1 WHERE seq = ? AND attempt = ? AND owner <> ''", it.Seq, it.Attempt) == 0 {
		return false
	}
	tx.exec("UPDATE batches SET active = active - 1, room = room + 1 WHERE run = ?", it.Run)
	return true
}

// NeedsPerson records that a batch stopped for a cause that only a person can mend.
func (tx *Tx) NeedsPerson(run string) {
	tx.exec("UPDATE batches SET needs_person = 1 WHERE run = ?", run)
}

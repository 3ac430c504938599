package ledger

import (
	"errors"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// The stages of a run that has not ended.
const (
	StageLead    = "lead"    // before its script, or with none: it can start again
	StageScript  = "script"  // the operator's script may have started
	StageItems   = "items"   // its items are being worked through
	StageClosing = "closing" // its last item is done and its table is being written
	StageAside   = "aside"   // a chat or a dry run, which overlaps nothing
)

// The triggers that change what a run does.
const (
	TriggerResume = "resume" // it carries on an interrupted batch, without the script
	TriggerRedo   = "redo"   // it does only the items that a person sent back, without the script
	TriggerWake   = "wake"   // an item was posted
	TriggerReplay = "replay" // it does past items again, and keeps only the cost
)

// ErrLost means that the work was taken from this process, so nothing was committed.
var ErrLost = errors.New("the work was taken over by another process")

// Run is a run's record, with what its owner needs to know.
type Run struct {
	jobs.Run
	Seq        int64
	Owner      string
	Fence      int
	Stage      string
	Shared     bool
	NotBefore  time.Time
	Stop       jobs.RunStatus
	StopReason string
	LastOK     time.Time // of its job; set by whoever launches it

	statsRow int64 // that it counts in, if any
}

// Prompted reports whether a redraft or a post started the run, and not its schedule or a person's command.
func (r Run) Prompted() bool { return r.Trigger == TriggerRedo || r.Trigger == TriggerWake }

const runColumns = `seq, id, job, cause, status, reason, scheduled_at, not_before, started_at, ended_at, attempt, missed,
	output, denied, drafts, verified, input_tokens, output_tokens, usd, unpriced, done, failed, duplicate, pending, skipped,
	owner, fence, stage, shared, stop, stop_reason, version, stats_row`

func scanRun(scan func(...any)) (r Run) {
	var scheduled, notBefore, started, ended, unpriced int64
	var usd float64
	scan(&r.Seq, &r.ID, &r.Job, &r.Trigger, (*string)(&r.Status), &r.Reason, &scheduled, &notBefore, &started, &ended, &r.Attempt, &r.Missed,
		&r.Output, &r.Denied, &r.Drafts, &r.Verified, &r.Usage.InputTokens, &r.Usage.OutputTokens, &usd, &unpriced,
		&r.Items.Done, &r.Items.Failed, &r.Items.Duplicate, &r.Items.Pending, &r.Items.Skipped,
		&r.Owner, &r.Fence, &r.Stage, &r.Shared, (*string)(&r.Stop), &r.StopReason, &r.Version, &r.statsRow)

	r.ScheduledAt = optional(scheduled)
	r.StartedAt = optional(started)
	r.EndedAt = optional(ended)
	r.NotBefore = fromMicros(notBefore)
	if unpriced == 0 {
		r.Usage.USD = &usd
	}
	return r
}

// RunQuery picks runs. Its zero value is all of them, newest first.
type RunQuery struct {
	Job    string
	Prefix string // of the id
	Status []jobs.RunStatus
	Since  time.Time // ended then or later, or not ended
	Before string    // older than this run, for paging
	Limit  int
}

// Runs lists runs. Those that wait their turn show only by id or by status.
func (r *Reader) Runs(q RunQuery) []Run {
	var f filter
	f.prefix(q.Prefix)
	f.when(q.Job != "", "job = ?", q.Job)
	f.when(!q.Since.IsZero(), "(ended_at >= ? OR ended_at = 0)", q.Since)
	f.when(q.Before != "", "seq < (SELECT seq FROM runs WHERE id = ?)", q.Before)
	f.when(q.Prefix == "" && len(q.Status) == 0, "status <> 'queued'")
	oneOf(&f, "status", q.Status)
	order := "seq DESC"
	if q.Prefix != "" {
		order = "id"
	}
	query := "SELECT " + runColumns + " FROM runs" + f.sql(order, q.Limit)
	return list(r, scanRun, query, f.args...)
}

// Run returns the run with this id.
func (r *Reader) Run(id string) (Run, bool) {
	return first(list(r, scanRun, "SELECT "+runColumns+" FROM runs WHERE id = ?", id))
}

// LastRuns returns the newest run of each job that has one.
func (r *Reader) LastRuns() map[string]Run {
	last := map[string]Run{}
	for _, run := range list(r, scanRun, "SELECT "+runColumns+` FROM runs WHERE seq IN (SELECT (SELECT seq FROM runs
		WHERE job = jobs.name AND status <> 'queued' AND cause NOT IN ('chat', 'dry_run', 'replay', 'undo') ORDER BY seq DESC LIMIT 1) FROM jobs)`) {
		last[run.Job] = run
	}
	return last
}

// Open lists the runs that have not ended, of one job or of all (""), oldest first.
func (r *Reader) Open(job string) []Run {
	if job != "" {
		return list(r, scanRun, "SELECT "+runColumns+" FROM runs WHERE ended_at = 0 AND job = ? ORDER BY seq + 0", job)
	}
	return list(r, scanRun, "SELECT "+runColumns+" FROM runs WHERE ended_at = 0 ORDER BY seq + 0")
}

// Queued lists the runs that wait their turn, oldest first. (Ordering by
// "seq + 0" keeps the planner on the index of open runs, however long the history.)
func (r *Reader) Queued() []Run {
	return list(r, scanRun, "SELECT "+runColumns+" FROM runs WHERE ended_at = 0 AND status = 'queued' ORDER BY seq + 0")
}

// Canceled lists the running runs that were told to stop at once.
func (r *Reader) Canceled() []Run {
	return list(r, scanRun, "SELECT "+runColumns+" FROM runs WHERE ended_at = 0 AND stop = 'canceled'")
}

// Orphaned reports whether a run that has not ended belongs to a dead process.
func (r *Reader) Orphaned(run Run) bool {
	return run.EndedAt == nil && !run.Shared && run.Owner != "" && !r.l.backend.alive(r, run.Owner)
}

// Mine reports whether this process may start a queued run.
func (r *Reader) Mine(run Run) bool {
	return run.Owner == r.l.self || run.Owner == "" && r.l.daemon
}

// NewRun describes a run to record.
type NewRun struct {
	Job         string
	Trigger     string
	Status      jobs.RunStatus // Running, Queued or Skipped
	Reason      string
	Slot        bool // it claims ScheduledAt, which no other run of the job can
	ScheduledAt time.Time
	NotBefore   time.Time
	Attempt     int
	Missed      int
	Own         bool // only this process may run it, even in a cluster
	Aside       bool
}

// AddRun records a run. It returns false if the slot was claimed already.
func (tx *Tx) AddRun(n NewRun) (Run, bool) {
	r := Run{NotBefore: n.NotBefore}
	r.Run = jobs.Run{
		ID:          NewID(),
		Job:         n.Job,
		Trigger:     n.Trigger,
		Status:      n.Status,
		Reason:      n.Reason,
		Attempt:     max(n.Attempt, 1),
		Missed:      n.Missed,
		ScheduledAt: optional(micros(n.ScheduledAt)),
		Usage:       jobs.Usage{USD: new(0.0)},
	}
	var slot any // NULL unless the run claims one
	if n.Slot {
		slot = n.ScheduledAt
	}

	var started, ended int64
	switch n.Status {
	case jobs.Skipped:
		started = micros(tx.Now)
		ended = started
	case jobs.Running:
		started = micros(tx.Now)
		r.Stage = StageLead
		r.Shared = tx.l.Clustered() && !n.Own
	}
	r.StartedAt = optional(started)
	r.EndedAt = optional(ended)
	if n.Aside {
		r.Stage = StageAside
	}
	if n.Status != jobs.Skipped && n.Own || n.Status == jobs.Running && !r.Shared {
		r.Owner = tx.l.self
	}

	if !n.Slot && !n.Aside { // a scheduled job has its row
		tx.exec("INSERT INTO jobs (name) VALUES (?) ON CONFLICT DO NOTHING", n.Job)
	}
	return r, tx.exec(`INSERT INTO runs (id, job, cause, status, reason, slot, scheduled_at, not_before, started_at, ended_at, attempt, missed, owner, stage, shared)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		r.ID, r.Job, r.Trigger, string(r.Status), r.Reason, slot, n.ScheduledAt, n.NotBefore, started, ended, r.Attempt, r.Missed, r.Owner, r.Stage, r.Shared) > 0
}

// change updates a run that is still as its caller last saw it. ("ended_at + 0" keeps
// the planner on the index of ids.)
func (tx *Tx) change(run Run, set string, args ...any) (Run, bool) {
	return first(list(&tx.Reader, scanRun, "UPDATE runs SET "+set+" WHERE id = ? AND fence = ? AND ended_at + 0 = 0 RETURNING "+runColumns, append(args, run.ID, run.Fence)...))
}

// Start turns a queued run into a running one.
func (tx *Tx) Start(run Run) Run {
	shared := tx.l.Clustered() && tx.l.daemon && run.Owner == ""
	owner := tx.l.self
	if shared {
		owner = ""
	}
	run, _ = tx.change(run, "status = 'running', reason = '', started_at = ?, stage = 'lead', owner = ?, shared = ?", tx.Now, owner, shared)
	return run
}

// Requeue hands back a run that was claimed but never began.
func (tx *Tx) Requeue(run Run) {
	tx.change(run, "status = 'queued', started_at = 0, stage = '', owner = '', fence = fence + 1")
}

// Take makes this node the owner of a shared run's first unit, if nobody is.
func (tx *Tx) Take(id string, stage string) (Run, bool) {
	run, found := tx.Run(id)
	if !found || run.Owner != "" || run.Stage != StageLead {
		return run, false
	}
	return tx.change(run, "owner = ?, stage = ?, fence = fence + 1", tx.l.self, stage)
}

// Stop asks a run to end in the given way. A cancellation overrides other stops.
func (tx *Tx) Stop(id string, status jobs.RunStatus, reason string) {
	tx.exec("UPDATE runs SET stop = ?, stop_reason = ? WHERE id = ? AND (stop = '' OR ? = 1)", string(status), reason, id, status == jobs.Canceled)
}

// Ending is how a run ended.
type Ending struct {
	Status   jobs.RunStatus
	Reason   string
	Output   string
	Verified bool
	Began    time.Time // when a worker took it up, if later than its claim
	Ended    time.Time // now, if zero
	Version  string    // if SetVersion has not recorded one
}

// End ends a run. It returns false if the run was taken from its caller.
func (tx *Tx) End(run Run, e Ending) (Run, bool) {
	if e.Began.IsZero() && run.StartedAt != nil {
		e.Began = *run.StartedAt
	}
	if e.Ended.IsZero() {
		e.Ended = tx.Now
	}
	if e.Began.IsZero() {
		e.Began = e.Ended
	}
	ended, ok := tx.change(run, "status = ?, reason = ?, output = ?, verified = ?, started_at = ?, ended_at = ?, owner = '', stage = '', "+
		"version = COALESCE(NULLIF(version, ''), ?)", string(e.Status), e.Reason, e.Output, e.Verified, e.Began, e.Ended, e.Version)
	tx.countRun(ended)
	if ok && (run.Stage == StageItems || run.Stage == StageClosing) {
		tx.exec("UPDATE items SET owner = '', due = 1 WHERE run = ? AND owner <> ''", run.ID)
		tx.exec("DELETE FROM batches WHERE run = ?", run.ID)
		ended.Items.Pending = tx.count("SELECT COUNT(*) FROM items WHERE job = ? AND due = 1", run.Job) +
			tx.count("SELECT COUNT(*) FROM versions WHERE job = ? AND input <> ''", run.Job)
		tx.exec("UPDATE runs SET pending = ? WHERE id = ?", ended.Items.Pending, run.ID)
	}
	return ended, ok
}

// HasQueued reports whether a run of the job waits its turn.
func (r *Reader) HasQueued(job string) bool {
	return r.exists("SELECT 1 FROM runs WHERE ended_at = 0 AND job = ? AND status = 'queued'", job)
}

// Denied counts one more denied call for a run.
func (tx *Tx) Denied(run string) { tx.exec("UPDATE runs SET denied = denied + 1 WHERE id = ?", run) }

// Running reports whether a run of the job is under way.
func (r *Reader) Running(job string) bool {
	return r.count("SELECT COUNT(*) FROM runs WHERE ended_at = 0 AND job = ? AND status = 'running' AND stage <> 'aside'", job) > 0
}

// NextDelayed is when the first run that waits for a later time is due, or zero.
func (tx *Tx) NextDelayed() time.Time {
	var at int64
	tx.one("SELECT COALESCE(MIN(not_before), 0) FROM runs WHERE ended_at = 0 AND not_before > ?", []any{tx.Now}, &at)
	return fromMicros(at)
}

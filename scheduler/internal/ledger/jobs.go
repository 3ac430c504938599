package ledger

import (
	"strings"
	"time"
)

// JobState is what the ledger remembers of a job from run to run.
type JobState struct {
	Name          string
	Schedule      string
	HandledTo     time.Time // every slot up to here has a record
	Paused        bool
	LastOK        time.Time
	Verifier      string // "on" or "off" overrides the job's file
	VerifierModel string
}

const jobColumns = "SELECT name, schedule, handled_to, paused, last_ok, verifier, verifier_model FROM jobs"

func scanJob(scan func(...any)) (j JobState) {
	var handled, ok int64
	scan(&j.Name, &j.Schedule, &handled, &j.Paused, &ok, &j.Verifier, &j.VerifierModel)
	j.HandledTo = fromMicros(handled)
	j.LastOK = fromMicros(ok)
	return j
}

// Job returns a job's state, which is blank for a job never seen.
func (r *Reader) Job(name string) JobState {
	j, _ := first(list(r, scanJob, jobColumns+" WHERE name = ?", name))
	j.Name = name
	return j
}

// HasJob reports whether the ledger has anything of a job.
func (r *Reader) HasJob(name string) bool {
	return r.exists("SELECT name FROM jobs WHERE name = ? UNION ALL SELECT job FROM runs WHERE job = ?", name, name)
}

// Jobs returns the state of every job ever seen.
func (r *Reader) Jobs() map[string]JobState {
	all := map[string]JobState{}
	for _, j := range list(r, scanJob, jobColumns) {
		all[j.Name] = j
	}
	return all
}

// LastOutput is the output of a job's last run that ended ok and said something.
func (r *Reader) LastOutput(job string) (output string) {
	r.one("SELECT last_output FROM jobs WHERE name = ?", []any{job}, &output)
	return output
}

// Unfinished lists the batch jobs whose last run was interrupted.
func (r *Reader) Unfinished() []string {
	return list(r, scanText, "SELECT name FROM jobs WHERE resume = 1 AND paused = 0")
}

// DaemonRunning reports whether a daemon is alive on this ledger.
func (r *Reader) DaemonRunning() bool { return r.l.backend.daemonRunning(r) }

// Empty reports whether nothing has ever run or been drafted.
func (r *Reader) Empty() bool { return !r.exists("SELECT 1 FROM runs UNION ALL SELECT 1 FROM drafts") }

// Alive reports whether the process that is an owner still lives.
func (r *Reader) Alive(owner string) bool { return r.l.backend.alive(r, owner) }

// Self is this process's name as an owner.
func (r *Reader) Self() string { return r.l.self }

// Daemon reports whether this process is a daemon.
func (r *Reader) Daemon() bool { return r.l.daemon }

// setJob changes one column of a job's row, making the row if need be.
func (tx *Tx) setJob(name, column string, value any) {
	tx.exec("INSERT INTO jobs (name, "+column+") VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET "+column+" = excluded."+column, name, value)
}

// SetSchedule records a new, changed or removed ("") schedule, which owes nothing before from.
func (tx *Tx) SetSchedule(job, schedule string, from time.Time) {
	tx.exec(`INSERT INTO jobs (name, schedule, handled_to) VALUES (?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET schedule = excluded.schedule, handled_to = excluded.handled_to`, job, schedule, from)
}

// Handled records that a job's slots up to a time have their records.
func (tx *Tx) Handled(job string, to time.Time) {
	tx.exec("UPDATE jobs SET handled_to = ? WHERE name = ?", to, job)
}

// Pause stops a job's slots from running, or lets them run again.
func (tx *Tx) Pause(job string, paused bool) { tx.setJob(job, "paused", paused) }

// SetResume records whether an interrupted batch still has to be carried on.
func (tx *Tx) SetResume(job string, resume bool) { tx.setJob(job, "resume", resume) }

// LastContext is the context of a job's latest batch, for a run that does not start its script.
func (r *Reader) LastContext(job string) (context string) {
	r.one("SELECT last_context FROM jobs WHERE name = ?", []any{job}, &context)
	return context
}

// SetVerifier overrides a job's verifier: state is "on", "off" or "" for the file's.
func (tx *Tx) SetVerifier(job, state, model string) {
	tx.setJob(job, "verifier", state)
	tx.setJob(job, "verifier_model", model)
}

// Succeeded records that a job ended ok, and its output if it said something.
func (tx *Tx) Succeeded(job, output string) {
	tx.setJob(job, "last_ok", tx.Now)
	if output != "" {
		tx.setJob(job, "last_output", output)
	}
}

// Table returns the digests of the result tables that we wrote last, and whether
// an item was done since.
func (r *Reader) Table(job string) (digests []string, stale bool) {
	var text string
	r.one("SELECT table_digests, table_stale FROM jobs WHERE name = ?", []any{job}, &text, &stale)
	return strings.Fields(text), stale
}

// SetTable is the counterpart of Table.
func (tx *Tx) SetTable(job string, digests []string, stale bool) {
	tx.setJob(job, "table_digests", strings.Join(digests, " "))
	tx.setJob(job, "table_stale", stale)
}

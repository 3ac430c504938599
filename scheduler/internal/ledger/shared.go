package ledger

import "strings"

// Self is this process's name as an owner.
func (l *Ledger) Self() string { return l.identity.Load().self }

// Want is a shared run that could use more workers than are queued for it.
type Want struct {
	Run, Job, Stage string
	Workers         int
}

// Wants compares a cluster's shared runs with the jobs that wait in River's given
// queues. Jobs that River shows as running do not count, since the ledger knows
// better whether their work was claimed.
func (r *Reader) Wants(queues []string) []Want {
	return list(r, func(scan func(...any)) (w Want) {
		scan(&w.Run, &w.Job, &w.Stage, &w.Workers)
		return w
	}, `WITH queued AS (
			SELECT args->>'run' AS run, COUNT(*) AS n FROM river_job WHERE state IN ('available', 'scheduled') AND queue = ANY (string_to_array(?, ' ')) GROUP BY 1
		), wants AS (
			SELECT r.seq, r.id, r.job, r.stage, GREATEST(CAST(COALESCE(b.active, 0) = 0 AS INT), CASE WHEN r.stage = 'items' AND r.stop = '' THEN
				(SELECT COUNT(*) FROM (SELECT FROM items WHERE job = r.job AND due = 1 LIMIT GREATEST(LEAST(b.lanes - b.active, b.room), 0)) AS due) END) - COALESCE(q.n, 0) AS n
			FROM runs r LEFT JOIN batches b ON b.run = r.id LEFT JOIN queued q ON q.run = r.id
			WHERE r.ended_at = 0 AND r.shared = 1 AND r.owner = '' AND r.stage IN ('lead', 'items')
		) SELECT id, job, stage, n FROM wants WHERE n > 0 ORDER BY seq`, strings.Join(queues, " "))
}

// Served reports whether some live node of a cluster has a job's file, or may have.
func (r *Reader) Served(job string) bool {
	return r.count("SELECT COUNT(*) FROM owners WHERE daemon = 1 AND lease_until > "+nowMicros+" AND (job_files = 'null' OR jsonb_exists(CAST(job_files AS JSONB), ?))", job) > 0
}

// Share is one live node's even part of a cluster's runs that are not at their items.
func (r *Reader) Share() int {
	nodes := max(r.count("SELECT COUNT(*) FROM owners WHERE daemon = 1 AND lease_until > "+nowMicros), 1)
	return (r.count("SELECT COUNT(*) FROM runs WHERE ended_at = 0 AND shared = 1 AND stage IN ('lead', 'script')") + nodes - 1) / nodes
}

// FileSets names the different sets of job files that a cluster's live nodes have.
func (r *Reader) FileSets() []string {
	return list(r, scanText, `SELECT DISTINCT encode(sha256(convert_to(job_files, 'UTF8')), 'hex') FROM owners
		WHERE daemon = 1 AND job_files <> 'null' AND lease_until > `+nowMicros+" ORDER BY 1")
}

// Lost reports whether a run that this process took has gone to another, or was ended.
func (r *Reader) Lost(run Run) bool {
	return r.count("SELECT COUNT(*) FROM runs WHERE id = ? AND fence = ? AND ended_at + 0 = 0", run.ID, run.Fence) == 0
}

// LostItem is Lost for an item.
func (r *Reader) LostItem(it Item) bool {
	return r.count("SELECT COUNT(*) FROM items WHERE seq = ? AND attempt = ? AND owner <> ''", it.Seq, it.Attempt) == 0
}

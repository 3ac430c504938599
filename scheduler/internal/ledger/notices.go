package ledger

import "time"

// The kinds of Notice. They are also kinds of entry in the report.
const (
	NoticeRestored       = "restored"
	NoticeGuardFailed    = "guard_failed"
	NoticeVerifierFailed = "verifier_failed"
	NoticeInputWaiting   = "input_waiting"
	NoticeRemindersWait  = "reminders_waiting"
	NoticeInputWarning   = "input_warning"
	NoticeTableEdited    = "table_edited"
	NoticeEditReplaced   = "edit_replaced"
	NoticeNoRedraft      = "no_redraft"
	NoticeFilesLost      = "files_lost"
	NoticeNoUndo         = "no_undo"
	NoticeTelegram       = "telegram"
	NoticeSuppressed     = "suppressed"
)

// Notice is trouble that no run's status shows. The report lists it.
type Notice struct {
	Job     string
	Kind    string
	Subject string // tells it from the job's other notices of that kind
	Text    string
	Run     string
	// Standing means that it is reported until it is cleared. Any other notice is
	// reported only for the time in which it happened.
	Standing bool
	Since    time.Time // when it was first seen; set by the ledger
}

// AddNotice records a notice, or that it happened again.
func (tx *Tx) AddNotice(n Notice) {
	tx.exec(`INSERT INTO notices (job, kind, subject, text, run, first_at, last_at, standing) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (job, kind, subject) DO UPDATE SET text = excluded.text, run = excluded.run, last_at = excluded.last_at`,
		n.Job, n.Kind, n.Subject, n.Text, n.Run, tx.Now, tx.Now, n.Standing)
}

// RemoveNotice takes a notice out of the report.
func (tx *Tx) RemoveNotice(job, kind, subject string) {
	tx.exec("DELETE FROM notices WHERE job = ? AND kind = ? AND subject = ?", job, kind, subject)
}

// ReplaceNotices makes these the standing notices of one kind that a job has.
func (tx *Tx) ReplaceNotices(job, kind string, current []Notice) {
	for _, n := range current {
		n.Job = job
		n.Kind = kind
		n.Standing = true
		tx.AddNotice(n)
	}
	if len(current) == 0 {
		tx.exec("DELETE FROM notices WHERE job = ? AND kind = ?", job, kind)
	} else {
		tx.exec("DELETE FROM notices WHERE job = ? AND kind = ? AND last_at <> ?", job, kind, tx.Now)
	}
}

// Notices lists those that stand or have happened since a time, newest first.
func (r *Reader) Notices(since time.Time) []Notice {
	return list(r, scanNotice, noticeQuery+"standing = 1 OR last_at >= ? ORDER BY last_at DESC, subject", since)
}

// NoticesOf lists a job's notices of one kind.
func (r *Reader) NoticesOf(job, kind string) []Notice {
	return list(r, scanNotice, noticeQuery+"job = ? AND kind = ?", job, kind)
}

const noticeQuery = "SELECT job, kind, subject, text, run, standing, first_at FROM notices WHERE "

func scanNotice(scan func(...any)) Notice {
	var n Notice
	var since int64
	scan(&n.Job, &n.Kind, &n.Subject, &n.Text, &n.Run, &n.Standing, &since)
	n.Since = fromMicros(since)
	return n
}

// OpenAlert records a failure, and reports whether it is new since the last recovery.
func (tx *Tx) OpenAlert(job, subject, signature string) bool {
	return tx.exec("INSERT INTO alerts (job, subject, signature) VALUES (?, ?, ?) ON CONFLICT DO NOTHING", job, subject, signature) > 0
}

// CloseAlerts records a recovery, and reports whether a failure was open.
func (tx *Tx) CloseAlerts(job, subject string) bool {
	return tx.exec("DELETE FROM alerts WHERE job = ? AND subject = ?", job, subject) > 0
}

package ledger

import (
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

const lessonQuery = "SELECT id, text, actor, at FROM lessons WHERE job = ?"

func scanLesson(scan func(...any)) jobs.Lesson {
	var lesson jobs.Lesson
	var at int64
	scan(&lesson.ID, &lesson.Text, &lesson.By, &at)
	lesson.At = fromMicros(at)
	return lesson
}

// Lessons lists a job's lessons, oldest first.
func (r *Reader) Lessons(job string) []jobs.Lesson {
	return list(r, scanLesson, lessonQuery+" AND removed_at = 0 ORDER BY seq", job)
}

// LessonsAsOf lists those that stood at a time. Each node that works on a run asks for
// the run's start, so all of them write the same prompt whatever has changed since.
func (r *Reader) LessonsAsOf(job string, at time.Time) []jobs.Lesson {
	return list(r, scanLesson, lessonQuery+" AND at <= ? AND (removed_at = 0 OR removed_at > ?) ORDER BY seq", job, at, at)
}

// AddLesson records a lesson, and returns it.
func (tx *Tx) AddLesson(job, text, by string) jobs.Lesson {
	lesson := jobs.Lesson{ID: NewID(), Text: text, By: by, At: fromMicros(micros(tx.Now))}
	tx.exec("INSERT INTO lessons (id, job, text, actor, at) VALUES (?, ?, ?, ?, ?)", lesson.ID, job, text, by, tx.Now)
	return lesson
}

// RemoveLesson ends a lesson. Its row stays for the runs under way, until Prune.
func (tx *Tx) RemoveLesson(id string) {
	tx.exec("UPDATE lessons SET removed_at = ? WHERE id = ? AND removed_at = 0", tx.Now, id)
}

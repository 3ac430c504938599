package scheduler

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Lessons are paid for in every request, and a person must be able to read them all.
const (
	maxLessons      = 20
	maxLessonLength = 500 // characters
)

// Lessons is the handle for what jobs were told to remember. A lesson enters the prompt
// as the operator's word, so never offer this handle to anyone else.
type Lessons struct {
	s  *Scheduler
	by string
}

// Lessons returns the handle for lessons.
func (s *Scheduler) Lessons() Lessons { return Lessons{s: s} }

// As returns a handle whose lessons are recorded under a person's name.
func (h Lessons) As(name string) Lessons { return Lessons{s: h.s, by: name} }

// List returns a job's lessons, oldest first.
func (h Lessons) List(job string) ([]jobs.Lesson, error) {
	if err := h.s.knownByName(job); err != nil {
		return nil, err
	}
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Lesson { return r.Lessons(job) })
}

// knownByName is known, where the empty name does not stand for all jobs.
func (s *Scheduler) knownByName(job string) error {
	if job == "" {
		return errorf(ErrInvalid, "no job was named; list them with nightjar jobs")
	}
	return s.known(job)
}

// Add has a text join a job's prompt from its next run on. A lesson that the job has
// already is returned as it is.
func (h Lessons) Add(job, text string) (lesson jobs.Lesson, err error) {
	found, err := h.s.job(job)
	if err != nil {
		return lesson, err
	}
	if found.NoAgent {
		return lesson, errorf(ErrInvalid, "the job %s has no agent, so it has no prompt for a lesson to join", job)
	}

	by := h.s.Outbox().As(h.by).who()
	err = h.s.write(func(tx *ledger.Tx) error {
		var err error
		lesson, err = h.add(tx, job, text, by)
		return err
	})
	return lesson, err
}

func (h Lessons) add(tx *ledger.Tx, job, text, by string) (jobs.Lesson, error) {
	text = strings.Join(strings.Fields(strings.ToValidUTF8(text, "\uFFFD")), " ")
	known := tx.Lessons(job)
	if i := slices.IndexFunc(known, func(l jobs.Lesson) bool { return strings.EqualFold(l.Text, text) }); i >= 0 {
		return known[i], nil
	}

	length := utf8.RuneCountInString(text)
	switch {
	case length == 0:
		return jobs.Lesson{}, errorf(ErrInvalid, "there is nothing to remember; give a reason, such as \"Never offer a discount\"")
	case length > maxLessonLength:
		return jobs.Lesson{}, errorf(ErrInvalid, "the lesson has %d characters, and the most is %d; shorten it, or write it into the job's prompt", length, maxLessonLength)
	case len(known) >= maxLessons:
		return jobs.Lesson{}, errorf(ErrConflict, "the job %s has %d lessons, which is the most; move some into its prompt, and drop them with nightjar lessons remove %[1]s ID", job, maxLessons)
	}

	h.log(tx, "add_lesson", job)
	return tx.AddLesson(job, text, by), nil
}

// remember keeps the reason of a rejection as a lesson for each draft's job.
func (h Lessons) remember(tx *ledger.Tx, rejected []jobs.Draft, reason string) error {
	for _, d := range rejected {
		if d.Kind == jobs.KindAlert || d.Job == "" {
			return errorf(ErrInvalid, "no job's agent wrote draft %s, so there is nothing to remember for it; reject it without that", d.ID)
		}
		it, _ := tx.Item(d.Job, d.Item)
		for _, address := range append(channel.Config{}.Recipients(d.To), it.Contact, it.Key) {
			if strings.Contains(address, "@") && strings.Contains(strings.ToLower(reason), address) {
				return errorf(ErrInvalid, "the reason names %s, and a lesson is shown with every item of the job; word it for all of them, or reject without remembering", address)
			}
		}

		if _, err := h.add(tx, d.Job, reason, h.by); err != nil {
			return err
		}
	}
	return nil
}

// Remove drops the lesson whose id is, or alone starts with, the given text, and returns it.
// A run under way keeps it.
func (h Lessons) Remove(job, id string) (lesson jobs.Lesson, err error) {
	if err := h.s.knownByName(job); err != nil {
		return lesson, err
	}
	err = h.s.write(func(tx *ledger.Tx) error {
		found := slices.DeleteFunc(tx.Lessons(job), func(l jobs.Lesson) bool { return !strings.HasPrefix(l.ID, strings.ToLower(id)) })
		var err error
		lesson, err = only(found, nil, "lesson", id, "nightjar lessons "+job)
		if err != nil {
			return err
		}

		tx.RemoveLesson(lesson.ID)
		h.log(tx, "remove_lesson", job)
		return nil
	})
	return lesson, err
}

func (h Lessons) log(tx *ledger.Tx, action, job string) {
	tx.After(func() { h.s.journal.Event("info", "steer", journal.Ref{Job: job}, journal.Fields{"action": action}) })
}

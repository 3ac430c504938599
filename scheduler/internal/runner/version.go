package runner

import (
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// readSetup adds the job to a Setup, with what the ledger knows of it.
func (w *work) readSetup(s conversation.Setup) (conversation.Setup, error) {
	s.Set = w.set
	s.Job = w.job
	return ledger.Read(w.set.Ledger, func(r *ledger.Reader) conversation.Setup {
		started := w.began
		if w.run.StartedAt != nil {
			started = *w.run.StartedAt
		}
		s.State = r.Job(w.run.Job)
		s.Lessons = r.LessonsAsOf(w.run.Job, started)
		return s
	})
}

// recordVersion notes which version of its job a run is of. Call it before the run makes a draft.
// A script's version is recorded with its ending instead, which saves each run of a burst a write.
func (w *work) recordVersion() error {
	if w.job.NoAgent {
		return nil
	}
	setup, err := w.readSetup(conversation.Setup{})
	if err != nil {
		return err
	}

	version := setup.Version()
	counted := w.run.Stage != ledger.StageAside
	w.set.Ledger.QueueRetrying(func(tx *ledger.Tx) error {
		tx.SetVersion(w.run, version, counted)
		return nil
	})
	return nil
}

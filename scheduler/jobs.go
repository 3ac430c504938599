package scheduler

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/verifier"
)

// Jobs is the handle for a home's jobs.
type Jobs struct{ s *Scheduler }

// Jobs returns the handle for jobs.
func (s *Scheduler) Jobs() Jobs { return Jobs{s} }

// JobInfo is how a job stands.
type JobInfo struct {
	Name     string     `json:"name"`
	Schedule string     `json:"schedule"`
	Words    string     `json:"schedule_words"`
	Timezone string     `json:"timezone"`
	Enabled  bool       `json:"enabled"`
	Paused   bool       `json:"paused"`
	Next     *time.Time `json:"next"` // nil if no slot will run
	Last     *jobs.Run  `json:"last_run"`
	// Error says what is wrong with its file. Job is then nil, unless a daemon
	// still runs the last good version.
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	Job      *jobs.Job         `json:"-"`
	Verifier verifier.Settings `json:"-"` // in force, with what SetVerifier overrides
}

// List returns every job, broken ones too, by name.
func (h Jobs) List() ([]JobInfo, error) {
	c := h.s.catalog()
	names := slices.Concat(c.Names(), slices.Collect(maps.Keys(c.Broken)))
	slices.Sort(names)
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) (all []JobInfo) {
		states := r.Jobs()
		last := r.LastRuns()
		for _, name := range slices.Compact(names) {
			info := describe(r, name, c.Jobs[name], c.Broken[name], states[name])
			if run, ran := last[name]; ran {
				info.Last = new(shown(r, run))
			}
			all = append(all, info)
		}
		return all
	})
}

// Get returns a job that can run. Its Last is not filled in.
func (h Jobs) Get(name string) (JobInfo, error) {
	job, err := h.s.job(name)
	if err != nil {
		return JobInfo{}, err
	}
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) JobInfo { return describe(r, name, job, h.s.catalog().Broken[name], r.Job(name)) })
}

// Check judges the text of a job file as if it were saved under that name in jobs/.
func (h Jobs) Check(file string, text []byte) (JobInfo, error) {
	job, err := h.s.catalog().Check("jobs/"+filepath.Base(file), text)
	if err != nil {
		return JobInfo{}, invalid(err)
	}
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) JobInfo { return describe(r, job.Name, job, nil, r.Job(job.Name)) })
}

func describe(r *ledger.Reader, name string, job *catalog.Job, broken error, state ledger.JobState) JobInfo {
	info := JobInfo{Name: name, Paused: state.Paused}
	if broken != nil {
		info.Error = broken.Error()
	}
	if job == nil {
		return info
	}

	info.Job = job.Job
	info.Verifier = job.ReviewUnder(state)
	info.Schedule = job.Schedule
	info.Timezone = job.Zone.String()
	info.Enabled = job.Enabled
	for _, warning := range job.Warnings {
		info.Warnings = append(info.Warnings, warning.Error())
	}
	if job.Times != nil {
		info.Words = job.Times.Words()
		if next := job.Times.Next(r.Now); job.Enabled && !state.Paused && !next.IsZero() {
			info.Next = &next
		}
	}
	return info
}

func (s *Scheduler) job(name string) (*catalog.Job, error) {
	c := s.catalog()
	switch {
	case c.Jobs[name] != nil:
		return c.Jobs[name], nil
	case c.Broken[name] != nil:
		return nil, invalid(c.Broken[name])
	case len(c.Jobs) == 0:
		return nil, errorf(ErrNotFound, "there is no job %q, nor any other in %s; write one with nightjar add", name, filepath.Join(s.Config().Home, "jobs"))
	default:
		return nil, errorf(ErrNotFound, "there is no job %q; %s", name, strict.Suggest(name, c.Names()))
	}
}

// known accepts a job that has a file, even a broken one, or a history.
func (s *Scheduler) known(name string) error {
	has, err := ledger.Read(s.ledger, func(r *ledger.Reader) bool { return r.HasJob(name) })
	if err != nil || has || name == "" || s.catalog().Broken[name] != nil {
		return err
	}
	_, err = s.job(name)
	return err
}

// Pause keeps a job's slots from running, until Resume. A run under way goes on.
func (h Jobs) Pause(name string) error { return h.pause(name, true, "pause") }

// Resume lets a paused job run again. It owes nothing for the slots in between.
func (h Jobs) Resume(name string) error { return h.pause(name, false, "resume") }

func (h Jobs) pause(name string, paused bool, action string) error {
	if err := h.s.known(name); err != nil {
		return err
	}
	job := h.s.catalog().Jobs[name]
	return h.s.steer(action, name, "", func(tx *ledger.Tx) error {
		if state := tx.Job(name); state.Paused && job != nil {
			h.s.admission(nil).SkipPaused(tx, job.Job, state) // slots that no daemon was there to see
		}
		tx.Pause(name, paused)
		return nil
	})
}

// Trigger asks the daemon for a run now, under the job's overlap policy.
func (h Jobs) Trigger(name string) (jobs.Run, error) {
	job, err := h.s.job(name)
	if err != nil {
		return jobs.Run{}, err
	}
	var run ledger.Run
	err = h.s.steer("trigger", name, "", func(tx *ledger.Tx) error {
		if !tx.DaemonRunning() {
			return errorf(ErrConflict, "no daemon is running to take it; start one with nightjar daemon, or use nightjar run %s", name)
		}
		run, _ = h.s.admission(nil).Admit(tx, ledger.NewRun{Job: name, Trigger: "manual"}, job.Overlap, tx.Open(name))
		return nil
	})
	return run.Run, err
}

// SetVerifier overrides a job's verifier from its next run on. A nil enabled, or an
// empty model, leaves that to the job's file.
func (h Jobs) SetVerifier(name string, enabled *bool, model string) error {
	job, err := h.s.job(name)
	if err != nil {
		return err
	}
	if model != "" {
		set := h.s.services.Peek()
		if err := cmp.Or(set.LLM.Check(model), job.CheckPrice(set, model)); err != nil {
			return invalid(err)
		}
	}

	var state string
	switch {
	case enabled == nil:
	case *enabled:
		state = "on"
	default:
		state = "off"
	}
	return h.s.steer("verifier", name, "", func(tx *ledger.Tx) error {
		tx.SetVerifier(name, state, model)
		return nil
	})
}

// Gate returns the gate that judges a job's calls at night; for "", a job that
// sets nothing of its own.
func (h Jobs) Gate(name string) (*approval.Gate, error) {
	job, err := h.s.jobOrPlain(name)
	if err != nil {
		return nil, err
	}
	return approval.New(job.Policy(h.s.services.Peek())), nil
}

func (s *Scheduler) jobOrPlain(name string) (*catalog.Job, error) {
	if name != "" {
		return s.job(name)
	}
	job, err := s.settings.Load().rules.Parse("jobs/chat.yaml", []byte("prompt: chat"))
	if err != nil {
		return nil, invalid(err)
	}
	return job, nil
}

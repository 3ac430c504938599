package scheduler

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/dispatch"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/memory"
)

const (
	// editPause is how long an edit gets to finish before job files are read.
	editPause = 100 * time.Millisecond
	// rescanEvery catches what no event tells of: a network disk, or a link's target.
	rescanEvery = 5 * time.Minute
)

// Reload makes cfg the settings of new runs, and reads the job files again. Runs
// under way keep theirs. After an error, the last good settings stand. The home,
// the database and YOLO stay as Open had them.
func (s *Scheduler) Reload(cfg Config) error {
	s.loading.Lock()
	old := s.Config()
	if cfg.DatabaseURL != old.DatabaseURL {
		s.journal.Say("warn", "warning", journal.Ref{}, "database.url has changed, but a daemon keeps its ledger; restart it to move")
	}
	cfg.Home = old.Home
	cfg.Access = old.Access
	cfg.YOLO = old.YOLO
	cfg.DatabaseURL = old.DatabaseURL
	cfg.Node = old.Node

	err := s.configure(cfg)
	s.loading.Unlock()
	if err == nil {
		s.reloadJobs()
	}
	return err
}

// Log adds an event with a message to events.jsonl, and tells the operator.
func (s *Scheduler) Log(level, event, message string) {
	s.journal.Say(level, event, journal.Ref{}, message)
}

func (s *Scheduler) reloadJobs() {
	s.loading.Lock()
	defer s.loading.Unlock()
	before := s.jobs.Load()
	now := catalog.Load(s.settings.Load().rules, before)
	s.jobs.Store(now)
	d := s.serving.Load()
	if d == nil {
		return
	}
	all := make(map[string]*jobs.Job, len(now.Jobs))
	written := map[string]time.Time{}
	for name, job := range now.Jobs {
		all[name] = job.Job
		if !job.Written.IsZero() {
			written[name] = job.Written
		}
	}
	d.adopt(now)
	d.pollers.Update(d.work, all)
	d.dispatcher.SetJobs(dispatch.JobSet{Jobs: all, Broken: slices.Collect(maps.Keys(now.Broken)), Written: written})
	d.tellChanges(d.told, now)
	d.told = now
	if len(all) > 100 {
		// Loading leaves far more behind than the jobs take. The dispatcher must first have taken them up.
		time.AfterFunc(time.Second, memory.Release)
	}
}

func (d *daemon) tellChanges(before, now *catalog.Catalog) {
	first := before == nil
	if first {
		before = &catalog.Catalog{}
	}
	for name, err := range now.Broken {
		if known := before.Broken[name]; known != nil && known.Error() == err.Error() {
			continue
		}
		fate := "the job is set aside"
		if now.Jobs[name] != nil {
			fate = "its last good version stays in force"
		}
		d.journal.Say("error", "job_error", journal.Ref{Job: name}, fmt.Sprintf("%v (%s)", err, fate))
	}
	for name, job := range now.Jobs {
		old := before.Jobs[name]
		if old != nil && bytes.Equal(old.Source(), job.Source()) {
			continue
		}
		if !first {
			d.journal.Say("info", "job_loaded", journal.Ref{Job: name}, "loaded "+job.File)
		}
		for _, warning := range job.Warnings {
			d.journal.Say("warn", "warning", journal.Ref{Job: name}, warning.Error())
		}
	}
	sharedBefore := before.SharedTables()
	for name, warning := range now.SharedTables() {
		if warning != sharedBefore[name] {
			d.journal.Say("warn", "warning", journal.Ref{Job: name}, warning)
		}
	}
	for name, job := range before.Jobs {
		if now.Jobs[name] == nil {
			d.journal.Say("info", "job_removed", journal.Ref{Job: name}, job.File+" is gone; its history stays")
		}
	}
}

// watchJobs reads the job files again whenever they change, until stop is called.
func (d *daemon) watchJobs() (stop func()) {
	w := &jobWatcher{dir: filepath.Join(d.Config().Home, "jobs"), every: rescanEvery, reload: d.reloadJobs}
	_ = os.MkdirAll(w.dir, 0o750) // if that fails, so does the watch
	if err := w.startWatcher(); err != nil {
		w.every = 2 * time.Second
		d.journal.Say("warn", "warning", journal.Ref{}, fmt.Sprintf("cannot watch %s (%v), so it is read every %s; raise fs.inotify.max_user_instances", w.dir, err, w.every))
	}

	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { w.run(quit) })
	return func() {
		close(quit)
		running.Wait()
		if w.watcher != nil {
			_ = w.watcher.Close()
		}
	}
}

type jobWatcher struct {
	dir    string
	every  time.Duration // between looks that no event asked for
	reload func()

	// These are nil if the system has no watcher to give.
	watcher *fsnotify.Watcher
	events  <-chan fsnotify.Event
	faults  <-chan error
}

func (w *jobWatcher) startWatcher() error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	w.watcher = watcher
	w.events = watcher.Events
	w.faults = watcher.Errors
	return watcher.Add(w.dir)
}

func (w *jobWatcher) run(quit <-chan struct{}) {
	timer := time.NewTimer(w.every)
	stamp := jobStamps(w.dir)
	edited := false
	noteEdit := func() {
		if !edited {
			edited = true
			timer.Reset(editPause)
		}
	}

	for {
		select {
		case <-quit:
			return
		case <-w.faults: //nolint:errcheck // whatever it is, events were lost
			noteEdit()
		case <-w.events:
			noteEdit()
		case <-timer.C:
			wait := w.every
			if w.watcher != nil && w.watcher.Add(w.dir) != nil { // the folder may have been replaced
				wait = time.Second
			}
			if now := jobStamps(w.dir); edited || now != stamp {
				stamp = now
				edited = false
				w.reload()
			}
			timer.Reset(wait)
		}
	}
}

// jobStamps changes when a job file does.
func jobStamps(dir string) (sum int64) {
	entries, _ := os.ReadDir(dir) // no folder, no files
	for i, entry := range entries {
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil {
			sum = 31*sum + info.ModTime().UnixNano() + info.Size() + int64(i)
		}
	}
	return sum
}

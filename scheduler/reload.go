package scheduler

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/dispatch"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

const (
	// settle is how long an edit gets to finish before job files are read.
	settle = 100 * time.Millisecond
	// rescan catches what no event tells of: a network disk, or a link's target.
	rescan = 5 * time.Minute
)

// Reload makes cfg the settings of new runs, and reads the job files again. Runs
// under way keep theirs. After an error, the last good settings stand. The home,
// the database and YOLO stay as Open had them.
func (s *Scheduler) Reload(cfg Config) error {
	s.loading.Lock()
	old := s.Config()
	if cfg.DatabaseURL != old.DatabaseURL {
		s.journal.Say("warn", "warning", services.Ref{}, "database.url has changed, but a daemon keeps its ledger; restart it to move")
	}
	cfg.Home, cfg.Access, cfg.YOLO, cfg.DatabaseURL, cfg.Node = old.Home, old.Access, old.YOLO, old.DatabaseURL, old.Node
	err := s.configure(cfg)
	s.loading.Unlock()
	if err == nil {
		s.reloadJobs()
	}
	return err
}

// Log adds an event with a message to events.jsonl, and tells the operator.
func (s *Scheduler) Log(level, event, message string) {
	s.journal.Say(level, event, services.Ref{}, message)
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
	d.dispatcher.SetJobs(dispatch.JobSet{Jobs: all, Broken: slices.Collect(maps.Keys(now.Broken)), Written: written})
	d.tellChanges(d.told, now)
	if d.told = now; len(all) > 100 {
		time.AfterFunc(time.Second, tidy) // once the dispatcher has taken them up
	}
}

// tidy hands back what loading left behind. That is far more than the jobs take,
// and an idle daemon would hold it for minutes.
func tidy() {
	runtime.GC() // pooled buffers outlast one collection
	debug.FreeOSMemory()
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
		d.journal.Say("error", "job_error", services.Ref{Job: name}, fmt.Sprintf("%v (%s)", err, fate))
	}
	for name, job := range now.Jobs {
		old := before.Jobs[name]
		if old != nil && bytes.Equal(old.Source(), job.Source()) {
			continue
		}
		if !first {
			d.journal.Say("info", "job_loaded", services.Ref{Job: name}, "loaded "+job.File)
		}
		for _, warning := range job.Warnings {
			d.journal.Say("warn", "warning", services.Ref{Job: name}, warning.Error())
		}
	}
	sharedBefore := before.SharedTables()
	for name, warning := range now.SharedTables() {
		if warning != sharedBefore[name] {
			d.journal.Say("warn", "warning", services.Ref{Job: name}, warning)
		}
	}
	for name, job := range before.Jobs {
		if now.Jobs[name] == nil {
			d.journal.Say("info", "job_removed", services.Ref{Job: name}, job.File+" is gone; its history stays")
		}
	}
}

// watchJobs reads the job files again whenever they change, until stop is called.
func (d *daemon) watchJobs() (stop func()) {
	home := d.Config().Home
	dir := filepath.Join(home, "jobs")
	_ = os.MkdirAll(dir, 0o750) // if that fails, so does the watch
	var events <-chan fsnotify.Event
	var faults <-chan error
	every := rescan
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		events, faults, err = watcher.Events, watcher.Errors, watcher.Add(dir)
	}
	if err != nil {
		every = 2 * time.Second
		d.journal.Say("warn", "warning", services.Ref{}, fmt.Sprintf("cannot watch %s (%v), so it is read every %s; raise fs.inotify.max_user_instances", dir, err, every))
	}
	quit, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		timer, edited := time.NewTimer(every), false
		for stamp := jobStamps(dir); ; {
			select {
			case <-quit:
				return
			case <-faults: //nolint:errcheck // whatever it is, events were lost
			case <-events:
			case <-timer.C:
				wait := every
				if watcher != nil && watcher.Add(dir) != nil { // the folder may have been replaced
					wait = time.Second
				}
				if now := jobStamps(dir); edited || now != stamp {
					stamp, edited = now, false
					d.reloadJobs()
				}
				timer.Reset(wait)
				continue
			}
			if !edited {
				edited = true
				timer.Reset(settle)
			}
		}
	}()
	return func() {
		close(quit)
		<-ended
		if watcher != nil {
			_ = watcher.Close()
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

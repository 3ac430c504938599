package undo

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

// Recorder follows one run in one process. It costs nothing until Watch is called.
type Recorder struct {
	store    Store
	job, run string
	workdir  string

	mu          sync.Mutex
	journal     *os.File // locked for as long as the run lives
	journalPath string
	name        string          // of the workdir, as it is recorded
	wasMissing  map[string]bool // for each watched scope, whether it was missing at first
	writers     int             // calls of Watch that are not done
	stopBeats   func()          // set while there are writers
	failure     error           // why the run has no undo
}

// Recorder returns a recorder for a run.
func (s Store) Recorder(job, run, workdir string) *Recorder {
	return &Recorder{store: s, job: job, run: run, workdir: workdir, wasMissing: map[string]bool{}}
}

// Watch announces that the agent may write in a scope until done is called. The scope is
// "." or a folder's path in the workdir, and is copied the first time. If that fails, the
// agent still works, and the run's Record says that it has no undo.
func (r *Recorder) Watch(scope string) (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()

	if _, watched := r.wasMissing[scope]; r.failure == nil && !watched {
		r.wasMissing[scope] = r.missing(scope)
		r.failure = r.copyScope(scope)
	}
	if r.journal == nil {
		return func() {}
	}

	r.writers++
	if r.writers == 1 {
		r.note(event{Start: time.Now().UnixNano()})
		r.stopBeats = beat(r.journalPath)
	}
	return sync.OnceFunc(func() { r.endWriter(scope) })
}

func (r *Recorder) missing(scope string) bool {
	_, err := os.Lstat(filepath.Join(r.workdir, scope))
	return isMissing(err)
}

func (r *Recorder) endWriter(scope string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.journal == nil {
		return
	}

	// A batch must not keep each of its items in memory for a folder that was never made.
	if r.wasMissing[scope] && r.missing(scope) {
		delete(r.wasMissing, scope)
		r.note(event{Unused: scope})
	}

	r.writers--
	if r.writers == 0 {
		r.stopBeats()
		r.note(event{End: time.Now().UnixNano()})
	}
}

func (r *Recorder) note(e event) {
	if err := e.writeTo(r.journal); err != nil && r.failure == nil {
		r.failure = err
	}
}

// beat touches a journal until it is stopped, so that its time tells when a killed run died.
func beat(path string) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		ticker := time.NewTicker(beatInterval)
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				_ = os.Chtimes(path, time.Time{}, time.Now()) // without it, undo only asks more often
			}
		}
	}()
	return func() { close(stopped) }
}

func (r *Recorder) copyScope(scope string) error {
	// Most items of a batch have no folder yet, so there is nothing to copy.
	if r.journal != nil && r.wasMissing[scope] {
		return event{Scope: scope}.writeTo(r.journal)
	}

	release, err := r.store.use()
	if err != nil {
		return err
	}
	defer release()

	if r.journal == nil {
		if err := r.openJournal(); err != nil {
			return err
		}
	}
	hash, err := r.store.copyScope(r.name, scope)
	if err != nil {
		return errors.Join(err, event{NoUndo: err.Error()}.writeTo(r.journal))
	}

	if err := (event{Scope: scope, Listing: hash}).writeTo(r.journal); err != nil || hash == "" {
		return err // where there was nothing, a power cut can lose nothing
	}
	return errors.Join(r.journal.Sync(), syncPath(r.store.path("open")))
}

func (r *Recorder) openJournal() (err error) {
	if r.name, err = r.store.nameWorkdir(r.workdir); err != nil {
		return err
	}

	// It gets its name only once it is locked, or another process would take it for a killed run's.
	f, err := os.CreateTemp(r.store.path("tmp"), "")
	if err != nil {
		return err
	}
	path := r.store.path("open", r.run+"."+newPart())
	err = errors.Join(flock.Lock(f, 0), event{Job: r.job, Workdir: r.name}.writeTo(f))
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		f.Close()
		return err
	}

	r.journal = f
	r.journalPath = path
	return nil
}

// copyScope copies what a scope holds, and returns the hash of its listing, or "" if it holds nothing.
func (s Store) copyScope(workdir, scope string) (string, error) {
	root, err := s.openWorkdir(workdir)
	if err != nil {
		return "", err
	}
	defer root.close()

	found, err := s.list(root, scope, nil)
	if err != nil || len(found) == 0 {
		return "", err
	}
	if found.bytes() > s.Limits.Bytes {
		return "", fmt.Errorf("%w: it holds over %s", errTooLarge, humanize.IBytes(uint64(s.Limits.Bytes)))
	}

	var earlier listing
	if scope == "." {
		earlier, _ = s.readLatest(s.latestPath(workdir))
	}
	c := copier{Store: s}
	if err := c.copyFiles(root, found, earlier); err != nil {
		return "", err
	}
	hash, err := c.addListing(found)
	if err != nil {
		return "", err
	}
	if err := c.flush(); err != nil || scope != "." {
		return hash, err
	}
	return hash, s.writeFile(s.latestPath(workdir), []byte(hash), false)
}

// Close stores what the run changed, and returns it. A run whose agent never wrote has an empty Record.
func (r *Recorder) Close() Record {
	r.mu.Lock()
	defer r.mu.Unlock()

	record := Record{Job: r.job, Run: r.run}
	err := r.failure
	if r.journal != nil {
		if r.writers > 0 {
			r.stopBeats()
		}
		var sealErr error
		record, sealErr = r.store.seal(r.journalPath)
		record.Job = r.job
		record.Run = r.run
		err = cmp.Or(err, sealErr)

		flock.Unlock(r.journal)
		r.journal.Close()
		r.journal = nil
	}

	if err != nil && record.NoUndo == "" {
		record.NoUndo = err.Error()
	}
	return record
}

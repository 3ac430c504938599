package undo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

const (
	beatInterval = 50 * time.Millisecond
	// afterLastBeat is how long a killed run's command may have gone on writing.
	afterLastBeat = 200 * time.Millisecond
)

// event is a line of a journal. Each sets one of these groups of fields.
type event struct {
	Job     string `json:"job,omitempty"`
	Workdir string `json:"workdir,omitempty"`

	Scope   string `json:"scope,omitempty"`
	Listing string `json:"listing,omitempty"` // what the scope held before the agent wrote

	Unused string `json:"unused,omitempty"` // a scope that was missing before the agent's work, and after it

	Start int64 `json:"start,omitempty"` // the agent may write from now on
	End   int64 `json:"end,omitempty"`   // and from now on it does not

	NoUndo string `json:"no_undo,omitempty"`
}

func (e event) writeTo(w io.Writer) error { return json.NewEncoder(w).Encode(e) }

// period is a time in which the agent could write, in nanoseconds.
type period struct{ start, end int64 }

// journal is what a Recorder noted.
type journal struct {
	record   Record // without changes
	part     string
	listings map[string]string // by scope
	periods  []period
}

// newPart names a part of a record so that the parts sort by time.
func newPart() string { return fmt.Sprintf("%019d-%d", time.Now().UnixNano(), os.Getpid()) }

func readJournal(path string) (journal, error) {
	file, err := os.Open(path)
	if err != nil {
		return journal{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return journal{}, err
	}

	j := journal{listings: map[string]string{}}
	j.record.Run, j.part, _ = strings.Cut(filepath.Base(path), ".")
	lastAlive := info.ModTime().Add(afterLastBeat).UnixNano()
	lines := json.NewDecoder(file)
	for {
		var e event
		err := lines.Decode(&e)
		if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
			return journal{}, err
		}
		if err != nil {
			return j, nil // it ends here, or a crash cut it short
		}

		switch {
		case e.Workdir != "":
			j.record.Job = e.Job
			j.record.Workdir = e.Workdir
		case e.Scope != "":
			j.listings[e.Scope] = e.Listing
		case e.Unused != "":
			delete(j.listings, e.Unused)
		case e.Start != 0:
			j.periods = append(j.periods, period{e.Start, lastAlive})
		case e.End != 0 && len(j.periods) > 0:
			j.periods[len(j.periods)-1].end = e.End
		case e.NoUndo != "":
			j.record.NoUndo = e.NoUndo
		}
	}
}

// couldHaveMade reports whether the agent could write when an entry got its present state.
func (j journal) couldHaveMade(e Entry) bool {
	if len(j.periods) > 0 && e.Changed < j.periods[0].start {
		return true // it is older than the run, and was moved here with its folder
	}
	return slices.ContainsFunc(j.periods, func(p period) bool {
		return p.start-clockLag(e.Changed) <= e.Changed && e.Changed <= p.end
	})
}

// hashFiles gives the files of a listing their hashes, as copier.copyFiles does.
type hashFiles func(root folder, l, earlier listing) error

// compare finds what has changed in the journal's scopes.
func (s Store) compare(j journal, hash hashFiles) (Record, error) {
	record := j.record
	if len(j.listings) == 0 || len(j.periods) == 0 {
		return record, nil
	}
	root, err := s.openWorkdir(record.Workdir)
	gone := errors.Is(err, fs.ErrNotExist)
	if err != nil && !gone {
		return record, err
	}
	defer root.close()

	for _, scope := range slices.Sorted(maps.Keys(j.listings)) {
		before, err := s.readListing(j.listings[scope])
		if err != nil {
			return record, err
		}
		after := listing{}
		if !gone {
			after, err = s.list(root, scope, nil)
		}
		if errors.Is(err, errTooLarge) {
			// What the agent destroyed matters more than what it added.
			record.NoUndo = "the files that it added are not recorded, as " + err.Error()
			after, err = s.list(root, scope, before)
		}
		if err == nil {
			err = hash(root, after, before)
		}
		if err != nil {
			return record, err
		}
		record.Changes = append(record.Changes, j.differences(before, after)...)
	}
	sortChanges(record.Changes)
	return record, nil
}

func (j journal) differences(before, after listing) []Change {
	var changes []Change
	for name, old := range before {
		now := after[name]
		if !old.same(now) {
			shared := now.Kind != Absent && now.Kind != Dir && !j.couldHaveMade(now)
			changes = append(changes, Change{Path: name, Before: old, After: now, Shared: shared})
		}
	}

	for name, now := range after {
		if before[name].Kind == Absent && !before.hides(name) && j.couldHaveMade(now) {
			changes = append(changes, Change{Path: name, After: now})
		}
	}
	return changes
}

// hides reports whether a path lies in a folder that could not be read, so that it may have been there.
func (l listing) hides(name string) bool {
	return slices.ContainsFunc(parents(name), func(parent string) bool { return l[parent].Closed })
}

// seal turns a journal into a record. The caller holds the journal's lock.
func (s Store) seal(path string) (Record, error) {
	release, err := s.use()
	if err != nil {
		return Record{}, err
	}
	defer release()

	j, err := readJournal(path)
	if err != nil {
		return Record{}, err
	}
	c := copier{Store: s}
	record, err := s.compare(j, c.copyFiles)
	if err == nil {
		err = c.flush()
	}
	if err != nil {
		return j.record, err // the journal stays, and the next process tries again
	}

	if len(record.Changes) > 0 || record.NoUndo != "" {
		if err := s.save(record, j.part); err != nil {
			return record, err
		}
	}
	return record, os.Remove(path)
}

// SealKilled makes the records of the runs that died, and returns them. The sooner it is
// called, the less of what others do in a workdir is mistaken for the work of such a run.
func (s Store) SealKilled() []Record {
	var records []Record
	for _, path := range s.journals("") {
		release, err := lockFile(path, flock.Lock, 0)
		if err != nil {
			continue // its run lives, or has just ended
		}
		record, err := s.seal(path)
		release()
		if err == nil {
			records = append(records, record)
		}
	}
	return records
}

// Killed returns what the runs that died, and are not yet sealed, have changed. It never writes.
func (s Store) Killed() []Record {
	var records []Record
	for _, path := range s.journals("") {
		j, err := readJournal(path)
		if err != nil || isLive(path) {
			continue
		}
		if record, err := s.compare(j, s.hashWithoutCopying); err == nil {
			records = append(records, record)
		}
	}
	return records
}

// isLive reports whether a journal is held by its run, or by a process that seals it.
func isLive(journal string) bool {
	release, err := lockFile(journal, flock.LockShared, 0)
	if err == nil {
		release()
	}
	return errors.Is(err, flock.ErrBusy)
}

// journals lists the paths of a run's journals, or of all for "".
func (s Store) journals(run string) []string {
	entries, _ := os.ReadDir(s.path("open")) // most homes have none

	var paths []string
	for _, entry := range entries {
		if run == "" || strings.HasPrefix(entry.Name(), run+".") {
			paths = append(paths, s.path("open", entry.Name()))
		}
	}
	return paths
}

// writerIn names a live run whose agent writes in a workdir, or in a folder above or below it.
func (s Store) writerIn(workdir string) string {
	for _, path := range s.journals("") {
		if !isLive(path) {
			continue
		}

		j, err := readJournal(path)
		ours, theirs := s.Workdir(workdir), s.Workdir(j.record.Workdir)
		if err == nil && (within(ours, theirs) || within(theirs, ours)) {
			return j.record.Run
		}
	}
	return ""
}

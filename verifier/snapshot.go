package verifier

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

const (
	runFilePrefix = "run-"

	// abandonedAfter is when another machine's run is taken for dead. Only its
	// own machine can tell sooner, and that one may never come back.
	abandonedAfter = 7 * 24 * time.Hour
)

// snapshot is what a run records before its agent starts. It lies in a file
// that the run keeps locked, so a file that can be locked is a dead run's.
type snapshot struct {
	Job      string    `json:"job"`
	Started  time.Time `json:"started"`
	Writable []string  `json:"writable"`
	Workdirs []string  `json:"workdirs"`
	// Before holds the trusted version of each watched file that had one.
	Before map[string]version `json:"before"`
}

// newSnapshot says where a run can write, and whose briefs lie there.
func newSnapshot(p Place) *snapshot {
	s := &snapshot{Job: p.Job, Started: time.Now(), Workdirs: []string{resolve(p.Workdir)}}
	for _, folder := range p.Writable {
		s.Writable = append(s.Writable, resolve(folder))
	}

	for _, other := range slices.Concat(p.Writable, p.Workdirs) {
		other, _ = filepath.Abs(other)
		writableAsNamed := slices.ContainsFunc(p.Writable, func(folder string) bool { return within(folder, other) })
		if writableAsNamed || s.reaches(other) {
			s.Workdirs = append(s.Workdirs, resolve(other))
		}
	}

	slices.Sort(s.Workdirs)
	s.Workdirs = slices.Compact(s.Workdirs)
	return s
}

// reaches reports whether the run's agent can write a path.
func (s *snapshot) reaches(path string) bool {
	return path != "" && slices.ContainsFunc(s.Writable, func(folder string) bool { return within(folder, path) })
}

// watchedPaths lists every path that a run's workdirs load or would load,
// trusted or not, and the imports of other jobs that lie within its reach.
func (st *state) watchedPaths(s *snapshot) []string {
	views := []func(string) version{st.disk.read}
	if len(st.Aside) > 0 {
		views = append(views, st.trusted)
	}

	paths := map[string]bool{}
	for _, workdir := range s.Workdirs {
		for _, view := range views {
			load(st.home, resolve(workdir), func(path string) version {
				paths[path] = true
				return view(path)
			})
		}
	}

	for _, path := range st.Watched {
		if s.reaches(path) {
			paths[path] = true
		}
	}
	return slices.Collect(maps.Keys(paths))
}

// settle sets aside what has changed within a run's reach since its snapshot.
func (st *state) settle(s *snapshot) {
	hadBriefs := disk(s.Before).anyBrief()

	for _, path := range slices.AppendSeq(st.watchedPaths(s), maps.Keys(s.Before)) {
		before := s.Before[path]
		if accepted, ok := st.Accepted[path]; ok && accepted.At.After(s.Started) {
			before = accepted.Version
		}

		now := st.disk.read(path)
		_, alreadyAside := st.Aside[path]
		inReach := s.reaches(path) || s.reaches(before.Real) || s.reaches(now.Real)
		if alreadyAside || before == now || !inReach {
			continue
		}

		// A new .git would hide the briefs above it, so the root stays where it
		// was. With no briefs at all it is just an agent using git.
		if filepath.Base(path) == gitMark && !hadBriefs {
			continue
		}

		st.Aside[path] = aside{
			SetAside: SetAside{Path: path, Job: s.Job, Since: time.Now(), Change: describeChange(before, now)},
			Trusted:  before,
			Node:     st.node,
		}
		st.dirty = true
	}
}

func describeChange(before, now version) string {
	switch {
	case !before.exists():
		return "appeared"
	case !now.exists():
		return "disappeared"
	}
	return "changed"
}

// settleAll settles the runs that were killed and, if asked, the live ones so far.
func (st *state) settleAll(live bool) {
	local := st.runFiles()
	for _, name := range local {
		st.settleRunFile(name, live)
	}

	// Another machine's run may be dead, so it is always settled so far.
	for name, s := range st.Runs {
		if slices.Contains(local, name) {
			continue
		}
		st.settle(s)
		if time.Since(s.Started) > abandonedAfter {
			st.unshare(name)
		}
	}
}

func (st *state) settleRunFile(name string, live bool) {
	f, err := os.Open(filepath.Join(st.folder, name))
	if err != nil {
		return
	}
	defer unlock(f)

	dead := flock.Lock(f, 0) == nil
	if !dead && !live {
		return
	}

	// A file that is cut short was never flushed, so its agent never started.
	var s snapshot
	if json.NewDecoder(io.LimitReader(f, maxStateBytes)).Decode(&s) == nil {
		st.settle(&s)
	}
	if dead {
		st.end(name)
	}
}

// runFiles lists the names of this home's runs' files.
func (st *state) runFiles() []string {
	entries, _ := os.ReadDir(st.folder) // a home with no such folder has no runs

	var names []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), runFilePrefix) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// start records a run's snapshot, and returns its file, locked.
func (st *state) start(s *snapshot) (*os.File, error) {
	name := runFilePrefix + rand.Text() + ".json"
	f, err := os.OpenFile(filepath.Join(st.folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return nil, cannotKeep(err)
	}

	err = errors.Join(f.Chmod(0o640), flock.Lock(f, 0), json.NewEncoder(f).Encode(s))
	if err != nil {
		discard(f)
		return nil, cannotKeep(err)
	}

	if st.node != "" {
		st.Runs[name] = s
		st.dirty = true
	}
	return f, nil
}

// discard removes the file of a run that never started. f may be nil.
func discard(f *os.File) {
	if f != nil {
		_ = os.Remove(f.Name()) // one that stays is settled as a dead run's
		f.Close()
	}
}

// end forgets a run of this home, which has been settled for the last time.
func (st *state) end(name string) {
	st.ended = append(st.ended, name)
	st.unshare(name)
}

func (st *state) unshare(name string) {
	if st.Runs[name] != nil {
		delete(st.Runs, name)
		st.dirty = true
	}
}

func (st *state) removeEndedRuns() error {
	var err error
	for _, name := range st.ended {
		err = errors.Join(err, os.Remove(filepath.Join(st.folder, name)))
	}
	return err
}

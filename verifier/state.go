package verifier

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const maxWatched = 4096

// state is the record of which briefs are trusted, as one operation sees it.
type state struct {
	Aside map[string]aside `json:"aside"`
	// Accepted tells runs that were live at the time that the change is the operator's.
	Accepted map[string]acceptance `json:"accepted"`
	// Watched lists the imports and link targets that any job has loaded.
	Watched []string `json:"watched"`
	// Runs holds the snapshots of live runs, by the names of their files, for
	// other machines to see. It is used only with a Store.
	Runs map[string]*snapshot `json:"runs,omitempty"`

	home   string
	folder string
	node   string // this home among those that share a Store; empty without one
	disk   disk
	dirty  bool
	ended  []string // names of the runs' files to remove once the state is saved
}

type aside struct {
	SetAside
	Trusted version `json:"trusted"`
	// Node saw the change. Another may have a folder of its own at that path.
	Node string `json:"node,omitempty"`
}

type acceptance struct {
	At      time.Time `json:"at"`
	Version version   `json:"version"`
}

func newState(b Briefs) *state {
	st := &state{
		Aside:    map[string]aside{},
		Accepted: map[string]acceptance{},
		Runs:     map[string]*snapshot{},
		home:     resolve(b.Home),
		disk:     disk{},
	}
	st.folder = filepath.Join(st.home, stateFolder)

	if b.Store != nil {
		host, _ := os.Hostname() // without one, the home's path must do
		st.node = host + ":" + st.home
	}
	return st
}

// unmarshal reports whether data is a sound record.
func (st *state) unmarshal(data []byte) bool {
	err := json.Unmarshal(data, st)
	return err == nil && st.Aside != nil && st.Accepted != nil && st.Runs != nil
}

// merge adds what the home's own file holds.
func (st *state) merge(inFile *state) {
	for path, a := range inFile.Aside {
		if _, known := st.Aside[path]; !known {
			a.Node = st.node
			st.Aside[path] = a
		}
	}
	maps.Copy(st.Accepted, inFile.Accepted)

	if len(st.Watched) == 0 {
		st.Watched = inFile.Watched
	} else {
		st.watch(inFile.Watched)
	}
}

// dropRestored forgets the files that are back as they were. They need no acceptance.
func (st *state) dropRestored() {
	for path, a := range st.Aside {
		if a.Node == st.node && st.disk.read(path) == a.Trusted {
			delete(st.Aside, path)
			st.dirty = true
		}
	}
}

// dropSpentAcceptances forgets the acceptances once no run is left to need them.
func (st *state) dropSpentAcceptances() {
	if len(st.Accepted) > 0 && len(st.Runs) == 0 && len(st.runFiles()) == len(st.ended) {
		clear(st.Accepted)
		st.dirty = true
	}
}

// watch remembers paths that a job loads, so that other jobs' runs guard them too.
func (st *state) watch(paths []string) {
	for _, path := range paths {
		if !slices.Contains(st.Watched, path) {
			st.Watched = appendBounded(st.Watched, path, maxWatched)
			st.dirty = true
		}
	}
}

// trusted returns the version of a file that verifiers may see.
func (st *state) trusted(path string) version {
	if a, ok := st.Aside[path]; ok {
		return a.Trusted
	}
	return st.disk.read(path)
}

// load returns a workdir's trusted roster, and a finding for each file that it
// would have read as it stands but for being set aside.
func (st *state) load(workdir string) (*loader, []Finding) {
	looked := map[string]bool{}
	l := load(st.home, workdir, func(path string) version {
		looked[path] = true
		return st.trusted(path)
	})

	var findings []Finding
	for _, a := range st.pending() {
		if looked[a.Path] {
			findings = append(findings, a.finding())
		}
	}
	return l, findings
}

// pending returns the files that are set aside and differ on this machine, in order.
func (st *state) pending() []SetAside {
	var all []SetAside
	for path, a := range st.Aside {
		if filepath.Base(path) != gitMark && st.disk.read(path) != a.Trusted {
			all = append(all, a.SetAside)
		}
	}

	slices.SortFunc(all, func(a, b SetAside) int { return cmp.Compare(a.Path, b.Path) })
	return all
}

// appendBounded appends to a list, and drops its oldest members beyond limit.
func appendBounded[T any](list []T, member T, limit int) []T {
	list = append(list, member)
	return list[max(0, len(list)-limit):]
}

package verifier

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// An agent must not brief its own verifier. So each run records the briefs within
// its agent's reach before it starts, and whatever differs afterwards is set
// aside: the earlier version stays in use until the operator accepts the new.
// That snapshot is a locked file, so a killed run is settled by whoever comes next.

// Place says where a run works.
type Place struct {
	Home, Workdir, Job string
	// Writable lists the folders that the run's agent can write: "/" with no
	// sandbox, and none for a job with no agent.
	Writable []string
	// Workdirs lists the workdirs of other jobs. Those inside Writable are
	// watched too, so that one job cannot brief another's verifier.
	Workdirs []string
	// Store holds the record of trusted briefs. If it is nil, the home's verifier/ does.
	Store Store
}

// Run guards the briefs from the start of a run to its end.
type Run struct {
	Roster Roster
	// Findings name the files that the roster lacks because they are set aside.
	Findings []Finding

	briefs   Briefs
	snapshot *snapshot
	file     *os.File // the snapshot's, locked; nil if the agent can write nothing
}

// SetAside is a file that changed during a run and awaits the operator.
type SetAside struct {
	Path string `json:"path"`
	// Job is the one whose agent could have changed it.
	Job   string    `json:"job"`
	Since time.Time `json:"since"`
	// Change is appeared, changed or disappeared.
	Change string `json:"change"`
}

func (a SetAside) finding() Finding {
	return ruleFinding("brief_set_aside", Caution, 0,
		fmt.Sprintf("%s %s during a run of %s, where its agent can write, and is set aside; read it, then run `nightjar verify accept %s`", a.Path, a.Change, a.Job, a.Job),
		a.Path, "An agent must not brief its own verifier.")
}

// Findings returns the roster's warnings and faults as `rules` findings.
func (r Roster) Findings() []Finding {
	var findings []Finding
	for _, text := range r.Warnings {
		findings = append(findings, ruleFinding("brief_refused", Note, 0, "Warning: "+text, "", ""))
	}
	for _, text := range r.Faults {
		findings = append(findings, ruleFinding("roster_fault", Caution, 0, text, "", ""))
	}
	return findings
}

// Load returns the roster for a workdir as a run would get it now, with a
// warning for each file that is set aside. It writes nothing.
func (b Briefs) Load(workdir string) (Roster, error) {
	st, err := b.read()
	if err != nil {
		return Roster{}, err
	}

	l, setAside := st.load(resolve(workdir))
	for _, f := range setAside {
		l.Warnings = append(l.Warnings, f.Finding)
	}
	return l.Roster, nil
}

// Begin is called before a run's agent starts, whether or not reviews are on:
// a brief planted today must not be trusted when they are turned on tomorrow.
func Begin(p Place) (*Run, error) {
	run := &Run{briefs: Briefs{Home: p.Home, Store: p.Store}, snapshot: newSnapshot(p)}
	err := run.briefs.update(func(st *state) error { return run.begin(st, resolve(p.Workdir)) })

	// The flush keeps the snapshot through a power cut. It comes after the lock
	// is dropped, so that other runs need not wait for it.
	if err == nil && run.file != nil {
		err = run.file.Sync()
	}
	if err != nil {
		discard(run.file)
		return nil, err
	}
	return run, nil
}

func (r *Run) begin(st *state, workdir string) error {
	discard(r.file) // that of an earlier try, if the Store repeats this step
	r.file = nil

	// Where there are no files to trust, this home's live runs need no second
	// look. Listing the paths reads them, which is how anyBrief knows.
	st.watchedPaths(r.snapshot)
	st.settleAll(len(st.Aside) > 0 || st.disk.anyBrief())

	l, setAside := st.load(workdir)
	r.Roster = l.Roster
	r.Findings = setAside
	st.watch(l.indirect)
	if len(r.snapshot.Writable) == 0 {
		return nil
	}

	r.snapshot.Before = map[string]version{}
	for _, path := range st.watchedPaths(r.snapshot) {
		if v := st.trusted(path); v.exists() {
			r.snapshot.Before[path] = v
		}
	}

	var err error
	r.file, err = st.start(r.snapshot)
	return err
}

// End is called once the agent and its processes are gone. It returns a finding
// for each file that was set aside during the run.
func (r *Run) End() ([]Finding, error) {
	if r == nil || r.file == nil {
		return nil, nil
	}
	file := r.file
	r.file = nil
	// If anything fails, the file stays behind as a killed run's does.
	defer file.Close()

	s := r.snapshot
	var findings []Finding
	err := r.briefs.update(func(st *state) error {
		st.settle(s)
		st.end(filepath.Base(file.Name()))

		findings = nil
		for _, a := range st.pending() {
			if !a.Since.Before(s.Started) && (s.reaches(a.Path) || a.Job == s.Job) {
				findings = append(findings, a.finding())
			}
		}
		return nil
	})
	return findings, err
}

// Pending lists the files that are set aside. It writes nothing.
func (b Briefs) Pending() ([]SetAside, error) {
	st, err := b.read()
	if err != nil {
		return nil, err
	}
	return st.pending(), nil
}

// Recover settles the runs that were killed, and moves what the home's folder
// holds into the Store. Call it when a daemon starts: until then an operator's
// edit cannot be told from the dead run's.
func (b Briefs) Recover() error {
	if _, err := os.Stat(b.folder()); errors.Is(err, os.ErrNotExist) {
		return nil
	}

	return b.update(func(st *state) error {
		st.settleAll(false)
		return nil
	})
}

// Accept trusts files that are set aside, as they now stand, and returns them.
// It takes those of a job, those at or below a path, and those that a workdir
// loads; with all three empty, every one.
func (b Briefs) Accept(job, workdir, path string) ([]SetAside, error) {
	// The file itself may be a link, so only its folder is resolved.
	named, _ := filepath.Abs(path)
	named = filepath.Join(resolve(filepath.Dir(named)), filepath.Base(named))

	var accepted []SetAside
	err := b.update(func(st *state) error {
		st.settleAll(true)

		var loaded []string
		if workdir != "" {
			loaded = st.watchedPaths(&snapshot{Workdirs: []string{resolve(workdir)}})
		}

		chosen := func(a SetAside) bool {
			everything := job == "" && workdir == "" && path == ""
			byJob := job != "" && a.Job == job
			byPath := path != "" && (a.Path == named || within(resolve(path), a.Path))
			return everything || byJob || byPath || slices.Contains(loaded, a.Path)
		}

		accepted = slices.DeleteFunc(st.pending(), func(a SetAside) bool { return !chosen(a) })
		for file, a := range st.Aside {
			// What differs only on another machine, the operator has not seen here.
			now := st.disk.read(file)
			if chosen(a.SetAside) && now != a.Trusted {
				delete(st.Aside, file)
				st.Accepted[file] = acceptance{At: time.Now(), Version: now}
				st.dirty = true
			}
		}
		return nil
	})
	return accepted, err
}

// Load is Briefs.Load for a home with no Store.
func Load(home, workdir string) (Roster, error) { return Briefs{Home: home}.Load(workdir) }

// Pending is Briefs.Pending for a home with no Store.
func Pending(home string) ([]SetAside, error) { return Briefs{Home: home}.Pending() }

// Recover is Briefs.Recover for a home with no Store.
func Recover(home string) error { return Briefs{Home: home}.Recover() }

// Accept is Briefs.Accept for a home with no Store.
func Accept(home, job, workdir, path string) ([]SetAside, error) {
	return Briefs{Home: home}.Accept(job, workdir, path)
}

package undo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

// Why an undo does not begin.
var (
	ErrBusy      = errors.New("is writing in the workdir")
	ErrUnchanged = errors.New("was not changed")
)

// Request says what to take back.
type Request struct {
	Record Record
	Paths  []string // files or folders in the workdir; none means all
	Force  bool     // also overwrite later changes
	// Begin is called once, if there is anything to do. It returns the run that the
	// undo is recorded under, so that it can be undone in turn.
	Begin func() (run string, err error)
}

// Outcome is what became of one change.
type Outcome struct {
	Change
	Restored bool
	Left     error // why it is not as it was before the run; with neither, it already was
}

// ErrLater is an Outcome's reason for a file that Force would overwrite.
var ErrLater = errors.New("it was changed after the agent's last write")

// step is an Outcome in the making.
type step struct {
	Outcome
	now Entry
}

// Revert puts paths back as they were before a run, and returns an outcome for each.
// What it replaces is copied first.
func (s Store) Revert(req Request) ([]Outcome, error) {
	changes, err := req.Record.Choose(req.Paths)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	if run := s.writerIn(req.Record.Workdir); run != "" {
		return nil, fmt.Errorf("run %s %w", run, ErrBusy)
	}

	release, err := s.use()
	if err != nil {
		return nil, err
	}
	defer release()
	// Two undos at once would each take the other's work for a later change.
	unlock, err := lockFile(s.path("runs"), flock.Lock, lockWait)
	if err != nil {
		return nil, err
	}
	defer unlock()

	root, err := s.openWorkdir(req.Record.Workdir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the workdir %s is gone; make that folder, and undo again", s.Workdir(req.Record.Workdir))
	} else if err != nil {
		return nil, err
	}
	defer root.close()

	steps, err := s.plan(root, changes, req.Force)
	if err != nil {
		return nil, err
	}
	due := slices.DeleteFunc(slices.Clone(steps), func(st *step) bool { return st.Left != nil || st.now.same(st.Before) })
	if len(due) > 0 {
		if err := s.saveInverse(req, due); err != nil {
			return nil, err
		}
		s.apply(root, due)
	}

	var outcomes []Outcome
	for _, st := range steps {
		outcomes = append(outcomes, st.Outcome)
	}
	return outcomes, nil
}

// Choose returns the changes at or below the paths, and those of the folders that they need.
func (r Record) Choose(paths []string) ([]Change, error) {
	if len(paths) == 0 {
		return r.Changes, nil
	}

	chosen := map[string]bool{}
	needed := map[string]bool{}
	for _, wanted := range paths {
		found := false
		for _, c := range r.Changes {
			if !within(c.Path, path.Clean(wanted)) {
				continue
			}
			found = true
			chosen[c.Path] = true
			for _, parent := range parents(c.Path) {
				needed[parent] = needed[parent] || c.Before.Kind != Absent
			}
		}
		if !found {
			return nil, fmt.Errorf("%q %w", wanted, ErrUnchanged)
		}
	}

	return slices.DeleteFunc(slices.Clone(r.Changes), func(c Change) bool {
		lostFolder := c.Before.Kind == Dir && c.After.Kind != Dir
		return !chosen[c.Path] && (!needed[c.Path] || !lostFolder)
	}), nil
}

// plan looks at each path as it is now, copies it, and notes why it must be left, if it must.
func (s Store) plan(root folder, changes []Change, force bool) ([]*step, error) {
	c := copier{Store: s}
	var steps []*step
	for _, change := range changes {
		st := &step{Outcome: Outcome{Change: change}}
		steps = append(steps, st)

		st.now, st.Left = root.statPath(change.Path)
		if st.now.Kind == File {
			st.now, st.Left = c.copyFile(root, change.Path, st.now)
		}
		if st.Left == nil && !st.now.same(change.Before) {
			st.Left = st.obstacle(force)
		}
	}
	return steps, c.flush()
}

func (st *step) obstacle(force bool) error {
	switch {
	case st.Before.Kind == File && st.Before.Hash == "", st.Before.Kind == Special:
		return errors.New("no copy of it could be made")
	case force:
		return nil
	case st.Shared || !st.now.same(st.After) && !st.halfDone():
		return ErrLater
	}
	return nil
}

// halfDone reports whether a path is as an undo that was killed can leave it.
func (st *step) halfDone() bool {
	if st.Before.Kind == Dir && st.now.Kind == Dir {
		return st.now.Mode == 0o700
	}
	return st.now.Kind == Absent && (st.Before.Kind == Dir || st.After.Kind == Dir)
}

// saveInverse records the undo before any file is touched, so that a kill loses nothing.
func (s Store) saveInverse(req Request, due []*step) error {
	run, err := req.Begin()
	if err != nil {
		return err
	}

	inverse := Record{Job: req.Record.Job, Run: run, Workdir: req.Record.Workdir}
	for _, st := range due {
		inverse.Changes = append(inverse.Changes, Change{Path: st.Path, Before: st.now, After: st.Before})
	}
	return s.save(inverse, newPart())
}

// apply clears the way from the leaves up, then puts things back from the top down.
func (s Store) apply(root folder, steps []*step) {
	for _, st := range slices.Backward(steps) {
		// A rename replaces a file or a link in one step, but not a folder, nor by one.
		inTheWay := st.Before.Kind == Absent || (st.now.Kind == Dir) != (st.Before.Kind == Dir)
		if st.now.Kind != Absent && inTheWay {
			st.Left = root.edit(st.Path, st.remove)
		}
	}

	for _, st := range steps {
		if st.Left == nil && st.Before.Kind != Absent {
			st.Left = root.edit(st.Path, func(parent folder, name string) error { return s.put(parent, name, st.Before) })
		}
	}

	for _, st := range steps {
		st.Restored = st.Left == nil
	}
}

// edit calls change with the folder that holds a path, which is made writable for that time.
func (f folder) edit(name string, change func(parent folder, name string) error) error {
	parent, err := f.enter(path.Dir(name), true)
	if isMissing(err) {
		return errors.New("a folder on the way to it is now a file, or a link, which is not followed")
	} else if err != nil {
		return err
	}
	defer parent.close()

	info, err := parent.file.Stat()
	if err == nil && info.Mode()&0o200 == 0 {
		_ = parent.file.Chmod(info.Mode() | 0o200) // if it is another user's, change says so
		defer func() { _ = parent.file.Chmod(info.Mode()) }()
	}
	return change(parent, path.Base(name))
}

func (st *step) remove(parent folder, name string) error {
	if st.now.Kind != Dir {
		return unix.Unlinkat(parent.fd(), name, 0)
	}
	err := unix.Unlinkat(parent.fd(), name, unix.AT_REMOVEDIR)
	if errors.Is(err, unix.ENOTEMPTY) {
		return ErrFolderInUse
	}
	return err
}

// ErrFolderInUse is an Outcome's reason for a folder that cannot go.
var ErrFolderInUse = errors.New("the folder holds other files")

// put makes a name what an entry says.
func (s Store) put(parent folder, name string, e Entry) error {
	if e.Kind == Dir {
		return putFolder(parent, name, e.Mode)
	}

	// The new one replaces the old whole, and nothing is written through a link, hard or symbolic.
	// The same temporary name each time lets a repeat clear what a killed undo left.
	temp := fmt.Sprintf(".nightjar-undo-%.8x", sha256.Sum256([]byte(name)))
	_ = unix.Unlinkat(parent.fd(), temp, 0) // there is seldom one
	var err error
	if e.Kind == Link {
		err = unix.Symlinkat(e.Target, parent.fd(), temp)
	} else {
		err = s.putFile(parent, temp, e)
	}
	if err == nil {
		err = unix.Renameat(parent.fd(), temp, parent.fd(), name)
	}
	if err != nil {
		_ = unix.Unlinkat(parent.fd(), temp, 0) // it may never have been made
	}
	return err
}

func putFolder(parent folder, name string, mode fs.FileMode) error {
	err := unix.Mkdirat(parent.fd(), name, 0o700)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}

	made, err := parent.child(name)
	if errors.Is(err, fs.ErrPermission) { // it is a folder, since a link gives another error
		return unix.Fchmodat(parent.fd(), name, uint32(mode), 0)
	} else if err != nil {
		return err
	}
	defer made.close()
	return made.file.Chmod(mode)
}

func (s Store) putFile(parent folder, name string, e Entry) error {
	fd, err := unix.Openat(parent.fd(), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()

	if err := s.copyTo(file, e.Hash); err != nil {
		return err
	}
	modified := unix.NsecToTimespec(e.Modified)
	return errors.Join(
		file.Chmod(e.Mode),
		unix.UtimesNanoAt(parent.fd(), name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW),
		file.Sync(),
	)
}

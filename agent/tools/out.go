package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// An item's new attempt writes in an empty out/ID, and what an earlier attempt left
// there waits beside it as out/.ID.earlier. One rule makes this safe in a crash:
// while that folder exists, it is the item's output and out/ID is unfinished work.
// If there was no earlier output, an empty one is made just before out/ID is.

// BeginOut starts an attempt with no output folder, and sets an earlier one aside.
// End the attempt with CommitOut or AbandonOut. None of the three follows a link,
// or does anything in a box without Out.
func (b *Box) BeginOut() error {
	b.mu.Lock()
	b.inAttempt = true
	b.mu.Unlock()

	return withOut(b.config.Workdir, b.config.Out, func(o outFolder) error {
		if o.has(o.earlier()) { // the last attempt crashed
			return removeTree(o.parent, o.name)
		}
		if !o.has(o.name) {
			return nil
		}
		return o.rename(o.name, o.earlier())
	})
}

// CommitOut keeps what the attempt wrote, and removes the earlier output. Call it before
// the item is recorded as done: a crash in between then only has the item done again.
func (b *Box) CommitOut() error {
	return withOut(b.config.Workdir, b.config.Out, func(o outFolder) error {
		if !o.has(o.earlier()) {
			return nil
		}
		// The rename is the commit. A crash in a removal would leave half of the earlier output to be put back.
		if err := o.rename(o.earlier(), o.discarded()); err != nil {
			return err
		}
		_ = removeTree(o.parent, o.discarded()) // the next attempt tries again
		return nil
	})
}

// AbandonOut removes what the attempt wrote, and puts the earlier output back. After
// CommitOut it does nothing. On a new box, it undoes an attempt that crashed.
func (b *Box) AbandonOut() error {
	return withOut(b.config.Workdir, b.config.Out, func(o outFolder) error {
		if !o.has(o.earlier()) {
			return nil
		}
		if err := removeTree(o.parent, o.name); err != nil {
			return err
		}

		info, err := o.parent.Lstat(o.earlier())
		if err == nil && info.IsDir() && o.parent.Remove(o.earlier()) == nil {
			return nil // it was empty
		}
		return o.rename(o.earlier(), o.name)
	})
}

// ResetOut removes an item's output folder for good. It follows no link, and makes nothing.
func ResetOut(workdir, out string) error {
	return withOut(workdir, out, func(o outFolder) error {
		return errors.Join(removeTree(o.parent, o.name), removeTree(o.parent, o.earlier()))
	})
}

// outFolder is an item's output folder, which need not exist.
type outFolder struct {
	parent *os.Root
	name   string
}

func (o outFolder) earlier() string   { return "." + o.name + ".earlier" }
func (o outFolder) discarded() string { return "." + o.name + ".discarded" }

// has takes an entry that cannot be examined for present, so that using it reports the cause.
func (o outFolder) has(name string) bool {
	_, err := o.parent.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// rename also survives a power cut, on file systems that can sync a folder.
func (o outFolder) rename(from, to string) error {
	if err := o.parent.Rename(from, to); err != nil {
		return err
	}
	if folder, err := o.parent.Open("."); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
	return nil
}

// withOut calls change, unless there is nothing to change because no item has written yet.
func withOut(workdir, out string, change func(outFolder) error) error {
	if out == "" {
		return nil
	}
	rel, err := filepath.Rel(workdir, out)
	if err != nil || rel == "." || !filepath.IsLocal(rel) {
		return fmt.Errorf("output folder %s is not inside the workdir %s", out, workdir)
	}
	if info, err := os.Stat(filepath.Dir(out)); err != nil || !info.IsDir() {
		return nil
	}

	parent, err := openPlainFolder(workdir, filepath.Dir(rel))
	if errors.Is(err, ErrRefused) && !exists(out) {
		return nil // a job that writes nothing still runs
	}
	if err != nil {
		return err
	}
	defer parent.Close()

	o := outFolder{parent, filepath.Base(rel)}
	err = removeTree(parent, o.discarded())
	if err == nil {
		err = change(o)
	}
	if err != nil {
		return fmt.Errorf("output folder %s: %w", out, err)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// makeOut makes the output folder, if it is not there yet.
func makeOut(r *process.Reach, inAttempt bool) error {
	rel := relative(r.Out, r.Workdir)
	parent, err := openPlainFolder(r.Workdir, filepath.Dir(rel))
	if err != nil {
		return err
	}
	defer parent.Close()

	o := outFolder{parent, filepath.Base(rel)}
	if inAttempt && !o.has(o.name) && !o.has(o.earlier()) {
		if err := makePlainFolder(parent, o.earlier()); err != nil {
			return err
		}
	}
	return makePlainFolder(parent, o.name)
}

// openPlainFolder makes and opens the folders along a path in the workdir.
func openPlainFolder(workdir, path string) (*os.Root, error) {
	root, err := os.OpenRoot(workdir)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	walked := ""
	for part := range strings.SplitSeq(path, "/") {
		walked = filepath.Join(walked, part)
		if err := makePlainFolder(root, walked); err != nil {
			return nil, err
		}
	}
	return root.OpenRoot(path)
}

// makePlainFolder refuses a link in the folder's place: an earlier command may have
// left one that points at the job's inputs.
func makePlainFolder(root *os.Root, name string) error {
	err := root.Mkdir(name, 0o777)
	if err == nil {
		return nil
	}
	if !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("make the output folder in %s: %w", root.Name(), markDenied(err))
	}

	info, err := root.Lstat(name)
	if err == nil && !info.IsDir() {
		return refused(filepath.Join(root.Name(), name) + " is a link or a file, but items write their output there; move it away")
	}
	return err
}

// removeTree also removes folders that a command made read-only.
func removeTree(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || root.RemoveAll(name) == nil {
		return nil
	}

	if err == nil && info.IsDir() {
		_ = fs.WalkDir(root.FS(), name, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700) // the second removal reports what is still in the way
			}
			return nil
		})
	}
	return root.RemoveAll(name)
}

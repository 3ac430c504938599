package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// candidates are the real paths that a name may mean, in order. A write takes the first.
func candidates(r *process.Reach, name string) []string {
	if filepath.IsAbs(name) {
		return []string{process.RealPath(name)}
	}
	inWorkdir := process.RealPath(r.Workdir + "/" + name)
	if r.Out == "" || process.Within(filepath.Join(r.Workdir, name), r.Out) {
		return []string{inWorkdir}
	}

	inOut := process.RealPath(r.Out + "/" + name)
	// ../../NAME is how the workdir is named from Out. Reading it from the workdir too
	// would turn a missing file into a refusal, unless a grant covers that place.
	if strings.HasPrefix(name, "../../") && process.Within(inOut, r.Workdir) && grantOf(r, inWorkdir, false) == "" {
		return []string{inOut}
	}
	return []string{inOut, inWorkdir}
}

// grantOf returns the path of the grant that holds a real path, or "". It takes the
// outermost one, since no command can swap that for a link.
func grantOf(r *process.Reach, path string, write bool) (dir string) {
	for _, g := range r.Grants {
		if (g.Write || !write) && process.Within(path, g.Path) && (dir == "" || len(g.Path) < len(dir)) {
			dir = g.Path
		}
	}
	return dir
}

// openRoot opens the grant that holds a real path, and names the path within it.
func openRoot(r *process.Reach, path string, write bool) (root *os.Root, rel string, err error) {
	dir := grantOf(r, path, write)
	switch {
	case r.Hides(path) && !write:
		return nil, "", fs.ErrNotExist
	case dir != "":
	case write && r.Out != "":
		return nil, "", refused("it is outside this item's output folder and sandbox.write; use a plain relative path")
	case write:
		return nil, "", refused("it is outside the workdir and sandbox.write")
	default:
		return nil, "", refused("it is outside the workdir and sandbox.read")
	}

	if info, err := os.Lstat(dir); dir == path && (err != nil || !info.IsDir()) {
		dir = filepath.Dir(dir) // a grant of one file
	}
	root, err = os.OpenRoot(dir)
	return root, relative(path, dir), err
}

var errNotRegular = refused("it is not a regular file")

// openRegular never waits, as opening a FIFO would.
func openRegular(root *os.Root, rel string, flags int) (*os.File, error) {
	info, err := root.Stat(rel)
	if err == nil && info.IsDir() {
		return nil, errors.New("it is a folder; list it with search_files")
	}
	if err == nil && !info.Mode().IsRegular() {
		return nil, errNotRegular
	}

	f, err := root.OpenFile(rel, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o666)
	if err != nil {
		return nil, err
	}
	// A command may have swapped the file since the first look.
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, errNotRegular
	}
	return f, nil
}

// open opens the first file that a name may mean, for reading.
func (b *Box) open(name string) (*os.File, error) {
	r, err := b.prepare(false)
	if err != nil {
		return nil, err
	}

	var cause error
	for _, path := range candidates(r, name) {
		f, err := openToRead(r, path)
		if err == nil {
			return f, nil
		}
		// Any other error says more than that one of the candidates is missing.
		if cause == nil || errors.Is(cause, fs.ErrNotExist) {
			cause = err
		}
	}
	return nil, cannot("read", name, cause)
}

func openToRead(r *process.Reach, path string) (*os.File, error) {
	root, rel, err := openRoot(r, path, false)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return openRegular(root, rel, os.O_RDONLY)
}

// save writes a file in place, so that a grant of that one file still holds,
// and gives its name from the workdir.
func (b *Box) save(name, content string) (string, error) {
	r, err := b.prepare(true)
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(name, "~/") || strings.HasPrefix(name, "$") {
		return "", cannot("write", name, refused("paths are not expanded; use a plain relative path"))
	}

	path := candidates(r, name)[0]
	if err := overwrite(r, path, content); err != nil {
		return "", cannot("write", name, err)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.written == nil {
		b.written = map[string]bool{}
	}
	b.written[path] = true
	return relative(path, r.Workdir), nil
}

func overwrite(r *process.Reach, path, content string) error {
	root, rel, err := openRoot(r, path, true)
	if err != nil {
		return err
	}
	defer root.Close()

	if err := root.MkdirAll(filepath.Dir(rel), 0o777); err != nil {
		return err
	}
	f, err := openRegular(root, rel, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}

	_, err = f.WriteString(content)
	if err == nil {
		err = f.Truncate(int64(len(content)))
	}
	return errors.Join(err, f.Close())
}

// cannot words a file's error with the model's own name for the file.
func cannot(verb, name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot %s %s: %w", verb, name, markDenied(err))
}

package table

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// maxCopies is how many files beside a table may hold its results in turn.
const maxCopies = 99

// Beside is where a table goes when a person has changed it: NAME.new.EXT.
func Beside(path string) string { return copyPath(path, 1) }

// copyPath is the table's own path for 0, then NAME.new.EXT, NAME.new2.EXT and so on.
func copyPath(path string, n int) string {
	if n == 0 {
		return path
	}
	suffix := ".new"
	if n > 1 {
		suffix += strconv.Itoa(n)
	}
	ext := filepath.Ext(path)
	return strings.TrimSuffix(path, ext) + suffix + ext
}

// Owns reports whether the table at path may be written to other, which is then no input.
func Owns(path, other string) bool {
	if !strings.HasPrefix(other, strings.TrimSuffix(path, filepath.Ext(path))) {
		return false
	}
	for n := range maxCopies + 1 {
		if other == copyPath(path, n) {
			return true
		}
	}
	return false
}

// State is how a table's files stand. Its paths are spelled as the table's is.
type State struct {
	// Edited lists the files that hold bytes we did not write: the table, and then
	// those beside it. Write leaves them alone.
	Edited []string
	// Path is where Write puts the results. It is empty if every name is taken.
	Path string
	// Digest is that of the file at Path, or empty if there is none.
	Digest string
}

// Inspect looks at a table without writing anything. known is as in Config.
func Inspect(workdir, path string, known []string) (State, error) {
	dir, err := openFolder(workdir, path, false)
	if errors.Is(err, fs.ErrNotExist) {
		return State{Path: path}, nil
	}
	if err != nil {
		return State{}, fmt.Errorf("table %s: %w", path, err)
	}
	defer dir.Close()
	return inspect(dir, path, known), nil
}

func inspect(dir *os.Root, path string, known []string) State {
	var state State
	for n := range maxCopies + 1 {
		candidate := copyPath(path, n)
		digest, err := digestOf(dir, filepath.Base(candidate))
		if errors.Is(err, fs.ErrNotExist) || err == nil && slices.Contains(known, digest) {
			state.Path = candidate
			state.Digest = digest
			break
		}
		state.Edited = append(state.Edited, candidate) // also one that cannot be read
	}
	return state
}

// Holds reports whether a write with this digest still stands: in the table, or
// beside a table that a person has changed.
func Holds(workdir, path, digest string) bool {
	state, err := Inspect(workdir, path, []string{digest})
	return err == nil && state.Digest != ""
}

var errChanging = errors.New("it changed while it was read")

// digestOf hashes a regular file. An empty one holds nobody's work, and counts as missing.
func digestOf(dir *os.Root, name string) (string, error) {
	info, err := dir.Lstat(name)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fs.ErrInvalid
	case info.Size() == 0:
		return "", fs.ErrNotExist
	}

	// Without O_NONBLOCK, a pipe put in the file's place would hang the open.
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, info.Size()+1)); err != nil {
		return "", err
	}

	// A large table takes long enough to read for a person to save it meanwhile.
	now, err := dir.Lstat(name)
	if err != nil || !os.SameFile(info, now) || !now.ModTime().Equal(info.ModTime()) {
		return "", errChanging
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

package undo

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Kind is what a name stands for.
type Kind uint8

// The kinds. They are stored by number.
const (
	Absent Kind = iota
	File
	Dir
	Link
	Special // a pipe, a socket or a device
)

func (k Kind) String() string { return [...]string{"nothing", "file", "folder", "link", "special"}[k] }

// Entry is what was at a path at one time. The zero Entry is nothing.
type Entry struct {
	Kind   Kind
	Mode   fs.FileMode // without set-id bits
	Size   int64
	Hash   string // of a file's content; empty if no copy could be made
	Target string // of a link
	Closed bool   // a folder that could not be read

	Inode             uint64
	Modified, Changed int64 // mtime and ctime, in nanoseconds
	// Recent means that the file was read so soon after a write that another
	// write could leave its times as they are.
	Recent bool
}

// sameStat reports whether a file was not touched between two looks. No program can set a ctime.
func (e Entry) sameStat(other Entry) bool {
	return e.Inode == other.Inode && e.Size == other.Size && e.Modified == other.Modified && e.Changed == other.Changed
}

func (e Entry) same(other Entry) bool {
	switch {
	case e.Kind != other.Kind || e.Mode != other.Mode || e.Target != other.Target:
		return false
	case e.Kind != File:
		return true
	case e.Hash == "" || other.Hash == "":
		return e.sameStat(other)
	}
	return e.Hash == other.Hash
}

// clockLag is how far a file's time can lie before the moment of its change.
func clockLag(fileTime int64) int64 {
	if fileTime%int64(time.Second) == 0 {
		return int64(2 * time.Second) // the file system keeps whole seconds
	}
	return int64(20 * time.Millisecond) // the kernel stamps files by a clock that ticks
}

// listing holds the entries of a workdir, or of a part of it, by their path in the workdir.
type listing map[string]Entry

// storedEntry is a listing's line. A sorted list of them gives equal listings one copy.
type storedEntry struct {
	Path  string
	Entry Entry
}

func (c *copier) addListing(l listing) (string, error) {
	lines := make([]storedEntry, 0, len(l))
	for name, entry := range l {
		lines = append(lines, storedEntry{name, entry})
	}
	slices.SortFunc(lines, func(a, b storedEntry) int { return strings.Compare(a.Path, b.Path) })
	return c.add(bytes.NewReader(encode(lines)))
}

func (s Store) readListing(hash string) (listing, error) {
	if hash == "" {
		return listing{}, nil
	}

	var data bytes.Buffer
	if err := s.copyTo(&data, hash); err != nil {
		return nil, fmt.Errorf("the list of files: %w", err)
	}
	var lines []storedEntry
	if err := gob.NewDecoder(&data).Decode(&lines); err != nil {
		return nil, err
	}

	l := make(listing, len(lines))
	for _, line := range lines {
		l[line.Path] = line.Entry
	}
	return l, nil
}

func (s Store) latestPath(workdir string) string {
	hash, _, _ := hashOf(strings.NewReader(workdir)) // reading a string cannot fail
	return s.path("latest", hash)
}

// readLatest returns the listing that a file in latest/ names, and its hash. It only saves
// time, so one that cannot be read counts as empty.
func (s Store) readLatest(file string) (listing, string) {
	hash, err := os.ReadFile(file)
	if err != nil || len(hash) != hashLength {
		return nil, ""
	}
	l, _ := s.readListing(string(hash))
	return l, string(hash)
}

const (
	hashLength = 64
	maxDepth   = 256 // each level holds a folder open
)

// errTooLarge is a workdir beyond the limits.
var errTooLarge = errors.New("the workdir is too large")

// scanner lists a part of a workdir.
type scanner struct {
	limits Limits
	home   string  // the path of the home in the workdir, if it lies there
	only   listing // if not nil, other paths are passed over
	found  listing
}

// list describes all that lies in a scope, at the cost of one stat each.
func (s Store) list(root folder, scope string, only listing) (listing, error) {
	scan := scanner{limits: s.Limits, only: only, found: listing{}}
	scan.home, _ = filepath.Rel(root.file.Name(), s.Workdir(".")) // both are absolute
	if scope == "." {
		err := scan.folder(root, ".", 0)
		return scan.found, err
	}

	parent, err := root.enter(path.Dir(scope), false)
	if isMissing(err) {
		return scan.found, nil
	} else if err != nil {
		return nil, err
	}
	defer parent.close()
	err = scan.entry(parent, scope, 0)
	return scan.found, err
}

func (s *scanner) entry(parent folder, name string, depth int) error {
	if _, wanted := s.only[name]; name == s.home || s.only != nil && !wanted {
		return nil
	}
	e, err := parent.stat(path.Base(name))
	if err != nil || e.Kind == Absent {
		return err
	}

	s.found[name] = e
	if len(s.found) > s.limits.Files {
		return fmt.Errorf("%w: it has over %s files", errTooLarge, humanize.Comma(int64(s.limits.Files)))
	}
	if e.Kind != Dir {
		return nil
	}

	err = s.folderIn(parent, name, depth+1)
	if errors.Is(err, fs.ErrPermission) || isMissing(err) {
		e.Closed = true
		s.found[name] = e
		return nil
	}
	return err
}

func (s *scanner) folderIn(parent folder, name string, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("%w: its folders are nested over %d deep", errTooLarge, maxDepth)
	}
	child, err := parent.child(path.Base(name))
	if err != nil {
		return err
	}
	defer child.close()
	return s.folder(child, name, depth)
}

func (s *scanner) folder(parent folder, name string, depth int) error {
	// Reading a folder uses it up, and the caller may need its own again.
	f, err := parent.child(".")
	if err != nil {
		return err
	}
	defer f.close()

	for {
		children, err := f.file.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, child := range children {
			if err := s.entry(parent, path.Join(name, child), depth); err != nil {
				return err
			}
		}
	}
}

func (l listing) bytes() (total int64) {
	for _, e := range l {
		total += min(e.Size, 1<<40) // sparse files could make the sum overflow
	}
	return total
}

// copyFiles gives the files of a listing their hashes. It reads only those that differ
// from the earlier listing, and passes over those that do not fit into the limit.
func (c *copier) copyFiles(root folder, l, earlier listing) error {
	room := c.Limits.Bytes
	for name, e := range l {
		if e.Kind != File {
			continue
		}

		old := earlier[name]
		if old.Hash != "" && !old.Recent && old.sameStat(e) {
			l[name] = old
			continue
		}
		if e.Size > room {
			continue
		}

		room -= e.Size
		copied, err := c.copyFile(root, name, e)
		if err != nil {
			return fmt.Errorf("cannot copy %s: %w", name, err)
		}
		l[name] = copied
	}
	return nil
}

// copyFile returns a file's entry with its hash, or without if the file cannot be opened.
func (c *copier) copyFile(root folder, name string, e Entry) (Entry, error) {
	file, err := root.openPath(name)
	if isMissing(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrInvalid) {
		return e, nil
	} else if err != nil {
		return e, err
	}
	defer file.Close()

	e.Recent = time.Now().UnixNano() < e.Changed+clockLag(e.Changed)
	e.Hash, err = c.add(io.NewSectionReader(file, 0, e.Size))
	return e, err
}

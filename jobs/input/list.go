package input

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// File is a file to Read. While Size and ModTime stay the same, so do its items.
type File struct {
	Path    string // relative to the workdir; absolute for an absolute glob outside it
	Size    int64
	ModTime time.Time
	Options Options // the caller may set them before it reads

	root, name string // it is opened as name under root, and never outside
	err        error  // why it cannot be read
}

// Open opens the file for reading, if it is still a regular file inside its folder.
func (f File) Open() (*os.File, error) {
	if f.err != nil {
		return nil, located(f.Path, f.err)
	}
	root, err := os.OpenRoot(f.root)
	if err != nil {
		return nil, located(f.Path, unreadable(err))
	}
	defer root.Close()

	// Without O_NONBLOCK, a pipe put in the file's place would hang the open.
	file, err := root.OpenFile(f.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, located(f.Path, unreadable(err))
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, located(f.Path, errors.New("not a regular file; save its content to one"))
	}
	return file, nil
}

func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; let the user that runs the job read it", err)
	}
	return err
}

// List returns the files that the globs match, sorted by path, each once.
//
// Globs ignore letter case and know *, ?, [a-z], {a,b} and **. A folder named
// without wildcards stands for its files, and a Maildir for its mails. Hidden,
// lock and partial files are left out. A glob that is absolute or starts with
// ../ is confined to its fixed prefix, and any other to the workdir.
//
// A folder that cannot be read, or a link that leads outside, is listed as a
// File whose Read says so: it is reported and stops no other. The error is for
// a malformed glob alone, whatever the workdir holds.
func List(workdir string, globs []string) ([]File, error) {
	workdir, err := filepath.Abs(workdir)
	if err != nil {
		return nil, err
	}

	found := map[string]File{}
	for _, glob := range globs {
		for _, pattern := range alternatives(strings.ReplaceAll(glob, "[!", "[^")) {
			if _, err := path.Match(pattern, ""); err != nil || strings.TrimSpace(pattern) == "" {
				return nil, fmt.Errorf("glob %q is malformed; write one such as inbox/*.csv, and close each [ with ]", glob)
			}
			root, shown, segments := anchor(workdir, path.Clean(pattern))
			walk(root, shown, segments, found)
		}
	}
	return sorted(found), nil
}

// Find returns the file at a path that the operator typed, or the files in the
// folder there. It follows links and leaves out no file that is named.
func Find(name string) ([]File, error) {
	target, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, located(name, unreadable(err))
	}
	info, err := os.Stat(target)
	if err != nil {
		return nil, located(name, unreadable(err))
	}
	if !info.IsDir() {
		return []File{{Path: name, Size: info.Size(), ModTime: info.ModTime(), root: filepath.Dir(target), name: filepath.Base(target)}}, nil
	}
	found := map[string]File{}
	walk(target, name, []string{"*"}, found)
	return sorted(found), nil
}

func sorted(found map[string]File) []File {
	return slices.SortedFunc(maps.Values(found), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
}

// alternatives spells out each {a,b}.
func alternatives(glob string) []string {
	before, after, closed := strings.Cut(glob, "}")
	open := strings.LastIndex(before, "{")
	if !closed || open < 0 {
		return []string{glob}
	}
	var all []string
	for choice := range strings.SplitSeq(before[open+1:], ",") {
		all = append(all, alternatives(before[:open]+choice+after)...)
	}
	return all
}

func isWild(segment string) bool { return strings.ContainsAny(segment, `*?[\`) }

// anchor splits a pattern into the folder that confines it, that folder as
// paths show it, and the segments below.
func anchor(workdir, pattern string) (root, shown string, segments []string) {
	full := pattern
	if !path.IsAbs(pattern) {
		full = path.Join(workdir, pattern)
	}

	inside, err := filepath.Rel(workdir, full)
	if inside == "." {
		inside = "*"
	}
	if err == nil && filepath.IsLocal(inside) {
		return workdir, "", strings.Split(inside, "/")
	}

	root = workdir
	if path.IsAbs(pattern) {
		root, shown = "/", "/"
	}
	segments = strings.Split(strings.TrimPrefix(pattern, "/"), "/")
	for ; len(segments) > 0 && !isWild(segments[0]); segments = segments[1:] {
		next := path.Join(root, segments[0])
		if info, err := os.Stat(next); segments[0] != ".." && (err != nil || !info.IsDir()) {
			break // a file, or another letter case: the walk finds it
		}
		root = next
		shown = path.Join(shown, segments[0])
	}
	if len(segments) == 0 {
		segments = []string{"*"}
	}
	return root, shown, segments
}

// walker gathers the files that a glob matches below one folder.
type walker struct {
	root  *os.Root
	shown string
	found map[string]File
}

func walk(dir, shown string, segments []string, found map[string]File) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			found[dir] = File{Path: dir, err: unreadable(err)}
		}
		return
	}
	defer root.Close()

	w := &walker{root: root, shown: shown, found: found}
	w.match(".", segments)
}

// match follows the glob's remaining segments from a folder.
func (w *walker) match(dir string, segments []string) {
	entries, err := fs.ReadDir(w.root.FS(), dir)
	if err != nil {
		w.refuse(dir, unreadable(err))
		return
	}

	segment, rest := segments[0], segments[1:]
	if segment == "**" {
		if len(rest) == 0 {
			rest = []string{"*"}
		}
		w.match(dir, rest)
	}

	maildir := w.isMaildir(dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if ignored(entry.Name()) && (!entry.IsDir() || segment[0] != '.') {
			continue
		}
		// Mail in tmp is still arriving, and Dovecot keeps its indexes beside it.
		if maildir && (entry.Name() == "tmp" || strings.HasPrefix(entry.Name(), "dovecot")) {
			continue
		}
		if segment == "**" {
			if entry.IsDir() { // not a link, so no cycle
				w.match(name, segments)
			}
			continue
		}

		matched, _ := path.Match(strings.ToLower(segment), strings.ToLower(entry.Name()))
		if matched || segment == entry.Name() {
			w.visit(name, entry, segment, rest, maildir)
		}
	}
}

// visit takes a file that matched, or goes into a folder that did.
func (w *walker) visit(name string, entry fs.DirEntry, segment string, rest []string, inMaildir bool) {
	info, err := w.root.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil && entry.Type() == fs.ModeSymlink:
		w.refuse(name, errors.New("this link leads outside the job's folder, so it is not followed; name its target in input.files"))
	case err != nil:
		w.refuse(name, unreadable(err))
	case info.Mode().IsRegular() && len(rest) == 0:
		shown := path.Join(w.shown, name)
		w.found[shown] = File{Path: shown, Size: info.Size(), ModTime: info.ModTime(), root: w.root.Name(), name: name}
	case !info.IsDir():
	case len(rest) > 0:
		w.match(name, rest)
	case !isWild(segment) || w.isMaildir(name) || inMaildir && (entry.Name() == "cur" || entry.Name() == "new"):
		w.match(name, []string{"*"})
	}
}

func (w *walker) refuse(name string, err error) {
	shown := path.Join(w.shown, name)
	w.found[shown] = File{Path: shown, err: err}
}

// isMaildir asks for two of the three folders, since copying often drops empty ones.
func (w *walker) isMaildir(dir string) bool {
	folders := 0
	for _, name := range []string{"cur", "new", "tmp"} {
		if info, err := w.root.Stat(path.Join(dir, name)); err == nil && info.IsDir() {
			folders++
		}
	}
	return folders >= 2
}

// ignored reports the files of editors, file managers and unfinished downloads.
func ignored(name string) bool {
	name = strings.ToLower(name)
	switch path.Ext(name) {
	case ".swp", ".swo", ".tmp", ".lock", ".lck", ".part", ".partial", ".filepart", ".crdownload", ".download":
		return true
	}
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "~") ||
		strings.HasPrefix(name, "#") && strings.HasSuffix(name, "#") || strings.HasSuffix(name, ":zone.identifier") ||
		name == "thumbs.db" || name == "desktop.ini" || name == "__macosx"
}

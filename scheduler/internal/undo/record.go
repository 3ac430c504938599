package undo

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// Record is what a run changed.
type Record struct {
	Job, Run string
	Workdir  string   // see Store.Workdir
	Changes  []Change // by path, so a folder comes before what it holds
	NoUndo   string   // why the changes, or some of them, are not recorded
}

// Change is one path that differs after a run.
type Change struct {
	Path          string // in the workdir
	Before, After Entry
	// Shared means that the file was last written while the agent could not write,
	// so After holds someone else's work.
	Shared bool
}

// Verb is added, changed or deleted.
func (c Change) Verb() string {
	switch {
	case c.Before.Kind == Absent:
		return "added"
	case c.After.Kind == Absent:
		return "deleted"
	}
	return "changed"
}

// Deleted reports whether a file is gone, even if something else has its name.
func (c Change) Deleted() bool { return c.Before.Kind == File && c.After.Kind != File }

// Emptied reports whether a file lost all its content.
func (c Change) Emptied() bool { return c.Before.Size > 0 && c.After.Kind == File && c.After.Size == 0 }

// Listed returns the changes to show: a folder that came or went with its files is left out.
func (r Record) Listed() []Change {
	hasChanges := map[string]bool{}
	for _, c := range r.Changes {
		hasChanges[path.Dir(c.Path)] = true
	}
	return slices.DeleteFunc(slices.Clone(r.Changes), func(c Change) bool { return hasChanges[c.Path] && c.Verb() != "changed" })
}

func sortChanges(changes []Change) {
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
}

// parents lists the folders that lead to a path, the nearest first.
func parents(name string) []string {
	var all []string
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		all = append(all, dir)
	}
	return all
}

func (s Store) save(record Record, part string) error {
	return s.writeFile(s.path("runs", record.Run, part), encode(record), true)
}

// Read returns what a run has changed, which is nothing if it has no record. For a run
// that is under way or was just killed, it looks at the workdir. It never writes.
func (s Store) Read(run string) (Record, error) {
	// The journals come first: one that is sealed meanwhile is then found among the records.
	parts := map[string]Record{}
	for _, file := range s.journals(run) {
		j, err := readJournal(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			parts[j.part], err = s.compare(j, s.hashWithoutCopying)
		}
		if err != nil {
			return Record{}, err
		}
	}

	if err := s.readParts(run, parts); err != nil {
		return Record{}, err
	}
	return merge(run, parts), nil
}

var errDamagedRecord = errors.New("is damaged")

func (s Store) readParts(run string, parts map[string]Record) error {
	entries, err := os.ReadDir(s.path("runs", run))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	for _, entry := range entries {
		file := s.path("runs", run, entry.Name())
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		var part Record
		if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&part); err != nil {
			return fmt.Errorf("%s %w: %w", file, errDamagedRecord, err)
		}
		parts[entry.Name()] = part
	}
	return nil
}

// merge joins the parts of a record. A path that several changed goes from its first state to its last.
func merge(run string, parts map[string]Record) Record {
	whole := Record{Run: run}
	changes := map[string]Change{}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		part := parts[name]
		whole.Job = part.Job
		whole.Workdir = part.Workdir
		whole.NoUndo = cmp.Or(whole.NoUndo, part.NoUndo)
		for _, c := range part.Changes {
			if first, ok := changes[c.Path]; ok {
				c.Before = first.Before
			}
			changes[c.Path] = c
		}
	}

	for _, c := range changes {
		if !c.Before.same(c.After) {
			whole.Changes = append(whole.Changes, c)
		}
	}
	sortChanges(whole.Changes)
	return whole
}

// hashWithoutCopying tells a file that was rewritten from one that was only touched.
func (s Store) hashWithoutCopying(root folder, l, earlier listing) error {
	for name, e := range l {
		old := earlier[name]
		switch {
		case e.Kind != File || old.Hash == "" || old.Size != e.Size:
		case old.sameStat(e) && !old.Recent:
			l[name] = old
		default:
			e.Hash = hashFile(root, name, e.Size)
			l[name] = e
		}
	}
	return nil
}

// hashFile returns "" for a file that cannot be read.
func hashFile(root folder, name string, size int64) string {
	file, err := root.openPath(name)
	if err != nil {
		return ""
	}
	defer file.Close()

	hash, _, err := hashOf(io.LimitReader(file, size))
	if err != nil {
		return ""
	}
	return hash
}

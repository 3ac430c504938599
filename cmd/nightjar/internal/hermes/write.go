package hermes

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// present reports whether the home has something by that name, and whether it holds data.
func (p *Plan) present(name string, data []byte) (there, same bool) {
	full := filepath.Join(p.home, name)
	if _, err := os.Lstat(full); err != nil {
		return false, false
	}
	if info, err := os.Stat(full); err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(data)) {
		return true, false
	}
	old, err := os.ReadFile(full)
	return true, err == nil && bytes.Equal(old, data)
}

// clashes reports whether the home has other content under a name.
func (p *Plan) clashes(name string, data []byte) bool {
	there, same := p.present(name, data)
	return there && !same
}

// addBeside plans a file of which a home has only one. If that name is in use, the
// file gets another and waits there for the operator to merge it.
func (p *Plan) addBeside(name, other string, data []byte) (waiting bool) {
	waiting = p.clashes(name, data)
	if waiting {
		p.note(Kept, name, "exists already, so what was imported is not in force; merge %s into it", other)
		name = other
	}
	p.files[name] = file{data: data, mode: 0o600}
	return waiting
}

// Write adds the new files to the home, or with dryRun only reports them. No
// file is replaced, so a Write that failed half way can be repeated.
func (p *Plan) Write(dryRun bool) (report []Entry, err error) {
	var root *os.Root
	if !dryRun {
		root, err = p.openHome()
		if err != nil {
			return nil, err
		}
		defer root.Close()
	}

	for _, name := range p.inWritingOrder() {
		there, same := p.present(name, p.files[name].data)
		if same {
			report = append(report, Entry{Kept, name, ""})
			continue
		}
		if there {
			report = append(report, Entry{Kept, name, "exists already and differs; remove it and import again to get Hermes's"})
			continue
		}

		if !dryRun {
			if err := create(root, name, p.files[name]); err != nil {
				return report, fmt.Errorf("%s: %w; mend that and import again", filepath.Join(p.home, name), err)
			}
		}
		report = append(report, Entry{Written, name, ""})
	}
	return append(report, p.notes...), nil
}

// openHome makes the home. Through an os.Root, a link in it cannot lead a write into the source.
func (p *Plan) openHome() (*os.Root, error) {
	if err := os.MkdirAll(p.home, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(p.home)
	if err != nil {
		return nil, err
	}
	if err := root.MkdirAll("jobs", 0o700); err != nil {
		root.Close()
		return nil, err
	}
	return root, nil
}

// inWritingOrder puts the settings and jobs last, so that a running daemon finds all that they name.
func (p *Plan) inWritingOrder() []string {
	rank := func(name string) int {
		top, _, _ := strings.Cut(name, "/")
		return slices.Index([]string{"config.yaml", "jobs"}, top)
	}

	names := slices.Sorted(maps.Keys(p.files))
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	return names
}

// create makes a file appear whole, and fails if the name is in use.
func create(root *os.Root, name string, f file) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}

	temp := path.Join(path.Dir(name), fmt.Sprintf(".import-%d", os.Getpid()))
	out, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(temp) }()

	_, err = out.Write(f.data)
	err = errors.Join(err, out.Close(), root.Chtimes(temp, f.modified, f.modified))
	if err != nil {
		return err
	}
	return root.Link(temp, name)
}

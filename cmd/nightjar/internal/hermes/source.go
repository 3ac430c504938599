package hermes

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// The most bytes that an import reads.
const (
	maxFile  = 64 << 20
	maxTotal = 512 << 20
)

func (p *Plan) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(p.source, name))
	return err == nil
}

// locate follows the links in a path of the source. An entry at the top may lead
// anywhere that the source's owner owns, as dotfile managers arrange; deeper links
// must stay inside. So an import by root copies nothing of root's.
func (p *Plan) locate(name string) (string, fs.FileInfo, error) {
	first, _, _ := strings.Cut(name, "/")
	p.used = appendNew(p.used, first)

	real := process.RealPath(filepath.Join(p.source, name))
	info, err := os.Stat(real)
	if err != nil || process.Within(real, p.source) {
		return real, info, err
	}

	top, err := os.Stat(p.source)
	if err != nil || owner(info) != owner(top) || !process.Within(real, process.RealPath(filepath.Join(p.source, first))) {
		return "", nil, fmt.Errorf("it is a link to %s, outside Hermes's home", real)
	}
	return real, info, nil
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

func (p *Plan) read(name string) (file, error) {
	real, info, err := p.locate(name)
	switch {
	case err != nil:
		return file{}, err
	case !info.Mode().IsRegular():
		return file{}, errors.New("it is not a regular file")
	case info.Size() > maxFile || p.bytes+info.Size() > maxTotal:
		return file{}, fmt.Errorf("an import takes %d MiB a file and %d MiB in all", maxFile>>20, maxTotal>>20)
	}

	p.bytes += info.Size()
	data, err := os.ReadFile(real)
	return file{data, info.Mode().Perm()&0o755 | 0o600, info.ModTime()}, err
}

// readOptional returns nothing for a file that is absent.
func (p *Plan) readOptional(name string) ([]byte, error) {
	f, err := p.read(name)
	if err != nil && p.exists(name) {
		return nil, fmt.Errorf("%s: %w; mend it, or move it away to import the rest", filepath.Join(p.source, name), err)
	}
	return bytes.TrimPrefix(f.data, []byte("\ufeff")), nil
}

// copyTree plans the copy of a file, or of a folder with all in it.
func (p *Plan) copyTree(from, to string, above ...string) {
	if _, done := p.files[to]; done || !p.exists(from) {
		return
	}
	if _, info, err := p.locate(from); err == nil && info.IsDir() {
		p.each(from, above, func(name string, above []string) {
			p.copyTree(path.Join(from, name), path.Join(to, name), above...)
		})
		return
	}

	f, err := p.read(from)
	if err != nil {
		p.note(LeftOut, from, "%v; copy it yourself if it is needed", err)
		return
	}
	p.files[to] = f
	if isScript(to) && !strings.HasPrefix(to, "skills/") && p.namesSource(string(f.data)) {
		p.note(Differs, to, "names Hermes's home, and still reads or writes there; change those paths before you remove it")
	}
}

func isScript(name string) bool {
	return slices.Contains([]string{".sh", ".bash", ".py", ".js"}, path.Ext(name))
}

// each visits a folder's entries. above holds the folders that led here, to stop a loop of links.
func (p *Plan) each(dir string, above []string, visit func(name string, above []string)) {
	real, info, err := p.locate(dir)
	if !p.exists(dir) {
		return
	}
	if err == nil && (!info.IsDir() || slices.Contains(above, real)) {
		return
	}

	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(real)
	}
	if err != nil {
		p.note(LeftOut, dir, "%v; copy it yourself if it is needed", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "__pycache__" && name != ".git" {
			visit(name, append(slices.Clip(above), real))
		}
	}
}

// namesSource reports whether a text refers to Hermes's home.
func (p *Plan) namesSource(text string) bool {
	return strings.Contains(text, ".hermes") || strings.Contains(text, p.source+"/")
}

// listTheRest names the settings and files that no step took.
func (p *Plan) listTheRest() {
	p.listOtherSettings()
	p.listOtherFiles()
}

func (p *Plan) listOtherSettings() {
	partlyTaken := []string{"model", "agent", "approvals", "cron", "plugins", "skills", "terminal"}

	var untouched []string
	for _, key := range p.old.rest() {
		if slices.Contains(partlyTaken, key) && p.old.sub(key) != nil {
			p.noteUnknownKeys("config.yaml: "+key, p.old.sub(key))
		} else if !strings.HasPrefix(key, "_") {
			untouched = append(untouched, key)
		}
	}
	if len(untouched) > 0 {
		p.note(LeftOut, "config.yaml", "no such settings here: %s", strings.Join(untouched, ", "))
	}
}

func (p *Plan) listOtherFiles() {
	var others []string
	for _, name := range slices.Concat(p.unusedIn(""), p.unusedIn("cron")) {
		switch name {
		case "SOUL.md", "memories":
			p.note(LeftOut, name, "Hermes adds this to every run; put what a job needs in its prompt or in a skill")
		case "cron/output", "cron/notepad.db":
			p.note(LeftOut, name, "earlier runs stay behind, so context_from starts empty")
		case "profiles":
			p.note(LeftOut, name, "each profile is a home of its own; import it with another --home")
		default:
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		p.note(LeftOut, "other files", "not used here: %s", strings.Join(others, ", "))
	}
}

// unusedIn lists a folder's entries that no step took, less locks and empty folders.
func (p *Plan) unusedIn(dir string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(p.source, dir)) // cron/ need not exist
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if slices.Contains(p.used, name) || name == "cron/jobs.json" || strings.HasSuffix(name, ".lock") {
			continue
		}
		if entry.IsDir() {
			if inside, _ := os.ReadDir(filepath.Join(p.source, name)); len(inside) == 0 {
				continue
			}
		}
		names = append(names, name)
	}
	return names
}

// noteUnknownKeys lists the keys that are left in t.
func (p *Plan) noteUnknownKeys(subject string, t table) {
	if keys := t.rest(); len(keys) > 0 {
		p.note(LeftOut, subject, "no such settings here: %s", strings.Join(keys, ", "))
	}
}

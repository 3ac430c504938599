package verifier

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

const (
	gitMark        = ".git"
	maxImportDepth = 8
	// These bound a roster whose imports multiply.
	maxImports, maxRosterBytes = 256, 4 << 20
	maxMembers                 = 16
)

// Roster is the briefs and the named verifiers that hold for one workdir. Its
// zero value is the default verifier with no brief.
type Roster struct {
	// Files lists the briefs, rosters and imports in use, after symlinks.
	Files []string
	// Warnings name the files and imports that were refused.
	Warnings []string
	// Faults are mistakes in a roster file. What is sound in it still loads.
	Faults []string

	briefs  []string
	members []member
}

type member struct {
	Name         string   `yaml:"name"`
	Enabled      *bool    `yaml:"enabled"`
	Model        string   `yaml:"model"`
	Tools        []string `yaml:"tools"`
	Instructions string   `yaml:"instructions"`
}

// withDefault returns the verifiers that run, the default one first.
func (r Roster) withDefault(s Settings) []member {
	all := []member{{Name: DefaultName, Tools: s.DefaultTools}}
	for _, m := range r.members {
		if m.Enabled == nil || *m.Enabled {
			all = append(all, m)
		}
	}
	return all
}

// Models lists, once each, the models that reviews would call.
func (r Roster) Models(s Settings, jobModel string) []string {
	var models []string
	for _, m := range r.withDefault(s) {
		if model := cmp.Or(m.Model, s.Model, jobModel); !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	return models
}

// loader builds a Roster. It gets each file from read, which may give an earlier, trusted version.
type loader struct {
	Roster
	home string
	read func(path string) version
	// indirect lists the imports and link targets. They can have any name, so only loading finds them.
	indirect       []string
	imports, bytes int // so far, against the limits
}

// load reads the home and then each folder down to the workdir. Both are resolved.
func load(home, workdir string, read func(string) version) *loader {
	l := &loader{home: home, read: read}
	root, folders := l.chain(workdir)
	l.folder(home, home)
	for _, folder := range folders {
		if folder != home {
			l.folder(root, folder)
		}
	}
	return l
}

// chain returns the folders from the root down to the workdir. The root is the
// repository's, else the login home, else the workdir itself.
func (l *loader) chain(workdir string) (root string, folders []string) {
	for dir := workdir; ; dir = filepath.Dir(dir) {
		folders = slices.Insert(folders, 0, dir)
		if l.read(filepath.Join(dir, gitMark)).exists() {
			return dir, folders
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}

	if login, err := os.UserHomeDir(); err == nil {
		if i := slices.Index(folders, resolve(login)); i >= 0 {
			return folders[i], folders[i:]
		}
	}
	return workdir, []string{workdir}
}

func (l *loader) folder(root, folder string) {
	dirs := []string{folder, filepath.Join(folder, ".hermes")}
	// In the login home that folder is Hermes Agent's own home, not a project's.
	if login, err := os.UserHomeDir(); err == nil && filepath.Base(login) == filepath.Base(folder) && resolve(login) == folder {
		dirs = dirs[:1]
	}

	for _, dir := range dirs {
		for _, name := range []string{"VERIFIER.md", "VERIFIER.yml", "VERIFIER.yaml"} {
			path := filepath.Join(dir, name)
			if !l.read(path).exists() {
				continue
			}

			text, real, err := l.open(root, path, nil)
			switch {
			case err != nil:
				l.Warnings = append(l.Warnings, fmt.Sprintf("%s is not loaded: %v", path, err))
			case name == "VERIFIER.md":
				l.briefs = append(l.briefs, l.expand(root, text, []string{real}))
			default:
				l.roster(root, real, text)
			}
		}
	}
}

// open applies the limits that briefs, rosters and imports share. The stack
// holds the files that import this one.
func (l *loader) open(root, path string, stack []string) (text, real string, err error) {
	// Checked first as written, so that nothing outside is even read.
	if !within(root, path) && !within(root, resolve(path)) {
		return "", "", fmt.Errorf("it is outside %s", root)
	}
	v := l.read(path)
	if len(stack) > 0 {
		l.indirect = append(l.indirect, path)
	}
	if v.Real != path && v.exists() && within(root, v.Real) {
		l.indirect = append(l.indirect, v.Real)
		v = l.read(v.Real)
	}

	l.bytes += len(v.Data)
	switch {
	case !v.exists():
		err = errors.New("it does not exist, or is set aside")
	case !within(root, v.Real):
		err = fmt.Errorf("it leads outside %s", root)
	case v.Refused != "":
		err = errors.New(v.Refused)
	case v.Real == filepath.Join(l.home, "config.yaml") || within(filepath.Join(l.home, stateFolder), v.Real):
		err = errors.New("it is one of Nightjar's own files, which may hold secrets")
	case slices.Contains(stack, v.Real):
		err = errors.New("it imports itself, in a cycle")
	case l.bytes > maxRosterBytes:
		err = errors.New("the briefs together are larger than 4 MiB")
	}

	if err != nil {
		return "", "", err
	}
	data, err := strict.Text(v.Real, []byte(v.Data))
	if err == nil && !slices.Contains(l.Files, v.Real) {
		l.Files = append(l.Files, v.Real)
	}
	return string(data), v.Real, err
}

// expand replaces each line that is only `@path`, outside code fences, with that file.
func (l *loader) expand(root, text string, stack []string) string {
	from := stack[len(stack)-1]
	var out strings.Builder
	var fences fences
	for line := range strings.Lines(text) {
		name, ok := strings.CutPrefix(strings.TrimSpace(line), "@")
		if fences.inside(line) || !ok || name == "" || strings.ContainsAny(name, " \t") {
			out.WriteString(line)
			continue
		}

		var body, real string
		var err error
		l.imports++
		if l.imports > maxImports || len(stack) > maxImportDepth {
			err = fmt.Errorf("imports go at most %d deep, and %d in all", maxImportDepth, maxImports)
		} else {
			body, real, err = l.open(root, importPath(from, name), stack)
		}

		if err == nil {
			out.WriteString(strings.TrimRight(l.expand(root, body, append(slices.Clip(stack), real)), "\n") + "\n")
		} else if len(l.Warnings) < maxImports {
			l.Warnings = append(l.Warnings, fmt.Sprintf("%s: import @%s is refused: %v", from, clip(name, 200), err))
		}
	}
	return out.String()
}

func importPath(from, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		if login, err := os.UserHomeDir(); err == nil {
			return filepath.Join(resolve(login), rest)
		}
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(from), name)
}

// roster adds a VERIFIER.yml. A verifier replaces an earlier one of the same name.
func (l *loader) roster(root, path, text string) {
	var file struct {
		Instructions string      `yaml:"instructions"`
		Verifiers    []yaml.Node `yaml:"verifiers"`
	}

	fault := func(err error) {
		if err != nil {
			l.Faults = append(l.Faults, err.Error())
		}
	}

	node, err := strict.Parse(path, []byte(text))
	if err != nil {
		fault(err)
		return
	}

	fault(strict.Decode(path, node, &file))
	l.briefs = append(l.briefs, l.expand(root, file.Instructions, []string{path}))
	for _, node := range file.Verifiers {
		var m member
		fault(strict.Decode(path, &node, &m))
		m.Tools, err = allowedGrant(m.Tools)
		if err != nil {
			fault(strict.Errorf(path, strict.Find(&node, "tools"), "%v", err))
		}

		// The name becomes part of a log file's.
		m.Name = strings.ReplaceAll(normalise(m.Name), " ", "-")
		l.members = slices.DeleteFunc(l.members, func(old member) bool { return old.Name == m.Name })
		switch {
		case m.Name == "" || len(m.Name) > 64:
			fault(strict.Errorf(path, &node, "a verifier needs a name of up to 64 letters and digits; add `name:`"))
		case m.Name == DefaultName || m.Name == RulesName:
			fault(strict.Errorf(path, &node, "name %q: it belongs to a built-in verifier; choose another", m.Name))
		case len(l.members) >= maxMembers:
			fault(strict.Errorf(path, &node, "verifier %q: a job can have %d named verifiers; remove one", m.Name, maxMembers))
		default:
			m.Instructions = l.expand(root, m.Instructions, []string{path})
			l.members = append(l.members, m)
		}
	}
}

package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Policy says what one conversation may reach. Relative paths in Read and
// Write start at the workdir, and `~/` at the user's home.
type Policy struct {
	Workdir     string
	Out         string // if set, a folder in the workdir: the only part of it that is writable
	Home        string // Nightjar's home, of which only the workdir is reachable
	Read, Write []string
	Network     bool
	Hidden      []string // absolute paths that cannot be read, whatever a read grant covers; Out stays open
}

// Grant is a file or folder that a policy opens.
type Grant struct {
	Path  string // absolute, and free of links
	Write bool
}

// Reach is a policy with its paths resolved. No grant contains Home.
type Reach struct {
	Workdir, Out, Home string
	Grants             []Grant

	network bool
	hidden  []string
	ignored []string // grants that lie in Home
}

// Check reports what is wrong with a policy as a setting: whatever Resolve
// refuses, and grants that could never take effect.
func (p Policy) Check() error {
	r, err := p.Resolve()
	if err == nil && len(r.ignored) > 0 {
		err = fmt.Errorf("sandbox grant %s lies in Nightjar's home, of which a job reaches only its workdir; "+
			"move the files into the workdir or out of the home", r.ignored[0])
	}
	return err
}

// Resolve turns the policy into grants. Paths need not exist.
func (p Policy) Resolve() (*Reach, error) {
	if p.Workdir == "" {
		return nil, errors.New("the sandbox needs a workdir")
	}
	r := &Reach{Workdir: RealPath(p.Workdir), network: p.Network}
	if p.Home != "" {
		r.Home = RealPath(p.Home)
		if Within(r.Home, r.Workdir) {
			return nil, fmt.Errorf("workdir %s contains Nightjar's home; give the job a folder of its own", p.Workdir)
		}
	}

	for _, path := range p.Hidden {
		r.hidden = append(r.hidden, RealPath(path))
	}

	r.Grants = []Grant{{Path: r.Workdir, Write: p.Out == ""}}
	if p.Out != "" {
		rel, err := filepath.Rel(p.Workdir, p.Out)
		if err != nil || rel == "." || !filepath.IsLocal(rel) {
			return nil, fmt.Errorf("output folder %s is not inside the workdir %s", p.Out, p.Workdir)
		}
		r.Out = filepath.Join(r.Workdir, rel)
		r.Grants = append(r.Grants, Grant{Path: r.Out, Write: true})
	}

	if err := r.addGrants(p.Write, p.Read); err != nil {
		return nil, err
	}
	return r, nil
}

// addGrants resolves the settings sandbox.write and sandbox.read.
func (r *Reach) addGrants(writes, reads []string) error {
	var links []string
	agentWrites := []string{r.Workdir}
	for i, name := range slices.Concat(writes, reads) {
		path, passed := follow(r.absolute(name))
		links = append(links, passed...)

		write := i < len(writes)
		switch {
		case r.closedInHome(path):
			r.ignored = append(r.ignored, name)
		case write && r.Home != "" && Within(r.Home, path):
			return fmt.Errorf("sandbox.write %s contains Nightjar's home; grant a folder beside it", name)
		case write:
			r.Grants = append(r.Grants, Grant{Path: path, Write: true})
			agentWrites = append(agentWrites, path)
		default:
			r.Grants = append(r.Grants, r.readGrants(path)...)
		}
	}
	if err := r.protectOwnFiles(agentWrites); err != nil {
		return err
	}

	// An agent that could redirect a grant would choose its own reach.
	for _, link := range links {
		if slices.ContainsFunc(agentWrites, func(dir string) bool { return Within(link, dir) }) {
			return fmt.Errorf("a sandbox grant goes through the link %s, which an agent can change; grant its target instead", link)
		}
	}
	return nil
}

// ownFiles are the entries of the home that steer Nightjar or record what it did.
const ownFiles = "config.yaml .env jobs scripts skills hooks plugins shell-hooks-allowlist.json state.db logs verifier oauth undo"

// protectOwnFiles refuses writable folders that overlap the home's own files,
// also where the home only links to them. The first folder is the workdir.
func (r *Reach) protectOwnFiles(writable []string) error {
	if r.Home == "" {
		return nil
	}
	for name := range strings.FieldsSeq(ownFiles) {
		own := filepath.Join(r.Home, name)
		target := own
		if _, err := os.Readlink(own); err == nil {
			target = RealPath(own)
		}

		// Job files lie directly in their folder, so a folder among them is harmless.
		overlaps := func(dir string) bool { return Within(target, dir) || (name != "jobs" && Within(dir, target)) }
		i := slices.IndexFunc(writable, overlaps)
		if i == 0 {
			return fmt.Errorf("workdir %s contains Nightjar's own files, in %s; give the job a folder of its own", writable[i], own)
		}
		if i > 0 {
			return fmt.Errorf("sandbox.write %s contains Nightjar's own files, in %s; grant a folder beside them", writable[i], own)
		}
	}
	return nil
}

func (r *Reach) absolute(name string) string {
	if home, err := os.UserHomeDir(); err == nil && (name == "~" || strings.HasPrefix(name, "~/")) {
		return home + name[1:]
	}
	if filepath.IsAbs(name) {
		return name
	}
	return r.Workdir + "/" + name
}

// closedInHome reports whether a real path lies in the home, and outside the workdir.
func (r *Reach) closedInHome(path string) bool {
	return r.Home != "" && Within(path, r.Home) && !Within(path, r.Workdir)
}

// readGrants opens a real path for reading, less the home. Landlock cannot take away
// from a grant, so a folder above the home is granted entry by entry.
func (r *Reach) readGrants(path string) (grants []Grant) {
	if r.closedInHome(path) {
		return nil
	}
	if r.Home == "" || !Within(r.Home, path) {
		return []Grant{{Path: path}}
	}

	entries, _ := os.ReadDir(path) // what we cannot list stays closed
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			grants = append(grants, r.readGrants(filepath.Join(path, entry.Name()))...)
		}
	}
	return grants
}

// Within reports whether the clean path is dir or lies under it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// RealPath makes a path absolute and follows its links, as far as it exists.
func RealPath(path string) string {
	resolved, _ := follow(path)
	return resolved
}

// follow is RealPath, and also says where the links were.
func follow(path string) (resolved string, links []string) {
	const maxLinks = 40 // the kernel's own limit

	if !filepath.IsAbs(path) {
		cwd, _ := os.Getwd()
		path = cwd + "/" + path
	}

	resolved = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]

		target, err := os.Readlink(next)
		if err != nil || len(links) >= maxLinks { // a loop fails when the path is opened
			resolved = next
			continue
		}

		links = append(links, next)
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, links
}

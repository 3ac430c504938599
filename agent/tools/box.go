package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// ErrCannotConfine marks a command that was refused because this host cannot
// confine it. The error's text names the repair.
var ErrCannotConfine = process.ErrCannotConfine

// Config says what one conversation's tools may reach.
type Config struct {
	Workdir     string   // made on first use
	Out         string   // in a batch, WORKDIR/out/ID; the rest of the workdir is then read-only
	Home        string   // Nightjar's home, of which only the workdir is reachable
	Read, Write []string // further files and folders, absolute or relative to the workdir
	Network     bool     // commands may use TCP and UDP
	Env         []string // NAME=value for commands, beyond a bare environment
	Unconfined  bool     // commands run without the sandbox; file tools keep to the lists
	WebAllow    []string // private hosts, host:port pairs or CIDRs that web_extract may fetch
	Hidden      []string // absolute paths that file tools and confined commands cannot read
}

func (c Config) policy() process.Policy {
	return process.Policy{Workdir: c.Workdir, Out: c.Out, Home: c.Home, Read: c.Read, Write: c.Write, Network: c.Network, Hidden: c.Hidden}
}

// Check reports a setting that is unsafe or could never take effect. It writes nothing.
func (c Config) Check() error {
	_, err := parseWebGrants(c.WebAllow)
	return errors.Join(c.policy().Check(), err)
}

// Box holds the built-in tools of one conversation. It is safe for concurrent use.
type Box struct {
	config Config

	mu      sync.Mutex
	reach   *process.Reach   // set on first use; replaced, never changed
	temp    string           // the private temporary folder, made for the first command
	began   time.Time        // by the file system's clock, just before the first command
	session *process.Session // nil if unconfined
	written map[string]bool  // real paths that file tools wrote
	closed  bool

	inAttempt bool // BeginOut was called
}

// Open does no I/O; a Box sets itself up as it is used.
func Open(c Config) *Box { return &Box{config: c} }

// prepare resolves the grants and makes the workdir, once. With forWriting it also makes Out.
func (b *Box) prepare(forWriting bool) (*process.Reach, error) {
	b.mu.Lock()
	defer b.mu.Unlock()

	if b.closed {
		return nil, errors.New("the conversation has ended")
	}
	if b.reach == nil {
		reach, err := b.config.policy().Resolve()
		if err != nil {
			return nil, refusal{err}
		}
		if err := os.MkdirAll(reach.Workdir, 0o777); err != nil {
			return nil, fmt.Errorf("make the workdir: %w", err)
		}
		b.reach = reach
	}

	if forWriting && b.reach.Out != "" {
		return b.reach, makeOut(b.reach, b.inAttempt)
	}
	return b.reach, nil
}

// startDir is where commands begin and relative writes land.
func startDir(r *process.Reach) string {
	if r.Out != "" {
		return r.Out
	}
	return r.Workdir
}

// Changed lists the regular files that this conversation wrote, sorted, and
// relative to the workdir if they lie in it. For commands it goes by change
// times in Out or the workdir, so it misses their writes in other grants.
func (b *Box) Changed() []string {
	b.mu.Lock()
	reach := b.reach
	began := b.began
	temp := b.temp
	paths := slices.Collect(maps.Keys(b.written))
	b.mu.Unlock()

	if !began.IsZero() {
		paths = append(paths, changedSince(startDir(reach), began)...)
	}

	var names []string
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err == nil && info.Mode().IsRegular() && !process.Within(path, temp) {
			names = append(names, relative(path, reach.Workdir))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// changedSince lists the regular files below dir whose change time is not before since.
func changedSince(dir string, since time.Time) (paths []string) {
	visited := 0
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		visited++
		if visited > maxVisited {
			return fs.SkipAll
		}
		if err != nil {
			return nil // an unreadable folder hides only itself
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}

		var stat unix.Stat_t
		if entry.Type().IsRegular() && unix.Lstat(path, &stat) == nil && !time.Unix(stat.Ctim.Unix()).Before(since) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// relative names a path from the first of the folders that holds it.
func relative(path string, dirs ...string) string {
	for _, dir := range dirs {
		if process.Within(path, dir) {
			rel, _ := filepath.Rel(dir, path)
			return rel
		}
	}
	return path
}

// Close frees the sandbox and removes the temporary folder. Changed still works.
func (b *Box) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.closed = true
	if b.session != nil {
		b.session.Close()
	}

	if b.temp == "" || os.Remove(b.temp) == nil {
		return
	}
	if parent, err := os.OpenRoot(filepath.Dir(b.temp)); err == nil {
		_ = removeTree(parent, filepath.Base(b.temp)) // the system's own cleaning gets what is left
		parent.Close()
	}
}

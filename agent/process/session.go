package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// ErrCannotConfine marks a refusal to run a command because this host cannot confine it.
var ErrCannotConfine = errors.New("the sandbox is not available")

const sandboxRepair = "use Linux 5.13 or later with Landlock enabled, or set `sandbox: {mode: off}` on the job to run its commands unconfined"

// Support says what this kernel can confine.
type Support struct {
	OK     bool   // commands can be confined
	ABI    int    // the Landlock version, 0 without Landlock
	Detail string // one sentence: what is in force, or what is missing and the repair
}

// probed is replaced by tests, to stand in for an older kernel.
var probed = sync.OnceValue(probe)

// Probe asks the kernel once, and starts no process.
func Probe() Support { return probed() }

func unsupported(cause string) Support { return Support{Detail: cause + "; " + sandboxRepair} }

// Session runs the confined commands of one conversation. It is safe for
// concurrent use, and holds no process between commands.
type Session struct {
	ruleset  *os.File
	filter   []byte
	writable []string
	path     string

	mu sync.RWMutex // keeps the ruleset open while a command may need it
}

// Confine prepares a session. Grants that do not exist yet stay closed in it.
func Confine(r *Reach) (*Session, error) {
	support := Probe()
	if !support.OK {
		return nil, fmt.Errorf("%w: %s", ErrCannotConfine, support.Detail)
	}

	grants := slices.Clone(r.Grants)
	for _, path := range systemFiles() {
		grants = append(grants, r.readGrants(path)...)
	}
	grants, listed := r.withoutHidden(grants)
	ruleset, err := newRuleset(support.ABI, grants, listed, r.network)
	if err != nil {
		return nil, fmt.Errorf("set up the sandbox: %w", err)
	}

	s := &Session{ruleset: ruleset, filter: filter(support.ABI, r.network), path: usablePath(grants)}
	for _, g := range grants {
		if g.Write {
			s.writable = append(s.writable, g.Path)
		}
	}
	return s, nil
}

// usablePath drops the folders of our PATH that the sandbox cannot read: a
// shell would pick a program there and then fail to run it.
func usablePath(grants []Grant) string {
	var dirs []string
	for _, dir := range filepath.SplitList(searchPath() + ":" + systemPath) {
		if !filepath.IsAbs(dir) || slices.Contains(dirs, dir) {
			continue
		}
		resolved := RealPath(dir)
		if slices.ContainsFunc(grants, func(g Grant) bool { return Within(resolved, g.Path) }) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, ":")
}

// Run is the package's Run, confined. The command gets only c.Env, and a PATH
// that works in the sandbox unless c.Env has its own.
func (s *Session) Run(ctx context.Context, c Command) (Result, error) {
	c.Env = append([]string{"PATH=" + s.path}, c.Env...)
	req, err := c.request()
	if err != nil {
		return Result{ExitCode: -1}, err
	}
	req.Filter = s.filter
	req.Writable = s.writable

	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.ruleset == nil {
		return Result{ExitCode: -1}, errors.New("the sandbox is closed")
	}
	return run(ctx, req, int(s.ruleset.Fd()))
}

// Close waits for running commands and frees the session.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ruleset != nil {
		s.ruleset.Close()
		s.ruleset = nil
	}
}

// Package rig lets tests drive the real binary: a home to run it in, a daemon, and
// stand-ins on loopback for the model and for whoever receives a draft.
package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// waitLimit bounds every wait. It is long, since a loaded machine is no failure.
const waitLimit = 90 * time.Second

// root is the module's folder, seen from a package under e2e.
const root = "../../../../.."

var built struct {
	once sync.Once
	tags string
	dir  string
	err  error
}

// Main runs a package's tests on a binary with some build tags, and removes it after them.
func Main(m *testing.M, tags ...string) {
	built.tags = strings.Join(tags, ",")
	status := m.Run()
	if built.dir != "" {
		_ = os.RemoveAll(built.dir)
	}
	os.Exit(status)
}

// Binary builds nightjar once, with the race detector if the test has it.
// NIGHTJAR_TEST_BINARY names one that is built already.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("NIGHTJAR_TEST_BINARY"); path != "" && built.tags == "" {
		return path
	}
	built.once.Do(func() {
		noteSources()
		if built.dir, built.err = os.MkdirTemp("", "nightjar-bin-"); built.err != nil {
			return
		}
		_ = os.Chmod(built.dir, 0o755) // some tests run it as another user
		args := []string{"build", "-ldflags=-w", "-buildvcs=false", "-tags=" + built.tags, "-o", built.dir}
		if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			args = append(args, "-race")
		}
		if out, err := exec.Command("go", append(args, "github.com/nightjar-cron/nightjar/cmd/nightjar")...).CombinedOutput(); err != nil {
			built.err = fmt.Errorf("%w\n%s", err, out)
		}
	})
	if built.err != nil {
		t.Fatal("cannot build nightjar:", built.err)
	}
	return filepath.Join(built.dir, "nightjar")
}

// noteSources opens the module's folders. go test repeats a cached result unless
// something that the test opened has changed, and it cannot see what the binary is built from.
func noteSources() {
	if _, err := os.Stat(filepath.Join(root, "go.mod")); err != nil {
		return
	}
	_ = filepath.WalkDir(root, func(_ string, entry os.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
}

// Need skips a test on a machine that lacks a program, but fails it in CI.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("CI must have %s: %v", program, err)
	} else if err != nil {
		t.Skipf("needs %s", program)
	}
	return path
}

// Recipe returns the block of YAML in a doc that starts with a text, so that a test keeps the doc true.
func Recipe(t testing.TB, doc, start string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, "docs", doc))
	if err != nil {
		t.Fatal(err)
	}

	_, rest, found := strings.Cut(string(text), "```yaml\n"+start)
	if !found {
		t.Fatalf("docs/%s has no block that starts with %q", doc, start)
	}
	block, _, _ := strings.Cut(rest, "```")
	return start + block
}

// Home is a scratch home.
type Home struct {
	T   testing.TB
	Dir string
	Env []string // beyond a bare environment
}

// NewHome makes a home from pairs of a file's name and its text.
func NewHome(t testing.TB, files ...string) *Home {
	h := &Home{T: t, Dir: filepath.Join(t.TempDir(), "home")}
	h.Write("config.yaml", "")
	for pair := range slices.Chunk(files, 2) {
		h.Write(pair[0], pair[1])
	}
	return h
}

// Path is a file of the home.
func (h *Home) Path(name string) string { return filepath.Join(h.Dir, name) }

// Write replaces a file in one step. Text that starts with #! can be run.
func (h *Home) Write(name, text string) {
	h.T.Helper()
	mode := os.FileMode(0o644)
	part := filepath.Join(filepath.Dir(h.Dir), ".part")
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(h.Path(name)), 0o755), writeUnshared(part, text, mode), os.Rename(part, h.Path(name))); err != nil {
		h.T.Fatal(err)
	}
}

// Read returns a file's text, or nothing if it is missing.
func (h *Home) Read(name string) string {
	data, _ := os.ReadFile(h.Path(name))
	return string(data)
}

// Command is the binary, set to run in this home with none of our own variables.
func (h *Home) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 10*waitLimit)
	h.T.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, Binary(h.T), args...)
	cmd.Dir = filepath.Dir(h.Dir)
	cmd.WaitDelay = 5 * time.Second
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir, "TZ=UTC", "NIGHTJAR_HOME=" + h.Dir, "GORACE=halt_on_error=1 atexit_sleep_ms=0"}, h.Env...)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

// Try runs a command, however it ends.
func (h *Home) Try(args ...string) Result {
	h.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd := h.Command(args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil || crashed(stderr.String()) {
		h.T.Fatalf("nightjar %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func crashed(stderr string) bool {
	return strings.Contains(stderr, "DATA RACE") || strings.Contains(stderr, "\ngoroutine ")
}

// Must runs a command that must exit 0, and returns its stdout.
func (h *Home) Must(args ...string) string {
	h.T.Helper()
	r := h.Try(args...)
	if r.Exit != 0 {
		h.T.Fatalf("nightjar %s: exit status %d\n%s%s", strings.Join(args, " "), r.Exit, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Lines decodes JSON Lines.
func Lines[T any](t testing.TB, text string) (all []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		all = append(all, value)
	}
	return all
}

// List runs a command with --json, and decodes its lines.
func List[T any](h *Home, args ...string) []T {
	h.T.Helper()
	return Lines[T](h.T, h.Must(append([]string{"--json"}, args...)...))
}

// Until waits for a condition that gives no signal of its own, such as another
// process's write.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitLimit)
	for pause := 5 * time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
		time.Sleep(pause)
	}
}

// Contains fails the test unless text has every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

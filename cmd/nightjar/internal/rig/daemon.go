package rig

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/nightjar-cron/nightjar/jobs"
)

// Process is the binary, running in the background.
type Process struct {
	Cmd    *exec.Cmd
	home   *Home
	mu     sync.Mutex
	output bytes.Buffer
	ended  chan struct{}
}

// Start starts a command. It is killed when the test ends.
func (h *Home) Start(args ...string) *Process {
	h.T.Helper()
	p := &Process{Cmd: h.Command(args...), home: h, ended: make(chan struct{})}
	p.Cmd.Stdout = p
	p.Cmd.Stderr = p
	if err := p.Cmd.Start(); err != nil {
		h.T.Fatal(err)
	}

	go func() {
		_ = p.Cmd.Wait()
		close(p.ended)
	}()
	h.T.Cleanup(func() {
		p.Kill()
		if crashed(p.Output()) {
			h.T.Error("it crashed")
		}
		if h.T.Failed() {
			out := p.Output()
			h.T.Logf("nightjar %s said:\n%s", strings.Join(args, " "), out[max(0, len(out)-6000):])
		}
	})
	return p
}

// Daemon starts a daemon, and waits until it is ready.
func (h *Home) Daemon(args ...string) *Process {
	h.T.Helper()
	p := h.Start(append([]string{"daemon"}, args...)...)
	p.Await("the daemon is running")
	return p
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output is both streams so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await waits until the process has said something.
func (p *Process) Await(text string) {
	p.home.T.Helper()
	Until(p.home.T, "it says "+text, func() bool {
		select {
		case <-p.ended:
			if !strings.Contains(p.Output(), text) {
				p.home.T.Fatalf("it ended without saying %q", text)
			}
		default:
		}
		return strings.Contains(p.Output(), text)
	})
}

// Signal sends a signal, if the process is still there.
func (p *Process) Signal(s os.Signal) { _ = p.Cmd.Process.Signal(s) }

// Wait returns the exit status.
func (p *Process) Wait() int {
	<-p.ended
	return p.Cmd.ProcessState.ExitCode()
}

// Kill is kill -9.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Stop is SIGTERM, after which the process must exit 0.
func (p *Process) Stop() {
	p.home.T.Helper()
	p.Signal(syscall.SIGTERM)
	if p.Wait() != 0 {
		p.home.T.Errorf("exit status %d after SIGTERM", p.Wait())
	}
}

// Run is `nightjar run`, however the run ends.
func (h *Home) Run(job string, args ...string) jobs.Run {
	h.T.Helper()
	r := h.Try(append([]string{"run", job, "--json"}, args...)...)
	runs := Lines[jobs.Run](h.T, r.Stdout)
	if len(runs) != 1 || (r.Exit == 0) != (runs[0].Status == jobs.OK || runs[0].Status == jobs.Skipped) {
		h.T.Fatalf("nightjar run %s: exit status %d\n%s%s", job, r.Exit, r.Stdout, r.Stderr)
	}
	return runs[0]
}

// Runs lists all of a job's runs, newest first.
func (h *Home) Runs(job string) []jobs.Run {
	h.T.Helper()
	return List[jobs.Run](h, "runs", job, "--limit", "0")
}

// Drafts lists every draft.
func (h *Home) Drafts() []jobs.Draft {
	h.T.Helper()
	return List[jobs.Draft](h, "outbox", "list", "--all")
}

// Events returns the whole lines of events.jsonl with one name.
func (h *Home) Events(name string) (events []map[string]any) {
	h.T.Helper()
	text := h.Read("logs/events.jsonl")
	for _, event := range Lines[map[string]any](h.T, text[:strings.LastIndexByte(text, '\n')+1]) {
		if event["event"] == name {
			events = append(events, event)
		}
	}
	return events
}

// writeUnshared keeps a parallel test's fork from inheriting the open file, which
// would make a script "text file busy" and an input "still being written".
func writeUnshared(path, text string, mode os.FileMode) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(text), mode)
}

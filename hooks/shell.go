package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// maxAnswer bounds a hook's stdout. A modify may carry a whole file.
const maxAnswer = 8 << 20

type shellHook struct {
	event, command string
	words          []string
	matcher        matcher
	timeout        time.Duration
	failClosed     bool
	line           int
}

// fault is why a hook gave no answer. The two parts are kept apart because detail
// is the hook's own words, which may quote a prompt that is to be withheld.
type fault struct{ cause, detail string }

func (f fault) String() string {
	if f.detail == "" {
		return f.cause
	}
	return f.cause + ": " + f.detail
}

// shellRun is one run of a shell hook.
type shellRun struct {
	process.Result
	took   time.Duration
	answer Answer
	fault  *fault
}

func (d *Dispatcher) runShell(ctx context.Context, h shellHook, e Event) shellRun {
	stdin, err := e.payloadJSON()
	if err != nil {
		return shellRun{Result: process.Result{ExitCode: -1}, fault: &fault{"could not be given its payload", err.Error()}}
	}

	argv, script := resolveCommand(h.words, d.cfg.Home)
	dir := e.Workdir
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		dir = d.cfg.Home
	}

	start := time.Now()
	res, err := process.Run(ctx, process.Command{
		Argv:      argv,
		Dir:       dir,
		Env:       d.shellEnv(e, script),
		Stdin:     stdin,
		Timeout:   h.timeout,
		MaxOutput: maxAnswer,
	})

	run := shellRun{Result: res, took: time.Since(start)}
	switch {
	case ctx.Err() != nil:
		run.fault = &fault{cause: "was interrupted"}
	case res.TimedOut:
		run.fault = &fault{cause: fmt.Sprintf("timed out after %gs", h.timeout.Seconds())}
	case err != nil:
		run.fault = &fault{cause: "could not start: " + err.Error()}
	default:
		run.answer, run.fault = readOutput(h.event, res)
	}
	return run
}

func (d *Dispatcher) shellEnv(e Event, script string) []string {
	env := append(d.env(), "NIGHTJAR_JOB="+e.Job, "NIGHTJAR_RUN="+e.Run, "CLAUDE_PROJECT_DIR="+e.Workdir)
	// `python3 -c "import json"` would load a json.py that the agent left in the workdir.
	// The switch that stops it also hides a script's neighbours, so those are put back.
	var path []string
	if script != "" {
		if real, err := filepath.EvalSymlinks(script); err == nil {
			path = append(path, filepath.Dir(real))
		}
	}

	if old := d.getenv("PYTHONPATH"); old != "" {
		path = append(path, old)
	}
	return append(env, "PYTHONSAFEPATH=1", "PYTHONPATH="+strings.Join(path, ":"))
}

// env is the environment of every hook and plugin.
func (d *Dispatcher) env() []string {
	return slices.Concat(d.cfg.Env, []string{"NIGHTJAR_HOME=" + d.cfg.Home, "HERMES_HOME=" + d.cfg.Home})
}

func (d *Dispatcher) getenv(name string) string {
	for _, pair := range slices.Backward(d.cfg.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// readOutput reads the answer of a hook that ran to its end.
func readOutput(event string, res process.Result) (Answer, *fault) {
	stdout := bytes.TrimSpace(bytes.TrimPrefix(res.Stdout, []byte("\xef\xbb\xbf")))
	stderr := clip(strings.ToValidUTF8(strings.TrimSpace(string(res.Stderr)), "?"), 400)
	var r reply
	unreadable := len(stdout) > 0 && (json.Unmarshal(stdout, &r) != nil || r == nil)
	if res.ExitCode == 2 && guards(event) {
		return Answer{Action: "block", Message: cmp.Or(r.message(), stderr, defaultBlock)}, nil
	}

	a, err := interpret(event, r)
	switch {
	case res.ExitCode != 0 && !a.hasEffect():
		return Answer{}, &fault{fmt.Sprintf("exited with status %d", res.ExitCode), stderr}
	case unreadable:
		return Answer{}, &fault{"printed something that is not one JSON object", clip(strings.ToValidUTF8(string(stdout), "?"), 200)}
	case err != nil:
		return Answer{}, &fault{cause: err.Error()}
	}
	return a, nil
}

package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Trial is one shell hook run on a synthetic payload.
type Trial struct {
	Hook
	ExitCode   int    `json:"exit_code"` // -1 if it did not start
	DurationMS int64  `json:"duration_ms"`
	TimedOut   bool   `json:"timed_out"`
	Stdout     string `json:"stdout"`
	Stderr     string `json:"stderr"`
	Parsed     Answer `json:"parsed"`          // with fail_closed, a failure parses as a block
	Error      string `json:"error,omitempty"` // why it gave no answer
}

// Test runs the shell hooks of event on a synthetic payload, approved or not: trying a
// hook comes before approving it. With a tool, only those that match it run. overlay
// replaces tool_name, args (or tool_input), session_id, cwd and extra fields.
func (d *Dispatcher) Test(ctx context.Context, event, tool string, overlay map[string]any) ([]Trial, error) {
	if slices.Contains(gatewayEvents(), event) {
		return nil, fmt.Errorf("%s is a gateway event, which only the daemon fires; check its handlers with nightjar hooks doctor", event)
	} else if why := unknownEvent(event); why != "" {
		return nil, errors.New(why)
	}

	if named, ok := overlay["tool_name"].(string); ok && tool == "" {
		tool = named
	}
	var trials []Trial
	for _, h := range d.List() {
		if h.shell != nil && h.Event == event && (tool == "" || h.shell.matcher.matches(tool)) {
			trials = append(trials, d.try(ctx, h, tool, overlay))
		}
	}
	return trials, ctx.Err()
}

func (d *Dispatcher) try(ctx context.Context, h Hook, tool string, overlay map[string]any) Trial {
	e := sample(h.Event, cmp.Or(tool, sampleTool(h.shell.matcher)), overlay)
	if e.Workdir == "" {
		// A formatter or a cleaner under test gets a folder where it can harm nothing.
		dir, err := os.MkdirTemp("", "nightjar-hook-")
		if err != nil {
			return Trial{Hook: h, ExitCode: -1, Error: "has no folder to run in: " + err.Error()}
		}
		defer os.RemoveAll(dir)
		e.Workdir = dir
	}

	run := d.runShell(ctx, *h.shell, e)
	t := Trial{
		Hook:       h,
		ExitCode:   run.ExitCode,
		DurationMS: run.took.Milliseconds(),
		TimedOut:   run.TimedOut,
		Stdout:     clip(string(run.Stdout), 4000),
		Stderr:     clip(string(run.Stderr), 4000),
		Parsed:     run.answer,
	}

	if run.fault != nil {
		t.Error = run.fault.String()
		if h.FailClosed {
			t.Parsed = failedClosed(h.Command, "it "+run.fault.cause)
		}
	}
	return t
}

// Check is a line of `hooks doctor`.
type Check struct {
	Event   string `json:"event"`
	Command string `json:"command"`
	Check   string `json:"check"`  // allowlist, manifest, executable, consent, edited, json, time or load
	Status  string `json:"status"` // ok, warn or fail
	Detail  string `json:"detail"` // with the repair, unless ok
}

// Doctor checks each shell and gateway hook. It runs only those that are approved.
func (d *Dispatcher) Doctor(ctx context.Context) []Check {
	var checks []Check
	if err := d.consent.Err(); err != nil {
		checks = append(checks, Check{Check: "allowlist", Status: "fail", Detail: err.Error()})
	}

	list := d.List()
	for _, h := range list {
		if h.Kind != "outbound" {
			checks = append(checks, d.examine(ctx, h)...)
		}
	}

	for _, g := range findGatewayHooks(d.cfg.Home) {
		for _, problem := range g.problems {
			checks = append(checks, Check{Command: g.command(), Check: "manifest", Status: "fail", Detail: problem})
		}
		if slices.ContainsFunc(list, func(h Hook) bool { return h.folder == g.folder && h.Approved }) {
			c := Check{Command: g.command(), Check: "load", Status: "ok", Detail: "handler.py loads"}
			host := d.gatewayHost(g)
			if _, err := host.Info(ctx); err != nil {
				c.Status = "fail"
				c.Detail = err.Error()
			}
			host.Close()
			checks = append(checks, c)
		}
	}
	return checks
}

func (d *Dispatcher) examine(ctx context.Context, h Hook) []Check {
	var checks []Check
	add := func(check, status, detail string) {
		checks = append(checks, Check{Event: h.Event, Command: h.Command, Check: check, Status: status, Detail: detail})
	}

	runnable := false
	if h.shell != nil {
		if why := d.unrunnable(*h.shell); why != "" {
			add("executable", "fail", why)
		} else {
			add("executable", "ok", "the program exists and is executable")
			runnable = true
		}
	}

	if h.Approved {
		add("consent", "ok", h.Consent)
	} else {
		add("consent", "fail", h.Repair)
	}

	if h.Approved && h.Edited {
		add("edited", "warn", h.subject.Script+" was modified since approval; read it, then approve it again")
	}
	if !h.Approved || !runnable {
		return checks
	}

	t := d.try(ctx, h, "", nil)
	took := time.Duration(t.DurationMS) * time.Millisecond
	switch {
	case t.TimedOut:
		add("time", "fail", "it "+t.Error+"; make it faster, or raise its timeout")
		return checks
	case t.Error != "":
		add("json", "fail", "it "+t.Error+"; it must exit 0 and print one JSON object, or nothing")
	case t.Parsed.Warning != "":
		add("json", "warn", t.Parsed.Warning)
	default:
		add("json", "ok", fmt.Sprintf("exit %d, and the output is valid JSON or empty", t.ExitCode))
	}

	if took > h.shell.timeout/2 {
		add("time", "warn", fmt.Sprintf("ran in %s, over half of its timeout; make it faster, or raise the timeout", took))
	} else {
		add("time", "ok", "ran in "+took.String())
	}
	return checks
}

// unrunnable says why h cannot start, if so.
func (d *Dispatcher) unrunnable(h shellHook) string {
	argv, script := resolveCommand(h.words, d.cfg.Home)
	if !strings.Contains(argv[0], "/") {
		hasProgram := func(dir string) bool { return unix.Access(filepath.Join(dir, argv[0]), unix.X_OK) == nil }
		if !slices.ContainsFunc(filepath.SplitList(d.getenv("PATH")), hasProgram) {
			return argv[0] + " is not found on the PATH; install it, or give its path, as in hooks/" + argv[0]
		}
	} else if info, err := os.Stat(argv[0]); err != nil || info.IsDir() {
		return argv[0] + " is not found; mend the command"
	} else if unix.Access(argv[0], unix.X_OK) != nil {
		return argv[0] + " is not executable; run: chmod +x " + argv[0]
	}

	if script != "" && script != argv[0] && unix.Access(script, unix.R_OK) != nil {
		return script + " is not found or not readable; mend the command"
	}
	return ""
}

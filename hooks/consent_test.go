package hooks

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	allowlist = "shell-hooks-allowlist.json"
	guard     = "hooks: {pre_tool_call: [hooks/guard.sh]}"
)

func guarded(t *testing.T) *home {
	h := newHome(t)
	h.script("guard.sh", "echo ran >&2; exit 2")
	return h
}

func (h *home) ran(d *Dispatcher) bool { return h.call(d, "ls").Message == "ran" }

func (h *home) approve(d *Dispatcher, a Approval) {
	h.Helper()
	_, err := d.Approve(a)
	h.must(err)
}

func TestUnapprovedHook(t *testing.T) {
	h := guarded(t)
	d := h.open(guard)
	h.equal(h.call(d, "ls").Block || h.call(d, "pwd").Block, false)
	h.equal(strings.Count(h.reported(Unapproved), "nightjar hooks approve 'hooks/guard.sh'"), 1)
	next := h.event(PreToolCall)
	next.Run = "r2"
	h.equal(d.Fire(t.Context(), next).Notices[0].Kind, Unapproved)

	closed := h.open("hooks: {pre_tool_call: [{command: hooks/guard.sh, matcher: terminal, fail_closed: true}]}")
	for range 2 {
		h.contains(h.call(closed, "ls").Message, "failed closed", "not approved")
	}
	next.Tool = "read_file"
	h.equal(closed.Fire(t.Context(), next).Block, false)
}

func TestAllowlistEntryMustMatchExactly(t *testing.T) {
	h := guarded(t)
	d := h.open(guard)
	for entry, want := range map[string]bool{
		`{"event":"pre_tool_call","command":"hooks/guard.sh"}`:    true,
		`{"event":"post_tool_call","command":"hooks/guard.sh"}`:   false,
		`{"event":"pre_tool_call","command":"hooks/guard.sh -x"}`: false,
		`null`: false,
	} {
		h.write(allowlist, "\ufeff"+`{"approvals":[`+entry+"]}\r\n")
		h.equal(h.ran(d), want)
	}
}

func TestApproveAndRevokeReachARunningDispatcher(t *testing.T) {
	h := guarded(t)
	h.write(allowlist, `{"note":"keep","approvals":[{"event":"pre_send","command":"other","why":"keep too"}]}`)
	daemon, cli := h.open(guard), h.open(guard)
	_, err := cli.Approve(Approval{Command: "hooks/gaurd.sh"})
	h.contains(fmt.Sprint(err), "no hook has the command")
	h.approve(cli, Approval{Command: h.path("hooks/guard.sh")})
	h.equal(h.ran(daemon), true)
	h.contains(h.read(allowlist), "approved_at", "script_mtime_at_approval")
	info, err := os.Stat(h.path(allowlist))
	h.must(err)
	h.equal(info.Mode().Perm(), 0o600)

	n, err := cli.Revoke("hooks/guard.sh")
	h.must(err)
	h.equal(n, 1)
	h.equal(h.ran(daemon), false)
	h.contains(h.read(allowlist), `"keep"`, `"keep too"`)
}

func TestAutoAcceptRecords(t *testing.T) {
	h := guarded(t)
	h.equal(h.open(guard, accept).List()[0].Consent, "auto-accepted")
	h.equal(h.read(allowlist), "")
	h.equal(h.ran(h.open(guard, accept)), true)
	h.equal(h.ran(h.open(guard)), true)
}

func TestATerminalAsksOnce(t *testing.T) {
	t.Parallel()
	for _, yes := range []bool{true, false} {
		t.Run(fmt.Sprint(yes), func(t *testing.T) {
			h := guarded(t)
			var asked atomic.Int32
			ask := func(c *Config) { c.Ask = func(string, string) (bool, bool) { asked.Add(1); return yes, true } }
			var wg sync.WaitGroup
			d := h.open(guard, ask)
			for range 8 {
				wg.Go(func() { h.equal(h.ran(d), yes) })
			}
			wg.Wait()
			h.equal(h.ran(h.open(guard, ask)), yes)
			h.equal(h.ran(h.open(guard)), yes)
			h.equal(asked.Load(), 1)

			_, err := d.Revoke("hooks/guard.sh")
			h.must(err)
			h.ran(d)
			h.equal(asked.Load(), 2)
			h.approve(d, Approval{})
			h.equal(h.ran(d), true)
		})
	}
}

func TestDamagedAllowlist(t *testing.T) {
	h := guarded(t)
	entry := `{"event":"pre_tool_call","command":"hooks/guard.sh"}`
	for _, damaged := range []string{`{"approvals":[` + entry, `[` + entry + `]`, `{"approvals":` + entry + `}`, `{"aprovals":[]}`, "null"} {
		h.write(allowlist, damaged)
		d := h.open(guard)
		h.equal(h.ran(d), false)
		_, approveErr := d.Approve(Approval{})
		_, revokeErr := d.Revoke("hooks/guard.sh")
		h.contains(fmt.Sprint(approveErr), "is damaged")
		h.contains(fmt.Sprint(revokeErr), "is damaged")
		h.contains(d.Doctor(t.Context())[0].Detail, "is damaged")
		h.equal(h.ran(h.open(guard, accept)), true)

		asked := 0
		d = h.open(guard, func(c *Config) { c.Ask = func(string, string) (bool, bool) { asked++; return true, true } })
		h.equal([]bool{h.ran(d), h.ran(d)}, []bool{true, true})
		h.equal(asked, 1)
		h.equal(h.read(allowlist), damaged)
	}
}

func TestPin(t *testing.T) {
	h := guarded(t)
	config := "hooks: {pre_tool_call: [sh hooks/guard.sh], pre_send: [sh -c true]}"
	d := h.open(config)
	_, err := d.Approve(Approval{Command: "sh -c true", Pin: true})
	h.contains(fmt.Sprint(err), "names no script")
	h.approve(d, Approval{Pin: true})
	h.equal(h.ran(d), true)
	h.equal(d.List()[1].Approved, true)

	h.script("guard.sh", "echo ran >&2; exit 2 # edited")
	h.equal(h.ran(d) || h.ran(h.open(config, accept)), false)
	h.contains(h.reported(Unapproved), "has changed since it was pinned")
	h.equal(d.List()[0].Consent, "changed")
	h.approve(d, Approval{Command: "hooks/guard.sh"})
	h.equal(h.ran(d) && d.List()[0].Pinned, true)
}

func TestConcurrentApprovalsAllLand(t *testing.T) {
	h := newHome(t)
	var wg sync.WaitGroup
	for i := range 16 {
		d := h.open(fmt.Sprintf("hooks: {pre_send: [hook%d]}", i))
		wg.Go(func() {
			if _, err := d.Approve(Approval{}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	h.equal(strings.Count(h.read(allowlist), `"command"`), 16)
}

func TestTrial(t *testing.T) {
	h := guarded(t)
	h.script("show.sh", `cat > "$HOME/seen"; echo unreadable`)
	d := h.open("hooks: {pre_tool_call: [{command: hooks/guard.sh, matcher: terminal}, {command: hooks/show.sh, matcher: patch, fail_closed: true}]}")
	trials, err := d.Test(t.Context(), PreToolCall, "", nil)
	h.must(err)
	h.equal([]any{trials[0].ExitCode, trials[0].Parsed, trials[0].Approved}, []any{2, Answer{Action: "block", Message: "ran"}, false})
	h.contains(trials[1].Error+trials[1].Parsed.Message, "not one JSON object: unreadable", "failed closed")
	h.contains(h.read("seen"), `"tool_name":"patch"`, "old_string")

	trials, err = d.Test(t.Context(), PreToolCall, "patch", map[string]any{"args": map[string]any{"path": "mine"}, "task_id": "T"})
	h.must(err)
	h.equal(len(trials), 1)
	h.contains(h.read("seen"), `"tool_input":{"path":"mine"}`, `"task_id":"T"`)
	_, err = d.Test(t.Context(), "pre_tol_call", "", nil)
	h.contains(fmt.Sprint(err), `did you mean "pre_tool_call"`)
	h.equal(h.read(allowlist), "")
}

func TestDoctor(t *testing.T) {
	h := newHome(t)
	for name, body := range map[string]string{"good": "echo {}", "unreadable": "echo hi", "plain": "", "slow": "sleep 600", "edited": "", "new": `echo > "$HOME/ran"`} {
		h.script(name, body)
	}
	h.must(os.Chmod(h.path("hooks/plain"), 0o644))
	d := h.open("hooks: {pre_send: [hooks/good, hooks/unreadable, hooks/plain, hooks/gone, {command: hooks/slow, timeout: 100ms}, hooks/edited, hooks/new]}")
	h.approve(d, Approval{})
	_, err := d.Revoke("hooks/new")
	h.must(err)
	h.must(os.Chtimes(h.path("hooks/edited"), time.Time{}, time.Now().Add(time.Hour)))
	var faults []string
	for _, c := range d.Doctor(t.Context()) {
		if c.Status != "ok" {
			faults = append(faults, c.Command+" "+c.Check+" "+c.Status)
		}
	}
	h.equal(faults, []string{
		"hooks/unreadable json fail", "hooks/plain executable fail", "hooks/gone executable fail",
		"hooks/slow time fail", "hooks/edited edited warn", "hooks/new consent fail",
	})
	h.equal(h.read("ran"), "")
}

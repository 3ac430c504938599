package hooks

import (
	"slices"
	"strings"
	"testing"
)

// guardFailures returns the notices of an outcome that say that a guard failed.
func guardFailures(o Outcome) []Notice {
	return slices.DeleteFunc(o.Notices, func(n Notice) bool { return !n.GuardFailed })
}

func TestGuardThatFails(t *testing.T) {
	const (
		open   = "plugins: {enabled: [p]}"
		closed = "plugins: {enabled: [p], entries: {p: {fail_closed: true}}}"
		camel  = "plugins: {enabled: [p], entries: {p: {failClosed: true}}}"

		register = "import os\ndef register(ctx):\n  for e in ('pre_send', 'pre_tool_call', 'on_run_end'): ctx.register_hook(e, lambda: %s)"
	)
	raises := strings.Replace(register, "%s", "1/0", 1)
	dies := strings.Replace(register, "%s", "os._exit(7)", 1)

	for name, c := range map[string]struct {
		config, plugin string
		blocks         bool
	}{
		"raises":                {open, raises, false},
		"raises, closed":        {closed, raises, true},
		"dies":                  {open, dies, false},
		"dies, closed":          {camel, dies, true},
		"does not load":         {open, "import absent", false},
		"does not load, closed": {closed, "import absent", true},
		"shell hook":            {"hooks: {pre_send: hooks/bad, pre_tool_call: hooks/bad}", "", false},
		"shell hook, closed":    {"hooks: {pre_send: &h {command: hooks/bad, fail_closed: true}, pre_tool_call: *h}", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			h.plugin("p", c.plugin)
			h.script("bad", "exit 1")
			d := h.open(c.config, accept)

			for _, event := range []string{PreSend, PreToolCall} {
				e := h.event(event)
				e.Run = "run of " + event
				out := d.Fire(t.Context(), e)
				if out.Block != c.blocks {
					t.Errorf("%s: blocked is %v", event, out.Block)
				}

				failures := guardFailures(out)
				if len(failures) != 1 {
					t.Fatalf("%s: failures: %v", event, failures)
				}
				if failures[0].FailedOpen == c.blocks {
					t.Errorf("%s: FailedOpen is %v", event, failures[0].FailedOpen)
				}
				if again := d.Fire(t.Context(), e); again.Block != c.blocks {
					t.Errorf("%s: the second time, blocked is %v", event, again.Block)
				}
			}
		})
	}
}

func TestOtherFailuresAreNoGuards(t *testing.T) {
	h := newHome(t)
	h.plugin("p", "def register(ctx): ctx.register_hook('on_run_end', lambda: 1/0)")
	h.plugin("broken", "import absent")
	h.write("plugins/broken/plugin.yaml", "provides_hooks: [on_run_end]")
	d := h.open("plugins: {enabled: [p, broken], entries: {p: {fail_closed: true}}}")

	out := h.fire(d, OnRunEnd)
	h.equal(out.Block, false)
	h.equal(len(guardFailures(out)), 0)
	h.contains(h.reported(Failure), "ZeroDivisionError", "did not load", "fail_closed has nothing to guard")
}

func TestFailClosedForAPluginThatIsNotEnabled(t *testing.T) {
	h := newHome(t)
	_, warnings, err := h.decode("plugins: {enabled: [guard], entries: {gward: {fail_closed: true}}}")
	h.must(err)
	h.contains(strings.Join(warnings, "\n"), "gward is fail_closed, but is not in plugins.enabled")
}

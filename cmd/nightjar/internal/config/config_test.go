package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func homeWith(t *testing.T, settings, env string) Start {
	t.Helper()
	home := t.TempDir()
	for name, text := range map[string]string{Name: settings, ".env": env} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Start{Home: home}
}

func mustLoad(t *testing.T, start Start) *Config {
	t.Helper()
	c, err := Load(start, false)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaults(t *testing.T) {
	c := mustLoad(t, Start{Home: t.TempDir()})
	if s := c.Scheduler; s.MaxParallel != 16 || s.Drain != 30*time.Second || s.LogMaxBytes != 8<<20 || s.LogKeep != 1 ||
		s.Approvals.CronMode != "deny" || s.Verifier.Enabled || c.Server.Listen != "" {
		t.Errorf("got %+v", c)
	}
}

func TestSettingsKeepTheirCaseDotsAndUnits(t *testing.T) {
	s := mustLoad(t, homeWith(t, "\uFEFFmodel: {timeout: 30, extra_headers: {X-Team: '${TEAM}'}}\r\nprices: {GPT-4.1: {input: 2, output: 8}}\r\n"+
		"hooks_auto_accept: yes\r\nlogs: {max_size_mb: 0.5}\r\n", "TEAM=sales")).Scheduler
	if m := s.Models; m.Model.Timeout != 30*time.Second || m.Model.ExtraHeaders["X-Team"] != "sales" || m.Prices["GPT-4.1"].Output != 8 || !s.AcceptHooks || s.LogMaxBytes != 1<<19 {
		t.Errorf("got %+v", s)
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"\naproovals: {}":                               `config.yaml:2: unknown key "aproovals"; did you mean "approvals"?`,
		"approvals:\n  cron_mode: escalate":             `config.yaml:2: approvals.cron_mode "escalate": nobody is there`,
		"\ntimezone: Mars/Olympus":                      `config.yaml:2: unknown time zone`,
		"defaults:\n  overlap: never":                   `config.yaml:2: overlap "never"`,
		"verifier:\n  enabeld: true":                    `config.yaml:2: unknown key "enabeld"`,
		"server:\n  listen: 8787":                       `config.yaml:2: server.listen "8787" is not an address`,
		"database:\n  url: mysql://localhost":           `config.yaml:2: database.url is not a PostgreSQL address`,
		"report: {schedule: daily at 7am}":              `report.schedule has nowhere to send to`,
		"report:\n  schedule: '@daily'\n  deliver: ops": `config.yaml:3: report.deliver: there is no channel "ops"`,
		"model:\n  base_url: ${NIGHTJAR_TEST_UNSET}":    `config.yaml:2: model.base_url "${NIGHTJAR_TEST_UNSET}": the variable`,
	} {
		if _, err := Load(homeWith(t, text, ""), false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v; want %s", text, err, want)
		}
	}
}

func TestLenientLoadNotesWhatIsUnset(t *testing.T) {
	c, err := Load(homeWith(t, "channels:\n  crm: {type: webhook, url: '${NIGHTJAR_TEST_UNSET}'}", ""), true)
	if err != nil || c.Unset == nil || len(c.Scheduler.Channels) != 1 {
		t.Fatalf("got %+v, %v", c, err)
	}
	if _, err := Load(homeWith(t, "database:\n  url: ${NIGHTJAR_TEST_UNSET}", ""), true); err == nil {
		t.Error("a stand-in took the place of the database")
	}
}

func TestDotEnv(t *testing.T) {
	t.Setenv("T_OWN", "process")
	c := mustLoad(t, homeWith(t, "", "\uFEFF# note\r\nexport T_A = plain # note\r\nT_B=\"say \\\"hi\\\" # kept\"\nT_C='$T_A\\n'\n"+
		"T_D=\"two\nlines\"\nT_E=a=b#c\nT_OWN=file\nT_KEY=synthetic-12345\nNIGHTJAR_YOLO_MODE=1\n"))
	for name, want := range map[string]string{"T_A": "plain", "T_B": `say "hi" # kept`, "T_C": `$T_A\n`, "T_D": "two\nlines", "T_E": "a=b#c", "T_OWN": "process"} {
		if got := c.Getenv(name); got != want {
			t.Errorf("%s is %q; want %q", name, got, want)
		}
	}
	if s := c.Scheduler; s.YOLO || len(c.Warnings) != 1 || !slices.Contains(s.Private, "synthetic-12345") || slices.Contains(s.Private, "plain") {
		t.Errorf("YOLO %v, warnings %q, secrets %q", s.YOLO, c.Warnings, s.Private)
	}
	for text, want := range map[string]string{"A=1\nKEY: hidden": ".env:2: not a variable", "A=\"hidden\nB=2": ".env:1: the value of A has no closing quote", "A=“hidden”": "curly quotes"} {
		if _, err := Load(homeWith(t, "", text), false); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestFlagOverEnvironmentOverFile(t *testing.T) {
	home := homeWith(t, "server: {listen: '127.0.0.1:1'}", "").Home
	t.Setenv("NIGHTJAR_HOME", home)
	t.Setenv("HERMES_ACCEPT_HOOKS", "yes")
	listen := func(args ...string) string {
		flags := pflag.NewFlagSet("", pflag.PanicOnError)
		flags.String("listen", "", "")
		flags.Lookup("listen").Annotations = map[string][]string{Overrides: {}}
		_ = flags.Parse(args)
		start, err := ReadStart(flags)
		if err != nil || start.Home != home || !start.AcceptHooks {
			t.Fatalf("got %+v, %v", start, err)
		}
		return mustLoad(t, start).Server.Listen
	}
	file := listen()
	t.Setenv("NIGHTJAR_SERVER_LISTEN", "127.0.0.1:2")
	if got := []string{file, listen(), listen("--listen", "127.0.0.1:3")}; !slices.Equal(got, []string{"127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"}) {
		t.Errorf("got %q", got)
	}
}

func TestAllowKeepsTheLayout(t *testing.T) {
	for before, want := range map[string]string{
		"":                                   "command_allowlist:\n  - \"a > b\"\n",
		"# mine\r\ntimezone: UTC\r\n":        "# mine\r\ntimezone: UTC\r\ncommand_allowlist:\r\n  - \"a > b\"\r\n",
		"command_allowlist: [] # none\n":     "command_allowlist: [\"a > b\"] # none\n",
		"command_allowlist: [ls]\n":          "command_allowlist: [\"a > b\", ls]\n",
		"command_allowlist:\n- ls # safe\n":  "command_allowlist:\n- \"a > b\"\n- ls # safe\n",
		"command_allowlist:\n  - 'a > b'\n":  "command_allowlist:\n  - 'a > b'\n",
		"{timezone: UTC} # cannot be done\n": "{timezone: UTC} # cannot be done\n",
	} {
		home := homeWith(t, before, "").Home
		err := Allow(home, "a > b")
		if got, _ := os.ReadFile(filepath.Join(home, Name)); string(got) != want || (err != nil) != strings.Contains(before, "cannot") {
			t.Errorf("%q became %q, %v", before, got, err)
		}
	}
}

package ops

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
)

func verify(t *testing.T, unit string, args ...string) {
	t.Helper()
	cmd := exec.Command(rig.Need(t, "systemd-analyze"), append(args, "verify", unit)...)
	cmd.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+t.TempDir())
	if out := output(t, cmd); strings.Contains(out, "nightjar") {
		t.Errorf("systemd-analyze verify: %s", out)
	}
}

func TestSystemUnit(t *testing.T) {
	odd := filepath.Join(t.TempDir(), "100% odd")
	for name, home := range map[string]string{"state directory": "", "odd home": odd} {
		t.Run(name, func(t *testing.T) {
			h, root := rig.NewHome(t), t.TempDir()
			h.Env = []string{"NIGHTJAR_HOME=" + home}
			h.Must("service", "install", "--root", root)
			unit := filepath.Join(root, "etc/systemd/system/nightjar.service")
			text, err := os.ReadFile(unit)
			must(t, err)
			rig.Contains(t, string(text), "Type=notify", "ExecStart="+rig.Binary(t)+" daemon", "TimeoutStartSec=", "WatchdogSec=", "ExecReload=", "User=nightjar",
				"StateDirectory=nightjar", "EnvironmentFile=", "KillMode=mixed", "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self")
			if home == "" {
				rig.Contains(t, string(text), "NIGHTJAR_HOME=/var/lib/nightjar\n")
				if printed := h.Must("service", "print"); strings.Contains(printed, "BindPaths") {
					t.Errorf("the state directory needs no grant:\n%s", printed)
				}
			} else if rig.Contains(t, string(text), `BindPaths="`+strings.ReplaceAll(odd, "%", "%%")+`"`); h.Must("service", "print") != string(text) {
				t.Error("print and install differ")
			}
			if strings.Contains(string(text), "RestartPreventExitStatus") {
				t.Error("Go exits 2 on the watchdog's SIGABRT, and must be restarted then")
			}
			verify(t, unit)
			output(t, exec.Command("systemd-analyze", "security", "--offline=true", "--threshold=20", unit))
			account := exec.Command(rig.Need(t, "systemd-sysusers"), "--root", root, "--dry-run")
			rig.Contains(t, output(t, account), "user 'nightjar'")
		})
	}
}

func TestUserUnit(t *testing.T) {
	h := rig.NewHome(t, "config.yaml", "scheduler: {drain: 10m}")
	unit := filepath.Join(filepath.Dir(h.Dir), ".config/systemd/user/nightjar.service")
	rig.Contains(t, h.Must("service", "install", "--user"), unit, "systemctl --user enable --now nightjar")
	text, err := os.ReadFile(unit)
	must(t, err)
	rig.Contains(t, string(text), "NIGHTJAR_HOME="+h.Dir, "TimeoutStopSec=660", "WantedBy=default.target")
	if strings.Contains(string(text), "User=") {
		t.Errorf("a user's manager cannot change users:\n%s", text)
	}
	h.Must("service", "install", "--user")

	must(t, os.WriteFile(unit, []byte("# mine\n"), 0o644))
	wantExit(t, h.Try("service", "install", "--user"), 1, "--force")
	if kept, _ := os.ReadFile(unit); string(kept) != "# mine\n" {
		t.Error("an edited unit was replaced")
	}
	h.Must("service", "install", "--user", "--force")
	verify(t, unit, "--user")

	wantExit(t, h.Try("service", "print", "--home", "/srv/a\nUser=root"), 2, "cannot name")
	wantExit(t, h.Try("service", "instal"), 2)
}

func TestNotifySocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "notify") // a socket's path is short
	must(t, err)
	defer os.RemoveAll(dir)
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "socket"), Net: "unixgram"})
	must(t, err)
	defer socket.Close()
	must(t, os.WriteFile(filepath.Join(dir, "CRM_TOKEN"), []byte("from-systemd\n"), 0o600))
	await := func(state string) string {
		t.Helper()
		must(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
		for buf := make([]byte, 4096); ; {
			n, err := socket.Read(buf)
			if err != nil {
				t.Fatalf("no %s: %v", state, err)
			} else if strings.HasPrefix(string(buf[:n]), state) {
				return string(buf[:n])
			}
		}
	}

	h := rig.NewHome(t, "jobs/env.yaml", `{schedule: every 1s, no_agent: true, script: 'test "$CRM_TOKEN" = from-systemd && env > ../../env.part && mv ../../env.part ../../env'}`)
	h.Env = []string{"NOTIFY_SOCKET=" + socket.LocalAddr().String(), "WATCHDOG_USEC=300000", "CREDENTIALS_DIRECTORY=" + dir}
	daemon := h.Start("daemon")
	await("READY=1")
	wantExit(t, h.Try("daemon"), 1) // ready means that it holds the home
	for range 3 {
		await("WATCHDOG=1")
	}
	for _, settings := range []string{"scheduler: {max_parallel: 2}", "no_such_key: 1"} {
		h.Write("config.yaml", settings)
		daemon.Signal(syscall.SIGHUP)
		rig.Contains(t, await("RELOADING=1"), "\nMONOTONIC_USEC=")
		await("READY=1")
		await("WATCHDOG=1")
	}
	rig.Until(t, "the job has its credential", func() bool { return h.Read("env") != "" })
	for _, name := range []string{"NOTIFY_SOCKET", "WATCHDOG_", "CREDENTIALS_DIRECTORY"} {
		if strings.Contains(h.Read("env"), name) {
			t.Errorf("a script inherited %s", name)
		}
	}
	await("WATCHDOG=1")
	daemon.Signal(syscall.SIGTERM)
	await("STOPPING=1")
	if status := daemon.Wait(); status != 0 {
		t.Errorf("exit status %d\n%s", status, daemon.Output())
	}
}

func TestDeb(t *testing.T) {
	dpkg, dir := rig.Need(t, "dpkg-deb"), t.TempDir()
	build := exec.Command("../../../packaging/build-deb", dir)
	build.Env = append(os.Environ(), "BINARY="+rig.Binary(t), "VERSION=v1.2.3-rc.1", "NIGHTJAR_HOME="+dir)
	deb := strings.TrimSpace(output(t, build))
	rig.Contains(t, output(t, exec.Command(dpkg, "--field", deb)), "Package: nightjar", "Version: 1.2.3~rc.1", "libc6 (>= 2.")
	output(t, exec.Command(dpkg, "--extract", deb, dir))
	for file, want := range map[string]string{
		"lib/systemd/system/nightjar.service":               "ExecStart=/usr/bin/nightjar daemon\nEnvironment=NIGHTJAR_HOME=/var/lib/nightjar\n",
		"usr/lib/sysusers.d/nightjar.conf":                  "u nightjar",
		"usr/share/bash-completion/completions/nightjar":    "__start_nightjar",
		"usr/share/zsh/vendor-completions/_nightjar":        "#compdef nightjar",
		"usr/share/fish/vendor_completions.d/nightjar.fish": "complete -c nightjar",
		"usr/share/doc/nightjar/README.md":                  "concepts.md",
		"usr/share/doc/nightjar/schemas/job.json":           "A Nightjar job",
	} {
		text, err := os.ReadFile(filepath.Join(dir, file))
		must(t, err)
		rig.Contains(t, string(text), want)
	}
	h := rig.NewHome(t, "jobs/hello.yaml", "{no_agent: true, script: echo unpacked}")
	run := h.Command("run", "hello")
	run.Path = filepath.Join(dir, "usr/bin/nightjar")
	rig.Contains(t, output(t, run), "unpacked")

	h.Env = append(h.Env, "TMPDIR="+t.TempDir())
	demo := h.Command("demo")
	demo.Path = run.Path
	rig.Contains(t, output(t, demo), "held for your approval")
}

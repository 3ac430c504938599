package night

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

const tick = everySecond + "no_agent: true\nscript: echo tick\n"

func ledgerSays(h *rig.Home, query string) (answer string) {
	h.T.Helper()
	db, err := sql.Open("sqlite3", h.Path("state.db"))
	if err == nil {
		defer db.Close()
		err = db.QueryRow(query).Scan(&answer)
	}
	if err != nil && !strings.Contains(query, "=") {
		h.T.Fatal(err)
	}
	return answer
}

func TestALedgerThatCannotBeTrustedIsLeftUntouched(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*rig.Home){
		"newer":    func(h *rig.Home) { ledgerSays(h, "PRAGMA user_version = 99") },
		"damaged":  func(h *rig.Home) { h.Write("state.db", strings.Repeat("not a ledger\n", 999)) },
		"is empty": func(h *rig.Home) { h.Write("state.db", "") },
		"untouched": func(h *rig.Home) {
			whole := h.Read("state.db")
			h.Write("state.db", whole[:len(whole)/2]+strings.Repeat("\xff", len(whole)/2))
		},
	} {
		h := rig.NewHome(t, "jobs/tick.yaml", tick)
		h.Run("tick")
		spoil(h)
		before := h.Read("state.db")
		for _, args := range [][]string{{"daemon"}, {"run", "tick"}} {
			if r := h.Try(args...); r.Exit == 0 || !strings.Contains(r.Stderr, "state.db") || !strings.Contains(r.Stderr, want) || h.Read("state.db") != before {
				t.Errorf("%v on a ledger that is %s: %+v", args, want, r)
			}
		}
	}
}

func TestALargeDamagedLedgerIsLeftUntouched(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "jobs/tick.yaml", tick)
	h.Run("tick")
	ledgerSays(h, `INSERT INTO steps (run, item, at, kind, text, data) VALUES ('old', '', 1, 'note', hex(zeroblob(3000000)), '') RETURNING seq`)

	// The damage lies where no run would come across it.
	whole := h.Read("state.db")
	const start, length = 4 << 20, 64 << 10
	damaged := whole[:start] + strings.Repeat("\xff", length) + whole[start+length:]
	h.Write("state.db", damaged)

	for _, args := range [][]string{{"run", "tick"}, {"pause", "tick"}, {"trigger", "tick"}, {"daemon"}} {
		r := h.Try(args...)
		if r.Exit == 0 || !strings.Contains(r.Stderr, "left untouched") {
			t.Errorf("%v was not refused: %+v", args, r)
		}
		if h.Read("state.db") != damaged || h.Read("state.db-wal") != "" {
			t.Fatalf("%v wrote to the ledger", args)
		}
	}
}

func TestAReadOnlyHomeCanBeRead(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*rig.Home, *rig.Process){
		"after a clean stop": func(_ *rig.Home, daemon *rig.Process) { daemon.Stop() },
		"after a kill":       func(_ *rig.Home, daemon *rig.Process) { daemon.Kill() },
		"with a WAL but no shm": func(h *rig.Home, daemon *rig.Process) {
			daemon.Kill()
			_ = os.Remove(h.Path("state.db-shm"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := rig.NewHome(t, "jobs/once.yaml", "no_agent: true\nscript: echo done\n")
			daemon := h.Daemon()
			h.Run("once")
			stop(h, daemon)
			saved := filepath.Join(t.TempDir(), "saved.db")
			makeReadOnly(h, filepath.Dir(saved))

			if runs := rig.Lines[jobs.Run](t, asReader(h, "runs", "--json")); len(runs) != 1 || runs[0].Output != "done" {
				t.Errorf("runs: %+v", runs)
			}
			asReader(h, "report")
			asReader(h, "outbox", "list")
			asReader(h, "backup", saved)
		})
	}
}

func TestReleasedFormatsCanBeReadInAReadOnlyHome(t *testing.T) {
	t.Parallel()
	h := &rig.Home{T: t, Dir: filepath.Join(t.TempDir(), "home")}
	if err := os.CopyFS(h.Dir, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	makeReadOnly(h, t.TempDir())

	if drafts := rig.Lines[jobs.Draft](t, asReader(h, "outbox", "list", "--json")); len(drafts) == 0 {
		t.Error("no drafts were read")
	}
}

// makeReadOnly lets anybody read the home and write in output, and nobody write in the home.
func makeReadOnly(h *rig.Home, output string) {
	chmodAll := func(folders, files os.FileMode) {
		_ = filepath.WalkDir(h.Dir, func(path string, entry os.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				return os.Chmod(path, folders)
			}
			return os.Chmod(path, files)
		})
	}
	chmodAll(0o555, 0o444)
	h.T.Cleanup(func() { chmodAll(0o755, 0o644) })

	scratch := filepath.Dir(h.Dir)
	if err := errors.Join(os.Chmod(scratch, 0o755), os.Chmod(filepath.Dir(scratch), 0o755), os.Chmod(output, 0o777)); err != nil {
		h.T.Fatal(err)
	}
}

// asReader runs a command as a user whom modes bind, which root is not.
func asReader(h *rig.Home, args ...string) string {
	h.T.Helper()
	cmd := h.Command(args...)
	if os.Getuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}

	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		h.T.Fatalf("%v: %v\n%s", args, err, &stderr)
	}
	return string(stdout)
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	model := rig.NewModel(t, qualify)
	h := rig.NewHome(t, "config.yaml", model.Config(), "jobs/tick.yaml", tick, "jobs/leads.yaml", batchJob, "work/leads/inbox/a.csv", leads(0, 3))
	daemon := h.Daemon()
	h.Run("leads")
	await(h, "tick", jobs.OK, 1)
	saved := filepath.Join(t.TempDir(), "saved.db")
	h.Must("backup", saved)
	daemon.Kill()
	for _, name := range []string{"state.db", "state.db-wal", "state.db-shm"} {
		_ = os.Remove(h.Path(name))
	}
	if err := os.Rename(saved, h.Path("state.db")); err != nil {
		t.Fatal(err)
	}
	if want(t, h.Run("leads"), jobs.Skipped, "nothing new"); len(model.Requests()) != 3 || len(h.Runs("tick")) == 0 {
		t.Errorf("%d requests, %d runs", len(model.Requests()), len(h.Runs("tick")))
	}
}

func TestRetentionKeepsKeysAndUndecidedDrafts(t *testing.T) {
	t.Parallel()
	model := rig.NewModel(t, qualify)
	h := rig.NewHome(t, "config.yaml", model.Config()+"scheduler: {retention: 1s}\nchannels: {out: {type: file, path: out.jsonl}}\n", "jobs/tick.yaml", tick,
		"jobs/leads.yaml", batchJob+"  send: [{channel: out, message: hello}]\n", "work/leads/inbox/a.csv", leads(0, 3))
	h.Run("leads")
	daemon := h.Daemon()
	rig.Until(t, "the run is pruned", func() bool { return len(h.Runs("leads")) == 0 })
	daemon.Stop()
	h.Write("work/leads/inbox/b.csv", leads(0, 3))
	if want(t, h.Run("leads"), jobs.Skipped, "nothing new"); len(h.Drafts()) != 3 || ledgerSays(h, "SELECT COUNT(*) FROM steps") != "0" {
		t.Errorf("%d drafts and %s steps are left", len(h.Drafts()), ledgerSays(h, "SELECT COUNT(*) FROM steps"))
	}
}

func TestAStuckLogStopsNothing(t *testing.T) {
	t.Parallel()
	// Each run's failure fills a good part of the pipe that nobody reads.
	h := rig.NewHome(t, "logs/.keep", "")
	for i := range 150 {
		h.Write(fmt.Sprintf("jobs/noisy%d.yaml", i), everySecond+"no_agent: true\nscript: printf %0400d 0; false\n")
	}
	if err := syscall.Mkfifo(h.Path("logs/events.jsonl"), 0o600); err != nil {
		t.Fatal(err)
	}
	unread, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer stderr.Close()
	daemon := h.Command("daemon")
	if daemon.Stderr = stderr; daemon.Start() != nil {
		t.Fatal("the daemon did not start")
	}
	await(h, "noisy0", jobs.Failed, 4)
	if _ = daemon.Process.Signal(syscall.SIGTERM); daemon.Wait() != nil {
		t.Error("it did not stop cleanly")
	}
}

// Each format that was released has a home in testdata, written by that release.
func TestReleasedFormatsOpenWhole(t *testing.T) {
	t.Parallel()
	homes, _ := filepath.Glob("testdata/format-*")
	if len(homes) == 0 {
		t.Fatal("no fixtures")
	}
	for _, fixture := range homes {
		h := &rig.Home{T: t, Dir: filepath.Join(t.TempDir(), "home")}
		if err := os.CopyFS(h.Dir, os.DirFS(fixture)); err != nil {
			t.Fatal(err)
		}
		h.Must("validate")
		runs, items, drafts := h.Runs("leads"), rig.List[jobs.Item](h, "items", "leads"), h.Drafts()
		if len(runs) != 1 || runs[0].Denied != 1 || len(items) != 2 || len(drafts) != 2 || drafts[0].Status != jobs.DraftSent || drafts[1].Status != jobs.DraftHeld {
			t.Fatalf("%s: %+v\n%+v\n%+v", fixture, runs, items, drafts)
		}
		rig.Contains(t, h.Must("show", runs[0].ID), "submit_result")
		rig.Contains(t, h.Must("findings"), "recursive_delete")
		rig.Contains(t, h.Must("logs", "--json"), "run_end")
		rig.Contains(t, h.Must("hooks", "list", "--json"), `"approved":true`)
		want(t, h.Run("leads"), jobs.Skipped, "nothing new")
		h.Must("outbox", "approve", drafts[1].ID)
		rig.Contains(t, h.Read("sent.jsonl"), drafts[1].ID)
	}
}

package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/nightjar-cron/nightjar/jobs"
)

func mustOpen(t testing.TB, cfg Config) *Ledger {
	t.Helper()
	l, err := Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

// largeHome returns a home whose ledger has about so many MiB of transcripts.
func largeHome(t testing.TB, mebibytes int) string {
	home := t.TempDir()
	l := mustOpen(t, Config{Home: home})
	defer l.Close()

	err := l.Commit(func(tx *Tx) error {
		for range mebibytes << 10 {
			tx.AddStep(jobs.Step{Run: "run", Kind: "note", Text: strings.Repeat("x", 950)})
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return home
}

func TestADaemonVouchesForALargeLedger(t *testing.T) {
	t.Parallel()
	cfg := Config{Home: largeHome(t, 3)}
	checked := func(l *Ledger) bool { return l.backend.(*sqlite).checked }

	daemon := mustOpen(t, cfg)
	equal(t, "a writer alone checks", checked(daemon), true)
	check(t, daemon.Join(true, func() {}))
	equal(t, "a writer beside a daemon checks", checked(mustOpen(t, cfg)), false)
}

func BenchmarkOpenToWrite100MiB(b *testing.B) {
	cfg := Config{Home: largeHome(b, 100)}
	for b.Loop() {
		mustOpen(b, cfg).Close()
	}
}

func TestOwnersOutliveTheirRunFolder(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux's locks")
	}
	cfg := Config{Home: t.TempDir()}
	daemon := mustOpen(t, cfg)
	check(t, daemon.Join(true, func() {}))
	command := join(t, cfg)
	other := &owner{Ledger: mustOpen(t, cfg), t: t}
	alive := func(l *Ledger) bool { return other.backend.alive(nil, l.Self()) }

	check(t, os.RemoveAll(filepath.Join(cfg.Home, "run")))
	equal(t, "the daemon lives", alive(daemon), true)
	equal(t, "the command lives", alive(command.Ledger), true)
	equal(t, "a daemon is running", read(other, (*Reader).DaemonRunning), true)
	refuses(t, other.Join(true, func() {}), "already running")

	command.awaitWake() // its pipe is back
	other.Wake()
	command.awaitWake()
}

func TestJoinBesideReadsAndWrites(t *testing.T) {
	t.Parallel()
	o := &owner{Ledger: mustOpen(t, Config{Home: t.TempDir()}), t: t}

	var all sync.WaitGroup
	failures := make([]error, 2)
	for i := range failures {
		all.Go(func() { failures[i] = o.Join(true, func() {}) })
		all.Go(func() { o.write(func(tx *Tx) { tx.Mine(Run{}) }) })
		all.Go(o.Wake)
	}
	all.Wait()

	equal(t, "exactly one Join succeeds", (failures[0] == nil) != (failures[1] == nil), true)
	equal(t, "a daemon", read(o, (*Reader).Daemon), true)
}

// failingWrite starts a write that never finds the ledger available.
func failingWrite(l *Ledger) <-chan error {
	done := make(chan error, 1)
	go func() { done <- l.CommitRetrying(func(*Tx) error { return ErrUnavailable }) }()
	return done
}

func awaitPause(t *testing.T, clock *clockwork.FakeClock) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, clock.BlockUntilContext(ctx, 1))
}

func TestACommandsWritesShareOnePatience(t *testing.T) {
	t.Parallel()
	clock := clockwork.NewFakeClock()
	l := mustOpen(t, Config{Home: t.TempDir(), Clock: clock})

	first := failingWrite(l)
	awaitPause(t, clock)
	clock.Advance(commandPatience)
	equal(t, "the first write gives up", errors.Is(<-first, ErrUnavailable), true)

	check(t, l.CommitRetrying(func(*Tx) error { return nil })) // as on a full disk
	equal(t, "the second does not wait", errors.Is(<-failingWrite(l), ErrUnavailable), true)

	clock.Advance(time.Hour)
	failingWrite(l)
	awaitPause(t, clock) // a later outage is waited for again
}

func TestGiveUpEndsAWaitAtOnce(t *testing.T) {
	t.Parallel()
	clock := clockwork.NewFakeClock()
	l := mustOpen(t, Config{Home: t.TempDir(), Clock: clock})
	check(t, l.Join(true, func() {}))

	done := failingWrite(l)
	awaitPause(t, clock)
	l.GiveUp()
	equal(t, "the write gives up", errors.Is(<-done, ErrUnavailable), true)
	check(t, l.CommitRetrying(func(*Tx) error { return nil }))
}

package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

// bench is a home with one workdir.
type bench struct {
	testing.TB
	Store
	workdir string
	runs    int
}

func newBench(tb testing.TB, files ...string) *bench {
	home := tb.TempDir()
	b := &bench{TB: tb, Store: In(home), workdir: filepath.Join(home, "work", "job")}
	b.must(os.MkdirAll(b.workdir, 0o750))
	for _, name := range files {
		b.write(name, "first "+name)
	}
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) at(name string) string { return filepath.Join(b.workdir, name) }

func (b *bench) write(name, text string) {
	b.Helper()
	b.must(os.MkdirAll(filepath.Dir(b.at(name)), 0o750))
	b.must(os.WriteFile(b.at(name), []byte(text), 0o640))
}

func (b *bench) newRun() string {
	b.runs++
	return fmt.Sprint("run", b.runs)
}

// run records an agent's work.
func (b *bench) run(agent func()) Record {
	r := b.Recorder("job", b.newRun(), b.workdir)
	done := r.Watch(".")
	agent()
	done()
	return r.Close()
}

// undo takes a run back, and returns the undo's own run and the reasons for what was left.
func (b *bench) undo(run string, force bool, paths ...string) (string, map[string]error) {
	b.Helper()
	record, err := b.Read(run)
	b.must(err)

	own := b.newRun()
	outcomes, err := b.Revert(Request{Record: record, Paths: paths, Force: force, Begin: func() (string, error) { return own, nil }})
	b.must(err)

	left := map[string]error{}
	for _, o := range outcomes {
		if o.Left != nil {
			left[o.Path] = o.Left
		}
	}
	return own, left
}

// state describes everything in the workdir.
func (b *bench) state() map[string]string {
	all := map[string]string{}
	b.must(filepath.Walk(b.workdir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		all[strings.TrimPrefix(path, b.workdir)] = info.Mode().String() + " " + content
		return nil
	}))
	return all
}

func (b *bench) wantState(what string, want map[string]string) {
	b.Helper()
	if got := b.state(); !maps.Equal(got, want) {
		b.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func (b *bench) wantText(name, want string) {
	b.Helper()
	if got, _ := os.ReadFile(b.at(name)); string(got) != want {
		b.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (b *bench) wantChanges(record Record, want string) {
	b.Helper()
	var lines []string
	for _, c := range record.Listed() {
		lines = append(lines, c.Verb()+" "+c.Path)
	}
	if got := strings.Join(lines, ", "); got != want {
		b.Errorf("the changes are %q, want %q", got, want)
	}
}

func (b *bench) copies() int {
	all, _ := filepath.Glob(b.path("copies", "*", "*"))
	return len(all)
}

// letClockTick waits until file times differ from those so far.
func letClockTick() { time.Sleep(2 * time.Duration(clockLag(1))) }

func TestChangesAreListed(t *testing.T) {
	b := newBench(t, "kept", "touched", "edited", "old/a", "emptied")
	record := b.run(func() {
		b.write("touched", "first touched")
		b.write("edited", "FIRST edited")
		b.write("emptied", "")
		b.write("new/deep/b\xff", "b")
		b.must(os.RemoveAll(b.at("old")))
		b.must(os.Mkdir(b.at("bare"), 0o750))
	})

	const want = "added bare, changed edited, changed emptied, added new/deep/b\xff, deleted old/a"
	b.wantChanges(record, want)
	stored, err := b.Read(record.Run)
	b.must(err)
	b.wantChanges(stored, want)
}

// meddle does one thing that an agent could do. Many of them fail, as an agent's would.
func (b *bench) meddle(random *rand.Rand) {
	pick := func() string {
		names := []string{"a", "b", "a/a", "a/b", "b/a", "a/a/a", "a.txt"}
		return b.at(names[random.IntN(len(names))])
	}
	switch path := pick(); random.IntN(7) {
	case 0, 1:
		_ = os.WriteFile(path, fmt.Append(nil, random.IntN(3)), 0o600)
	case 2:
		_ = os.MkdirAll(path, 0o750)
	case 3:
		_ = os.RemoveAll(path)
	case 4:
		_ = os.Rename(path, pick())
	case 5:
		_ = os.Symlink("b", path)
	case 6:
		_ = os.Chmod(path, 0o755)
	}
}

func TestAnyWorkIsUndoneAndRedone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	b := newBench(t)
	for range 40 {
		before := b.state()
		record := b.run(func() {
			for range 8 {
				b.meddle(random)
			}
		})
		after := b.state()

		undo, _ := b.undo(record.Run, false)
		b.wantState("after the undo", before)
		b.undo(undo, false)
		b.wantState("after the undo of the undo", after)
	}
}

func TestALaterChangeIsOverwrittenOnlyWhenAsked(t *testing.T) {
	b := newBench(t, "a", "b")
	record := b.run(func() {
		b.write("a", "agent")
		b.write("b", "agent")
	})
	b.write("a", "person")

	_, left := b.undo(record.Run, false)
	if !errors.Is(left["a"], ErrLater) {
		t.Errorf("a was left for the reason %v", left["a"])
	}
	b.wantText("a", "person")
	b.wantText("b", "first b")

	forced, _ := b.undo(record.Run, true)
	b.wantText("a", "first a")
	b.undo(forced, false)
	b.wantText("a", "person")
}

func TestOnePathComesBackWithItsFolder(t *testing.T) {
	b := newBench(t, "docs/a", "docs/b")
	record := b.run(func() { b.must(os.RemoveAll(b.at("docs"))) })

	b.undo(record.Run, false, "./docs/a")
	b.wantText("docs/a", "first docs/a")
	b.wantText("docs/b", "")

	_, err := b.Revert(Request{Record: record, Paths: []string{"../docs"}})
	if !errors.Is(err, ErrUnchanged) {
		t.Errorf("a path outside gave %v", err)
	}
}

func TestNoLinkIsFollowed(t *testing.T) {
	outside := t.TempDir()
	secret := filepath.Join(outside, "a")
	b := newBench(t, "docs/a", "file")
	b.must(os.WriteFile(secret, []byte("secret"), 0o600))

	record := b.run(func() {
		b.must(os.RemoveAll(b.at("docs")))
		b.must(os.Remove(b.at("file")))
		b.must(os.Symlink(secret, b.at("file")))
	})
	b.must(os.Symlink(outside, b.at("docs")))
	b.undo(record.Run, false)
	b.undo(record.Run, true)

	b.wantText("docs/a", "first docs/a")
	b.wantText("file", "first file")
	if got, _ := os.ReadFile(secret); string(got) != "secret" {
		t.Errorf("the file outside holds %q", got)
	}
	hash, _, _ := hashOf(strings.NewReader("secret"))
	if _, err := os.Stat(b.copyPath(hash)); err == nil {
		t.Error("the file outside was copied")
	}
}

func TestAKilledRun(t *testing.T) {
	b := newBench(t, "a", "b", "c")
	r := b.Recorder("job", "killed", b.workdir)
	done := r.Watch(".")
	b.write("a", "agent")
	b.must(os.Remove(b.at("b")))
	done()

	record, err := b.Read("killed")
	b.must(err)
	if _, err := b.Revert(Request{Record: record}); !errors.Is(err, ErrBusy) {
		t.Errorf("an undo beside the live run gave %v", err)
	}
	if sealed := b.SealKilled(); len(sealed) != 0 {
		t.Errorf("a live run was sealed: %v", sealed)
	}

	flock.Unlock(r.journal) // as the kernel does at a kill
	letClockTick()
	b.write("c", "person")
	b.write("new", "person")

	b.wantChanges(b.SealKilled()[0], "changed a, deleted b, changed c")
	b.undo("killed", false)
	b.wantText("a", "first a")
	b.wantText("b", "first b")
	b.wantText("c", "person")
	b.wantText("new", "person")
}

func TestOnlyWatchedScopesCount(t *testing.T) {
	b := newBench(t, "out/1/old", "out/2/old")
	r := b.Recorder("job", "batch", b.workdir)
	first, third := r.Watch("out/1"), r.Watch("out/3")
	b.write("out/1/old", "agent")
	b.write("out/2/old", "another job")
	b.write("out/3/new", "agent")
	first()
	third()
	b.wantChanges(r.Close(), "changed out/1/old, added out/3/new")
}

func TestAFolderThatWasNeverMadeIsForgotten(t *testing.T) {
	b := newBench(t, "out/gone/old")
	r := b.Recorder("job", "batch", b.workdir)
	for _, scope := range []string{"out/never", "out/later"} {
		r.Watch(scope)()
	}
	gone, later := r.Watch("out/gone"), r.Watch("out/later")
	b.must(os.RemoveAll(b.at("out/gone")))
	b.write("out/later/new", "agent")
	gone()
	later()

	j, err := readJournal(r.journalPath)
	b.must(err)
	if len(j.listings) != 2 || len(r.wasMissing) != 2 {
		t.Errorf("the journal has the scopes %v, and the recorder %v; want out/gone and out/later", j.listings, r.wasMissing)
	}
	b.wantChanges(r.Close(), "deleted out/gone/old, added out/later/new")
}

func TestARecorderThatNeverWatchesLeavesNothing(t *testing.T) {
	b := newBench(t, "a")
	b.Recorder("job", "idle", b.workdir).Close()
	b.SealKilled()
	b.must(b.PruneIfDue(time.Now()))
	if _, err := os.Stat(b.path()); err == nil {
		t.Error("the store was made")
	}
}

func TestContentIsStoredOnceAndUnchangedFilesAreNotRead(t *testing.T) {
	b := newBench(t)
	b.write("a", "same")
	b.write("b", "same")
	letClockTick()
	b.run(func() {})
	if got := b.copies(); got != 2 {
		t.Errorf("%d copies, want one of the content and one of the listing", got)
	}

	// A file that was read would be copied again.
	hash, _, _ := hashOf(strings.NewReader("same"))
	b.must(os.Remove(b.copyPath(hash)))
	b.run(func() {})
	if got := b.copies(); got != 1 {
		t.Errorf("%d copies, want only the listing", got)
	}
}

func TestLimits(t *testing.T) {
	b := newBench(t, "a", "b")
	b.Limits.Bytes = 10
	if record := b.run(func() { b.write("a", "") }); !strings.Contains(record.NoUndo, "over 10 B") {
		t.Errorf("a large workdir gave %+v", record)
	}

	b.Limits.Files = 3
	record := b.run(func() {
		b.write("b", strings.Repeat("large", 10))
		b.write("many/1", "")
	})
	if !strings.Contains(record.NoUndo, "over 3 files") {
		t.Errorf("a workdir that grew gave %q", record.NoUndo)
	}
	b.undo(record.Run, false)
	b.wantText("b", "first b")
}

func TestADamagedCopyIsNotPutBack(t *testing.T) {
	b := newBench(t, "a")
	record := b.run(func() { b.write("a", "agent") })
	b.must(os.WriteFile(b.copyPath(record.Changes[0].Before.Hash), []byte("rotten"), 0o600))

	if _, left := b.undo(record.Run, false); !errors.Is(left["a"], errDamaged) {
		t.Errorf("a was left for the reason %v", left["a"])
	}
	b.wantText("a", "agent")
}

func TestPrune(t *testing.T) {
	b := newBench(t, "a")
	old := b.run(func() { b.write("a", "second") })
	letClockTick()
	recent := b.run(func() { b.write("a", "third") })

	b.Limits.StoreBytes = 5
	b.must(b.Prune(time.Now()))
	if record, _ := b.Read(old.Run); len(record.Changes) != 0 {
		t.Error("the older run was kept in a full store")
	}
	b.undo(recent.Run, false)
	b.wantText("a", "second")

	live := b.Recorder("job", "live", b.workdir)
	done := live.Watch(".")
	b.write("a", "fourth")
	done()
	later := time.Now().Add(b.Limits.Age + time.Hour)
	b.must(b.Prune(later))
	live.Close()
	b.undo("live", false)
	b.wantText("a", "second")

	b.must(b.Prune(later))
	if got := b.copies(); got != 0 {
		t.Errorf("%d copies outlived every record", got)
	}
}

// BenchmarkRun is what undo adds to a run that changes one of 10,000 files of 4 KiB.
func BenchmarkRun(tb *testing.B) {
	b := newBench(tb)
	for i := range 10_000 {
		b.write(fmt.Sprintf("%d/%d.txt", i/100, i), fmt.Sprintf("%4096d", i))
	}
	work := func() { b.write("0/0.txt", fmt.Sprint(b.runs)) }

	tb.Run("first", func(tb *testing.B) {
		for tb.Loop() {
			tb.StopTimer()
			b.must(os.RemoveAll(b.path()))
			tb.StartTimer()
			b.run(work)
		}
	})
	tb.Run("later", func(tb *testing.B) {
		b.run(work)
		for tb.Loop() {
			b.run(work)
		}
	})
}

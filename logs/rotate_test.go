package logs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func lineNumbered(n int) string {
	return string(appendStamped(nil, time.Unix(int64(n), 0), encode(record{N: n})))
}

func writeOne(dir string, keep, n int) {
	l := Open(Config{Dir: dir, Keep: keep})
	l.Write(eventsFile, record{N: n})
	l.Close()
}

func TestKillAtEachStepOfARotation(t *testing.T) {
	const backup = "events-2026-01-01T00-00-00.000.jsonl"
	for step, names := range map[string][]string{ // oldest first
		"renamed":      {eventsFile + ".2", eventsFile + ".1", backup},
		"half shifted": {eventsFile + ".3", eventsFile + ".1", backup, eventsFile},
		"all shifted":  {eventsFile + ".3", eventsFile + ".2", backup, eventsFile},
	} {
		t.Run(step, func(t *testing.T) {
			dir := t.TempDir()
			var want []int
			for n, name := range names {
				must(t, os.WriteFile(filepath.Join(dir, name), []byte(lineNumbered(n)), fileMode))
				want = append(want, n)
			}
			if got := numbers(t, dir, Query{Glob: "*"}); !slices.Equal(got, want) {
				t.Errorf("read %v, want %v", got, want)
			}

			writeOne(dir, 3, len(names))
			if got := linesOf(t, filepath.Join(dir, eventsFile), defaultMaxBytes); len(got) != len(names)+1 {
				t.Errorf("after the next write, the numbered files hold %v", got)
			}
		})
	}
}

func TestKillInALongWrite(t *testing.T) {
	for unended, want := range map[string][]int{
		`{"v":1,"text":"` + strings.Repeat("x", 100_000): {1, 3},
		strings.TrimSpace(lineNumbered(2)):               {1, 2, 3},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, eventsFile)
		must(t, os.WriteFile(path, []byte(lineNumbered(1)+unended), fileMode))

		follower := reader{dir: dir, Query: Query{Glob: eventsFile}, tails: map[string]*tail{}}
		var followed []int
		poll := func() {
			must(t, follower.past(t.Context(), func(l Line) error {
				followed = append(followed, numberOf(l))
				return nil
			}))
		}
		poll()
		writeOne(dir, 1, 3)
		poll()
		follower.tails[eventsFile].close()

		if got := linesOf(t, path, defaultMaxBytes); len(got) != len(want) {
			t.Errorf("the file has %d lines, want %d", len(got), len(want))
		}
		if !slices.Equal(followed, want) {
			t.Errorf("a follower saw %v, want %v", followed, want)
		}
	}
}

func TestRotationAtAWholeMiB(t *testing.T) {
	dir := t.TempDir()
	l := Open(Config{Dir: dir, MaxBytes: mebibyte, Keep: 10})
	const lines = 40
	for n := range lines {
		l.Write(eventsFile, record{N: n, Text: strings.Repeat("x", n*n*100)})
	}
	l.Close()

	expectSequences(t, linesOf(t, filepath.Join(dir, eventsFile), mebibyte), 1, lines)
}

func TestReadingCreatesNothing(t *testing.T) {
	home := t.TempDir()
	dir := filepath.Join(home, "logs")
	Open(Config{Dir: dir}).Close()
	numbers(t, dir, Query{})
	if exists(dir) {
		t.Error("the folder was made")
	}

	writeOne(dir, 1, 7)
	must(t, os.Chmod(filepath.Join(dir, eventsFile), 0o400))
	must(t, os.Chmod(dir, 0o500))
	defer func() { must(t, os.Chmod(dir, 0o700)) }()

	if got := numbers(t, dir, Query{}); !slices.Equal(got, []int{7}) {
		t.Errorf("read %v from a read-only folder", got)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

package tools

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func itemConfig(t *testing.T) Config {
	c := newConfig(t)
	c.Out = c.Workdir + "/out/item"
	return c
}

// attempt begins an attempt and writes one file in it.
func attempt(t *testing.T, c Config, file string) tester {
	t.Helper()
	b := open(t, c)
	check(t, b.BeginOut())
	if exists(c.Out) {
		t.Error("the attempt does not start empty")
	}
	b.gives("write_file", args{"path": file, "content": "x"}, `"out/item/`+file+`"`)
	return b
}

// wantOut checks all that is under out/, hidden folders too.
func wantOut(t *testing.T, c Config, want ...string) {
	t.Helper()
	var got []string
	top := filepath.Dir(c.Out)
	for _, pattern := range []string{"/*", "/*/*"} {
		for _, path := range must(filepath.Glob(top + pattern)) {
			got = append(got, relative(path, top))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("out holds %q, want %q", got, want)
	}
}

func TestOnlyASuccessReplacesTheOutput(t *testing.T) {
	c := itemConfig(t)
	check(t, attempt(t, c, "first").CommitOut())
	wantOut(t, c, "item", "item/first")

	check(t, attempt(t, c, "failed").AbandonOut())
	wantOut(t, c, "item", "item/first")

	b := attempt(t, c, "second")
	b.Close()
	check(t, b.CommitOut(), b.AbandonOut())
	wantOut(t, c, "item", "item/second")
}

func TestACrashedAttemptIsNeverTakenForOutput(t *testing.T) {
	c := itemConfig(t)
	attempt(t, c, "crashed")
	check(t, attempt(t, c, "failed").AbandonOut())
	wantOut(t, c)

	check(t, attempt(t, c, "first").CommitOut())
	attempt(t, c, "crashed")
	attempt(t, c, "crashed-again")
	check(t, open(t, c).AbandonOut())
	wantOut(t, c, "item", "item/first")
}

func TestACrashWhileTheEarlierOutputIsRemoved(t *testing.T) {
	c := itemConfig(t)
	write(t, c.Out+"/second", "x")
	write(t, c.Workdir+"/out/.item.discarded/first", "x")

	check(t, attempt(t, c, "failed").AbandonOut())
	wantOut(t, c, "item", "item/second")
}

func TestAnAttemptThatWritesNothingMakesNoFolder(t *testing.T) {
	c := itemConfig(t)
	b := open(t, c)
	check(t, b.BeginOut(), b.CommitOut())
	if exists(c.Workdir) {
		t.Error("the workdir was made")
	}
}

func TestAnAttemptFollowsNoLink(t *testing.T) {
	c := itemConfig(t)
	write(t, c.Workdir+"/inbox/item/lead", "x")

	check(t, os.Symlink("inbox", c.Workdir+"/out"))
	if open(t, c).BeginOut() == nil {
		t.Error("out may be a link")
	}

	check(t, os.Remove(c.Workdir+"/out"), os.Mkdir(c.Workdir+"/out", 0o755), os.Symlink("../inbox/item", c.Out))
	check(t, attempt(t, c, "first").CommitOut())
	wantOut(t, c, "item", "item/first")
	if !exists(c.Workdir + "/inbox/item/lead") {
		t.Error("the link's target was removed")
	}
}

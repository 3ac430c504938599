package guards

import (
	"os"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

const writer = "tools: [terminal, write_file]\n"

func changesOf(h *rig.Home, run string) string {
	var lines []string
	for _, file := range rig.List[scheduler.FileChange](h, "diff", run) {
		lines = append(lines, file.Change+" "+file.Path)
	}
	return strings.Join(lines, ", ")
}

func writing(path, content string) rig.Reply {
	return rig.Use("write_file", rig.Args{"path": path, "content": content})
}

func TestABadNightIsReportedUndoneAndRedone(t *testing.T) {
	needSandbox(t)
	model := doing(t, writing("notes.md", ""), shell("rm old/file; echo new > summary.md"))
	h := newHome(t, model, "", writer, "work/job/notes.md", "precious\n")
	run := h.Run("job")
	want(t, run, jobs.OK, "")

	equal(t, "the diff", changesOf(h, run.ID), "changed notes.md, deleted old/file, added summary.md")
	rig.Contains(t, h.Must("diff", run.ID, "notes.md", "--patch"), "(emptied)", "-precious")
	rig.Contains(t, h.Try("report").Stdout, "deleted", "old/file", "emptied", "notes.md", "nightjar undo")

	undone := rig.List[scheduler.Undone](h, "undo", run.ID)
	equal(t, "the emptied file", h.Read("work/job/notes.md"), "precious\n")
	equal(t, "the deleted file", h.Read("work/job/old/file"), "stale\n")
	equal(t, "the added file", h.Read("work/job/summary.md"), "")
	equal(t, "the report still names the loss", strings.Contains(h.Try("report").Stdout, "old/file"), false)

	h.Must("undo", undone[0].Undo, "summary.md")
	equal(t, "the added file, after the undo was undone", h.Read("work/job/summary.md"), "new\n")
	equal(t, "a file that was not named", h.Read("work/job/notes.md"), "precious\n")
}

func TestUndoLeavesALaterChange(t *testing.T) {
	h := newHome(t, doing(t, writing("old/file", "agent")), "", writer)
	run := h.Run("job")
	h.Write("work/job/old/file", "person")

	refused := h.Try("undo", run.ID)
	equal(t, "the exit status", refused.Exit, 1)
	rig.Contains(t, refused.Stderr, "--force")
	equal(t, "the file", h.Read("work/job/old/file"), "person")
	equal(t, "the exit status for a path that the run did not change", h.Try("undo", run.ID, "../../config.yaml").Exit, 2)

	h.Must("undo", run.ID, "--force", h.Path("work/job/old/file"))
	equal(t, "the file, after --force", h.Read("work/job/old/file"), "stale\n")
}

func TestARunThatWasKilledInACommandIsUndone(t *testing.T) {
	needSandbox(t)
	h := newHome(t, doing(t, shell("rm old/file; echo half > started; sleep 600")), "", writer)
	process := h.Start("run", "job")
	rig.Until(t, "the command has written", func() bool { return h.Read("work/job/started") != "" })

	run := h.Runs("job")[0]
	rig.Contains(t, h.Try("undo", run.ID).Stderr, "is writing in the workdir")
	process.Kill()

	equal(t, "the diff", changesOf(h, run.ID), "deleted old/file, added started")
	h.Must("undo", run.ID)
	equal(t, "the deleted file", h.Read("work/job/old/file"), "stale\n")
	equal(t, "the added file", h.Read("work/job/started"), "")
}

func TestWhatAKilledRunDeletedIsReported(t *testing.T) {
	needSandbox(t)
	asked := make(chan struct{})
	model := rig.NewModel(t, func(r rig.Request) rig.Reply {
		if len(r.Messages) == 2 {
			return shell("rm old/file")
		}
		close(asked)
		<-t.Context().Done()
		return rig.Say("Too late.")
	})
	h := newHome(t, model, "", writer)
	process := h.Start("run", "job")
	<-asked
	process.Kill()
	h.Write("work/job/mine", "person")

	rig.Contains(t, h.Try("report").Stdout, "old/file")

	h.Daemon().Await("old/file")
	h.Must("undo", h.Runs("job")[0].ID)
	equal(t, "the deleted file", h.Read("work/job/old/file"), "stale\n")
	equal(t, "a file that a person added after the kill", h.Read("work/job/mine"), "person")
}

func TestUndoOfABatchTakesOnlyItsOutput(t *testing.T) {
	model := rig.NewModel(t, rig.Script(shell(`echo post > "$NIGHTJAR_OUT/post.md"`), rig.Say("Done.")))
	needSandbox(t)
	h := newHome(t, model, "", writer+"input: {files: [inbox/*]}", "work/job/inbox/a.csv", "name\nAna\nBo\n")
	run := h.Run("job")

	undone := rig.List[scheduler.Undone](h, "undo", run.ID)
	equal(t, "files taken back", len(undone), 2)
	left, _ := os.ReadDir(h.Path("work/job/out"))
	equal(t, "folders left in out", len(left), 0)
	equal(t, "the input", h.Read("work/job/inbox/a.csv"), "name\nAna\nBo\n")
}

func TestJobsThatKeepNoCopies(t *testing.T) {
	for name, test := range map[string]struct {
		job  string
		call rig.Reply
	}{
		"it cannot write": {"tools: [read_file]", rig.Use("read_file", rig.Args{"path": "old/file"})},
		"undo is off":     {writer + "undo: false", writing("old/file", "")},
	} {
		h := newHome(t, doing(t, test.call), "", test.job)
		want(t, h.Run("job"), jobs.OK, "")
		_, err := os.Stat(h.Path("undo"))
		equal(t, name+": there is no store", os.IsNotExist(err), true)
	}
}

func TestALargeWorkdirRunsAndSaysThatItHasNoUndo(t *testing.T) {
	h := newHome(t, doing(t, writing("new", "text")), "", writer)
	if err := os.Truncate(h.Path("work/job/old/file"), 1<<30); err != nil { // sparse, so it takes no room
		t.Fatal(err)
	}
	run := h.Run("job")
	want(t, run, jobs.OK, "")

	rig.Contains(t, h.Must("show", run.ID), "no undo", "512 MiB")
	rig.Contains(t, h.Try("report").Stdout, "no undo")
	rig.Contains(t, h.Try("undo", run.ID).Stderr, "no undo", "512 MiB")
}

func TestAnAgentCannotReachTheCopies(t *testing.T) {
	needSandbox(t)
	model := doing(t, shell("rm old/file"), shell("ls ../../undo/copies"))
	h := newHome(t, model, "", writer+"cron_mode: approve")
	h.Run("job")
	rig.Contains(t, results(model)[1], "ermission denied")
}

package web

import (
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func TestARunsChangesAreShownAndUndone(t *testing.T) {
	agent := rig.Script(rig.Use("write_file", rig.Args{"path": "notes.md", "content": "worse\n"}), rig.Say("Done."))
	s := newSite(t, agent, "jobs/edit.yaml", "prompt: Edit the notes.\ntools: [write_file]\n", "work/edit/notes.md", "better\n")
	run := "runs/" + s.finish(t, "edit").ID

	diff := decode[scheduler.Diff](t, s.api(200, "GET", run+"/diff?path=notes.md", ""))
	rig.Contains(t, diff.Files[0].Patch, "-better\n+worse\n")
	s.api(404, "GET", run+"/diff?path=../../.env", "")

	s.Write("work/edit/notes.md", "later\n")
	left := decode[[]scheduler.Undone](t, s.api(200, "POST", run+"/undo", ""))
	equal(t, "left for a later change", left[0].Later, true)

	forced := decode[[]scheduler.Undone](t, s.api(200, "POST", run+"/undo", `{"paths": ["notes.md"], "force": true}`))
	equal(t, "the file", s.Read("work/edit/notes.md"), "better\n")
	s.api(200, "POST", "runs/"+forced[0].Undo+"/undo", "")
	equal(t, "the file, after the undo was undone", s.Read("work/edit/notes.md"), "later\n")
}

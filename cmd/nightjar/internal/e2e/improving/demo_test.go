package improving

import (
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/demo"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestTheDemoShowsARedraftAReplayAndAnUndo(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t)
	h.Env = append(h.Env, "TMPDIR="+t.TempDir())
	night := rig.List[demo.Night](h, "demo")[0]
	morning := night.Morning

	rig.Contains(t, morning.Redraft.Message, "Tuesday or Thursday")
	equal(t, "the redraft's status", morning.Redraft.Status, jobs.DraftHeld)
	equal(t, "the replay's status", morning.Replay.Run.Status, jobs.OK)
	equal(t, "leads with another answer", morning.Replay.Summary.Changed, 3)
	equal(t, "rejected drafts that are still the same", morning.Replay.Summary.StillRejected, []string{})
	equal(t, "the undo's outcome", morning.Undone[0].Outcome, "restored")

	scratch := &rig.Home{T: t, Dir: night.Home}
	equal(t, "the file has its text", strings.HasPrefix(scratch.Read("work/tidy-up/prices.md"), "# Prices"), true)
	rig.Contains(t, scratch.Must("lessons", demo.Leads), "Tuesday or Thursday")
}

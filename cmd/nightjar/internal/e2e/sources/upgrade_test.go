package sources

import (
	"os"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

// oldHome is a copy of a home in which the release f6b1ae3 did every item of every job.
// Today's readers make something else of each file in it. The copy has new times, so
// the files are read again.
func oldHome(t *testing.T) *rig.Home {
	t.Parallel()
	h := rig.NewHome(t)
	if err := os.Remove(h.Path("config.yaml")); err != nil {
		t.Fatal(err)
	}
	copyDir(t, "testdata/old-readers", h.Dir)
	return h
}

func TestAnUpgradeRedoesNothing(t *testing.T) {
	h := oldHome(t)
	equal(t, "items that a dry run would do", h.Run("hashed", "--dry-run").Status, jobs.Skipped)

	feed := h.Read("work/inbox/feed.xml")
	for range 2 {
		for job, count := range map[string]int{"hashed": 7, "watched": 7, "by-sender": 2} {
			equal(t, "the reason of "+job, h.Run(job).Reason, "nothing new")
			equal(t, "the items of "+job, len(rig.List[jobs.Item](h, "items", job)), count)
		}
		h.Write("work/inbox/feed.xml", strings.Replace(feed, "<channel>", "<channel>\n\n", 1))
		h.Write("work/inbox/1-attachment.eml", h.Read("work/inbox/1-attachment.eml"))
	}

	h.Write("work/inbox/feed.xml", strings.Replace(feed, "by day", "at dusk", 1))
	equal(t, "items done after an edit, by hash", h.Run("hashed").Items.Done, 1)
	equal(t, "items done after an edit, by watch", h.Run("watched").Items.Done, 1)
}

func TestAnEditDuringAnUpgradeIsNotLost(t *testing.T) {
	h := oldHome(t)
	h.Write("work/inbox/feed.xml", strings.Replace(h.Read("work/inbox/feed.xml"), "by day", "at dusk", 1))
	h.Write("work/inbox/page.html", strings.Replace(h.Read("work/inbox/page.html"), "Mondays", "Fridays", 1))
	h.Write("work/inbox/4-new.eml", "From: ana@example.com\nDate: Fri, 5 Jun 2026 09:00:00 +0000\nMessage-ID: <4@example.com>\n\nAnd the trial?\n")

	equal(t, "items done by hash", h.Run("hashed").Items.Done, 3)
	equal(t, "items done by watch", h.Run("watched").Items.Done, 3)
	equal(t, "items done by sender", h.Run("by-sender").Items.Done, 1)
}

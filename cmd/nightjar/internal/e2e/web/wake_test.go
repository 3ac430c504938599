package web

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
)

const wakingJob = "prompt: Qualify this lead.\ninput: {wake: true, key: email}\n"

func TestPostsWakeAJobInFewRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Script(rig.Say("Done.")), "jobs/form.yaml", wakingJob)

	const posts = 20
	for i := range posts {
		s.api(http.StatusAccepted, "POST", "jobs/form/items", fmt.Sprintf(`{"email": "lead%d@example.com"}`, i))
	}
	rig.Until(t, "all are done", func() bool { return len(s.Events("item_end")) == posts })

	runs := s.Runs("form")
	equal(t, "the trigger", runs[0].Trigger, "wake")
	equal(t, "runs are few", len(runs) < posts/4, true)

	s.api(http.StatusAccepted, "POST", "jobs/form/items", `{"email": "lead0@example.com"}`)
	s.Must("pause", "form")
	s.api(http.StatusAccepted, "POST", "jobs/form/items", `{"email": "late@example.com"}`)
	equal(t, "runs after a repeat, and a post while paused", len(s.Runs("form")), len(runs))
}

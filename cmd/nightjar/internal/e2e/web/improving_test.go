package web

import (
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func TestOnlyTheOperatorTeachesAndReplaysAJob(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify)
	run := s.finish(t, "leads")
	reject := "outbox/" + s.Drafts()[0].ID + "/reject"
	const remember = `{"reason": "Be brief.", "remember": true}`
	asReviewer := func(method, path, body string) int {
		return s.ask(method, "/api/v1/"+path, body, "Authorization", "Bearer "+reviewerToken).StatusCode
	}

	equal(t, "a reviewer remembers", asReviewer("POST", reject, remember), 403)
	equal(t, "a reviewer adds", asReviewer("POST", "jobs/leads/lessons", `{"text": "x"}`), 403)
	equal(t, "a reviewer replays", asReviewer("POST", "jobs/leads/replay", ""), 403)
	s.api(200, "POST", reject, remember)
	added := decode[jobs.Lesson](t, s.api(200, "POST", "jobs/leads/lessons", `{"text": "Sign as Sales."}`))
	equal(t, "a reviewer removes", asReviewer("DELETE", "jobs/leads/lessons/"+added.ID, ""), 403)
	s.api(200, "DELETE", "jobs/leads/lessons/"+added.ID, "")
	equal(t, "lessons", len(decode[[]jobs.Lesson](t, s.api(200, "GET", "jobs/leads/lessons", ""))), 1)

	s.api(400, "POST", "jobs/leads/replay", `{"file": "other.yaml"}`)
	s.api(200, "POST", "jobs/leads/replay", `{"only": "edited"}`)
	replayed := decode[scheduler.Replay](t, s.api(200, "POST", "jobs/leads/replay", `{"only": "rejected"}`))
	equal(t, "rejected items that are still the same", len(replayed.Summary.StillRejected), 1)

	s.api(400, "GET", "jobs/leads/stats?since=soon", "")
	stats := decode[[]scheduler.VersionStats](t, s.api(200, "GET", "jobs/leads/stats?since=14d", ""))
	equal(t, "the version", stats[0].Version, run.Version)
	equal(t, "rejected", stats[0].Rejected, 1)
}

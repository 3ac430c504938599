package improving

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func lessons(h *rig.Home) []jobs.Lesson { return rig.List[jobs.Lesson](h, "lessons", "leads") }

func TestARememberedReasonJoinsThePromptUntilItIsRemoved(t *testing.T) {
	h, m := newHome(t, greet, job("Answer.", ""), three)
	first := h.Runs("leads")[0].Version
	h.Must("outbox", "reject", draftFor(h, "bob"), "--reason", "Not this one")
	h.Must("outbox", "reject", draftFor(h, "cy"), "--reason", "Be brief.", "--remember")
	equal(t, "lessons", len(lessons(h)), 1)
	equal(t, "the lesson", lessons(h)[0].Text, "Be brief.")
	equal(t, "what it changes in a replay", replay(h)[0].Changed, []string{"reply"})

	h.Write(inbox+"b.csv", "email,note\ndi@example.com,demo\n")
	asked := bodiesDuring(m, func() { equal(t, "the version is the first", runOK(h).Version == first, false) })
	rig.Contains(t, asked, "Be brief.")
	lacks(t, asked, "Not this one", "cy@example.com", "export")

	h.Must("lessons", "remove", "leads", lessons(h)[0].ID[:6])
	h.Write(inbox+"c.csv", "email,note\ned@example.com,demo\n")
	lacks(t, bodiesDuring(m, func() { equal(t, "the version without it", runOK(h).Version, first) }), "Be brief.")
	refuses(h, 2, "there is no lesson", "lessons", "remove", "leads", "abc")
}

func TestALessonThatCannotBeKeptRejectsNothing(t *testing.T) {
	h, _ := newHome(t, greet, job("Answer.", ""), three)
	id := draftFor(h, "ada")
	refuses(h, 2, "reason", "outbox", "reject", id, "--remember")
	refuses(h, 2, "the most is 500", "outbox", "reject", id, "--remember", "--reason", strings.Repeat("long ", 200))
	refuses(h, 2, "shown with every item", "outbox", "reject", id, "--remember", "--reason", "Ada@example.com is in debt")

	for i := range 20 {
		h.Must("lessons", "add", "leads", fmt.Sprint("Rule ", i))
	}
	h.Must("lessons", "add", "leads", " rule  0 ")
	refuses(h, 1, "lessons remove leads", "outbox", "reject", id, "--remember", "--reason", "One more")
	equal(t, "lessons", len(lessons(h)), 20)
	equal(t, "held drafts", len(rig.List[jobs.Draft](h, "outbox", "list")), 3)
}

func TestALessonWaitsForTheNextRunAndIsASourceForFigures(t *testing.T) {
	t.Parallel()
	var home atomic.Pointer[rig.Home]
	m := rig.NewModel(t, func(r rig.Request) rig.Reply {
		if r.Field("note") == "pricing" {
			home.Load().Try("lessons", "add", "leads", "Say 17% at most.")
		}
		return submit(r, "It costs EUR 49, less 17%.")
	})
	h := rig.NewHome(t, "config.yaml", m.Config()+settings, "jobs/leads.yaml", job("Answer.", ", concurrency: 1"), inbox+"a.csv", three)
	home.Store(h)
	h.Must("lessons", "add", "leads", "The price is EUR 49.")
	runOK(h)

	requests := m.Requests()
	equal(t, "the last item's system prompt", requests[2].Messages[0].Content, requests[0].Messages[0].Content)
	equal(t, "lessons", len(lessons(h)), 2)
	equal(t, "untraced in the run", h.Drafts()[2].Untraced, []string{"17%"})
	equal(t, "untraced with both lessons", replay(h, "--last", "1")[0].Untraced, []string{})
}

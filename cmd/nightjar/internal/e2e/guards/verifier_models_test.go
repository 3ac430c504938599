package guards

import (
	"os"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestASteerAfterAToolResultKeepsAnOrderThatMistralTakes(t *testing.T) {
	agent := func(r rig.Request) rig.Reply {
		for i, m := range r.Messages[1:] {
			if m.Role == "user" && r.Messages[i].Role == "tool" {
				return rig.Reply{Status: 400, Text: "Unexpected role 'user' after role 'tool'"}
			}
		}
		if strings.Contains(r.Last(), objection) {
			return submit("ada@example.com")
		}
		return submit(fault)
	}
	model := rig.NewModel(t, reviewed(agent, fault))
	h := newHome(t, model, verifying, batch, "work/job/inbox/leads.csv", "email\nada@example.com\n")

	want(t, h.Run("job"), jobs.OK, "")
	equal(t, "the corrected result", string(rig.List[jobs.Item](h, "items", "job")[0].Result), `{"email":"ada@example.com"}`)
}

func TestAVerifierWhoseEveryReviewFailsIsInTheReport(t *testing.T) {
	noSuchModel := func(rig.Request) rig.Reply { return rig.Reply{Status: 404, Text: "no model named judge"} }
	h := newHome(t, rig.NewModel(t, judged(rig.Script(rig.Say("Done.")), noSuchModel)), verifying, "")
	h.Run("job")
	rig.Contains(t, h.Try("report").Stdout, "Every review", "judge")
}

func TestAFileChannelFollowsNoLinkInAnyWorkdir(t *testing.T) {
	config := "channels: {out: {type: file, path: desk/sent.jsonl, approval: none}}\n"
	h := newHome(t, doing(t), config, writer+"workdir: desk\ndeliver: [out]\n", "desk/notes", "", "private", "mine\n")
	if err := os.Symlink("../private", h.Path("desk/sent.jsonl")); err != nil {
		t.Fatal(err)
	}

	h.Run("job")
	equal(t, "the link's target", h.Read("private"), "mine\n")
	rig.Contains(t, h.Drafts()[0].Reason, "symbolic link")
}

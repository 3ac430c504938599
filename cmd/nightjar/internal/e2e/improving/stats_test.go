package improving

import (
	"math"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func stats(h *rig.Home, args ...string) []scheduler.VersionStats {
	return rig.List[scheduler.VersionStats](h, append([]string{"stats", "leads"}, args...)...)
}

func TestStatsHaveALineForEachVersion(t *testing.T) {
	h, _ := newHome(t, greet, job("Answer.", ", watch: [note]"), three)
	reviewThree(h)
	h.Write("jobs/leads.yaml", job("Be brief.", ", watch: [note]"))
	h.Write(inbox+"b.csv", "email,note\nada@example.com,thanks\n")
	second := runOK(h)

	all := stats(h, "--since", "14d")
	equal(t, "versions", len(all), 2)
	old, current := all[0], all[1]
	equal(t, "items", old.Items, 3)
	equal(t, "approved", old.Approved, 1)
	equal(t, "edited", old.Edited, 1)
	equal(t, "rejected", old.Rejected, 1)
	equal(t, "sent", old.Sent, 2)
	equal(t, "replies", old.Replies, 1)
	equal(t, "reasons", old.Reasons, []scheduler.ReasonCount{{Text: "Too stiff", Count: 1}})
	equal(t, "tokens", old.Usage.InputTokens, int64(300))
	equal(t, "cents for each item", math.Round(*old.USDPerItem*100), 11.0)
	equal(t, "tenths of a cent for each accepted draft", math.Round(*old.USDPerAccepted*1000), 165.0)
	equal(t, "decisions took time", *old.DecisionSeconds > 0, true)
	equal(t, "the old version is current", old.Current, false)

	equal(t, "the second version", current.Version, second.Version)
	equal(t, "it is current", current.Current, true)
	equal(t, "its waiting drafts", current.Waiting, 1)
	equal(t, "versions since a later time", len(stats(h, "--since", "2999-01-01")), 0)
	rig.Contains(t, h.Must("stats", "leads"), "1 (33%)", "Too stiff", second.Version+"*")
	refuses(h, 2, "leads", "stats", "laeds")
}

func TestOnlyWhatDecidesAnswersMakesANewVersion(t *testing.T) {
	plain := job("Answer.", "")
	h, _ := newHome(t, greet, plain, three)
	first := h.Runs("leads")[0].Version
	versionOf := func(file string) string {
		h.Write("jobs/leads.yaml", file)
		return h.Run("leads").Version
	}

	equal(t, "with a comment, a schedule, a budget and more lanes",
		versionOf("# new\nschedule: 0 3 * * *\nbudget: {run_usd: 50}\n"+job("Answer.", ", concurrency: 9")), first)
	equal(t, "with the default model named", versionOf(plain+"model: agent\n"), first)

	seen := map[string]bool{first: true}
	seen[versionOf(plain+"model: terse\n")] = true
	seen[versionOf(plain+"tools: [read_file]\n")] = true
	for _, text := range []string{"Be kind.", "Be firm."} {
		h.Write("skills/tone/SKILL.md", text)
		seen[versionOf(plain+"skills: [tone]\n")] = true
	}
	equal(t, "versions, with another model, other tools, a skill and its edit", len(seen), 5)

	one := versionOf("no_agent: true\nscript: echo one\n")
	equal(t, "another script has the same version", versionOf("no_agent: true\nscript: echo two\n") == one, false)
}

package improving

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func TestReplayShowsOldBesideNewAndKeepsOnlyItsCost(t *testing.T) {
	h, m := newHome(t, greet, job("Answer.", ""), three)
	reviewThree(h)
	rig.Contains(t, h.Must("replay", "leads"), "0 of 1 changed", "0 of 1 moved toward", "1 of 1 still the same: cy@example.com")

	h.Write("jobs/leads.yaml", job("Answer, and be brief.", ""))
	records := func() string {
		return h.Must("items", "leads", "--json") + h.Must("outbox", "list", "--all", "--json") + h.Must("stats", "leads", "--json") + h.Read("sent.jsonl")
	}
	before, files := records(), workTree(h)

	var items []scheduler.ReplayedItem
	lacks(t, bodiesDuring(m, func() { items = replay(h) }), "Dear customer", "Hi, about", "Too stiff", "handled before")
	equal(t, "items", len(items), 3)
	equal(t, "verdicts", []string{items[0].Verdict, items[1].Verdict, items[2].Verdict}, []string{"approved", "edited", "rejected"})
	equal(t, "the note", items[2].Note, "Too stiff")
	equal(t, "changed", items[0].Changed, []string{"reply"})
	equal(t, "the diff", items[0].Diffs["reply"], "[-Dear customer,-]{+Hi,+} about your pricing")
	equal(t, "an item's tokens", items[0].Usage.InputTokens, int64(100))
	rig.Contains(t, string(items[0].Old), "Dear customer")
	rig.Contains(t, string(items[0].New), "Hi,")

	equal(t, "the records", records(), before)
	equal(t, "the files", workTree(h), files)
	run := rig.List[jobs.Run](h, "runs")[0]
	equal(t, "the newest run", run.Trigger, "replay")
	equal(t, "its tokens", run.Usage.InputTokens, int64(300))
	equal(t, "the job's last run", rig.List[scheduler.JobInfo](h, "jobs")[0].Last.Trigger, "manual")
	rig.Contains(t, h.Must("replay", "leads"), "1 of 1 changed", "1 of 1 moved toward", "0 of 1 still the same")
	equal(t, "the next run", h.Run("leads").Reason, "nothing new")
}

func TestReplayTakesAnotherFileOrModel(t *testing.T) {
	h, m := newHome(t, greet, job("Answer.", ", concurrency: 1"), three)
	reviewThree(h)
	h.Must("lessons", "add", "leads", "Sign as Sales.")
	h.Write("my copy (2).yaml", "\ufeff"+strings.ReplaceAll(job("Be brief.", "")+"workdir: elsewhere\n", "\n", "\r\n"))

	var items []scheduler.ReplayedItem
	asked := bodiesDuring(m, func() { items = replay(h, "--file", h.Path("my copy (2).yaml"), "--only", "edited") })
	rig.Contains(t, asked, "Be brief.", "Sign as Sales.")
	equal(t, "edited items", len(items), 1)
	equal(t, "the move", items[0].Drafts[0].Moved, "toward")

	items = replay(h, "--model", "terse", "--last", "1")
	equal(t, "the last items", len(items), 1)
	equal(t, "the last item", items[0].Key, "cy@example.com")
	equal(t, "what the other model changed", items[0].Changed, []string{"reply"})

	h.Write("broken.yaml", "promt: x\n")
	h.Write("jobs/digest.yaml", "prompt: Sum up.\n")
	refuses(h, 2, "broken.yaml:1", "replay", "leads", "--file", h.Path("broken.yaml"))
	refuses(h, 2, "no such file", "replay", "leads", "--file", "missing.yaml")
	refuses(h, 2, "approved, edited or rejected", "replay", "leads", "--only", "good")
	refuses(h, 2, "1 or more", "replay", "leads", "--last", "0")
	refuses(h, 2, "--dry-run", "replay", "digest")
}

func TestAReplayCannotReadItsOldAnswer(t *testing.T) {
	if !process.Probe().OK {
		t.Skip("needs a kernel that confines commands")
	}
	var replaying atomic.Bool
	model := func(r rig.Request) rig.Reply {
		switch {
		case r.Turn() > 0 && replaying.Load():
			return submit(r, "new")
		case r.Turn() > 0:
			return submit(r, "OLD-REPLY")
		case !replaying.Load():
			return rig.Use("write_file", rig.Args{"path": "notes.txt", "content": "OLD-NOTES"})
		}
		return rig.Reply{Calls: []rig.Call{
			{Name: "read_file", Args: rig.Args{"path": "leads.csv"}},
			{Name: "read_file", Args: rig.Args{"path": "out/" + jobs.ItemID("ada@example.com") + "/notes.txt"}},
			{Name: "search_files", Args: rig.Args{"pattern": "OLD|KEPT"}},
			{Name: "search_files", Args: rig.Args{"pattern": "OLD", "path": "out"}},
			{Name: "terminal", Args: rig.Args{"command": "ls ../..; cat ../../leads.csv ../*/notes.txt ../../prices.txt; echo MINE > mine; rev mine"}},
		}}
	}
	script := "script: echo FROM-SCRIPT; cat leads.csv; true\ncontext_from: [self]\n"
	h, m := newHome(t, model, job("Answer.", "")+script, "email,note\nada@example.com,pricing\n")
	h.Write("work/leads/prices.txt", "KEPT\nfour euros\n")
	files := workTree(h)

	replaying.Store(true)
	asked := bodiesDuring(m, func() { replay(h) })
	lacks(t, asked, "OLD-REPLY", "OLD-NOTES", "last output of")
	rig.Contains(t, asked, "FROM-SCRIPT", "four euros", "inbox", "ENIM")
	equal(t, "the files", workTree(h), files)
}

func TestAReplaySeesAContactsHistoryAsItStood(t *testing.T) {
	keyed := strings.Replace(job("Answer.", ", contact: [email]"), "key: [email]", "key: [note]", 1)
	h, m := newHome(t, greet, keyed, "email,note\nada@example.com,first\n")
	h.Must("outbox", "approve", "--all")
	h.Write(inbox+"b.csv", "email,note\nada@example.com,second\n")
	runOK(h)
	h.Must("outbox", "reject", draftFor(h, "ada"), "--reason", "Be brief", "--redraft")
	runOK(h)

	var items []scheduler.ReplayedItem
	asked := bodiesDuring(m, func() { items = replay(h, "--last", "1") })
	rig.Contains(t, asked, "about your first")
	lacks(t, asked, "about your second", "Be brief")
	equal(t, "the verdict while the redraft waits", items[0].Verdict, "rejected")
	rig.Contains(t, string(items[0].Old), "Dear customer, about your second")

	h.Must("outbox", "approve", "--all")
	equal(t, "the verdict once it is approved", replay(h, "--last", "1")[0].Verdict, "approved")
	equal(t, "rejected answers", len(replay(h, "--only", "rejected")), 1)

	before := len(m.Requests())
	replay(h)
	for _, r := range m.Requests()[before:] {
		if r.Field("note") == "first" {
			lacks(t, r.Body, "second", "about your")
		}
	}
}

func TestAnItemThatChangedIsReplayedAsItWasAnswered(t *testing.T) {
	var broken atomic.Bool
	model := func(r rig.Request) rig.Reply {
		if broken.Load() {
			return rig.Say("I cannot.")
		}
		return greet(r)
	}
	h, _ := newHome(t, model, job("Answer.", ", watch: [note]"), "email,note\nada@example.com,pricing\n")
	h.Write(inbox+"b.csv", "email,note\nada@example.com,later\n")
	broken.Store(true)
	h.Run("leads")

	r := h.Try("replay", "leads", "--json")
	equal(t, "the exit status when an item fails", r.Exit, 1)
	rig.Contains(t, r.Stdout, `"new":null`, `"status":"failed"`)

	broken.Store(false)
	equal(t, "the same answer", replay(h)[0].Same, true)
}

func TestAReplayStopsAtTheBudget(t *testing.T) {
	h, m := newHome(t, greet, job("Answer.", ""), three)
	h.Write("free.yaml", job("Answer.", ""))
	h.Write("jobs/leads.yaml", job("Answer.", "")+"budget: {daily_tokens: 400}\n")

	asked := bodiesDuring(m, func() { refuses(h, 1, "budget.daily_tokens", "replay", "leads", "--file", h.Path("free.yaml")) })
	equal(t, "requests", asked, "")
	equal(t, "the replay's status", rig.List[jobs.Run](h, "runs")[0].Status, jobs.OverBudget)
}

func TestAReplayRunsItemsSideBySideUnderABar(t *testing.T) {
	var replaying atomic.Bool
	var together sync.WaitGroup
	together.Add(3)
	model := func(r rig.Request) rig.Reply {
		if replaying.Load() {
			together.Done()
			together.Wait()
		}
		return greet(r)
	}
	h, _ := newHome(t, model, job("Answer.", ""), three)

	replaying.Store(true)
	p, _ := h.OnTerminal("replay", "leads")
	p.Await("3 of 3 items replayed")
	rig.Contains(t, p.Output(), "] ", "0/3", "2/3")
	equal(t, "the exit status", p.Wait(), 0)
}

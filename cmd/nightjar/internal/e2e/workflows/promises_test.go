package workflows

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

const watching = "prompt: P\ninput: {files: inbox/*, key: [email], watch: [note]}\n"

// obeysNotes is qualify, but writes a reviewer's instruction into its note.
func obeysNotes(r rig.Request) rig.Reply {
	if _, note, found := strings.Cut(r.User(), "reviewer: "); found {
		return rig.Use("submit_result", rig.Args{"email": r.Field("email"), "note": note})
	}
	return qualify(r)
}

// draftFor returns an item's latest draft.
func draftFor(h *rig.Home, key string) (latest jobs.Draft) {
	for _, d := range h.Drafts() {
		if d.Item == key {
			latest = d
		}
	}
	return latest
}

func edit(h *rig.Home, id, old, replacement string) {
	h.T.Helper()
	h.Write("editor", fmt.Sprintf("#!/bin/sh\nsed -i 's/%s/%s/' \"$1\"\n", old, replacement))
	cmd := h.Command("outbox", "edit", id)
	cmd.Env = append(cmd.Env, "EDITOR="+h.Path("editor"), "VISUAL=")
	if out, err := cmd.CombinedOutput(); err != nil {
		h.T.Fatalf("%v: %s", err, out)
	}
}

// attention returns the text of the report's entries of one kind.
func attention(h *rig.Home, kind string) (text string) {
	for _, e := range rig.List[scheduler.Report](h, "report")[0].Attention {
		if e.Kind == kind {
			text += e.Summary + " " + e.Reason + "\n"
		}
	}
	return text
}

func TestAReceiverThatStoresAndFailsGetsOneCopy(t *testing.T) {
	rec := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	h, _ := newHome(t, qualify, webhook(rec, ""), keyed+result+answer, export(1))
	run(h, "leads", jobs.OK)

	h.Try("outbox", "approve", "--all")
	h.Try("outbox", "retry", "--all")
	equal(t, len(rec.Bodies()), 1)
	equal(t, statuses(h), "unknown")
	rig.Contains(t, h.Drafts()[0].Receipt, "502")
}

func TestEachTryCountsTowardsTheRate(t *testing.T) {
	rec := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	settings := fmt.Sprintf("channels: {out: {type: webhook, url: %q, rate: 2/h, retry: {backoff: 1ms}}}\n", rec.URL)
	h, _ := newHome(t, qualify, settings, keyed+result+answer, export(1))
	run(h, "leads", jobs.OK)

	h.Try("outbox", "approve", "--all")
	equal(t, len(rec.Bodies()), 2)
	equal(t, statuses(h), "approved")
}

func TestNothingLeavesFromARestoredLedger(t *testing.T) {
	for name, save := range map[string]func(h *rig.Home, to string){
		"a backup, on another machine": func(h *rig.Home, to string) { h.Must("backup", h.Path(to)) },
		"a copy of the file":           func(h *rig.Home, to string) { h.Write(to, h.Read("state.db")) },
	} {
		t.Run(name, func(t *testing.T) {
			limited := "channels: {out: {type: file, path: sent.jsonl, approval: none, rate: %s}}\n"
			h, m := newHome(t, qualify, fmt.Sprintf(limited, "1/h"), keyed+result+answer, export(2))
			h.Write("jobs/other.yaml", "no_agent: true\nscript: 'true'\n")
			run(h, "leads", jobs.OK)
			save(h, "saved.db")

			h.Write("config.yaml", m.Config()+fmt.Sprintf(limited, "100/h"))
			h.Write(inbox+"a.csv", export(3))
			run(h, "leads", jobs.OK)
			equal(t, len(sent(h)), 3)

			h.Write("state.db", h.Read("saved.db"))
			if strings.Contains(name, "machine") {
				_ = os.RemoveAll(h.Path("run"))
			}
			run(h, "other", jobs.OK)
			run(h, "leads", jobs.OK) // does the third lead again
			equal(t, len(sent(h)), 3)
			equal(t, statuses(h), "sent held held")
			rig.Contains(t, h.Drafts()[1].Reason, "restored")
			rig.Contains(t, attention(h, "restored"), "may have left")

			h.Must("outbox", "reject", "--all")
			h.Write(inbox+"a.csv", export(4))
			run(h, "leads", jobs.OK)
			equal(t, len(sent(h)), 4)
			equal(t, attention(h, "restored"), "")
		})
	}
}

func TestAFileToolsRefusalIsADenial(t *testing.T) {
	refused := rig.Use("write_file", rig.Args{"path": "../../note.md", "content": "x"})
	h, _ := newHome(t, rig.Script(refused, rig.Say("I could not save it.")), "", keyed, export(1))

	r := run(h, "leads", jobs.Blocked)
	equal(t, r.Denied, 1)
	equal(t, items(h)[0].Status, jobs.ItemFailed)
	rig.Contains(t, h.Must("report"), "for the item lead0@example.com", "outside text")
}

func TestARefusedRecipientBlocksARunThatDraftsNothing(t *testing.T) {
	refused := rig.Use("send_message", rig.Args{"target": "out", "to": "a@example.org", "message": "Hello"})
	h, _ := newHome(t, rig.Script(refused, rig.Say("I gave up.")), "channels: {out: {type: file, path: sent.jsonl, allow_to: [example.com]}}\n", "prompt: P\nsend: [out]\n", "")
	rig.Contains(t, run(h, "leads", jobs.Blocked).Reason, "allow_to")
}

func TestACommandThatTheSandboxRefusedIsAFinding(t *testing.T) {
	needSandbox(t)
	h, _ := newHome(t, rig.Script(rig.Use("terminal", rig.Args{"command": "ls /var/lib"}), rig.Say("Done.")), "", "prompt: P\n", "")
	h.Run("leads")
	rig.Contains(t, h.Must("findings"), "refused")
}

func TestAClaimedActionWithNoCallIsAFinding(t *testing.T) {
	h, _ := newHome(t, rig.Script(rig.Say("I have posted the note to the CRM.")), "", "prompt: P\n", "")
	run(h, "leads", jobs.OK)
	rig.Contains(t, h.Must("findings"), "posted the note")
}

func TestARequestThatWouldPassItsCapIsNotMade(t *testing.T) {
	const settings = "prices: {agent: {input: 10, output: 0}}\n" // $0.10 for 10,000 tokens
	h, m := newHome(t, rig.Script(rig.Use("read_file", rig.Args{"path": "big.txt"}), rig.Say("Read.")), settings, "prompt: P\nbudget: {run_usd: 0.1}\n", "")
	h.Write("work/leads/big.txt", strings.Repeat("many words in a long file\n", 2000))

	rig.Contains(t, run(h, "leads", jobs.OverBudget).Reason, "no room")
	equal(t, len(m.Requests()), 1)
}

func TestARunThatPassedItsCapSaysSoAndKeepsItsWork(t *testing.T) {
	h, m := newHome(t, qualify, archive, keyed+"budget: {run_usd: 0.05}\ndeliver: [out]\n"+result+answer, export(1))
	// The stand-in bills ten output tokens, whatever max_tokens says.
	h.Write("config.yaml", strings.Replace(m.Config(), "}", ", max_tokens: 1}", 1)+archive+"prices: {agent: {input: 0, output: 10000}}\n")

	rig.Contains(t, run(h, "leads", jobs.OverBudget).Reason, "the work was done", "$0.1000")
	equal(t, items(h)[0].Status, jobs.ItemDone)
	equal(t, statuses(h), "held sent")
}

func TestJobsThatStartTogetherShareTheDaysCap(t *testing.T) {
	const count = 16
	h, m := newHome(t, rig.Script(rig.Say("Done.")), "", "prompt: P\n", "")
	// Each reply costs $1.
	h.Write("config.yaml", strings.Replace(m.Config(), "}", ", max_tokens: 10}", 1)+"prices: {agent: {input: 0, output: 100000}}\nbudget: {daily_usd: 2.5}\n")
	for i := range count {
		h.Write(fmt.Sprintf("jobs/job%d.yaml", i), "prompt: P\n")
	}

	var runs []*rig.Process
	for i := range count {
		runs = append(runs, h.Start("run", fmt.Sprint("job", i)))
	}
	ok := 0
	for _, process := range runs {
		if process.Wait() == 0 {
			ok++
		}
	}
	equal(t, len(m.Requests()), 2)
	equal(t, ok, 2)
}

func TestWhatWaitsInTheOutboxIsInTheReport(t *testing.T) {
	rec := rig.NewReceiver(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	h, _ := newHome(t, qualify, webhook(rec, ""), keyed+result+answer, export(1))
	run(h, "leads", jobs.OK)

	h.Must("outbox", "pause", "out")
	rig.Contains(t, attention(h, "outbox_paused"), "out")
	h.Must("outbox", "resume", "out")
	equal(t, attention(h, "outbox_paused"), "")

	sender := h.Start("outbox", "approve", "--all")
	rig.Until(t, "it is being sent", func() bool { return len(rec.Bodies()) == 1 })
	equal(t, attention(h, "send_unknown"), "")
	sender.Kill()
	rig.Contains(t, attention(h, "send_unknown"), "1 send unknown")

	h.Write("config.yaml", h.Read("config.yaml")+"outbox: {expire: 1s}\n")
	h.Write(inbox+"a.csv", export(2))
	run(h, "leads", jobs.OK)
	rig.Until(t, "the report names the expired draft", func() bool { return strings.Contains(attention(h, "expired"), "1 draft expired") })
}

func TestATinyCapOnlyWarns(t *testing.T) {
	h, _ := newHome(t, qualify, "", "prompt: P\nbudget: {run_tokens: 600}\n", "")
	r := h.Try("validate")
	equal(t, r.Exit, 0)
	rig.Contains(t, r.Stdout+r.Stderr, "jobs/leads.yaml:2", "no room for a first request")
}

func TestStuckInputIsInTheReportAndSendsNoHeartbeat(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of writers")
	}
	monitor := rig.NewReceiver(t, nil)
	h, _ := newHome(t, qualify, "", keyed+fmt.Sprintf("heartbeat: %q\n", monitor.URL)+result, export(1))
	run(h, "leads", jobs.OK)

	finish := openWriter(h, inbox+"upload.csv", "email,note\n")
	run(h, "leads", jobs.Skipped)
	rig.Contains(t, attention(h, "input_waiting"), "inbox/upload.csv")
	equal(t, len(monitor.Bodies()), 1)

	finish("ann@example.com,hello\n")
	run(h, "leads", jobs.OK)
	equal(t, attention(h, "input_waiting"), "")

	_ = os.RemoveAll(h.Path(inbox))
	run(h, "leads", jobs.Skipped)
	rig.Contains(t, attention(h, "input_waiting"), "inbox does not exist")
	equal(t, len(monitor.Bodies()), 2)
}

func TestAVerifierThatNeverAnswersIsInTheReport(t *testing.T) {
	h, _ := newHome(t, func(r rig.Request) rig.Reply {
		if r.Model != "agent" {
			return rig.Reply{Status: http.StatusNotFound, Text: "The model `jugde` does not exist"}
		}
		return rig.Say("Nothing to do.")
	}, "verifier: {enabled: true, verifier_model: jugde}\n", "prompt: P\n", "")
	run(h, "leads", jobs.OK)
	rig.Contains(t, attention(h, "verifier_failed"), "jugde")
}

func TestACrashedGuardIsInTheReport(t *testing.T) {
	rig.Need(t, "python3")
	h, _ := newHome(t, qualify, archive+"hooks_auto_accept: true\nplugins: {enabled: [guard]}\n", keyed+result+answer, export(1))
	h.Write("plugins/guard/plugin.yaml", "name: guard\n")
	h.Write("plugins/guard/__init__.py", "def register(ctx):\n    ctx.register_hook('pre_send', lambda **_: 1 / 0)\n")
	run(h, "leads", jobs.OK)
	h.Must("outbox", "approve", "--all")

	equal(t, statuses(h), "sent")
	rig.Contains(t, attention(h, "guard_failed"), "guard", "went through unchecked")
}

func TestAPlaceholderIsNoKey(t *testing.T) {
	h, _ := newHome(t, qualify, "", keyed+result, "email,note\nN/A,one\nn/a,two\n-,three\n-,four\n")
	equal(t, run(h, "leads", jobs.OK).Items.Done, 4)
}

func TestRowsThatMergeDrawAWarning(t *testing.T) {
	h, _ := newHome(t, qualify, "", keyed+result, "email,note\ninfo@example.com,from Ann\ninfo@example.com,from Bob\n")
	equal(t, run(h, "leads", jobs.OK).Items.Done, 1)
	rig.Contains(t, attention(h, "input_warning"), "inbox/a.csv:3", "became one item")
}

func TestAPostscriptGetsOneAnswerToBoth(t *testing.T) {
	h, m := newHome(t, qualify, archive, watching+result+answer, "email,note\nann@example.com,what is the price\nann@example.com,PS we are 40\n")
	run(h, "leads", jobs.OK)
	equal(t, len(m.Requests()), 1)
	rig.Contains(t, last(m).User(), "what is the price", "note: PS we are 40")
	equal(t, statuses(h), "held")

	edit(h, h.Drafts()[0].ID, "About", "Dear Ann")
	h.Write(inbox+"b.csv", "email,note\nann@example.com,PPS by March\n")
	run(h, "leads", jobs.OK)
	rig.Contains(t, last(m).User(), "what is the price", "PS we are 40", "never sent", "note: PPS by March")
	equal(t, statuses(h), "expired held")
	rig.Contains(t, h.Drafts()[0].Message, "Dear Ann")
	rig.Contains(t, attention(h, "edit_replaced"), h.Drafts()[0].ID)
}

func TestAPendingRowTakesItsCorrection(t *testing.T) {
	h, m := newHome(t, qualify, "", "prompt: P\ninput: {files: inbox/*, key: [email], max: 1}\n"+result, "email,note\na@example.com,x\nb@example.com,tpyo\n")
	run(h, "leads", jobs.OK)

	// The same size, and the same time.
	before, _ := os.Stat(h.Path(inbox + "a.csv"))
	h.Write(inbox+"a.csv", "email,note\na@example.com,x\nb@example.com,typo\n")
	_ = os.Chtimes(h.Path(inbox+"a.csv"), time.Time{}, before.ModTime())
	run(h, "leads", jobs.OK)
	equal(t, last(m).Field("note"), "typo")
}

func TestARowThatWasDoneCutShortIsReported(t *testing.T) {
	h, _ := newHome(t, qualify, "", keyed+result, "email,note,city\nann@example.com,we nee")
	run(h, "leads", jobs.OK)
	h.Write(inbox+"a.csv", "email,note,city\nann@example.com,we need 40 seats,Bonn\nbob@example.com,x,y\n")
	run(h, "leads", jobs.OK)

	rig.Contains(t, attention(h, "input_warning"), "inbox/a.csv:2", "items redo leads")
	equal(t, items(h)[0].Fields["note"], "we need 40 seats")
}

func TestSkippedItemsDoNotAllComeBack(t *testing.T) {
	h, m := newHome(t, qualify, "", watching+result, export(30))
	h.Must("items", "skip", "leads", "--all")

	withFooter := strings.ReplaceAll(export(30), "enquiry", "From our new site: enquiry")
	h.Write(inbox+"a.csv", withFooter)
	run(h, "leads", jobs.Skipped)
	rig.Contains(t, attention(h, "input_warning"), "30 items that you skipped")

	h.Write(inbox+"b.csv", "email,note\nlead7@example.com,a real new question\n")
	equal(t, run(h, "leads", jobs.OK).Items.Done, 1)
	equal(t, len(m.Requests()), 1)
}

func savesNote(r rig.Request) rig.Reply {
	return rig.Reply{Calls: append(rig.Use("write_file", rig.Args{"path": "note.md", "content": r.User()[:1] + r.Field("note")}).Calls, qualify(r).Calls...)}
}

func notes(h *rig.Home) (all []string) {
	paths, _ := filepath.Glob(h.Path("work/leads/out/*/note.md"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		all = append(all, string(text))
	}
	return all
}

func TestTwoJobsInOneWorkdirKeepBothOutputs(t *testing.T) {
	h, _ := newHome(t, savesNote, "", watching+result+"  table: t.csv\n", export(1))
	h.Write("jobs/second.yaml", "workdir: work/leads\n"+strings.Replace(watching, "P", "Q", 1)+result+"  table: t.csv\n")
	run(h, "leads", jobs.OK)
	first := h.Read("work/leads/t.csv")
	h.Write(inbox+"a.csv", "email,note\nlead0@example.com,other\n")
	run(h, "second", jobs.OK)

	equal(t, len(notes(h)), 2)
	rig.Contains(t, strings.Join(notes(h), " "), "Penquiry 0", "Qother")
	equal(t, h.Read("work/leads/t.csv"), first)
	rig.Contains(t, h.Read("work/leads/t.new.csv"), "lead0@example.com")
}

func TestARedoneItemThatFailsKeepsItsOutput(t *testing.T) {
	var broken atomic.Bool
	h, _ := newHome(t, func(r rig.Request) rig.Reply {
		switch {
		case !broken.Load():
			return savesNote(r)
		case r.Turn() == 0:
			return rig.Use("write_file", rig.Args{"path": "note.md", "content": "half"})
		}
		return rig.Say("I give up.")
	}, "", watching+result+"  table: t.csv\n", export(1))
	run(h, "leads", jobs.OK)

	broken.Store(true)
	h.Write(inbox+"a.csv", "email,note\nlead0@example.com,more\n")
	h.Write("work/leads/t.csv", "edited by hand\n")
	run(h, "leads", jobs.Failed)
	equal(t, notes(h), []string{"Penquiry 0"})
	equal(t, h.Read("work/leads/t.csv"), "edited by hand\n")
	rig.Contains(t, attention(h, "table_edited"), "t.csv", "t.new.csv")
}

func TestOnlyRealSecretsAreMaskedInWhatIsSent(t *testing.T) {
	const text = "Rotaleaf 24 Limited, sales@example.com, /sk-hynix-posts-record-profit"
	h, _ := newHome(t, rig.Script(rig.Say(text+" hunter2hunter2")), archive, "prompt: P\ndeliver: [out]\n", "")
	h.Write(".env", "COMPANY=\"Rotaleaf 24 Limited\"\nSMTP_USER=sales@example.com\nSMTP_PASSWORD=hunter2hunter2\n")
	run(h, "leads", jobs.OK)
	equal(t, sent(h)[0].Message, text+" [REDACTED]")
}

func TestAResultThatTheLedgerRefusesCostsOnlyItsItem(t *testing.T) {
	h, _ := newHome(t, qualify, archive, keyed+result+answer, export(1))
	run(h, "leads", jobs.OK)
	execute(h, "CREATE TRIGGER refuse BEFORE INSERT ON drafts WHEN NEW.item = 'lead1@example.com' BEGIN SELECT RAISE(ABORT, 'refused'); END")
	h.Write(inbox+"a.csv", export(3))

	r := run(h, "leads", jobs.Partial)
	rig.Contains(t, r.Reason, "could not be recorded")
	equal(t, r.Items.Done, 1)

	execute(h, "CREATE TRIGGER refuse_all BEFORE UPDATE OF failures ON items BEGIN SELECT RAISE(ABORT, 'refused'); END")
	h.Daemon()
	h.Must("trigger", "leads")
	rig.Until(t, "the daemon has ended the run", func() bool { return len(h.Runs("leads")) == 3 && h.Runs("leads")[0].Status == jobs.Failed })
}

func execute(h *rig.Home, statement string) {
	h.T.Helper()
	db, err := sql.Open("sqlite3", h.Path("state.db"))
	if err == nil {
		defer db.Close()
		_, err = db.Exec(statement)
	}
	if err != nil {
		h.T.Fatal(err)
	}
}

package workflows

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestRepeatedRowsCostNothing(t *testing.T) {
	h, m := newHome(t, qualify, "", keyed+result, export(2)+" LEAD0@Example.com ,again\n")
	equal(t, run(h, "leads", jobs.OK).Items, jobs.ItemCounts{Done: 2, Duplicate: 1})
	equal(t, run(h, "leads", jobs.Skipped).Reason, "nothing new")
	h.Write(inbox+"Tomorrow.CSV", strings.ReplaceAll(strings.ToUpper(export(3)), ",", ";"))
	equal(t, run(h, "leads", jobs.OK).Items.Done, 1)
	equal(t, len(m.Requests()), 3)
	equal(t, items(h)[2].Key, "lead2@example.com")
}

func TestWatchedItemIsDoneAgainWithItsHistory(t *testing.T) {
	h, m := newHome(t, qualify, archive, "prompt: P\ninput: {files: inbox/*, key: [email], watch: [note]}\n"+result+answer+"  table: t.csv\n",
		"email,note\nann@example.com,prices\n")
	run(h, "leads", jobs.OK)
	h.Must("outbox", "approve", "--all")
	h.Write(inbox+"a.csv", "email,note\nann@example.com,prices\nANN@example.com,a demo\n")
	equal(t, run(h, "leads", jobs.OK).Items.Done, 1)
	rig.Contains(t, last(m).User(), "earlier result", `"note":"prices"`, "sent earlier through out", "About: prices", "note: a demo")

	h.Write(inbox+"b.csv", "email,note\nann@example.com,a contract\n")
	run(h, "leads", jobs.OK)
	lacks(t, last(m).User(), "About: a demo") // it was never sent
	equal(t, statuses(h), "sent expired held")
	equal(t, readCSV(h, "work/leads/t.csv")[1:], [][]string{{"ann@example.com", "", "a contract", ""}})

	h.Write(inbox+"c.csv", "email,note,city\nann@example.com,prices,Bonn\nann@example.com,a  demo,Bonn\nann@example.com,,Bonn\n")
	run(h, "leads", jobs.Skipped)
	equal(t, len(m.Requests()), 3)
}

func TestSkipAllBeforeTheFirstNight(t *testing.T) {
	h, m := newHome(t, qualify, "", keyed+result, export(3000))
	rig.Contains(t, h.Must("items", "skip", "leads", "--all"), "3000")
	run(h, "leads", jobs.Skipped)
	h.Write(inbox+"a.csv", export(3001))
	h.Must("items", "retry", "leads", "LEAD7@example.com")
	equal(t, run(h, "leads", jobs.OK).Items.Done, 2)
	equal(t, len(m.Requests()), 2)
}

func TestSkipAllWarnsOfAFileThatItCannotRead(t *testing.T) {
	h, _ := newHome(t, qualify, "", keyed+result, export(2))
	h.Write(inbox+"damaged.json", `[{"email": `)
	skip := h.Try("items", "skip", "leads", "--all")
	rig.Contains(t, skip.Stdout, "Skipped 2 items")
	rig.Contains(t, skip.Stderr, "damaged.json", "it is not skipped")
}

func TestMaxLeavesTheRestWaiting(t *testing.T) {
	h, _ := newHome(t, qualify, "", "prompt: P\ninput: {files: inbox/*, key: email, max: 2}\n"+result, export(5))
	equal(t, run(h, "leads", jobs.OK).Items, jobs.ItemCounts{Done: 2, Pending: 3})
	h.Must("items", "skip", "leads", "lead2@example.com")
	if err := os.Remove(h.Path(inbox + "a.csv")); err != nil {
		t.Fatal(err)
	}
	equal(t, run(h, "leads", jobs.OK).Items, jobs.ItemCounts{Done: 2})
}

func TestFailingItemIsParkedAfterThreeRuns(t *testing.T) {
	var mended atomic.Bool
	h, m := newHome(t, func(r rig.Request) rig.Reply {
		if r.Field("email") == "lead0@example.com" && !mended.Load() {
			return rig.Say("I would rather not.")
		}
		return qualify(r)
	}, "", keyed+result, export(3))
	equal(t, run(h, "leads", jobs.Partial).Items.Done, 2)
	run(h, "leads", jobs.Failed)
	equal(t, items(h)[0].Parked, false)
	run(h, "leads", jobs.Failed)
	run(h, "leads", jobs.Skipped)
	equal(t, len(m.Requests()), 2+3*2) // each attempt gets one reminder
	bad := items(h)[0]
	equal(t, []any{bad.Status, bad.Parked}, []any{jobs.ItemFailed, true})
	rig.Contains(t, bad.Reason, "without a result")

	mended.Store(true)
	h.Must("items", "retry", "leads")
	equal(t, run(h, "leads", jobs.OK).Items.Done, 1)
}

func TestARunSaysWhenItsItemsFailedForDifferentReasons(t *testing.T) {
	h, _ := newHome(t, func(r rig.Request) rig.Reply {
		if r.Field("email") == "other@example.com" {
			return rig.Reply{Status: http.StatusBadRequest}
		}
		return rig.Say("I would rather not.")
	}, "", keyed+result, export(2))
	lacks(t, run(h, "leads", jobs.Failed).Reason, "other reason")

	h.Write(inbox+"b.csv", "email,note\nother@example.com,hello\n")
	rig.Contains(t, run(h, "leads", jobs.Failed).Reason, "3 items failed", "and 1 other reason; see nightjar items leads --status failed")
	rig.Contains(t, h.Must("items", "leads", "--status", "failed"), "without a result", "400")
}

func TestDamagedFileStopsNoOther(t *testing.T) {
	h, _ := newHome(t, qualify, "", keyed+result, export(1))
	damaged := strings.ReplaceAll(export(1500), "lead", "other") + "cut@example.com,\"never closed\nnext@example.com,x\n"
	h.Write(inbox+"0-damaged.csv", damaged)
	h.Write(inbox+"~$a.xlsx", "a lock")
	h.Write(inbox+".~lock.a.csv#", "a lock")
	r := run(h, "leads", jobs.Partial)
	rig.Contains(t, r.Reason, "inbox/0-damaged.csv:1502", "quote")
	equal(t, len(items(h)), 1)
	equal(t, h.Read(inbox+"0-damaged.csv") == damaged, true)
	run(h, "leads", jobs.Failed) // until someone mends it
	h.Write(inbox+"0-damaged.csv", "email,note\ncut@example.com,closed\n")
	equal(t, run(h, "leads", jobs.OK).Items.Done, 1)
}

func TestAMistypedFolderIsNamedWhereverAPersonLooks(t *testing.T) {
	h, _ := newHome(t, qualify, "", "prompt: P\ninput: {files: inbx/*}\n"+result, export(1))
	const want = "inbx does not exist"
	rig.Contains(t, h.Try("doctor").Stdout, want)
	rig.Contains(t, h.Try("run", "leads", "--dry-run").Stderr, want)
	rig.Contains(t, h.Try("run", "leads").Stderr, want)
}

func TestADryRunSaysWhyAResultWasRefused(t *testing.T) {
	h, _ := newHome(t, func(rig.Request) rig.Reply {
		return rig.Use("submit_result", rig.Args{"email": "invented@example.com"})
	}, "", keyed+"result: {schema: {type: object, properties: {email: {type: string}}}, grounded: [email]}\n", export(1))
	dry := h.Try("run", "leads", "--dry-run")
	rig.Contains(t, dry.Stdout, "repeated the same submit_result call", "is not grounded")
	lacks(t, dry.Stderr, "nightjar show")
}

func TestFileWaitsUntilItIsClosed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of writers")
	}
	h, _ := newHome(t, qualify, "", keyed+result, export(1))
	writer := openWriter(h, inbox+"upload.csv", "email,note\nann@example.com,hal")
	equal(t, run(h, "leads", jobs.OK).Items.Done, 1)
	writer("f a line\n")
	run(h, "leads", jobs.OK)
	equal(t, items(h)[1].Fields["note"], "half a line")
}

func TestLackedFieldsAreWarnings(t *testing.T) {
	h, _ := newHome(t, qualify, "", "prompt: P\ninput: {files: inbox/*, key: [email, phone], watch: [note]}\n"+result, export(1))
	for _, c := range []struct{ file, text, want string }{
		{"a.csv", export(1), ""},
		{"b.csv", "E-Mail,Note\nb@example.com,x\n", "inbox/b.csv has no field email or phone, named in input.key, so its items are known by a hash, and a changed one counts as new; its fields are e_mail, note"},
		{"c.csv", "phone,note\n030 123456,x\n", "inbox/c.csv has no field email, named in input.key, so its items are known by phone"},
		{"d.csv", "email,note\nd@example.com,x\n,y\n", "inbox/d.csv has no field phone, named in input.key"},
		{"e.csv", "email,question\ne@example.com,x\n", "inbox/e.csv has no field note, named in input.watch"},
	} {
		h.Write(inbox+c.file, c.text)
		r := h.Try("run", "leads")
		rig.Contains(t, r.Stderr, c.want)
		equal(t, []any{c.file, r.Exit, strings.Contains(r.Stderr, "has no field")}, []any{c.file, 0, c.want != ""})
	}
}

func TestDryRunChangesNothingButTheCost(t *testing.T) {
	h, m := newHome(t, func(r rig.Request) rig.Reply {
		return rig.Reply{Calls: append(rig.Use("write_file", rig.Args{"path": "note.md", "content": "For " + r.Field("email")}).Calls, qualify(r).Calls...)}
	}, "prices: {agent: {input: 1000, output: 1000}}\nchannels: {out: {type: file, path: sent.jsonl, approval: none}}\n",
		keyed+"deliver: [out]\n"+result+answer+"  table: t.csv\n", export(10))
	h.Write("jobs/next.yaml", "after: [leads]\nno_agent: true\nscript: touch ran\n")
	before := tree(h, "work")
	rig.Contains(t, h.Must("run", "leads", "--dry-run"), "note.md", "For lead0@example.com", "About: enquiry 2")
	equal(t, tree(h, "work"), before)
	equal(t, []int{len(m.Requests()), len(items(h)), len(h.Drafts()), len(sent(h)), len(h.Runs("next"))}, []int{3, 0, 0, 0, 0})
	equal(t, h.Runs("leads")[0].Usage.InputTokens, int64(300))

	equal(t, run(h, "leads", jobs.OK).Items.Done, 10)
	rig.Contains(t, last(m).User(), "last ended ok: never")
	before = tree(h, "work")
	run(h, "leads", jobs.Skipped, "--dry-run")
	equal(t, tree(h, "work"), before)
}

func TestDryRunScriptCanOnlyRead(t *testing.T) {
	needSandbox(t)
	h, m := newHome(t, rig.Script(rig.Say("Noted.")), "", "prompt: P\nscript: facts.sh\n", "")
	h.Write("work/leads/facts.txt", "three open tickets\n")
	h.Write("scripts/facts.sh", "#!/bin/sh\ncat facts.txt > \"$TMPDIR/copy\" && cat \"$TMPDIR/copy\" 2>/dev/null\n")
	run(h, "leads", jobs.OK, "--dry-run")
	rig.Contains(t, last(m).User(), "three open tickets")

	before := tree(h, "work")
	h.Write("scripts/facts.sh", "#!/bin/sh\ncat facts.txt && mv facts.txt seen.txt\n")
	rig.Contains(t, h.Try("run", "leads", "--dry-run").Stderr, "goes on without the script's output", "Permission denied")
	equal(t, tree(h, "work"), before)

	h.Write("scripts/facts.sh", "#!/bin/sh\necho '{\"wakeAgent\": false}'\n")
	run(h, "leads", jobs.Skipped, "--dry-run")
	equal(t, len(m.Requests()), 2)
}

func needSandbox(t *testing.T) {
	if support := process.Probe(); !support.OK {
		t.Skip(support.Detail)
	}
}

// openWriter writes the start of a file, and holds it open until finish has the rest.
// It is a process of its own, so that no parallel test's fork holds the file too.
func openWriter(h *rig.Home, name, start string) (finish func(rest string)) {
	cmd := exec.CommandContext(h.T.Context(), "sh", "-c", `cat > "$0"`, h.Path(name))
	in, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		h.T.Fatal("cannot start cat")
	}
	_, _ = io.WriteString(in, start)
	rig.Until(h.T, "the start is written", func() bool { return h.Read(name) == start })
	return func(rest string) {
		_, _ = io.WriteString(in, rest)
		if in.Close(); cmd.Wait() != nil {
			h.T.Fatal("cat failed")
		}
	}
}

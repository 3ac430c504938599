package web

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestPagesStayLiveWhileTheyAreUsed(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify,
		"jobs/echo.yaml", "script: echo hi\nno_agent: true\n",
		"jobs/tokyo.yaml", "schedule: 0 9 1 1 *\ntimezone: Asia/Tokyo\nscript: sleep 600\nno_agent: true\n")
	b := newBrowser(t)
	b.open(s, token, "#/jobs")

	// A slot that is skipped does not hide the run that it overlaps, and no row's update takes the focus.
	b.holds("(window.focused = " + control("tbody tr:last-child", "Pause") + ").focus()")
	s.api(202, "POST", "jobs/tokyo/trigger", "")
	s.api(202, "POST", "jobs/tokyo/trigger", "")
	s.api(200, "POST", "jobs/echo/pause", "")
	s.Write("jobs/added.yaml", "promt: x\n")
	b.sees("tbody tr:last-child", "Cancel run")
	b.sees("tbody tr:last-child", "running")
	b.sees("tbody", "paused")
	b.sees("tbody", "broken")
	equal(t, "the focus stays", b.holds("document.activeElement === window.focused"), true)

	b.visit("#/jobs/tokyo")
	b.until(`/9:00.*GMT\+9/.test(document.querySelector('ol time').textContent)`)

	// A second page of runs stays loaded, and live.
	for range 11 {
		s.finish(t, "echo")
	}
	b.visit("#/jobs/echo")
	b.counts("tbody tr", 10)
	b.press("main", "Show more")
	b.counts("tbody tr", 11)
	s.finish(t, "echo")
	b.counts("tbody tr", 12)

	// A daemon that hangs is named, and the page recovers with it.
	b.visit("#/night")
	s.daemon.Signal(syscall.SIGSTOP)
	b.sees(".stale", "This page is as of")
	s.daemon.Signal(syscall.SIGCONT)
	b.counts(".stale", 0)
	b.sees("#link", "live")
}

func TestABatchIsLookedAfter(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(r rig.Request) rig.Reply {
		switch email := r.Field("email"); {
		case email == "lead3@example.com" || email == "lead4@example.com":
			return rig.Reply{Status: 400, Text: "No luck with " + email}
		case r.Turn() == 0:
			return rig.Use("terminal", rig.Args{"command": "echo one; echo two"})
		}
		return qualify(r)
	}, "work/leads/inbox/a.csv", leadRows(30))
	run := s.finish(t, "leads")
	b := newBrowser(t)
	b.open(s, token, "#/runs/"+run.ID)

	b.sees("main", "No luck with lead3@example.com")
	b.sees("main", "No luck with lead4@example.com")
	b.sees("[data-kind=tool]", "output: one two")
	equal(t, "an ended run has the verifier's switch", b.holds("document.querySelector('[role=switch]')"), false)

	b.visit("#/jobs/leads")
	b.counts("#items .item", 25)
	b.replaceText("[type=search]", "lead29@")
	b.counts("#items .item", 1)
	b.press("#items", "lead29@example.com done")
	b.sees("#items", "About Firm D")

	// An upload shows its items first. The open row stays open through all that follows.
	file := filepath.Join(t.TempDir(), "a.csv")
	if err := os.WriteFile(file, []byte("Email;Company\r\nzoe@example.com;Zeta\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	b.do(chromedp.SetUploadFiles("[type=file]", []string{file}))
	b.sees(".preview", "Zeta")
	equal(t, "the file after its preview", s.Read("work/leads/inbox/a-2.csv"), "")
	b.press("main", "Add this file")
	b.sees("#toast", "inbox/a-2.csv")
	equal(t, "items done", s.finish(t, "leads").Items.Done, 1)
	b.counts("tbody tr", 2)
	b.sees("#items", "About Firm D")

	if err := os.Remove(s.Path("jobs/leads.yaml")); err != nil {
		t.Fatal(err)
	}
	b.sees("main", "file was removed")
}

func TestFindingsPastTheFirstStepsAreShown(t *testing.T) {
	t.Parallel()
	const leads = 150 // each has eight steps or so
	s := newSite(t, risky, "jobs/leads.yaml", strings.Replace(leadsJob, "key: [email]", "key: [email], max: 1000", 1), "work/leads/inbox/a.csv", leadRows(leads))
	run := s.finish(t, "leads")
	equal(t, "items done", run.Items, jobs.ItemCounts{Done: leads})

	b := newBrowser(t)
	b.open(s, token, "#/runs/"+run.ID)
	b.sees(".verifier", fmt.Sprint(leads, " findings"))
	b.press(".verifier", "Show more findings")
	b.counts(".verifier .finding", leads)
	equal(t, "the transcript has more steps", b.holds(control("main", "Show more")), true)
}

func TestARunsFilesArePutBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Script(rig.Use("terminal", rig.Args{"command": "echo after > notes.txt"}), rig.Say("Done.")),
		"jobs/tidy.yaml", "prompt: Tidy up.\n", "work/tidy/notes.txt", "before\n")
	run := s.finish(t, "tidy")
	b := newBrowser(t)
	b.open(s, token, "#/runs/"+run.ID)

	b.sees("main", "1 file changed")
	b.press(".item", "notes.txt changed")
	b.sees(".patch", "+after")
	b.press(".item", "Put back")
	b.press("dialog", "Put back")
	b.sees(".item", "put back")
	equal(t, "the file", s.Read("work/tidy/notes.txt"), "before\n")
}

func TestAPageOpenedDuringARestartRecovers(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify)
	b := newBrowser(t)
	b.open(s, token, "#/jobs")

	s.daemon.Kill()
	b.holds("location.hash = '#/night'")
	b.sees("main", "The daemon does not answer")
	s.Daemon("--listen", strings.TrimPrefix(s.url, "http://"))
	b.sees("main", "Nothing needs you")
	s.Write("jobs/leads.yaml", "promt: x\n")
	b.sees("main", "1 thing needs you")
}

func TestARejectionTeachesAndSuppresses(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify)
	b, drafts := draftsOnPage(t, s)
	s.api(200, "POST", "outbox/"+drafts[0].ID+"/approve", "")
	d := drafts[1]

	b.press(onPage(d), "Reject")
	b.replaceText("textarea[name=reason]", "Never name the firm")
	b.press("dialog", "Keep the reason as a lesson for leads")
	b.press("dialog", "Never write to "+d.To+" again")
	b.press("dialog", "Reject")

	b.visit("#/jobs/leads") // the decision still goes through
	b.sees("main", "50% as written, 50% rejected")
	b.press("main", "Remove")
	b.sees("dialog", "Never name the firm")
	b.press("dialog", "Remove")
	b.until("!document.body.innerText.includes('Lessons in its prompt')")

	b.visit("#/sending")
	b.sees("main", d.To)
}

package web

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

const messageField = "textarea[name=message]"

// draftsOnPage has the job draft for its leads, and opens the Outbox.
func draftsOnPage(t *testing.T, s *site) (browser, []jobs.Draft) {
	s.finish(t, "leads")
	b := newBrowser(t)
	b.open(s, token, "#/outbox")
	return b, s.Drafts()
}

func onPage(d jobs.Draft) string { return "#draft-" + d.ID }

// actions lists what has happened to a draft.
func (s *site) actions(d jobs.Draft) string {
	var actions []string
	for _, event := range s.draft(d.ID).History {
		actions = append(actions, event.Action)
	}
	return strings.Join(actions, " ")
}

func TestNoSlipDecides(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify)
	b, drafts := draftsOnPage(t, s)
	first, second := drafts[0], drafts[1]

	// Words typed after a click, and into no field at all. Each has j or k before an a or an r.
	x, y := b.pointAt(fmt.Sprintf("document.querySelector('%s .text')", onPage(second)))
	b.do(chromedp.MouseClickXY(x, y), chromedp.KeyEvent("jar, thanks again"))
	x, y = b.pointAt("document.querySelector('h1')")
	b.do(chromedp.MouseClickXY(x, y), chromedp.KeyEvent("Thanks again, Mark and Kara"))
	equal(t, "typing opened something", b.holds("document.querySelector('dialog, .editor, .undo')"), false)

	// A slow double click on Save, whose second half comes once the editor has closed.
	b.press(onPage(first), "Edit")
	b.replaceText(messageField, "Half a thought")
	b.press(onPage(first), "Save")
	b.sees(onPage(first)+" .content", "Half a thought")
	x, y = b.pointAt(control(onPage(first), "Approve"))
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))

	// A button that comes to lie under the pointer does not take a first click either.
	b.holds(`new MutationObserver(() => window.guarded ||= document.querySelector('button[aria-disabled]')?.textContent)
		.observe(document.body, {attributes: true, subtree: true})`)
	b.visit("#/jobs")
	b.click("main", "Pause", 2)
	b.sees("main", "paused")
	b.until("window.guarded === 'Resume'")
	rig.Contains(t, s.api(200, "GET", "jobs/leads", "").body, `"paused":true`)
	equal(t, "the edited draft's history", s.actions(first), "create edit")
	equal(t, "the other's", s.actions(second), "create")

	// The keyboard does decide a card that it chose, and that can be undone.
	b.visit("#/outbox")
	b.do(chromedp.KeyEvent(kb.Escape + "ja"))
	b.sees(onPage(first), "It leaves")
	b.press(".undo", "Undo")
	rig.Until(t, "it is held again", func() bool { return s.actions(first) == "create edit approve hold" })
	equal(t, "arrivals", len(s.receiver.Bodies()), 0)
}

func TestTypedTextOutlivesEverything(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify)
	b, drafts := draftsOnPage(t, s)
	d := drafts[0]
	const isKept = "document.querySelector('" + messageField + "')?.value === 'My words'"

	other := b.newTab()
	other.open(s, token, "#/outbox")
	other.press(onPage(d), "Edit")
	other.replaceText(messageField, "Their words")

	b.toFront()
	b.press(onPage(d), "Edit")
	b.replaceText(messageField, "My words")
	s.api(202, "POST", "jobs/leads/items", `{"email": "cy@example.com", "company": "Cog"}`)
	s.finish(t, "leads")
	b.counts("[data-card]", 3)
	equal(t, "the focus after a live update", b.holds("document.activeElement.name === 'message'"), true)

	b.visit("#/runs")
	b.visit("#/outbox")
	b.until(isKept)

	other.toFront()
	other.press(onPage(d), "Save")
	other.press(onPage(d), "Approve")
	b.toFront()
	b.sees(onPage(d), "This draft is now sent")
	b.sees(onPage(d), "Their words")
	b.until(isKept)

	b.do(chromedp.Reload())
	b.until(isKept)
	rig.Contains(t, s.receiver.Bodies()[0], "Their words")
}

func TestSelectAllCoversWhatIsNotLoaded(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(r rig.Request) rig.Reply {
		if r.Field("email") == "lead44@example.com" {
			return rig.Use("submit_result", rig.Args{"email": r.Field("email"), "note": "Take 35% off."})
		}
		return qualify(r)
	}, "work/leads/inbox/a.csv", leadRows(45))
	b, _ := draftsOnPage(t, s)
	s.api(200, "POST", "outbox/pause", `{"all": true}`)
	b.sees("main", "45 drafts on 45 cards")
	b.counts("[data-card]", 20)
	b.sees("[data-card] mark", "35%") // the doubtful card is the first

	b.press(".toolbar", "Select all 45")
	b.sees(".toolbar", "45 of 45 selected")
	b.counts("[data-card] :checked", 20)
	b.press(".toolbar", "Approve")
	b.sees("dialog", "25 of them are not on this page")
	b.sees("dialog", "No source for “35%”")
	b.press("dialog", "Only the other 44")
	b.sees(".undo", "Approved 44 drafts")
	equal(t, "approved", len(decode[[]draft](t, s.api(200, "GET", "outbox?status=approved", ""))), 44)

	b.replaceText("[type=search]", "LEAD37@")
	b.sees("main", "1 draft on 1 card")
	b.sees("[data-card]", "sending is paused")
	equal(t, "the search box keeps the focus", b.holds("document.activeElement.type === 'search'"), true)
}

func TestStuckDraftsOnAPhone(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify)
	broken := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	refusing := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	b, drafts := draftsOnPage(t, s)
	unknown, failed := drafts[0], drafts[1]
	b.do(chromedp.EmulateViewport(320, 640))
	b.visit("#/outbox?status=failed,unknown")

	config := s.Read("config.yaml")
	for i, receiver := range []*rig.Receiver{broken, refusing} {
		s.Write("config.yaml", strings.Replace(config, s.receiver.URL, receiver.URL, 1))
		s.daemon.Signal(syscall.SIGHUP)
		rig.Until(t, "it reloads", func() bool { return len(s.Events("reloaded")) > i })
		s.api(200, "POST", "outbox/"+drafts[i].ID+"/approve", "")
		b.counts("[data-card]", i+1)
	}
	const cutOff = "[...document.querySelectorAll('main button')].some(e => e.getBoundingClientRect().right > 320 || e.scrollWidth > e.clientWidth)"
	equal(t, "a button is cut off", b.holds(cutOff), false)

	b.press(onPage(unknown), "It arrived")
	b.press(onPage(failed), "Send again")
	b.sees(onPage(unknown), "Sent.")
	rig.Until(t, "it fails again", func() bool { return strings.HasSuffix(s.actions(failed), "retry send fail") })
	b.until("!" + control(onPage(failed), "Send again") + ".disabled")
	equal(t, "tries of the one that arrived", len(broken.Bodies()), 1)
}

func TestAReviewerSendsADraftBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(r rig.Request) rig.Reply {
		if strings.Contains(r.Body, "Be warmer") {
			return rig.Use("submit_result", rig.Args{"email": r.Field("email"), "note": "Warm greetings"})
		}
		return qualify(r)
	}, "jobs/others.yaml", leadsJob, "work/others/inbox/a.csv", leadRows(1))
	s.finish(t, "leads")
	d := s.Drafts()[0]
	s.finish(t, "others")

	b := newBrowser(t)
	b.open(s, reviewerToken, "#/outbox")
	b.sees("main", "2 drafts on 2 cards")
	b.sees("#waiting", "2")
	equal(t, "a link to runs or jobs", b.holds(`document.querySelector('a[href^="#/runs"], a[href^="#/jobs"]')`), false)

	b.press(onPage(d), "Reject")
	b.replaceText("textarea[name=reason]", "Be warmer")
	b.press("dialog", "Redraft")
	card := fmt.Sprintf("[data-card]:has(%s)", onPage(d))
	b.sees(card, "Warm greetings")
	b.sees(onPage(d), "Rejected by ana")
	b.press(card, "History with "+d.Item)
	b.sees(card+" aside", "Warm greetings")

	b.visit("#/items")
	b.counts(".item", 2)
}

func TestAThreadIsEditedPostByPost(t *testing.T) {
	t.Parallel()
	const job = `
prompt: Write a thread.
result:
  schema: {type: object, properties: {thread: {type: array, items: {type: string}}}}
  send: [{channel: crm, data: {platform: x, posts: "{{thread}}"}}]
`
	write := func(rig.Request) rig.Reply {
		return rig.Use("submit_result", rig.Args{"thread": []string{"First.", "Second.", "Third.\n\nMore."}})
	}
	s := newSite(t, write, "jobs/leads.yaml", job)
	b, drafts := draftsOnPage(t, s)
	thread := onPage(drafts[0])
	b.counts(thread+" .data li", 3)

	b.press(thread, "Edit")
	b.counts(".entry textarea", 3)
	b.counts(messageField, 0)
	b.replaceText(".entry textarea", `Say "hello".`)
	b.press(".entry:nth-child(2)", "Remove")
	b.sees("dialog", "Second.")
	b.press("dialog", "Remove")
	b.counts(".entry textarea", 2)
	b.press(thread, "Add to posts")
	b.replaceText(".entry:nth-child(3) textarea", "Last.")

	b.do(chromedp.Reload())
	b.press(thread, "Save")
	b.sees(thread+" .content", "Last.")
	equal(t, "the data", string(s.draft(drafts[0].ID).Data), `{"platform":"x","posts":["Say \"hello\".","Third.\n\nMore.","Last."]}`)
	equal(t, "the history", s.actions(drafts[0]), "create edit")
}

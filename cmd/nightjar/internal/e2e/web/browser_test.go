package web

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

// browser is one tab of a real Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	// Chromium's own sandbox refuses root, and it only visits our daemon.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(rig.Need(t, "chromium")), chromedp.NoSandbox, chromedp.Flag("no-proxy-server", true), chromedp.WSURLReadTimeout(2*time.Minute))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}.showingFailures()
}

// showingFailures has a failed test log what the page showed.
func (b browser) showingFailures() browser {
	b.t.Cleanup(func() {
		if b.t.Failed() {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText.slice(0, 3000)"))
			b.t.Log("the page showed:\n" + text)
		}
	})
	return b
}

func (b browser) newTab() browser {
	ctx, cancel := chromedp.NewContext(b.ctx)
	b.t.Cleanup(cancel)
	return browser{b.t, ctx}.showingFailures()
}

// open signs in, and shows a page.
func (b browser) open(s *site, token, page string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(s.url+"/signin#token="+token))
	b.sees("#link", "live")
	b.visit(page)
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// holds is false too while a page is loading.
func (b browser) holds(expression string) bool {
	held, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
	return held
}

func (b browser) until(expression string) {
	b.t.Helper()
	rig.Until(b.t, expression, func() bool { return b.holds(expression) })
}

func (b browser) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

func (b browser) counts(selector string, n int) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, n))
}

func (b browser) visit(page string) {
	b.t.Helper()
	b.holds(fmt.Sprintf("location.hash = %q", page))
	rig.Until(b.t, page+" is shown", func() bool {
		return b.holds(fmt.Sprintf("document.querySelector('main')?.dataset.address === %q", page))
	})
}

// control is an expression for the button, summary or label with a text, within the first match of a selector.
func control(within, label string) string {
	const find = `[...document.querySelector(%q).querySelectorAll('button, summary, label')].find(e => e.textContent.trim() === %q)`
	return fmt.Sprintf(find, within, label)
}

// pointAt scrolls an element into view, and returns its middle.
func (b browser) pointAt(element string) (x, y float64) {
	b.t.Helper()
	const middle = `(e => {
		e.scrollIntoView({block: 'nearest'});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(%s)`
	point, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](fmt.Sprintf(middle, element)))
	if err != nil {
		b.t.Fatal(element, err)
	}
	return point[0], point[1]
}

// click clicks where a control is, so many times in quick succession, whether or not it is ready.
func (b browser) click(within, label string, times int) {
	b.t.Helper()
	x, y := b.pointAt(control(within, label))
	for i := range times {
		b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(i+1)))
	}
}

// press waits until a control takes a click, and clicks it.
func (b browser) press(within, label string) {
	b.t.Helper()
	b.until("(e => !e.disabled && !e.ariaDisabled && !e.ariaBusy)(" + control(within, label) + ")")
	b.click(within, label, 1)
}

// replaceText types over what a field holds.
func (b browser) replaceText(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("(e => { e.focus(); e.select(); return true })(document.querySelector(%q))", selector))
	b.do(chromedp.KeyEvent(text))
}

func TestAMorningInChromium(t *testing.T) {
	t.Parallel()
	b, watching := newBrowser(t), make(chan struct{})
	s := newSite(t, func(r rig.Request) rig.Reply {
		select {
		case <-watching:
		case <-r.Context.Done():
		}
		if r.Model == "agent" {
			return risky(r)
		} else if strings.Contains(r.Last(), "About Bolt") {
			return rig.Say(`{"severity": "note", "finding": "The note says little.", "evidence": "About Bolt", "reasoning": "Two words."}`)
		}
		return rig.Say(`{"severity": "none"}`)
	})

	b.do(chromedp.Navigate(s.url), chromedp.SendKeys("#token", "wrong"+kb.Enter))
	b.sees("#problem", "not the token")
	b.do(chromedp.Focus("#token"), chromedp.KeyEvent(kb.Backspace+token+kb.Enter))
	b.sees("main", "Nothing needs you")
	equal(t, "a script can read the cookie", b.holds("document.cookie"), false)

	// The switch and the model selector hold for the next run.
	s.api(200, "PUT", "jobs/leads/verifier", `{"model": "judge"}`)
	b.visit("#/jobs/leads")
	b.do(chromedp.Click(`[role=switch]`))
	b.sees("#toast", "on, with judge")

	run := decode[jobs.Run](t, s.api(202, "POST", "jobs/leads/trigger", ""))
	b.visit("#/runs/" + run.ID)
	b.sees("#link", "live")
	equal(t, "a finding before any reply", b.holds("document.querySelector('.finding')"), false)
	close(watching)
	b.sees(".verifier", "The note says little.")
	b.sees("main", "recursive_delete")
	b.sees("h1", "verified")

	// One that was changed behind the page's back is not approved.
	b.visit("#/outbox")
	drafts := s.Drafts()
	ada := drafts[slices.IndexFunc(drafts, func(d jobs.Draft) bool { return d.To == "ada@example.com" })]
	card := "draft-" + ada.ID
	b.sees("#"+card, "About "+markup)
	s.api(200, "PATCH", "outbox/"+ada.ID, `{"message": "Changed elsewhere."}`)
	b.sees("#"+card, "Read it again before you decide")
	b.click("#"+card, "Approve", 1)
	equal(t, "the draft", s.draft(ada.ID).Status, jobs.DraftHeld)
	equal(t, "arrivals", len(s.receiver.Bodies()), 0)

	b.press("#"+card, "Edit")
	b.replaceText("textarea[name=message]", "Dear Ada, thank you.")
	b.press("#"+card, "Save")
	b.sees("#"+card+" .content", "Dear Ada, thank you.")
	b.do(chromedp.Focus("#signout"), chromedp.Focus("#"+card), chromedp.KeyEvent("a"))
	b.sees("#"+card, "Sent.")
	equal(t, "arrivals", len(s.receiver.Bodies()), 1)
	rig.Contains(t, s.receiver.Bodies()[0], `"message":"Dear Ada, thank you."`)

	b.do(chromedp.EmulateViewport(320, 700))
	for _, page := range []string{"#/night", "#/outbox?all=true", "#/runs", "#/runs/" + run.ID, "#/jobs", "#/jobs/leads", "#/findings", "#/sending"} {
		b.visit(page)
		equal(t, page+" fails", b.holds("document.title.includes('Not shown')"), false)
		equal(t, page+" lets markup in", b.holds("document.querySelector('main img, main b') || document.title === 'run'"), false)
		equal(t, page+" is wider than a phone", b.holds("document.documentElement.scrollWidth > 320"), false)
	}
	b.do(chromedp.Click("#signout"))
	b.sees("main", "Sign in")
}

// toFront shows the tab. One in the background loads nothing.
func (b browser) toFront() {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, cdppage.BringToFront, cdp.Empty{}); err != nil {
		b.t.Fatal(err)
	}
}

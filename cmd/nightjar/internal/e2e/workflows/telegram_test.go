package workflows

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

const (
	teamChat = -1001
	ana      = 4711
	ben      = 4712 // reviews another job
)

// telegram stands in for the Bot API. It keeps an update until a later offset confirms it.
type telegram struct {
	*httptest.Server
	mu        sync.Mutex
	changed   chan struct{}
	sent      []gjson.Result // a message's id is its place here, from 1
	answers   []string
	updates   []rig.Args
	confirmed int
	failPolls int
}

func newTelegram(t *testing.T) *telegram {
	tg := &telegram{changed: make(chan struct{}, 1)}
	tg.Server = httptest.NewServer(http.HandlerFunc(tg.serve))
	t.Cleanup(tg.Close)
	return tg
}

func (tg *telegram) serve(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body)
	body := gjson.ParseBytes(text)
	var result any = true

	tg.mu.Lock()
	defer tg.mu.Unlock()
	switch path.Base(r.URL.Path) {
	case "sendMessage":
		tg.sent = append(tg.sent, body)
		result = rig.Args{"message_id": len(tg.sent), "chat": rig.Args{"id": teamChat}, "text": body.Get("text").Str}
	case "answerCallbackQuery":
		tg.answers = append(tg.answers, body.Get("text").Str)
	case "getUpdates":
		if tg.failPolls > 0 {
			tg.failPolls--
			http.Error(w, "<html>Bad Gateway</html>", http.StatusBadGateway)
			return
		}
		tg.confirmed = max(tg.confirmed, int(body.Get("offset").Int())-1)
		for len(tg.updates) == tg.confirmed && r.Context().Err() == nil {
			tg.mu.Unlock()
			select {
			case <-tg.changed:
			case <-r.Context().Done():
			}
			tg.mu.Lock()
		}
		result = tg.updates[tg.confirmed:]
	}
	_ = json.NewEncoder(w).Encode(rig.Args{"ok": true, "result": result})
}

// push adds an update, and waits until the daemon has dealt with it.
func (tg *telegram) push(t *testing.T, kind string, content rig.Args) {
	t.Helper()
	tg.mu.Lock()
	id := len(tg.updates) + 1
	tg.updates = append(tg.updates, rig.Args{"update_id": id, kind: content})
	tg.mu.Unlock()

	rig.Until(t, "the update is confirmed", func() bool {
		select {
		case tg.changed <- struct{}{}:
		default:
		}
		tg.mu.Lock()
		defer tg.mu.Unlock()
		return tg.confirmed >= id
	})
}

// card waits for the latest message with buttons that has a text, and returns it as an update would.
func (tg *telegram) card(t *testing.T, text string) (message rig.Args, buttons []gjson.Result) {
	t.Helper()
	rig.Until(t, "a card shows "+text, func() bool {
		tg.mu.Lock()
		defer tg.mu.Unlock()
		for i, m := range slices.Backward(tg.sent) {
			if buttons = m.Get("reply_markup.inline_keyboard.0").Array(); len(buttons) > 0 && strings.Contains(m.Get("text").Str, text) {
				message = rig.Args{"message_id": i + 1, "chat": rig.Args{"id": teamChat}}
				return true
			}
		}
		return false
	})
	return message, buttons
}

func (tg *telegram) press(t *testing.T, from int, text string, button int) (answer string) {
	t.Helper()
	message, buttons := tg.card(t, text)
	tg.push(t, "callback_query", rig.Args{"id": "press", "from": rig.Args{"id": from}, "message": message, "data": buttons[button].Get("callback_data").Str})

	tg.mu.Lock()
	defer tg.mu.Unlock()
	return tg.answers[len(tg.answers)-1]
}

func (tg *telegram) reply(t *testing.T, from int, text, note string, more rig.Args) {
	t.Helper()
	card, _ := tg.card(t, text)
	message := rig.Args{"message_id": 9000, "from": rig.Args{"id": from}, "chat": rig.Args{"id": teamChat}, "text": note, "reply_to_message": card}
	for name, value := range more {
		message[name] = value
	}
	tg.push(t, "message", message)
}

func reviewedOnTelegram(t *testing.T, leads int) (*rig.Home, *rig.Model, *telegram) {
	tg := newTelegram(t)
	settings := archive + fmt.Sprintf(`  ops: {type: telegram, token_env: BOT_TOKEN, chat_id: "%d", base_url: %q}
server: {public_url: "https://nightjar.example.com/"}
reviewers:
  ana: {jobs: [leads], telegram_id: %d}
  ben: {jobs: [other], telegram_id: %d}
`, teamChat, tg.URL, ana, ben)

	h, m := newHome(t, obeysNotes, settings, "prompt: P\nreview_in: [ops]\ninput: {files: inbox/*, key: [email], watch: [note]}\n"+result+answer, export(leads))
	h.Write(".env", "BOT_TOKEN=123:a-token-for-the-bot\n")
	return h, m, tg
}

func TestAPressOnTelegramCountsOnlyFromAReviewerAndForWhatWasShown(t *testing.T) {
	const approve, reject = 0, 1
	h, _, tg := reviewedOnTelegram(t, 4)
	tg.mu.Lock()
	tg.failPolls = 1
	tg.mu.Unlock()
	h.Daemon()
	run(h, "leads", jobs.OK)

	rig.Contains(t, tg.press(t, ben, "enquiry 0", approve), "no reviewer")
	rig.Contains(t, tg.press(t, 99, "enquiry 0", approve), "no reviewer")
	equal(t, draftFor(h, "lead0@example.com").Status, jobs.DraftHeld)
	tg.mu.Lock()
	first := tg.sent[0]
	tg.mu.Unlock()
	equal(t, first.Get("text").Str, "Nightjar: leads has 4 drafts waiting for approval\n\nleads has 4 drafts waiting for approval.\nReview them at https://nightjar.example.com/#/outbox?job=leads")

	equal(t, tg.press(t, ana, "enquiry 0", approve), "Approved.")
	rig.Until(t, "it is sent", func() bool { return len(sent(h)) == 1 })
	equal(t, draftFor(h, "lead0@example.com").History[1].By, "ana")
	rig.Contains(t, tg.press(t, ana, "enquiry 0", approve), "Nothing was decided")

	equal(t, tg.press(t, ana, "enquiry 1", reject), "Rejected.")
	equal(t, draftFor(h, "lead1@example.com").Status, jobs.DraftRejected)

	edit(h, draftFor(h, "lead2@example.com").ID, "enquiry 2", "something else")
	rig.Contains(t, tg.press(t, ana, "enquiry 2", approve), "has changed")

	h.Write(inbox+"b.csv", "email,note\nlead3@example.com,never mind\n")
	h.Must("items", "skip", "leads", "--all") // reads the file, and drafts nothing
	rig.Contains(t, tg.press(t, ana, "enquiry 3", approve), "has changed")
	equal(t, len(sent(h)), 1)
}

func TestAReplyOnTelegramIsANoteForARedraft(t *testing.T) {
	h, m, tg := reviewedOnTelegram(t, 1)
	h.Daemon()
	run(h, "leads", jobs.OK)
	rig.Until(t, "the card's receipt is recorded", func() bool { return statuses(h) == "held sent sent" })

	tg.reply(t, ben, "enquiry 0", "from the wrong person", nil)
	tg.reply(t, ana, "enquiry 0", "forwarded", rig.Args{"forward_origin": rig.Args{"type": "hidden_user"}})
	tg.reply(t, ana, "enquiry 0", "pasted", rig.Args{"entities": []any{rig.Args{"type": "blockquote", "offset": 0, "length": 6}}})
	tg.reply(t, ana, "enquiry 0", "elsewhere", rig.Args{"reply_to_message": rig.Args{"message_id": 2, "chat": rig.Args{"id": ana}}})
	equal(t, len(m.Requests()), 1)
	equal(t, h.Drafts()[0].Status, jobs.DraftHeld)

	tg.reply(t, ana, "enquiry 0", "be warmer", rig.Args{"quote": rig.Args{"text": "words of the lead"}})
	equal(t, tg.press(t, ana, "About: be warmer", 0), "Approved.")
	rig.Until(t, "the redraft is sent", func() bool { return len(sent(h)) == 1 })
	equal(t, sent(h)[0].Message, "About: be warmer")
	lacks(t, last(m).User(), "words of the lead")
}

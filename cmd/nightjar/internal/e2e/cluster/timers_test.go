package cluster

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
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

// outside is a feed and Telegram's Bot API. Each node has its own address for the bot.
type outside struct {
	mu       sync.Mutex
	fetches  int
	polling  []string // the nodes whose poll is open
	overlaps int
}

func (o *outside) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // so that a closed connection ends the context
	switch path.Base(r.URL.Path) {
	case "feed":
		o.mu.Lock()
		o.fetches++
		o.mu.Unlock()
		fmt.Fprint(w, `<rss version="2.0"><channel><title>News</title><item><guid>1</guid><title>feed@example.com</title></item></channel></rss>`)
	case "getUpdates":
		o.poll(r)
	default:
		_ = json.NewEncoder(w).Encode(rig.Args{"ok": true, "result": rig.Args{"message_id": 1, "chat": rig.Args{"id": 1}}})
	}
}

func (o *outside) poll(r *http.Request) {
	_, node, _ := strings.Cut(path.Dir(r.URL.Path), "token-of-node-")
	o.mu.Lock()
	o.overlaps += len(o.polling)
	o.polling = append(o.polling, node)
	o.mu.Unlock()

	<-r.Context().Done()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.polling = slices.DeleteFunc(o.polling, func(other string) bool { return other == node })
}

// poller waits until a node other than one is polling, and names it.
func (o *outside) poller(t *testing.T, other string) (node string) {
	t.Helper()
	rig.Until(t, "a node polls Telegram", func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		node = strings.Join(o.polling, "")
		return node != "" && node != other
	})
	return node
}

func TestFetchesRemindersAndThePollHaveOneOwner(t *testing.T) {
	t.Parallel()
	const mails = 5
	world := &outside{}
	server := httptest.NewServer(world)
	t.Cleanup(server.Close)
	box := rig.NewIMAP(t)
	crm := rig.NewReceiver(t, nil)
	deliver := func(from, to int) {
		for i := from; i < to; i++ {
			box.Deliver(time.Now(), fmt.Sprintf("From: lead%d@example.com\r\nMessage-ID: <%d@example.com>\r\n\r\nHow much?\r\n", i, i))
		}
	}

	all := setup{
		nodes: 3, limit: 2,
		config: fmt.Sprintf(`channels:
  crm: {type: webhook, url: %q}
  ops: {type: telegram, token_env: BOT_TOKEN, chat_id: "1", base_url: %q}
reviewers: {ana: {jobs: [leads], telegram_id: 4711}}
`, crm.URL, server.URL),
		files: []string{"jobs/leads.yaml", fmt.Sprintf(`prompt: Qualify this lead.
schedule: "* * * * * *"
review_in: [ops]
input: {imap: %s, feeds: [%q], key: [message_id, id]}
result:
  schema: {type: object, properties: {email: {type: string}, node: {type: string}}, required: [email]}
  send: [{channel: crm, message: "{{email}}", remind: {after: 1s, times: 1, prompt: Remind them.}}]
`, box.Config(), server.URL+"/feed")},
		answer: func(_ string, r rig.Request) rig.Reply {
			return rig.Use("submit_result", rig.Args{"email": r.Field("reply_address") + r.Field("title")})
		},
	}.homes(newPostgres(t, "-F"))
	for _, n := range all {
		n.Write(".env", box.Env()+"BOT_TOKEN=123:token-of-node-"+n.name+"\n")
	}
	drafts := func(reminder int) (items []string) {
		for _, d := range all[0].Drafts() {
			if d.Channel == "crm" && d.Reminder == reminder {
				items = append(items, d.Item)
			}
		}
		return items
	}

	deliver(0, mails)
	serve(all...)
	rig.Until(t, "each item has a draft", func() bool { return len(drafts(0)) >= mails+1 })
	all[0].Must("outbox", "approve", "--job", "leads")
	rig.Until(t, "they have arrived", func() bool { return len(crm.Bodies()) == mails+1 })
	all[0].awaitSends()

	// The reminders fall due, and more mail comes, as the node that polls dies.
	first := world.poller(t, "")
	deliver(mails, 2*mails)
	named(all, first).daemon.Kill()
	world.poller(t, first)
	rig.Until(t, "the reminders and the new drafts are there", func() bool { return len(drafts(1)) >= mails+1 && len(drafts(0)) >= 2*mails+1 })
	world.mu.Lock()
	overlaps := world.overlaps
	world.mu.Unlock()
	for _, n := range all {
		if n.name != first {
			n.daemon.Stop()
		}
	}

	if answers, reminders := once(t, "the draft for", drafts(0)), once(t, "the reminder for", drafts(1)); len(answers) != 2*mails+1 || len(reminders) != mails+1 {
		t.Errorf("%d answers and %d reminders", len(answers), len(reminders))
	}
	if len(once(t, "the send for", arrivals(t, crm))) != mails+1 {
		t.Errorf("%d sends of %d approved drafts", len(crm.Bodies()), mails+1)
	}
	if overlaps > 0 {
		t.Errorf("%d polls began while another was open", overlaps)
	}
	// The run of the dead node may be taken over, and then fetches again.
	ran := slices.DeleteFunc(all[0].Runs("leads"), func(run jobs.Run) bool { return run.Missed > 0 })
	if world.fetches > len(ran)+1 {
		t.Errorf("%d runs fetched the feed %d times", len(ran), world.fetches)
	}
}

package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

// obliging repeats the note that it was given, if any.
func obliging(r rig.Request) string {
	for _, note := range []string{"Be brief", "Be warm", "Be bold"} {
		if strings.Contains(r.Body, note) {
			return "As asked: " + note
		}
	}
	return "Hello"
}

func TestADraftIsSentBack(t *testing.T) {
	t.Parallel()
	h := leadsHome(t, 3, obliging)
	h.Run("leads")
	old := h.Drafts()

	rig.Contains(t, h.Try("outbox", "reject", old[0].ID, "--reason", "Be brief", "--redraft").Stderr, "nightjar run leads")
	h.Must("items", "redo", "leads", old[1].Item, "--note", "Be warm")
	p, keys := h.OnTerminal("outbox", "review")
	for i, answer := range []string{"s", "b"} {
		rig.Until(t, "it asks", func() bool { return strings.Count(p.Output(), "[q]uit? ") == i+1 })
		fmt.Fprintln(keys, answer)
	}
	p.Await("What should the model change?")
	fmt.Fprintln(keys, "Be bold")
	same(t, p.Wait(), 0)

	h.Run("leads")
	fresh := rig.List[jobs.Draft](h, "outbox", "list")
	same(t, len(fresh), 3)
	for i, note := range []string{"Be brief", "Be warm", "Be bold"} {
		same(t, fresh[i].Message, "As asked: "+note)
		same(t, fresh[i].Replaces, old[i].ID)
	}
	rig.Contains(t, h.Must("outbox", "show", old[0].ID), "reject by ", ": Be brief", "by "+fresh[0].ID)
	same(t, rig.List[jobs.Item](h, "items", "leads", "--search", "BE WARM")[0].Key, old[1].Item)
}

func TestADraftWaitsForItsTimeAndItsChannel(t *testing.T) {
	t.Parallel()
	h := leadsHome(t, 2, hello)
	h.Run("leads")
	first, second := h.Drafts()[0].ID, h.Drafts()[1].ID

	fails(h, 2, "outbox|approve|"+first+"|--at|soon", "expected a time")
	rig.Contains(t, h.Must("outbox", "approve", first, "--at", "2099-03-01T09:00"), "leaves Sun 2099-03-01 09:00:00 UTC")
	rig.Contains(t, h.Must("outbox", "list"), "leaves Sun 2099-03-01")

	fails(h, 2, "outbox|pause", "--all")
	fails(h, 2, "outbox|pause|male", "use mail")
	h.Must("outbox", "pause", "mail")
	rig.Contains(t, h.Must("outbox", "approve", second), "sending is paused")
	rig.Contains(t, h.Try("outbox", "list").Stderr, "nightjar outbox resume mail")
	same(t, len(rig.List[jobs.Draft](h, "outbox", "hold", "--all")), 2)
	h.Must("outbox", "resume", "--all")
	same(t, h.Read("sent.jsonl"), "")

	h.Must("outbox", "approve", first)
	rig.Contains(t, h.Must("outbox", "show", first), "Sent ", "hold by ")
	fails(h, 1, "outbox|arrived|"+first, "only an unknown one")
}

func TestAFailedSendSaysHowToRetry(t *testing.T) {
	t.Parallel()
	h := leadsHome(t, 1, hello)
	h.Write("sent.jsonl/in-the-way", "")
	h.Must("run", "leads")

	id := h.Drafts()[0].ID
	fails(h, 1, "outbox|approve|"+id, "nightjar outbox retry "+id[:8])
}

func TestTheSuppressionList(t *testing.T) {
	t.Parallel()
	h := leadsHome(t, 2, hello)
	h.Run("leads")

	fails(h, 2, "suppress|add|nobody", "no mail address and no domain")
	rig.Contains(t, h.Must("suppress", "add", "Lead0@Example.com", "--reason", "asked by phone"), "1 waiting draft")
	rig.Contains(t, h.Must("suppress", "list"), "lead0@example.com", "asked by phone")
	h.Must("suppress", "remove", "lead0@example.com")
	same(t, h.Must("suppress", "list", "--json"), "")
}

func TestOneDoubtfulDraftDoesNotStopHoldAll(t *testing.T) {
	t.Parallel()
	broken := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	h := leadsHome(t, 3, hello)
	h.Write("config.yaml", strings.Replace(h.Read("config.yaml"), channels, "channels: {mail: {type: webhook, url: '"+broken.URL+"'}}\n", 1))
	h.Run("leads")
	doubtful := h.Drafts()[1].ID
	rig.Contains(t, h.Try("outbox", "approve", doubtful, "--at", "2020-01-01").Stderr, "has passed")

	h.Must("outbox", "pause", "mail")
	h.Must("outbox", "retry", doubtful)
	h.Must("outbox", "approve", "--all")
	rig.Contains(t, h.Try("outbox", "hold", "--all").Stderr, doubtful, "may have arrived")
	same(t, len(rig.List[jobs.Draft](h, "outbox", "list", "--status", "held")), 2)
}

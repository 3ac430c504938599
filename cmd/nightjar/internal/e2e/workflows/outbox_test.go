package workflows

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"mime/quotedprintable"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

const inOrder = "prompt: P\ninput: {files: inbox/*, key: [email], concurrency: 1}\n" + result + answer

func webhook(rec *rig.Receiver, more string) string {
	return fmt.Sprintf("channels:\n  out: {type: webhook, url: %q, %s}\n", rec.URL, more)
}

func TestApprovedDraftGoesOnceAndSigned(t *testing.T) {
	headers := make(chan http.Header, 10)
	rec := rig.NewReceiver(t, func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header })
	h, _ := newHome(t, qualify, webhook(rec, "secret_env: SECRET"), inOrder, export(2))
	h.Env = []string{"SECRET=synthetic-secret"}
	run(h, "leads", jobs.OK)
	drafts := h.Drafts()
	h.Must("outbox", "reject", drafts[1].ID)
	equal(t, len(rec.Bodies()), 0)
	h.Must("outbox", "approve", drafts[0].ID[:10])
	for _, again := range [][]string{{"approve", drafts[0].ID}, {"retry", drafts[0].ID}, {"approve", drafts[1].ID}} {
		if h.Try("outbox", again[0], again[1]).Exit == 0 {
			t.Errorf("%v went through", again)
		}
	}
	equal(t, []any{statuses(h), len(rec.Bodies())}, []any{"sent rejected", 1})
	equal(t, rig.Lines[jobs.Draft](t, rec.Bodies()[0])[0].Digest(), drafts[0].Digest())
	mac, header := hmac.New(sha256.New, []byte("synthetic-secret")), <-headers
	_, _ = io.WriteString(mac, rec.Bodies()[0])
	equal(t, header.Get("X-Nightjar-Signature-256"), "sha256="+hex.EncodeToString(mac.Sum(nil)))
	equal(t, header.Get("Idempotency-Key"), drafts[0].ID)
}

func TestEditedDraftStaysHeld(t *testing.T) {
	h, _ := newHome(t, qualify, archive, inOrder, export(1))
	h.Write("editor", "#!/bin/sh\nsed 's/enquiry 0/your question/' \"$1\" > \"$1.new\" && mv \"$1.new\" \"$1\"\n")
	h.Env = []string{"EDITOR=" + h.Path("editor")}
	run(h, "leads", jobs.OK)
	h.Must("outbox", "edit", h.Drafts()[0].ID)
	equal(t, []any{statuses(h), len(sent(h))}, []any{"held", 0})
	h.Must("outbox", "approve", "--job", "leads")
	equal(t, sent(h)[0].Message, "About: your question")
}

func TestDraftsExpire(t *testing.T) {
	h, m := newHome(t, qualify, archive, inOrder, export(1))
	run(h, "leads", jobs.OK)
	first := h.Drafts()[0]
	equal(t, first.ExpiresAt.Sub(first.CreatedAt).Hours(), 14*24.0)
	h.Write("config.yaml", m.Config()+archive+"outbox: {expire: 1s}\n")
	h.Write(inbox+"a.csv", export(2))
	run(h, "leads", jobs.OK)
	awaitStatuses(h, "held expired")
	rig.Contains(t, h.Try("outbox", "approve", h.Drafts()[1].ID).Stderr, "expired")
	h.Must("outbox", "approve", "--all")
	equal(t, []any{statuses(h), len(sent(h))}, []any{"sent expired", 1})
}

func TestAllowToHoldsEvenWithoutApproval(t *testing.T) {
	h, _ := newHome(t, qualify, "channels: {out: {type: file, path: sent.jsonl, approval: none, allow_to: [example.com]}}\n", inOrder,
		"email,note\nAnn@Example.com,x\nbo@example.com.example.net,x\n\"cy@example.com, di@example.org\",x\n")
	run(h, "leads", jobs.OK)
	equal(t, statuses(h), "sent failed failed")
	rig.Contains(t, h.Drafts()[1].Reason, "allow_to")
	equal(t, h.Try("outbox", "retry", "--all").Exit, 1)
	equal(t, len(sent(h)), 1)
}

func TestRateHoldsAcrossProcesses(t *testing.T) {
	h, _ := newHome(t, qualify, "channels: {out: {type: file, path: sent.jsonl, rate: 2/h}}\n", inOrder, export(4))
	run(h, "leads", jobs.OK)
	for _, d := range h.Drafts() {
		h.Must("outbox", "approve", d.ID)
	}
	equal(t, statuses(h), "sent sent approved approved")
}

func TestDaemonSendsWhatARateHeldBack(t *testing.T) {
	h, _ := newHome(t, qualify, "channels: {out: {type: file, path: sent.jsonl, rate: 1/s, approval: none}}\n", inOrder, export(3))
	h.Daemon()
	h.Must("trigger", "leads")
	awaitStatuses(h, "sent sent sent")
	equal(t, sent(h)[2].To, "lead2@example.com")
}

func TestSureFailureIsRetriedAndThenFailed(t *testing.T) {
	var up atomic.Bool
	rec := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	h, _ := newHome(t, qualify, webhook(rec, "retry: {attempts: 4, backoff: 10ms}"), inOrder, export(1))
	h.Daemon()
	run(h, "leads", jobs.OK)
	h.Must("outbox", "approve", "--all")
	awaitStatuses(h, "failed")
	equal(t, len(rec.Bodies()), 4)
	rig.Contains(t, h.Drafts()[0].Reason, "429")
	up.Store(true)
	h.Must("outbox", "retry", "--all")
	awaitStatuses(h, "sent")
	equal(t, len(rec.Bodies()), 5)
}

func TestAReceiverThatStoresAndThenFailsGetsOneCopy(t *testing.T) {
	for _, status := range []int{500, 502, 503, 520} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			rec := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
			h, _ := newHome(t, qualify, webhook(rec, "retry: {backoff: 1ms}"), inOrder, export(1))
			run(h, "leads", jobs.OK)

			h.Try("outbox", "approve", "--all")
			h.Try("outbox", "retry", "--all")
			equal(t, statuses(h), "unknown")
			equal(t, len(rec.Bodies()), 1)
		})
	}
}

func TestAnIdempotentChannelRetriesADoubtfulTry(t *testing.T) {
	var calls atomic.Int32
	rec := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) != 2 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	h, _ := newHome(t, qualify, webhook(rec, "idempotent: true, retry: {attempts: 3, backoff: 1ms}"), inOrder, export(2))
	h.Daemon()
	run(h, "leads", jobs.OK)

	h.Must("outbox", "approve", h.Drafts()[0].ID)
	awaitStatuses(h, "sent held")
	equal(t, len(rec.Bodies()), 2)

	// Out of tries, it may still have arrived.
	h.Must("outbox", "approve", "--all")
	awaitStatuses(h, "sent unknown")
	equal(t, len(rec.Bodies()), 2+3)
}

func TestUnknownIsSentAgainOnlyByAPerson(t *testing.T) {
	for _, crash := range []bool{false, true} {
		t.Run(fmt.Sprint("crash=", crash), func(t *testing.T) {
			var calls atomic.Int32
			rec := rig.NewReceiver(t, func(_ http.ResponseWriter, r *http.Request) {
				if calls.Add(1) > 1 {
					return
				} else if crash {
					<-r.Context().Done()
				}
				panic(http.ErrAbortHandler)
			})
			h, _ := newHome(t, qualify, webhook(rec, "retry: {backoff: 1ms}"), inOrder, export(2))
			run(h, "leads", jobs.OK)
			drafts := h.Drafts()
			sender := h.Start("outbox", "approve", drafts[0].ID)
			if rig.Until(t, "it arrives", func() bool { return calls.Load() == 1 }); crash {
				sender.Kill()
			}
			sender.Wait()
			equal(t, statuses(h), "unknown held")

			h.Daemon()
			h.Must("outbox", "retry", "--all")
			h.Must("outbox", "approve", "--all")
			awaitStatuses(h, "unknown sent")
			equal(t, len(rec.Bodies()), 2)
			h.Must("outbox", "retry", drafts[0].ID)
			awaitStatuses(h, "sent sent")
		})
	}
}

func TestDeliveryNeedsNoApprovalAndHasItsOwnStatus(t *testing.T) {
	rec := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	h, _ := newHome(t, func(r rig.Request) rig.Reply { return rig.Say(r.Field("say")) },
		webhook(rec, "")+"  kept: {type: command, command: cat >> sent.jsonl}\n", "", "")
	for _, reply := range []string{"[SILENT]", "**[silent]**", "[SILENT", "The [SILENT] alarm is broken."} {
		h.Write("jobs/leads.yaml", fmt.Sprintf("prompt: %q\ndeliver: [kept, out]\n", "Repeat this.\nsay: "+reply))
		run(h, "leads", jobs.OK)
	}
	equal(t, statuses(h), "sent failed")
	equal(t, sent(h)[0].Message, "The [SILENT] alarm is broken.")
}

func TestSendMessageOnlyDrafts(t *testing.T) {
	draft := func(target, to string) rig.Reply {
		return rig.Use("send_message", rig.Args{"target": target, "to": to, "message": "Hello"})
	}
	h, m := newHome(t, rig.Script(draft("other", "a@example.com"), draft("out", "a@example.org"), draft("out", "a@example.com"), rig.Say("Drafted.")),
		"channels:\n  out: {type: file, path: sent.jsonl, allow_to: [example.com]}\n  other: {type: file, path: sent.jsonl, approval: none}\n", "prompt: P\nsend: [out]\n", "")
	run(h, "leads", jobs.OK)
	rig.Contains(t, m.Requests()[1].Last(), "not a channel of this job")
	rig.Contains(t, m.Requests()[2].Last(), "allow_to")
	equal(t, []any{statuses(h), len(sent(h))}, []any{"held", 0})
}

func TestAnswerToAMailJoinsItsThread(t *testing.T) {
	server := rig.NewSMTP(t, nil)
	h, _ := newHome(t, rig.Script(submit(rig.Args{"email": "ann@example.com", "note": "Grüße\r\nBcc: x@example.org"})),
		fmt.Sprintf("channels: {out: {type: email, host: 127.0.0.1, port: %d, from: sales@example.com}}\n", server.Port),
		"prompt: P\ninput: {files: inbox, key: [message_id]}\n"+result+`  send:
    - {channel: out, to: "{{email}}", subject: "Re: {{note}}", message: "{{note}}"}
    - {channel: out, to: team@example.com, message: A new lead}
`, "")
	h.Write(inbox+"tmp/.keep", "")
	h.Write(inbox+"cur/.keep", "")
	h.Write(inbox+"new/1700000000.1.host,U=1:2,", "From: Web <forms@example.com>\nReply-To: Ann <ann@example.com>\nSubject: Prices\nMessage-ID: <Q1@example.com>\n\nHow much?\n")
	run(h, "leads", jobs.OK)
	h.Must("outbox", "approve", "--all")
	equal(t, statuses(h), "sent sent")
	reply := server.Mails()[0]
	equal(t, []string{reply.Header.Get("In-Reply-To"), reply.Header.Get("References"), reply.Header.Get("Bcc")}, []string{"<Q1@example.com>", "<Q1@example.com>", ""})
	body, _ := io.ReadAll(quotedprintable.NewReader(strings.NewReader(reply.Body)))
	rig.Contains(t, string(body), "Grüße")
	equal(t, server.Mails()[1].Header.Get("In-Reply-To"), "")
}

package outbox

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// draftThatIs takes a new draft to a state by the ordinary way.
func (b *box) draftThatIs(status jobs.DraftStatus) string {
	id := b.add(mailTo("ann@example.com"))
	switch status {
	case jobs.DraftHeld:
		return id
	case jobs.DraftRejected:
		b.must(b.decide(Decision{Action: Reject}, id))
		return id
	case jobs.DraftExpired:
		b.clock.Advance(b.set.DraftExpiry + time.Second)
		return id
	}

	b.must(b.decide(Decision{Action: Approve}, id))
	if status != jobs.DraftApproved {
		b.begin()
	}
	failures := map[jobs.DraftStatus]error{jobs.DraftSent: nil, jobs.DraftFailed: channel.ErrRefused, jobs.DraftUnknown: channel.ErrUnknown}
	if failure, ends := failures[status]; ends {
		b.end(id, failure)
	}
	return id
}

func TestWhatAPersonCanDecide(t *testing.T) {
	// An action that is not listed is refused.
	for from, allowed := range map[jobs.DraftStatus]map[Action]jobs.DraftStatus{
		jobs.DraftHeld:     {Approve: jobs.DraftApproved, Reject: jobs.DraftRejected, Edit: jobs.DraftHeld},
		jobs.DraftApproved: {Reject: jobs.DraftRejected, Hold: jobs.DraftHeld},
		jobs.DraftSending:  {},
		jobs.DraftSent:     {},
		jobs.DraftFailed:   {Retry: jobs.DraftApproved, Reject: jobs.DraftRejected, Edit: jobs.DraftHeld},
		jobs.DraftUnknown:  {Retry: jobs.DraftApproved, Reject: jobs.DraftRejected, Arrived: jobs.DraftSent},
		jobs.DraftRejected: {Hold: jobs.DraftHeld},
		jobs.DraftExpired:  {Hold: jobs.DraftHeld},
	} {
		for _, action := range []Action{Approve, Reject, Retry, Edit, Hold, Arrived} {
			t.Run(fmt.Sprint(action, " ", from), func(t *testing.T) {
				b := newBox(t, "")
				id := b.draftThatIs(from)
				err := b.decide(Decision{Action: action, By: "ana", Content: jobs.DraftContent{To: "ann@example.com", Message: "New"}}, id)

				after := b.get(id)
				to, isAllowed := allowed[action]
				if !isAllowed {
					equal(t, "it is a conflict", errors.Is(err, ErrConflict), true)
					equal(t, "status", after.Status, from)
					return
				}
				b.must(err)
				equal(t, "status", after.Status, to)
				equal(t, "the last event", after.History[len(after.History)-1].Action, string(action))
				equal(t, "who", after.History[len(after.History)-1].By, "ana")
			})
		}
	}
}

func TestHistoryKeepsTheTextBeforeAnEdit(t *testing.T) {
	b := newBox(t, "")
	id := b.add(mailTo("ann@example.com"))
	stale := b.get(id)
	b.must(b.decide(Decision{Action: Edit, Content: jobs.DraftContent{To: "ann@example.com", Message: "Dear Ann"}}, id))
	equal(t, "the text before", b.get(id).History[1].Before.Message, "Hello")

	other := b.add(crmUpdate())
	_, err := b.Decide(t.Context(), Decision{Action: Approve, Shown: []jobs.Draft{b.get(other), stale}})
	contains(t, fmt.Sprint(err), "has changed since it was shown")
	equal(t, "after a refused approval of two", b.statuses(), "held held")
}

func TestFailedAlwaysMeansThatItDidNotArrive(t *testing.T) {
	for name, c := range map[string]struct {
		tries []error
		want  jobs.DraftStatus
	}{
		"refused":                   {[]error{channel.ErrRefused}, jobs.DraftFailed},
		"out of tries":              {[]error{channel.ErrRetry, channel.ErrRetry}, jobs.DraftFailed},
		"sent at the second try":    {[]error{channel.ErrRetry, nil}, jobs.DraftSent},
		"no answer":                 {[]error{channel.ErrUnknown}, jobs.DraftUnknown},
		"an error of no kind":       {[]error{errors.New("a plugin died")}, jobs.DraftUnknown},
		"unknown, and then refused": {[]error{channel.ErrUnknown, channel.ErrRefused}, jobs.DraftUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, "retry: {attempts: 2}")
			id := b.approved(mailTo("ann@example.com"))
			for _, failure := range c.tries {
				if b.get(id).Status == jobs.DraftUnknown {
					b.must(b.decide(Decision{Action: Retry}, id))
				}
				b.end(b.begin(), failure)
				b.clock.Advance(time.Minute)
			}
			equal(t, "status", b.get(id).Status, c.want)
			equal(t, "a further try", b.begin(), "")
		})
	}
}

func TestADraftThatWasEverUnknownCannotBeHeld(t *testing.T) {
	b := newBox(t, "")
	id := b.draftThatIs(jobs.DraftUnknown)
	b.must(b.decide(Decision{Action: Reject}, id))
	contains(t, fmt.Sprint(b.decide(Decision{Action: Hold}, id)), "may have arrived")
}

func TestEachDraftIsClaimedByOneProcess(t *testing.T) {
	const total = 30
	b := newBox(t, "")
	for range total {
		b.approved(mailTo("ann@example.com"))
	}

	var sent atomic.Int64
	var senders sync.WaitGroup
	for _, sender := range []*box{b, b.another(), b.another()} {
		senders.Go(func() { sent.Add(int64(sender.sendAll())) })
	}
	senders.Wait()
	equal(t, "tries", sent.Load(), int64(total))
}

func TestALostSendersDraftIsUnknown(t *testing.T) {
	frozen := newBox(t, "")
	heir := frozen.another()
	id := frozen.draftThatIs(jobs.DraftSending)
	equal(t, "another ends the try", heir.end(id, nil), false)

	heir.write(func(tx *ledger.Tx) { heir.Recover(tx, []string{frozen.set.Ledger.Self()}) })
	equal(t, "the lost sender asks for another try", frozen.end(id, channel.ErrRetry), false)
	equal(t, "claimed again", heir.begin(), "")
	equal(t, "the lost sender says that it went", frozen.end(id, nil), true)

	second := frozen.draftThatIs(jobs.DraftSending)
	frozen.set.Ledger.Close()
	equal(t, "a dead sender's draft, before any write", heir.get(second).Status, jobs.DraftUnknown)
}

func TestASuppressedAddressIsNeverWrittenTo(t *testing.T) {
	for entry, covers := range map[string]map[string]bool{
		"Ann <ANN@Example.com>": {"ann@example.com": true, "Ann <ann+shop@example.com>": true, "bob@example.org, ann@example.com": true, "joann@example.com": false},
		"@example.com":          {"bob@example.com": true, "bob@mail.example.com": true, "bob@notexample.com": false},
		"münchen.example":       {"bob@xn--mnchen-3ya.example": true},
	} {
		b := newBox(t, "")
		waiting := map[string]string{}
		for to := range covers {
			waiting[to] = b.approved(mailTo(to))
		}
		address, err := ParseSuppression(entry)
		b.must(err)
		b.write(func(tx *ledger.Tx) { b.Suppress(tx, ledger.Suppression{Address: address}) })

		for to, covered := range covers {
			equal(t, entry+" rejects what waited for "+to, b.get(waiting[to]).Status == jobs.DraftRejected, covered)
			equal(t, entry+" rejects a new draft to "+to, b.get(b.add(mailTo(to))).Status == jobs.DraftRejected, covered)

			alert := mailTo(to)
			alert.Kind = jobs.KindAlert
			equal(t, "an alert to "+to, b.get(b.add(alert)).Status, jobs.DraftApproved)
		}
	}

	for _, text := range []string{"", "com", "ann@", "a b.example", "*", "ann@example.com, bob@example.com"} {
		if entry, err := ParseSuppression(text); err == nil {
			t.Errorf("%q was taken as %q", text, entry)
		}
	}
}

func TestAResultSuppressesOnlyItsSenderOrWhomABounceQuotes(t *testing.T) {
	b := newBox(t, "bcc: [log@example.com]")
	id := b.approved(mailTo("gone@example.org"))
	b.sendAll()
	ours := b.set.Channels["mail"].MessageID(id)
	bounce := func(kind, quoted, recipient string) []string {
		return []string{"auto_submitted", "bounce", "bounce", kind, "bounce_message_id", quoted, "bounce_recipient", recipient}
	}

	for name, c := range map[string]struct {
		fields []string
		want   string
	}{
		"a request":                   {[]string{"text", "Remove bob@example.com"}, "ann@example.com"},
		"a sender that is a domain":   {[]string{"email", "example.com"}, ""},
		"a hard bounce":               {bounce("hard", ours, "gone@example.org"), "gone@example.org"},
		"a bounce that names another": {bounce("hard", ours, "boss@example.com"), "gone@example.org"},
		"a bounce of the blind copy":  {bounce("hard", ours, "log@example.com"), ""},
		"a soft bounce":               {bounce("soft", ours, "gone@example.org"), ""},
		"a forged bounce":             {bounce("hard", "<nightjar.0123456789abcdef@example.com>", "boss@example.com"), ""},
	} {
		it := b.receive(name, c.fields...)
		got := ""
		b.write(func(tx *ledger.Tx) {
			b.SuppressSender(tx, b.job, it)
			for _, entry := range tx.Suppressions() {
				got += entry.Address
				tx.RemoveSuppression(entry.Address)
			}
		})
		equal(t, name, got, c.want)
	}
}

func BenchmarkSendWithBacklog(b *testing.B) {
	for _, backlog := range []int{10, 10_000} {
		b.Run(fmt.Sprint(backlog), func(b *testing.B) {
			box := newBox(b, "approval: none, rate: 1/m")
			box.write(func(tx *ledger.Tx) {
				for range backlog + b.N {
					box.Post(tx, journal.Ref{Job: "leads"}, mailTo("ann@example.com"))
				}
			})

			b.ResetTimer()
			for range b.N {
				box.sendAll()
				box.clock.Advance(time.Minute)
			}
		})
	}
}

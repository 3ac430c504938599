package replay

import (
	"slices"
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

func TestWordDiff(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"a b c", "a b c", "a b c"},
		{"Hello Ada, a long demo?", "Hello Ada, a short demo?", "Hello Ada, a [-long-]{+short+} demo?"},
		{"one two", "one\n\ntwo three four", "one\n\ntwo {+three four+}"},
		{"one two three", "two", "[-one-] two [-three-]"},
		{"two", "one two", "{+one+} two"},
		{"", "new", "{+new+}"},
		{"价格很高", "价格很低", "价格很[-高-]{+低+}"},
	} {
		if got := wordDiff(c.from, c.to); got != c.want {
			t.Errorf("%q to %q: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

func oldDraft(channel, written, final string, verdict ledger.Verdict) Draft {
	d := Draft{Written: jobs.Draft{Channel: channel, Message: written}, Review: ledger.Review{Verdict: verdict}}
	d.Channel = channel
	d.Message = final
	return d
}

func mails(texts ...string) Answer {
	answer := Answer{Status: jobs.OK}
	for _, text := range texts {
		answer.Drafts = append(answer.Drafts, outbox.Proposal{Draft: jobs.Draft{Channel: "mail", Message: text}})
	}
	return answer
}

func TestChangedNamesPropertiesByValue(t *testing.T) {
	old := Case{Result: []byte(`{"score":80,"tags":{"a":1,"b":2},"gone":"x","text":"hi"}`)}
	it := Compare(old, Answer{Status: jobs.OK, Result: []byte(`{"text":"ho","tags":{"b":2,"a":1},"score":80.0,"came":false}`)})
	if want := []string{"text", "came", "gone"}; !slices.Equal(it.Changed, want) {
		t.Errorf("got %q, want %q", it.Changed, want)
	}
}

func TestMovesAreMeasuredAgainstTheEdit(t *testing.T) {
	edited := Case{Drafts: []Draft{oldDraft("mail", "Dear Sir, we offer a demo", "Hi Ada, we offer a demo", ledger.Edited)}}
	for text, want := range map[string]string{
		"Hi there, we offer a demo":             Toward,
		"Dear Sir, we offer a demo":             Level,
		"Dear Sir, we humbly offer a fine demo": Away,
	} {
		if got := Compare(edited, mails(text)).Drafts[0].Moved; got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestDraftsArePairedByLikeness(t *testing.T) {
	old := Case{Drafts: []Draft{
		oldDraft("mail", "to the lead", "", ledger.Approved),
		oldDraft("mail", "a note for sales", "", ledger.Approved),
		oldDraft("crm", "row", "", ledger.Approved),
	}}
	var changes []string
	for _, pair := range Compare(old, mails("a note for sales", "to the new lead", "something else entirely")).Drafts {
		changes = append(changes, pair.Change)
	}
	if want := []string{Changed, Same, Dropped, Added}; !slices.Equal(changes, want) {
		t.Errorf("got %q, want %q", changes, want)
	}
}

func TestARejectedTextIsStillTheSameThoughItsScoreChanged(t *testing.T) {
	old := Case{Result: []byte(`{"score":1}`), Drafts: []Draft{oldDraft("mail", "rude", "rude", ledger.Rejected)}}
	old.Item.Key = "ada"
	again := mails("rude")
	again.Result = []byte(`{"score":2}`)

	sum := Sum([]Item{Compare(old, again), Compare(old, mails("kind")), Compare(old, Answer{Status: jobs.Failed})})
	if !slices.Equal(sum.StillRejected, []string{"ada"}) {
		t.Errorf("still rejected: %q", sum.StillRejected)
	}
	if sum.Rejected != 2 || sum.Failed != 1 {
		t.Errorf("an item with no answer must count as failed alone: %+v", sum)
	}
}

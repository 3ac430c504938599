package conversation

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/budget"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/trace"
	"github.com/nightjar-cron/nightjar/verifier"
)

func TestATurnsStatus(t *testing.T) {
	denied := []denial{{text: "denied"}}
	for name, c := range map[string]struct {
		p      progress
		review verifier.Outcome
		want   jobs.RunStatus
		held   bool
	}{
		"a reply":                       {p: progress{reply: "Done."}, want: jobs.OK},
		"a denial":                      {p: progress{reply: "All done!", denied: denied}, want: jobs.Blocked},
		"a denial, and a result":        {p: progress{result: []byte("{}"), denied: denied}, want: jobs.OK},
		"a denial, and passing checks":  {p: progress{checked: true, denied: denied}, want: jobs.OK},
		"a blocker":                     {review: verifier.Outcome{Blockers: []verifier.Finding{{}}}, want: jobs.Flagged, held: true},
		"a review that failed":          {review: verifier.Outcome{Hold: true, Reason: "no answer"}, want: jobs.OK, held: true},
		"a result that was not renewed": {p: progress{disputed: true}, review: verifier.Outcome{Verified: true}, want: jobs.OK, held: true},
	} {
		o := judge(c.p, c.review, nil)
		if o.Status != c.want || (o.Hold != "") != c.held || o.Verified && c.held {
			t.Errorf("%s: got %+v", name, o)
		}
	}
}

func TestWhoseFaultAFailureIs(t *testing.T) {
	for cause, want := range map[error]Outcome{
		errors.New("no result"):        {Status: jobs.Failed},
		llm.ErrRefused:                 {Status: jobs.Failed},
		Stop{Status: jobs.Timeout}:     {Status: jobs.Timeout},
		llm.ErrUnavailable:             {Status: jobs.Failed, Unavailable: true},
		llm.ErrBadKey:                  {Status: jobs.Failed, NotItsFault: true, NeedsPerson: true},
		budget.ErrSpent:                {Status: jobs.OverBudget, NotItsFault: true, NeedsPerson: true},
		context.Canceled:               {Status: jobs.Canceled, NotItsFault: true},
		Stop{Status: jobs.Interrupted}: {Status: jobs.Interrupted, NotItsFault: true},
	} {
		got := judge(progress{result: []byte("{}")}, verifier.Outcome{}, fmt.Errorf("wrapped: %w", cause))
		same := got.Status == want.Status && got.Unavailable == want.Unavailable && got.NotItsFault == want.NotItsFault && got.NeedsPerson == want.NeedsPerson
		if !same || got.Result != nil {
			t.Errorf("%v: got %+v", cause, got)
		}
	}
}

func TestGrounding(t *testing.T) {
	for _, c := range []struct {
		value, text string
		want        bool
	}{
		{"ANN@example.com", "Write to <ann@example.com>.", true},
		{"ann@example.com", "jo.ann@example.com", false},
		{"ann@example.com", "ann@example.com.au", false},
		{"+4930123456", "Call +49 (0)30 123-456", true},
		{"30123456", "030123456", false},
		{"It's late", "it’s\n  late", true},
		{"Ann", "Annette", false},
		{"東京", "本社は東京です", true},
	} {
		if got := grounded(c.value, []trace.Source{{Text: c.text}}); got != c.want {
			t.Errorf("%q in %q: got %v", c.value, c.text, got)
		}
	}

	echoed := []trace.Source{{Text: "echo ann@example.com", ByModel: true}, {Text: "ann@example.com"}}
	if grounded("ann@example.com", echoed) {
		t.Error("a value that the model wrote first is grounded")
	}
}

func TestAHistoryGoesUncheckedOnlyToItsContact(t *testing.T) {
	sent := []ledger.Draft{{Draft: jobs.Draft{Status: jobs.DraftSent, To: "ann@example.com"}}}
	for _, c := range []struct {
		history History
		to      string
		held    bool
	}{
		{History{Contact: "ann@example.com", Drafts: sent}, "Ann <ANN@example.com>", false},
		{History{Contact: "ann@example.com", Drafts: sent}, "", false},
		{History{Contact: "ann@example.com", Drafts: sent}, "eve@example.org", true},
		{History{Contact: "ann@example.com", Drafts: sent}, "ann@example.com, eve@example.org", true},
		{History{Contact: "ann@example.com"}, "eve@example.org", false},
		{History{Contact: "customer 7", Drafts: sent}, "ann@example.com", false},
		{History{Contact: "customer 7", Drafts: sent}, "eve@example.org", true},
	} {
		if held := c.history.leakReason(c.to) != ""; held != c.held {
			t.Errorf("the history of %s, to %q: held is %v", c.history.Contact, c.to, held)
		}
	}
}

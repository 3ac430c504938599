package ledger

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

func TestStubsAndSearchOfDrafts(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		o.write(func(tx *Tx) {
			tx.AddItem(Item{Item: jobs.Item{Job: "leads", Key: "ada"}, Input: Input{Fields: map[string]string{"company": "Öl & Söhne"}}})
			for _, record := range []jobs.Draft{
				{ID: "plain", Job: "leads", Item: "ada", Message: "Hello"},
				{ID: "objected", Job: "leads", Finding: "Too bold.", Data: json.RawMessage(`{"tier":"HOT"}`)},
				{ID: "untraced", Job: "leads", Message: "Take 10% off", Untraced: []string{"10%"}},
				{ID: "overdue", Job: "leads", ExpiresAt: tx.Now.Add(-time.Hour)},
				{ID: "other", Job: "posts", Message: "Hello"},
			} {
				record.Status = jobs.DraftHeld
				if record.ExpiresAt.IsZero() {
					record.ExpiresAt = tx.Now.Add(time.Hour)
				}
				tx.AddDraft(Draft{Draft: record})
				tx.UpdateDraft(Draft{Draft: record})
			}
		})
		q := DraftQuery{Jobs: []string{"leads"}}

		stubs, err := Read(o.Ledger, func(r *Reader) []DraftStub { return r.DraftStubs(q) })
		check(t, err)
		want := []DraftStub{
			{ID: "plain", Job: "leads", Item: "ada", Status: jobs.DraftHeld},
			{ID: "objected", Job: "leads", Status: jobs.DraftHeld, Objected: true},
			{ID: "untraced", Job: "leads", Status: jobs.DraftHeld, Warned: true},
			{ID: "overdue", Job: "leads", Status: jobs.DraftExpired},
		}
		if !slices.Equal(stubs, want) {
			t.Errorf("the stubs are %+v", stubs)
		}

		for text, want := range map[string]string{"HELLO": "plain", "öl & s": "plain", "hot": "objected", "%": "untraced", "company": "", "tier": ""} {
			found, err := Read(o.Ledger, func(r *Reader) Mentions { return r.SearchDrafts(q, text) })
			check(t, err)
			got := ""
			for _, stub := range stubs {
				if found.Include(stub) {
					got += stub.ID
				}
			}
			if got != want {
				t.Errorf("%q is found in %q; want %q", text, got, want)
			}
		}
	})
}

func TestItemFindingsAreThoseOfOneRunsItems(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		began := time.Now()
		o.write(func(tx *Tx) {
			for _, at := range [][2]string{{"r1", "ada"}, {"r1", "bob"}, {"r2", "ada"}} {
				tx.AddStep(jobs.Step{Run: at[0], Item: at[1], At: began, Kind: "finding", Data: json.RawMessage(`{"accepted":true}`)})
			}
		})

		run := Run{Run: jobs.Run{ID: "r1", StartedAt: &began}}
		found, err := Read(o.Ledger, func(r *Reader) []jobs.Step { return r.ItemFindings(run, []string{"ada"}) })
		check(t, err)
		if len(found) != 1 || found[0].Run != "r1" || found[0].Item != "ada" {
			t.Errorf("got %+v", found)
		}
	})
}

package scheduler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// BenchmarkStats asks for the stats of a job that has done 100,000 items in 10,000 hourly
// runs of 20 versions. 10,000 drafts wait, and 9,000 were rejected, each for its own reason.
func BenchmarkStats(b *testing.B) {
	const runs, itemsInRun = 10_000, 10
	s, err := Open(DefaultConfig(b.TempDir()))
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()

	err = s.write(func(tx *ledger.Tx) error {
		tx.Now = tx.Now.Add(-runs * time.Hour)
		for i := range runs {
			tx.Now = tx.Now.Add(time.Hour)
			run, _ := tx.AddRun(ledger.NewRun{Job: "leads", Trigger: "manual", Status: jobs.Running})
			tx.SetVersion(run, fmt.Sprint("v", i/500), true)
			for j := range itemsInRun {
				addReviewedItem(tx, run, i*itemsInRun+j, i >= runs*9/10)
			}
			tx.End(run, ledger.Ending{Status: jobs.OK})
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}

	for b.Loop() {
		versions, err := s.Jobs().Stats("leads", time.Time{})
		if err != nil || len(versions) != 20 || versions[19].Waiting != 5000 {
			b.Fatal(versions, err)
		}
	}
}

func addReviewedItem(tx *ledger.Tx, run ledger.Run, n int, waits bool) {
	key := fmt.Sprintf("lead%d@example.com", n)
	tx.AddItem(ledger.Item{Item: jobs.Item{Job: run.Job, Key: key}})
	d := ledger.Draft{Draft: jobs.Draft{ID: ledger.NewID(), Kind: jobs.KindMessage, Job: run.Job, Run: run.ID, Item: key, Channel: "mail"}}
	tx.AddDraft(d)
	tx.StartReview(d, ledger.Undecided)

	review := ledger.Review{Verdict: ledger.Approved, Waited: time.Hour}
	d.Message = strings.Repeat("word ", 100)
	d.Status = jobs.DraftSent
	switch {
	case waits:
		review = ledger.Review{Verdict: ledger.Undecided}
		d.Status = jobs.DraftHeld
	case n%10 == 0:
		review.Verdict = ledger.Rejected
		review.Note = fmt.Sprint("reason ", n)
		d.Status = jobs.DraftRejected
	}
	tx.UpdateDraft(d)
	tx.ChangeReview(d, ledger.Review{Verdict: ledger.Undecided}, review)
}

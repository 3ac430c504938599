package runner

import (
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

func TestABatchsStatus(t *testing.T) {
	type counts = jobs.ItemCounts
	timedOut := ledger.Batch{FailStatus: jobs.Timeout, FailReason: "too slow"}

	for name, c := range map[string]struct {
		items  counts
		batch  ledger.Batch
		stop   jobs.RunStatus
		left   int
		want   jobs.RunStatus
		reason string
	}{
		"all done":                      {items: counts{Done: 2}, want: jobs.OK},
		"nothing new":                   {items: counts{Duplicate: 5}, want: jobs.Skipped, reason: nothingNew},
		"all set aside by a hook":       {items: counts{Skipped: 2}, want: jobs.OK},
		"some failed":                   {items: counts{Done: 1, Failed: 1}, batch: timedOut, want: jobs.Partial, reason: "1 item failed: too slow"},
		"all failed in one way":         {items: counts{Failed: 2}, batch: timedOut, want: jobs.Timeout, reason: "2 items failed"},
		"a damaged file beside others":  {items: counts{Done: 1}, batch: ledger.Batch{Faults: "a.csv: cut"}, want: jobs.Partial, reason: "a.csv"},
		"only a damaged file":           {batch: ledger.Batch{Faults: "a.csv: cut"}, want: jobs.Failed, reason: "a.csv"},
		"a blocker":                     {items: counts{Done: 2}, batch: ledger.Batch{Flagged: 1, Held: 1, Finding: "wrong"}, want: jobs.Flagged, reason: "wrong"},
		"a review that failed":          {items: counts{Done: 1}, batch: ledger.Batch{Held: 1}, want: jobs.OK, reason: "unverified"},
		"a spent budget":                {items: counts{Done: 1}, stop: jobs.OverBudget, left: 3, want: jobs.OverBudget, reason: "why"},
		"a shutdown with items left":    {items: counts{Done: 1}, stop: jobs.Interrupted, left: 1, want: jobs.Interrupted},
		"a shutdown after the last one": {items: counts{Done: 1}, stop: jobs.Interrupted, want: jobs.OK},
		"canceled after the last one":   {items: counts{Done: 1}, stop: jobs.Canceled, want: jobs.Canceled},
	} {
		run := ledger.Run{Run: jobs.Run{Items: c.items}, Stop: c.stop, StopReason: "why"}
		e := batchEnding(run, c.batch, c.left)
		if e.Status != c.want || !strings.Contains(e.Reason, c.reason) {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, e.Status, e.Reason, c.want, c.reason)
		}
		if held := e.delivery.HoldReason != ""; held != (c.batch.Held > 0) {
			t.Errorf("%s: its delivery is held: %v", name, held)
		}
	}
}

func TestARunPastItsCap(t *testing.T) {
	for status, want := range map[jobs.RunStatus]jobs.RunStatus{
		jobs.OK:       jobs.OverBudget,
		jobs.Partial:  jobs.OverBudget,
		jobs.Failed:   jobs.Failed,
		jobs.Canceled: jobs.Canceled,
	} {
		e := ending{Ending: ledger.Ending{Status: status}}.pastCap("it used $3")
		if e.Status != want || !strings.HasSuffix(e.Reason, "it used $3") {
			t.Errorf("%s became %s (%s)", status, e.Status, e.Reason)
		}
	}
}

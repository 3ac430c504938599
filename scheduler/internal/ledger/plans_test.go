package ledger

import (
	"database/sql"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// planRecorder notes SQLite's plan for each query. The ledger keeps no statistics, so
// an empty one has the same plans as a full one.
type planRecorder struct {
	*sql.Tx
	t     *testing.T
	view  view
	steps []string
}

func (p *planRecorder) Query(query string, args ...any) (*sql.Rows, error) {
	explainer := Reader{db: p.Tx, l: p.view}
	p.steps = append(p.steps, list(&explainer, func(scan func(...any)) (step string) {
		scan(new(int), new(int), new(int), &step)
		return step
	}, "EXPLAIN QUERY PLAN "+query, args...)...)
	if explainer.err != nil {
		p.t.Error(explainer.err)
	}
	return p.Tx.Query(query, args...)
}

func TestQueriesOfLargeTablesUseTheNarrowestIndex(t *testing.T) {
	open := []jobs.DraftStatus{jobs.DraftHeld, jobs.DraftApproved, jobs.DraftSending, jobs.DraftFailed, jobs.DraftUnknown}
	drafts := func(q DraftQuery) func(*Tx) { return func(tx *Tx) { tx.Drafts(q) } }
	items := func(q ItemQuery) func(*Tx) { return func(tx *Tx) { _ = slices.Collect(tx.Items(q)) } }

	o := join(t, Config{Home: t.TempDir()})
	for name, test := range map[string]struct {
		query func(*Tx)
		index string
	}{
		"the outbox":            {drafts(DraftQuery{Status: open, Limit: 20}), "drafts_open"},
		"a job's outbox":        {drafts(DraftQuery{Status: open, Job: "job", After: "a"}), "drafts_open"},
		"a reviewer's outbox":   {drafts(DraftQuery{Status: open, Jobs: []string{"job"}}), "drafts_open"},
		"the outbox's counts":   {func(tx *Tx) { tx.DraftCounts() }, "drafts_open"},
		"a job's failed drafts": {drafts(DraftQuery{Status: []jobs.DraftStatus{jobs.DraftFailed}, Job: "job"}), "drafts_status"},
		"a run's drafts":        {drafts(DraftQuery{Status: open, Job: "job", Run: "run"}), "drafts_run"},
		"a contact's drafts":    {drafts(DraftQuery{Status: open, Job: "job", Contact: "ann"}), "drafts_item (job=? AND item=?)"},
		"the next to send":      {func(tx *Tx) { tx.Waiting("mail", QueueOrdinary, 1) }, "drafts_status (status=? AND channel=? AND queue=?)"},
		"a channel's rate":      {func(tx *Tx) { tx.NthLatestTry("mail", 5, time.Now()) }, "draft_events_tries"},
		"due reminders":         {func(tx *Tx) { tx.DueReminders("job") }, "drafts_remind"},
		"overdue drafts":        {func(tx *Tx) { tx.OverdueDrafts(200) }, "drafts_expiry"},
		"pruning":               {func(tx *Tx) { tx.Prune(time.Now()) }, "drafts_prunable"},
		"a page of items":       {items(ItemQuery{Job: "job", After: "a", Limit: 20}), "items_job"},
		"format 1's items":      {items(ItemQuery{Job: "job", Format1: true}), "items_format1"},
		"a contact's items":     {func(tx *Tx) { tx.ContactItems("job", "ann", 5) }, "items_contact"},
		"parked items":          {func(tx *Tx) { tx.Parked("job") }, "items_failed"},
		"a search of items":     {items(ItemQuery{Job: "job", Search: "ann"}), "items_job"},
		"the items left":        {func(tx *Tx) { tx.Left(Run{}) }, "items_due"},
	} {
		recorder := &planRecorder{t: t}
		o.write(func(tx *Tx) {
			recorder.Tx = tx.tx
			recorder.view = tx.l
			recorded := *tx
			recorded.db = recorder
			test.query(&recorded)
		})

		if plan := strings.Join(recorder.steps, "; "); !strings.Contains(plan, "INDEX "+test.index) {
			t.Errorf("%s: the plan is %s; want the index %s", name, plan, test.index)
		}
	}
}

package scheduler

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const (
	watchEvery = 400 * time.Millisecond
	watchBatch = 500
)

// News is what changed in the ledger between two looks.
type News struct {
	Runs   []jobs.Run // those that are new or have changed
	Steps  []jobs.Step
	Outbox map[jobs.DraftStatus]int // the open drafts, if they have changed
}

// Watch calls each with what any process or node records from now on, until ctx
// ends or each fails. It calls at every look, with news or none; the first call has
// the runs under way and the outbox. With q.Run it follows that run and its steps
// after q.After; with none, all runs and their findings.
func (s *Scheduler) Watch(ctx context.Context, q StepQuery, each func(News) error) error {
	marks, err := ledger.Read(s.ledger, (*ledger.Reader).Marks)
	w := watcher{query: q, marks: marks, open: map[string]jobs.Run{}}
	if q.Run != "" {
		w.marks.Step = q.After
		w.open[q.Run] = jobs.Run{}
	}
	for err == nil {
		var news News
		news, err = ledger.Read(s.ledger, w.look)
		if err == nil {
			err = each(news)
		}
		if err == nil && len(news.Steps) < watchBatch {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(watchEvery):
			}
		}
	}
	return err
}

type watcher struct {
	query  StepQuery
	marks  ledger.Marks
	open   map[string]jobs.Run // as last told
	outbox map[jobs.DraftStatus]int
}

func (w *watcher) look(r *ledger.Reader) (news News) {
	now := r.Marks()
	news.Runs = w.runs(r)
	news.Steps = r.Steps(ledger.StepQuery{Run: w.query.Run, Item: w.query.Item, Findings: w.query.Run == "", After: w.marks.Step, Limit: watchBatch})
	if n := len(news.Steps); n > 0 {
		w.marks.Step = news.Steps[n-1].Seq
	}
	if len(news.Steps) < watchBatch {
		w.marks.Step = max(w.marks.Step, now.Step)
	}
	outbox := map[jobs.DraftStatus]int{jobs.DraftHeld: 0, jobs.DraftApproved: 0, jobs.DraftSending: 0, jobs.DraftFailed: 0, jobs.DraftUnknown: 0}
	for _, c := range r.DraftCounts() {
		outbox[jobs.DraftStatus(c.Kind)] += c.N
	}
	if now.Draft != w.marks.Draft || !maps.Equal(outbox, w.outbox) {
		news.Outbox = outbox
		w.outbox = outbox
		w.marks.Draft = now.Draft
	}
	return news
}

func (w *watcher) runs(r *ledger.Reader) (changed []jobs.Run) {
	found := map[string]ledger.Run{}
	if w.query.Run == "" {
		for _, run := range r.RunsAfter(w.marks.Run, watchBatch) {
			found[run.ID] = run
			w.marks.Run = run.Seq
		}
		for _, run := range r.Open("") {
			if run.Seq <= w.marks.Run {
				found[run.ID] = run
			}
		}
	}
	for id := range w.open {
		if _, seen := found[id]; !seen {
			if run, exists := r.Run(id); exists {
				found[id] = run
			} else {
				delete(w.open, id)
			}
		}
	}
	for _, run := range slices.SortedFunc(maps.Values(found), func(a, b ledger.Run) int { return int(a.Seq - b.Seq) }) {
		record := shown(r, run)
		if !reflect.DeepEqual(record, w.open[run.ID]) {
			changed = append(changed, record)
		}
		w.open[run.ID] = record
		if run.EndedAt != nil {
			delete(w.open, run.ID)
		}
	}
	return changed
}

// FindingQuery picks findings. Its zero value is all that were accepted.
type FindingQuery struct {
	Job, Run, Verifier string // Run is the whole id
	Severity           []string
	All                bool // also reviews that found nothing or failed, and findings that were dropped
	Since              time.Time
	Before             int64 // the Seq of the last one seen, for paging
	Limit              int
}

// Findings returns the steps that are findings, newest first. They come from the
// ledger, so they cover a whole cluster, and no rotation of a log drops any.
func (h Runs) Findings(q FindingQuery) ([]jobs.Step, error) {
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Step { return r.Findings(ledger.FindingQuery(q)) })
}

// VerifierOverride returns what SetVerifier last set for a job.
func (h Jobs) VerifierOverride(name string) (enabled *bool, model string, err error) {
	state, err := ledger.Read(h.s.ledger, func(r *ledger.Reader) ledger.JobState { return r.Job(name) })
	if state.Verifier != "" {
		enabled = new(state.Verifier == "on")
	}
	return enabled, state.VerifierModel, err
}

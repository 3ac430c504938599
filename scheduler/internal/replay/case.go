// Package replay turns a job's past into a test: it picks items with the answers that
// they got and what people made of those, and compares new answers with them. It calls
// no model; the runner does.
package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

// Case is a past item, and the answer to compare with.
type Case struct {
	// Item is as it came, with no trace of any answer. The model may see all of it.
	Item ledger.Item
	// Run and At say when this input was first answered, before anyone could send it back.
	Run string
	At  time.Time

	Result []byte
	Drafts []Draft
}

// Draft is one of an old answer's drafts.
type Draft struct {
	ledger.Draft            // as people left it
	Written      jobs.Draft // as the model wrote it
	ledger.Review
}

// Verdict is the worst that a person made of any of the case's drafts, with their note.
func (c Case) Verdict() ledger.Review {
	for _, verdict := range []ledger.Verdict{ledger.Rejected, ledger.Edited, ledger.Approved} {
		var found ledger.Review
		for _, d := range c.Drafts {
			if d.Verdict == verdict {
				found.Verdict = verdict
				found.Note = cmp.Or(found.Note, d.Note)
			}
		}
		if found.Verdict != "" {
			return found
		}
	}
	return ledger.Review{}
}

// Pick returns the cases of the last items that a job did, in the order in which they
// came. With a verdict, it takes only cases that have it.
func Pick(r *ledger.Reader, job string, last int, only ledger.Verdict) []Case {
	limit := last
	if only != "" {
		limit = 0 // another of an item's drafts may have fared worse
	}

	var cases []Case
	for _, answered := range r.AnsweredItems(job, only, limit) {
		c := readCase(r, job, answered, only == ledger.Rejected)
		if only == "" || c.Verdict().Verdict == only {
			cases = append(cases, c)
		}
		if len(cases) == last {
			break
		}
	}
	slices.SortFunc(cases, func(a, b Case) int { return cmp.Compare(a.Item.Seq, b.Item.Seq) })
	return cases
}

// readCase takes an item's latest answer. Where that is a redraft which nobody has
// judged yet, or if preferRejected, it takes the one that was sent back.
func readCase(r *ledger.Reader, job string, answered ledger.Answered, preferRejected bool) Case {
	it, _ := r.ItemAsOf(job, answered.Key, answered.At)
	c := Case{Run: it.Run, At: answered.At, Result: it.Result}
	it.Result = nil
	it.Redo = nil
	it.Reason = ""
	c.Item = it

	all := readDrafts(r, it, answered.At)
	if len(all) > 0 {
		c.Run = all[0].Run
		c.At = all[0].CreatedAt
	}
	c.Drafts = standing(all)

	for i, d := range c.Drafts {
		sentBack, found := rejectedBefore(d, all)
		judged := d.Verdict == ledger.Approved || d.Verdict == ledger.Edited
		if !found || d.Verdict == ledger.Rejected || judged && !preferRejected {
			continue
		}
		c.Drafts[i] = sentBack
		if result := r.RejectedResult(sentBack.ID); len(result) > 0 {
			c.Result = result
		}
	}
	return c
}

// readDrafts lists the drafts that answered an item's input, oldest first.
func readDrafts(r *ledger.Reader, it ledger.Item, answeredAt time.Time) []Draft {
	// An input that waited its turn came before the answer to the input that it replaced.
	var tookOver time.Time
	for _, earlier := range r.EarlierInputs(it.Job, it.Key, maxEarlierInputs) {
		if earlier.ReplacedAt.Before(answeredAt) {
			tookOver = earlier.ReplacedAt
		}
	}

	var drafts []Draft
	for _, d := range r.Drafts(ledger.DraftQuery{Job: it.Job, Item: it.Key}) {
		if d.Reminder > 0 || !d.CreatedAt.After(tookOver) {
			continue
		}
		history := r.DraftHistories([]string{d.ID})[d.ID]
		drafts = append(drafts, Draft{Draft: d, Written: outbox.AsWritten(d.Draft, history), Review: r.Review(d.ID)})
	}
	return drafts
}

// maxEarlierInputs is far more than can come for an item between two answers.
const maxEarlierInputs = 100

// standing leaves out the drafts that a later one of the same item replaced or followed.
func standing(all []Draft) []Draft {
	return slices.DeleteFunc(slices.Clone(all), func(d Draft) bool {
		return slices.ContainsFunc(all, func(later Draft) bool {
			follows := later.Seq > d.Seq && later.Run != d.Run && later.Channel == d.Channel && later.Replaces == "" && (d.Entry == 0 || d.Entry == later.Entry)
			return later.ID == d.ReplacedBy || follows
		})
	})
}

// rejectedBefore finds the latest rejected draft among those that led to a redraft.
func rejectedBefore(d Draft, all []Draft) (Draft, bool) {
	for _, earlier := range slices.Backward(all) {
		if earlier.ID != d.Replaces {
			continue
		}
		if earlier.Verdict == ledger.Rejected {
			return earlier, true
		}
		d = earlier
	}
	return Draft{}, false
}

package conversation

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/table"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// maxContactItems bounds how far back a replay looks for a contact's messages.
const maxContactItems = 500

// HistoryBefore is an item's history as it stood just before it was answered: what its
// contact had written, and what had been sent. Later messages may quote the answer, and
// drafts that never left may have been edited after it, so both are left out.
func HistoryBefore(r *ledger.Reader, it ledger.Item, at time.Time) History {
	h := History{Contact: it.Contact}
	drafts := ledger.DraftQuery{Job: it.Job, Item: it.Key}
	if it.Contact != "" {
		drafts = ledger.DraftQuery{Job: it.Job, Contact: it.Contact}
		h.Wrote = messagesBefore(r, it, at)
	}

	h.Drafts = slices.DeleteFunc(r.Drafts(drafts), func(d ledger.Draft) bool { return d.SentAt == nil || !d.SentAt.Before(at) })
	return h
}

func messagesBefore(r *ledger.Reader, it ledger.Item, at time.Time) []ledger.EarlierInput {
	var messages []ledger.EarlierInput
	for _, other := range r.ContactItems(it.Job, it.Contact, maxContactItems) {
		all := r.EarlierInputs(other.Job, other.Key, maxContactItems)
		if other.Key != it.Key {
			all = append(all, ledger.EarlierInput{Source: other.Source, Input: other.Input, ReceivedAt: other.ReceivedAt})
		}

		for _, message := range all {
			came := message.ReceivedAt.Before(at)
			switch {
			case other.Key == it.Key:
				came = message.ReplacedAt.Before(at) // or it is the item itself, or later
			case message.ReceivedAt.IsZero():
				came = other.Seq < it.Seq // format 1 kept only the order
			}
			if came {
				messages = append(messages, message)
			}
		}
	}
	slices.SortStableFunc(messages, func(a, b ledger.EarlierInput) int { return a.ReceivedAt.Compare(b.ReceivedAt) })
	return latest(messages)
}

// AnswerPaths lists the files and folders in which Nightjar keeps a job's earlier
// answers: the items' folders, the result table with its copies, and what file channels sent.
func AnswerPaths(set *services.Set, job *jobs.Job) []string {
	paths := []string{job.Path("out")}
	for _, config := range set.Channels {
		if filepath.IsAbs(config.Path) {
			paths = append(paths, config.Path)
		} else if config.Path != "" {
			paths = append(paths, filepath.Join(set.Home, config.Path))
		}
	}
	if job.Result.Table == "" {
		return paths
	}

	results := job.Path(job.Result.Table)
	paths = append(paths, results)
	entries, _ := os.ReadDir(filepath.Dir(results)) // no folder, no copies
	for _, entry := range entries {
		if table.Owns(filepath.Base(results), entry.Name()) {
			paths = append(paths, filepath.Join(filepath.Dir(results), entry.Name()))
		}
	}
	return paths
}

// spent sums a conversation's requests.
type spent struct {
	input, output int64
	usd           float64
	unpriced      bool
}

func (c *Conversation) addUsage(used llm.Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spent.input += used.InputTokens
	c.spent.output += used.OutputTokens
	c.spent.usd += used.USD
	c.spent.unpriced = c.spent.unpriced || !used.Priced && used.InputTokens+used.OutputTokens > 0
}

// Usage is what the conversation's requests have cost, reviews and sub-agents included.
func (c *Conversation) Usage() jobs.Usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	usage := jobs.Usage{InputTokens: c.spent.input, OutputTokens: c.spent.output}
	if !c.spent.unpriced {
		usage.USD = new(c.spent.usd)
	}
	return usage
}

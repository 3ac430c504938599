package scheduler

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/intake"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

// Items is the handle for the items of batch jobs.
type Items struct{ s *Scheduler }

// Items returns the handle for items.
func (s *Scheduler) Items() Items { return Items{s} }

// ItemQuery picks items.
type ItemQuery struct {
	Job    string // "" is every job
	Status []jobs.ItemStatus
	Parked bool
	After  string // the key of the job's last item seen, for paging
	Limit  int
	Search string // a text in its key, fields, result or reason, in any case
	Run    string // the whole id of the run that last had it
}

// List yields items, oldest first. After an error it yields no more.
func (h Items) List(q ItemQuery) iter.Seq2[jobs.Item, error] {
	return func(yield func(jobs.Item, error) bool) {
		if err := h.s.known(q.Job); err != nil {
			yield(jobs.Item{}, err)
			return
		}

		query := ledger.ItemQuery{Job: q.Job, Run: q.Run, Status: q.Status, Parked: q.Parked, Search: q.Search, After: q.After, Limit: q.Limit}
		wanted, err := ledger.Read(h.s.ledger, func(r *ledger.Reader) bool {
			for item := range r.Items(query) {
				if !yield(item.Item, nil) {
					return false
				}
			}
			return true
		})
		if wanted && err != nil {
			yield(jobs.Item{}, err)
		}
	}
}

// Message is one thing that came from an item's contact.
type Message struct {
	Key        string            `json:"key"` // of its item
	Source     string            `json:"source"`
	Fields     map[string]string `json:"fields"`
	ReceivedAt *time.Time        `json:"received_at"` // nil if an earlier release read it
}

// Messages returns the latest of what an item's contact wrote, oldest first. For an
// item with no contact, those are its own versions. DraftQuery.Contact gives our side.
func (h Items) Messages(item jobs.Item) ([]Message, error) {
	const most = 50
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) (messages []Message) {
		items := r.ContactItems(item.Job, item.Contact, most)
		if own, found := r.Item(item.Job, item.Key); found && len(items) == 0 {
			items = append(items, own)
		}

		for _, it := range items {
			current := ledger.EarlierInput{Source: it.Source, Input: it.Input, ReceivedAt: it.ReceivedAt}
			for _, in := range append(r.EarlierInputs(it.Job, it.Key, most), current) {
				m := Message{Key: it.Key, Source: in.Source, Fields: in.Input.Fields}
				if !in.ReceivedAt.IsZero() {
					m.ReceivedAt = &in.ReceivedAt
				}
				messages = append(messages, m)
			}
		}
		slices.SortStableFunc(messages, func(a, b Message) int {
			return cmp.Or(a.ReceivedAt, &time.Time{}).Compare(*cmp.Or(b.ReceivedAt, &time.Time{}))
		})
		return messages
	})
}

// Get returns a job's item by its key.
func (h Items) Get(job, key string) (jobs.Item, error) {
	found, err := ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Item {
		if item, ok := r.Item(job, jobs.NormalKey(key)); ok {
			return []jobs.Item{item.Item}
		}
		return nil
	})
	return only(found, err, "item", key, "nightjar items "+job)
}

// Retry gives fresh attempts to a job's failed items, or with a key to one failed or
// skipped item. They are done at its next run. It returns how many.
func (h Items) Retry(job, key string) (int, error) {
	return h.change("retry_items", job, key, "only a failed or skipped item can be retried", func(tx *ledger.Tx) int {
		return tx.RetryItems(job, jobs.NormalKey(key))
	})
}

// Skip sets aside one item that is not done, or with an empty key all of a job's.
// It reads the job's input first, so that it covers rows that no run has seen.
func (h Items) Skip(ctx context.Context, job, key string) (int, error) {
	batch, err := h.s.batchJob(job)
	if err != nil {
		return 0, err
	}
	if err := h.s.readSources(ctx, batch.Job, key == ""); err != nil {
		return 0, err
	}

	return h.change("skip_items", job, key, "only an item that waits can be skipped", func(tx *ledger.Tx) int {
		return tx.SkipItems(job, jobs.NormalKey(key))
	})
}

func (h Items) change(action, job, key, refusal string, change func(*ledger.Tx) int) (n int, err error) {
	var item jobs.Item
	err = h.s.known(job)
	if err == nil && key != "" {
		item, err = h.Get(job, key)
	}
	if err != nil {
		return 0, err
	}

	err = h.s.steer(action, job, "", func(tx *ledger.Tx) error {
		n = change(tx)
		if n == 0 && key != "" {
			return errorf(ErrConflict, "the item %q is %s, or in a run's hands; %s", key, item.Status, refusal)
		}
		return nil
	})
	return n, err
}

// Redo has an item done again, with a person's note for the model: at once if a daemon
// runs, and else at the job's next run. The new drafts replace the item's rejected ones
// or, if it has none, those that were not approved. Nothing is sent a second time.
func (h Items) Redo(job, key, note string) (jobs.Item, error) {
	if _, err := h.s.batchJob(job); err != nil {
		return jobs.Item{}, err
	}
	item, err := h.Get(job, key)
	if err != nil {
		return item, err
	}

	err = h.s.steer("redo_item", job, "", func(tx *ledger.Tx) error {
		stored, _ := tx.Item(job, item.Key)
		if err := outbox.RequestRedo(tx, stored, note); err != nil {
			return err
		}
		queueRedo(tx, job)

		stored, _ = tx.Item(job, item.Key)
		item = stored.Item
		return nil
	})
	return item, err
}

// queueRedo has a daemon, if there is one, do the items that were sent back.
func queueRedo(tx *ledger.Tx, job string) {
	queued := func(run ledger.Run) bool { return run.Status == jobs.Queued && run.Trigger == ledger.TriggerRedo }
	if tx.DaemonRunning() && !slices.ContainsFunc(tx.Open(job), queued) {
		tx.AddRun(ledger.NewRun{Job: job, Trigger: ledger.TriggerRedo, Status: jobs.Queued})
		tx.Wake()
	}
}

// Add records one item, as if it were a row of the job's input, for its next run.
// With input.wake, a daemon starts that run within seconds.
// fresh is false if it brings no new work.
func (h Items) Add(job, source string, row map[string]string) (item jobs.Item, fresh bool, err error) {
	batch, err := h.s.batchJob(job)
	if err != nil {
		return item, false, err
	}
	fields, err := fieldsOf(row)
	if err != nil {
		return item, false, err
	}

	found := intake.Identify(batch.Input, input.Item{Type: input.Row, Fields: fields})
	found.Source = source
	in := intake.Intake{Set: h.s.services.Peek(), Job: batch.Job}
	err = h.s.steer("add_item", job, "", func(tx *ledger.Tx) error {
		fresh = in.Post(tx, found)
		if fresh && batch.Input.Wake && batch.Enabled {
			queueWake(tx, job)
		}

		stored, _ := tx.Item(job, found.Key)
		item = stored.Item
		return nil
	})
	return item, fresh, err
}

// fieldsOf names and trims a row's values, as a file's would be.
func fieldsOf(row map[string]string) (map[string]string, error) {
	fields := map[string]string{}
	empty := true
	for _, header := range slices.Sorted(maps.Keys(row)) {
		name := input.FieldName(header)
		if _, repeated := fields[name]; repeated || name == "" {
			return nil, errorf(ErrInvalid, "the field %q has no name of its own; name fields with letters and digits, each once", header)
		}
		fields[name] = strings.ToValidUTF8(strings.TrimSpace(row[header]), "\uFFFD")
		empty = empty && fields[name] == ""
	}

	if empty {
		return nil, errorf(ErrInvalid, "the item has no values; send at least one field")
	}
	return fields, nil
}

func (s *Scheduler) batchJob(name string) (*catalog.Job, error) {
	job, err := s.job(name)
	if err == nil && !job.Batch() {
		err = errorf(ErrInvalid, "%s has no input, so it has no items; add input.files to %s", name, job.File)
	}
	return job, err
}

package intake

import (
	"context"
	"fmt"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// The items of one transaction, at most, and their bytes.
const (
	chunkItems = 1000
	chunkBytes = 2 << 20
)

// writer gathers the items of any number of sources into transactions. A cursor
// commits with, or after, the items that it covers.
type writer struct {
	Intake
	totals Totals
	err    error // ours, not a source's

	items   []Found
	bytes   int
	cursors []ledger.Cursor
}

// tearable is a source that can change under its reader.
type tearable interface {
	// checkWhole fails if what was yielded so far may be torn.
	checkWhole() error
}

// read takes one source's items. After an error, those not yet committed are dropped.
func (w *writer) read(ctx context.Context, source Source, cursor ledger.Cursor) error {
	ofOthers := len(w.items)
	count := 0
	var formerLast *Found

	reading, err := w.Intake.read(ctx, source, cursor.Mark, func(found Found) error {
		w.err = context.Cause(ctx)
		if w.err == nil && (len(w.items) >= chunkItems || w.bytes >= chunkBytes) {
			if file, ok := source.(tearable); ok {
				if err := file.checkWhole(); err != nil {
					return err
				}
			}
			w.err = w.flush(nil)
			ofOthers = 0
		}

		w.items = append(w.items, found)
		for _, value := range found.Input.Fields {
			w.bytes += len(value)
		}
		count++
		if count == cursor.Items {
			formerLast = &found
		}
		return w.err
	})
	if err != nil {
		w.items = w.items[:ofOthers]
		if w.err == nil {
			w.err = context.Cause(ctx)
		}
		return err
	}

	w.totals.Incomplete = w.totals.Incomplete || reading.More
	if reading.Unchanged {
		count = cursor.Items
		w.totals.Known += count
	}
	if next := (ledger.Cursor{Source: source.Name(), Mark: reading.Mark, Items: count}); next != cursor {
		w.cursors = append(w.cursors, next)
	}
	if formerLast != nil && !formerLast.Reread {
		w.err = w.checkCompleted(*formerLast)
	}
	return nil
}

// checkCompleted looks at what was a source's last item when it was read before. If
// that reading caught the row half written, the item may have been done with half of it.
func (w *writer) checkCompleted(found Found) error {
	it, err := ledger.Read(w.Set.Ledger, func(r *ledger.Reader) ledger.Item {
		it, _ := r.Item(w.Job.Name, found.Key)
		return it
	})
	rules := w.Job.Input
	doneWithPart := it.Status == jobs.ItemDone && it.Source == found.Source && completes(found.Input, it.Fields)
	if err != nil || !doneWithPart || rules.Version(it.Fields) != rules.Version(found.Input.Fields) {
		return err
	}

	w.warn(found.Source, []string{fmt.Sprintf("%s: this row was shorter when its item was done; to do it with the whole row, run nightjar items redo %s %q",
		found.Source, w.Job.Name, found.Key)})
	it.Input = found.Input
	return w.Set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		tx.SetInput(it)
		return nil
	})
}

// completes reports whether a row is an earlier one with more at its end.
func completes(row ledger.Input, earlier map[string]string) bool {
	cut := false
	for _, name := range row.Names {
		switch {
		case cut && earlier[name] != "", !strings.HasPrefix(row.Fields[name], earlier[name]):
			return false
		case row.Fields[name] != earlier[name]:
			cut = true
		}
	}
	return cut
}

// flush commits what has gathered. finish, if set, shares the transaction, and returns
// how many more items it gave new work.
func (w *writer) flush(finish func(*ledger.Tx) int) error {
	var fresh int
	err := w.Set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		fresh = w.Record(tx, w.items)
		for _, cursor := range w.cursors {
			tx.SetCursor(w.Job.Name, cursor)
		}
		if finish != nil {
			fresh += finish(tx)
		}
		return nil
	})

	w.totals.Fresh += fresh
	w.totals.Known += len(w.items) - fresh
	w.items = w.items[:0]
	w.bytes = 0
	w.cursors = nil
	return err
}

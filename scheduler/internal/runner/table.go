package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/table"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// keptDigests is how many of our own writes are told from a person's edit.
const keptDigests = 4

// withTable brings the result table up to the ledger. A run whose table could not
// be written is not ok; its results are safe, and the next run writes them.
func (w *work) withTable(e ending) ending {
	if w.job.Result.Table == "" {
		return e
	}
	if err := w.writeTable(); err != nil && !e.Status.Failure() && e.Status != jobs.Canceled {
		e.Status, e.Reason = jobs.Failed, "the results are in the ledger, but the table was not written: "+err.Error()
	} else if err != nil {
		e.Reason += "; the table was not written: " + err.Error()
	}
	return e
}

func (w *work) writeTable() error {
	var stale bool
	digests, err := ledger.Read(w.set.Ledger, func(r *ledger.Reader) (digests []string) {
		digests, stale = r.Table(w.run.Job)
		return digests
	})
	if err != nil || !stale && (len(digests) == 0 || table.Holds(w.job.Workdir, w.job.Result.Table, digests[len(digests)-1])) {
		return err
	}
	remember := func(stale bool) error {
		return w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
			tx.SetTable(w.run.Job, digests, stale)
			return nil
		})
	}
	written, err := table.Write(table.Config{
		Workdir: w.job.Workdir, Path: w.job.Result.Table, Columns: w.job.Result.Columns(), Known: slices.Clone(digests),
		Record: func(digest string) error {
			digests = slices.DeleteFunc(digests, func(known string) bool { return known == digest })
			digests = append(digests[max(0, len(digests)-keptDigests+1):], digest)
			return remember(true)
		},
	}, w.rows)
	if err != nil {
		return err
	}
	if written.Diverted {
		w.warn(fmt.Sprintf("%s was changed by hand, so it was left alone and the results are in %s; move it away to have it written again", w.job.Result.Table, written.Path))
	}
	if written.Cut > 0 {
		w.warn(fmt.Sprintf("%s: %s cut to the most that Excel holds; use a .jsonl table to keep them whole", written.Path, count(written.Cut, "cell")))
	}
	return remember(false)
}

func (w *work) warn(message string) {
	w.set.Say("warn", "table_warning", w.at(), message)
	w.set.Record(w.set.NewStep(w.at(), "note", message, nil))
}

func (w *work) rows(yield func(map[string]any, error) bool) {
	wanted, err := ledger.Read(w.set.Ledger, func(r *ledger.Reader) bool {
		for _, result := range r.Results(w.run.Job) {
			var row map[string]any
			dec := json.NewDecoder(bytes.NewReader(result))
			dec.UseNumber()
			if err := dec.Decode(&row); !yield(row, err) {
				return false
			}
		}
		return true
	})
	if wanted && err != nil {
		yield(nil, err)
	}
}

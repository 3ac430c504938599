package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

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
	err := w.writeTable()
	switch {
	case err == nil:
	case e.Status.Failure() || e.Status == jobs.Canceled:
		e.Reason += "; the table was not written: " + err.Error()
	default:
		e.Status = jobs.Failed
		e.Reason = "the results are in the ledger, but the table was not written: " + err.Error()
		e.idle = false
	}
	return e
}

func (w *work) writeTable() error {
	var stale bool
	digests, err := ledger.Read(w.set.Ledger, func(r *ledger.Reader) (digests []string) {
		digests, stale = r.Table(w.run.Job)
		return digests
	})
	if err != nil || !stale && len(digests) == 0 {
		return err
	}

	// A table that cannot be inspected cannot be written either, which Write reports.
	state, _ := table.Inspect(w.job.Workdir, w.job.Result.Table, digests)
	w.reportEdits(state)
	if !stale && state.Digest == digests[len(digests)-1] {
		return nil
	}

	remember := func(stale bool) error {
		return w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
			tx.SetTable(w.run.Job, digests, stale)
			return nil
		})
	}
	written, err := table.Write(table.Config{
		Workdir: w.job.Workdir,
		Path:    w.job.Result.Table,
		Columns: w.job.Result.Columns(),
		Known:   slices.Clone(digests),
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
		w.warnOfTable(editedText([]string{w.job.Result.Table}, written.Path))
	}
	if written.Cut > 0 {
		w.warnOfTable(fmt.Sprintf("%s: %s cut to the most that Excel holds; use a .jsonl table to keep them whole", written.Path, count(written.Cut, "cell")))
	}
	return remember(false)
}

// reportEdits keeps a line in the report for as long as the results go beside their table.
func (w *work) reportEdits(state table.State) {
	var notices []ledger.Notice
	if len(state.Edited) > 0 {
		notices = append(notices, ledger.Notice{Run: w.run.ID, Text: editedText(state.Edited, state.Path)})
	}
	w.set.Ledger.QueueRetrying(func(tx *ledger.Tx) error {
		tx.ReplaceNotices(w.run.Job, ledger.NoticeTableEdited, notices)
		return nil
	})
}

func editedText(edited []string, results string) string {
	return fmt.Sprintf("%s was changed by hand, so it was left alone and the results are in %s; move it away to have it written again",
		strings.Join(edited, " and "), results)
}

func (w *work) warnOfTable(message string) {
	w.set.Say("warn", "table_warning", w.ref(), message)
	w.set.Record(w.set.NewStep(w.ref(), "note", message, nil))
}

// rows yields the job's results, oldest first.
func (w *work) rows(yield func(map[string]any, error) bool) {
	wanted, err := ledger.Read(w.set.Ledger, func(r *ledger.Reader) bool {
		for _, result := range r.Results(w.run.Job) {
			var row map[string]any
			decoder := json.NewDecoder(bytes.NewReader(result))
			decoder.UseNumber()
			err := decoder.Decode(&row)
			if !yield(row, err) {
				return false
			}
		}
		return true
	})
	if wanted && err != nil {
		yield(nil, err)
	}
}

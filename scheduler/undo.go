package scheduler

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/undo"
)

// Diff is what a run's agent changed in its workdir.
type Diff struct {
	Workdir string       `json:"workdir"`
	Files   []FileChange `json:"files"`
	// NoUndo says why the changes, or some of them, are not recorded.
	NoUndo string `json:"no_undo"`
}

// FileChange is one path that differs after a run.
type FileChange struct {
	Path    string `json:"path"`   // in the workdir
	Change  string `json:"change"` // added, changed or deleted
	Kind    string `json:"kind"`   // file, folder, link or special; of a deleted one, what it was
	Emptied bool   `json:"emptied"`
	OldSize int64  `json:"old_size"`
	NewSize int64  `json:"new_size"`
	// Patch is a unified diff. It is given on request, for text of up to 256 KiB.
	Patch string `json:"patch,omitempty"`
}

// DiffQuery picks the changes of a run.
type DiffQuery struct {
	Run     string
	Paths   []string // files or folders, in the workdir or absolute; none means all
	Patches bool
}

const maxPatchInput = 256 << 10

// Diff lists what a run changed. For a run under way, that is what it has changed so far.
func (h Runs) Diff(q DiffQuery) (Diff, error) {
	store := h.s.services.Peek().Undo()
	record, err := h.changes(store, q.Run)
	if err != nil {
		return Diff{}, err
	}

	diff := Diff{Files: []FileChange{}, NoUndo: record.NoUndo}
	if len(record.Changes) == 0 {
		return diff, nil
	}
	diff.Workdir = store.Workdir(record.Workdir)
	if record.Changes, err = record.Choose(inWorkdir(diff.Workdir, q.Paths)); err != nil {
		return Diff{}, notChanged(err, record)
	}

	for _, change := range record.Listed() {
		file := describeChange(change)
		if q.Patches {
			file.Patch = h.s.journal.Logs.Redact(patch(store, change))
		}
		diff.Files = append(diff.Files, file)
	}
	return diff, nil
}

// changes reads a run's record. Where there can be none, the record says why.
func (h Runs) changes(store undo.Store, id string) (undo.Record, error) {
	run, err := h.Get(id)
	if err != nil {
		return undo.Record{}, err
	}
	record, err := store.Read(run.ID)
	if err != nil || len(record.Changes) > 0 || record.NoUndo != "" {
		return record, err
	}

	job := h.s.catalog().Jobs[run.Job]
	switch {
	case job != nil && !job.Undo:
		record.NoUndo = "its job has undo: false"
	case run.EndedAt != nil && time.Since(*run.EndedAt) > store.Limits.Age:
		record.NoUndo = "it is too old, and what it changed is no longer kept"
	}
	return record, nil
}

func inWorkdir(workdir string, paths []string) []string {
	var relative []string
	for _, path := range paths {
		if inside, err := filepath.Rel(workdir, path); err == nil { // it fails for a relative path
			path = inside
		}
		relative = append(relative, path)
	}
	return relative
}

func notChanged(err error, record undo.Record) error {
	return errorf(ErrNotFound, "%w by run %s; give a path as nightjar diff %[2]s lists it", err, record.Run)
}

func describeChange(c undo.Change) FileChange {
	kind := c.After.Kind
	if kind == undo.Absent {
		kind = c.Before.Kind
	}
	return FileChange{
		Path:    c.Path,
		Change:  c.Verb(),
		Kind:    kind.String(),
		Emptied: c.Emptied(),
		OldSize: c.Before.Size,
		NewSize: c.After.Size,
	}
}

func patch(store undo.Store, c undo.Change) string {
	var texts [2]string
	for i, entry := range []undo.Entry{c.Before, c.After} {
		content, ok := store.Content(entry, maxPatchInput)
		if !ok || !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
			return ""
		}
		texts[i] = string(content)
	}
	return udiff.Unified("a/"+c.Path, "b/"+c.Path, texts[0], texts[1])
}

// UndoRequest says what to take back.
type UndoRequest struct {
	Run   string   `json:"-"`
	Paths []string `json:"paths"` // as in DiffQuery
	Force bool     `json:"force"` // also overwrite what was changed later
}

// Undone is what became of one of a run's changes.
type Undone struct {
	FileChange
	Outcome string `json:"outcome"` // restored, left, or already if it was as before the run
	Reason  string `json:"reason"`  // why it was left
	Later   bool   `json:"later"`   // it was left for a later change, which Force overwrites
	Undo    string `json:"undo"`    // the run that this undo is recorded as, if it changed anything
}

// Undo puts files back as they were before a run. It is recorded as a run with the trigger
// undo, and so can be undone in turn. A file that must be left does not stop the others.
func (h Runs) Undo(req UndoRequest) ([]Undone, error) {
	if h.s.Config().Access != ReadWrite {
		return nil, errorf(ErrConflict, "this Scheduler was opened to read only; open it with Access ReadWrite")
	}
	store := h.s.services.Peek().Undo()
	h.s.services.Peek().SealKilledRuns()
	record, err := h.changes(store, req.Run)
	if err != nil {
		return nil, err
	}
	if len(record.Changes) == 0 && record.NoUndo != "" {
		return nil, errorf(ErrConflict, "run %s has no undo: %s", record.Run, record.NoUndo)
	}

	var own ledger.Run
	outcomes, err := store.Revert(undo.Request{
		Record: record,
		Paths:  inWorkdir(store.Workdir(record.Workdir), req.Paths),
		Force:  req.Force,
		Begin: func() (id string, err error) {
			own, err = h.s.startAside(record.Job, "undo")
			return own.ID, err
		},
	})
	switch {
	case errors.Is(err, undo.ErrUnchanged):
		return nil, notChanged(err, record)
	case errors.Is(err, undo.ErrBusy):
		return nil, errorf(ErrConflict, "%w; wait for it to end, or cancel it", err)
	}

	undone := describeOutcomes(record, outcomes, own.ID)
	if own.ID != "" {
		err = errors.Join(err, h.endUndo(own, record, undone, err))
	}
	return undone, err
}

// describeOutcomes has a line for each change that Diff lists, and for anything else that failed.
func describeOutcomes(record undo.Record, outcomes []undo.Outcome, run string) []Undone {
	listed := map[string]bool{}
	for _, change := range record.Listed() {
		listed[change.Path] = true
	}

	all := []Undone{}
	for _, o := range outcomes {
		// A folder that the run added stays for as long as others' files are in it.
		inUse := errors.Is(o.Left, undo.ErrFolderInUse)
		if !listed[o.Path] && (o.Left == nil || inUse) {
			continue
		}

		u := Undone{FileChange: describeChange(o.Change), Outcome: "already", Undo: run}
		if o.Restored {
			u.Outcome = "restored"
		} else if o.Left != nil {
			u.Outcome = "left"
			u.Reason = o.Left.Error()
			u.Later = errors.Is(o.Left, undo.ErrLater)
		}
		all = append(all, u)
	}
	return all
}

func (h Runs) endUndo(own ledger.Run, record undo.Record, undone []Undone, failure error) error {
	count := map[string]int{}
	for _, u := range undone {
		count[u.Outcome]++
	}

	ending := ledger.Ending{Status: jobs.OK, Ended: time.Now()}
	ending.Output = fmt.Sprintf("Took back %s of run %s.", english.Plural(count["restored"], "change", ""), record.Run)
	if failure != nil {
		ending.Status = jobs.Failed
		ending.Reason = failure.Error()
	} else if count["left"] > 0 {
		ending.Status = jobs.Partial
		ending.Reason = english.Plural(count["left"], "file was", "files were") + " left"
	}

	return h.s.write(func(tx *ledger.Tx) error {
		if ended, ok := tx.End(own, ending); ok {
			tx.After(func() { h.s.journal.RunEnded(ended.Run) })
		}
		if ending.Status == jobs.OK && len(undone) >= len(record.Listed()) {
			tx.RemoveNotice(record.Job, ledger.NoticeFilesLost, record.Run)
		}
		return nil
	})
}

func (d *daemon) tidyUndo() {
	set := d.services.Peek()
	set.SealKilledRuns()
	set.PruneUndo()
}

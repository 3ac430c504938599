package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/jobs/table"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// The items of one transaction, at most, and their bytes.
const (
	chunkItems = 1000
	chunkBytes = 2 << 20
)

// intakeTotals is what the input files came to.
type intakeTotals struct {
	fresh, known int
	faults       []string
}

// inputFiles lists the job's input, without what the job itself writes.
func (w *work) inputFiles() ([]input.File, error) {
	files, err := input.List(w.job.Workdir, w.job.Input.Files)
	written := w.job.Path(w.job.Result.Table)
	return slices.DeleteFunc(files, func(f input.File) bool {
		path := w.job.Path(f.Path)
		return path == written || path == table.Beside(written) || process.Within(path, w.job.Path("out"))
	}), err
}

// intake records the items of each file that is new or has changed. A file that
// cannot be read stops no other.
func (w *work) intake(ctx context.Context) (h intakeTotals, err error) {
	files, err := w.inputFiles()
	if err != nil {
		return h, err
	}
	seen, err := ledger.Read(w.set.Ledger, func(r *ledger.Reader) map[string]ledger.File { return r.Files(w.run.Job) })
	if err != nil {
		return h, err
	}
	c := chunk{work: w, intakeTotals: &h}
	for _, file := range files {
		// Another key or watch makes other items of the same bytes.
		stamp := fmt.Sprint(file.Size, file.ModTime.UnixNano(), w.job.Input.Key, w.job.Input.Watch)
		last := seen[file.Path]
		if delete(seen, file.Path); last.Stamp == stamp {
			h.known += last.Items
			continue
		}
		detected, err := c.read(ctx, file)
		switch {
		case c.err != nil:
			return h, c.err
		case errors.Is(err, input.ErrBusy):
			w.set.Say("info", "input_busy", w.at(), err.Error())
		case err != nil:
			h.faults = append(h.faults, err.Error())
			w.set.Say("error", "input_error", w.at(), err.Error())
		default:
			c.files = append(c.files, ledger.File{Path: file.Path, Stamp: stamp, Items: detected.Items})
		}
	}
	c.gone = seen
	return h, c.flush()
}

// readFile passes on a file's items, and warns of what the operator may not expect of it.
func (w *work) readFile(file input.File, yield func(input.Item) error) (input.Detected, error) {
	var use fieldUse
	d, err := input.Read(file, func(it input.Item) error {
		use.see(w.job.Input, it)
		return yield(it)
	})
	if err != nil && !errors.Is(err, errEnough) {
		return d, err
	}
	for _, warning := range append(d.Warnings, use.warnings(w.job.Input, file.Path, d.Fields)...) {
		w.set.Say("warn", "input_warning", w.at(), warning)
		if w.run.Stage != ledger.StageAside {
			w.set.Record(w.set.NewStep(w.at(), "note", warning, nil))
		}
	}
	return d, err
}

// fieldUse is how a file's items met input.key.
type fieldUse struct {
	rows  bool
	tried int // the most key fields that an item's key was looked for in
}

func (u *fieldUse) see(in jobs.Input, it input.Item) {
	found := slices.IndexFunc(in.Key, func(name string) bool { return jobs.NormalKey(it.Fields[name]) != "" })
	if u.rows = u.rows || it.Type == input.Row; found < 0 {
		u.tried = len(in.Key)
	} else if it.Type == input.Row { // other items' fields are fixed, so there is no header to mend
		u.tried = max(u.tried, found)
	}
}

// warnings names the key fields that were looked for and that the file lacks. A
// fallback that no item needed is left out, so that one list can serve many exports.
func (u *fieldUse) warnings(in jobs.Input, path string, fields []string) (warnings []string) {
	has := func(name string) bool { return slices.Contains(fields, name) }
	warn := func(key string, lacked []string, outcome string) {
		warnings = append(warnings, fmt.Sprintf("%s has no field %s, named in input.%s, so %s; its fields are %s",
			path, strings.Join(lacked, " or "), key, outcome, strings.Join(fields, ", ")))
	}
	lacked := slices.DeleteFunc(slices.Clone(in.Key[:u.tried]), has)
	if i := slices.IndexFunc(in.Key, has); len(lacked) > 0 && i < 0 {
		warn("key", lacked, "its items are known by a hash, and a changed one counts as new")
	} else if len(lacked) > 0 {
		warn("key", lacked, "its items are known by "+in.Key[i]+", or else by a hash")
	}
	if u.rows && len(in.Watch) > 0 && !slices.ContainsFunc(in.Watch, has) {
		warn("watch", in.Watch, "no known item in it is done again")
	}
	return warnings
}

func (w *work) found(it input.Item) ledger.Found {
	source := it.Path
	if it.Line > 0 {
		source = fmt.Sprintf("%s:%d", it.Path, it.Line)
	}
	return ledger.Found{Key: w.job.Input.KeyOf(it.Fields), Source: source, Input: ledger.Input{Type: it.Type, Path: it.Path, Names: it.Names, Fields: it.Fields}}
}

// chunk gathers items from any number of files into one transaction.
type chunk struct {
	*work
	*intakeTotals
	items []ledger.Found
	bytes int
	files []ledger.File
	gone  map[string]ledger.File
	err   error // ours, not the file's
}

func (c *chunk) read(ctx context.Context, file input.File) (input.Detected, error) {
	earlier := len(c.items)
	detected, err := c.readFile(file, func(it input.Item) error {
		if c.err = context.Cause(ctx); c.err == nil && (len(c.items) >= chunkItems || c.bytes >= chunkBytes) {
			if changed(file) {
				return fmt.Errorf("%s: %w", file.Path, input.ErrBusy)
			}
			c.err, earlier = c.flush(), 0
		}
		c.items = append(c.items, c.found(it))
		for _, value := range it.Fields {
			c.bytes += len(value)
		}
		return c.err
	})
	if err != nil {
		c.items = c.items[:earlier]
	}
	return detected, err
}

// changed reports whether what was read of a file so far may be torn.
func changed(file input.File) bool {
	f, err := file.Open()
	if err != nil {
		return true
	}
	defer f.Close()
	info, err := f.Stat()
	return err != nil || info.Size() != file.Size || !info.ModTime().Equal(file.ModTime)
}

func (c *chunk) flush() error {
	if len(c.items)+len(c.files)+len(c.gone) == 0 {
		return nil
	}
	var fresh int
	err := c.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		fresh = 0
		for _, found := range tx.Changed(c.run.Job, c.job.Input, c.items) {
			if tx.AddItem(c.run.Job, c.job.Input, found) {
				fresh++
			}
		}
		for _, file := range c.files {
			tx.SetFile(c.run.Job, file)
		}
		for path := range c.gone {
			tx.ForgetFile(c.run.Job, path)
		}
		return nil
	})
	c.fresh, c.known = c.fresh+fresh, c.known+len(c.items)-fresh
	c.items, c.files, c.bytes = c.items[:0], nil, 0
	return err
}

// Intake records a job's input without working on it, for `items skip --all`.
func (r *Runner) Intake(ctx context.Context, job string) error {
	ctx, w, done := r.begin(ctx, ledger.Run{Run: jobs.Run{Job: job}, Stage: ledger.StageAside})
	defer done()
	_, err := w.intake(ctx)
	return err
}

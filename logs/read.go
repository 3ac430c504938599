package logs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

const pollEvery = 100 * time.Millisecond

// Query selects lines. The zero Query selects all of events.jsonl.
type Query struct {
	// Glob matches current files' names, such as "verify.*.jsonl". Their older
	// files are read too.
	Glob string
	Job  string
	// Run is a run's id, or the start of one.
	Run   string
	Since time.Time
	// Follow goes on with new lines until the context ends.
	Follow bool
	// Limit keeps only the newest lines of those already written. Zero is all.
	Limit int
	Match func(Line) bool
	// OnGap is called for each file that has rotated, and whose oldest line is
	// later than Since: lines that were asked for may be gone.
	OnGap func(file string, oldest time.Time)
}

// Line is one record.
type Line struct {
	// File is the current file's name, also for a line of an older one.
	File     string
	Time     time.Time
	Job, Run string
	// Raw is the whole JSON object, with no line end. The caller may keep it.
	Raw json.RawMessage
}

func (q Query) selects(l Line) bool {
	return (q.Job == "" || l.Job == q.Job) && strings.HasPrefix(l.Run, q.Run) &&
		!l.Time.Before(q.Since) && (q.Match == nil || q.Match(l))
}

// Read calls each for the selected lines of a folder, in time order. It skips
// damaged lines. A missing folder is empty, and following ends with nil.
func Read(ctx context.Context, dir string, q Query, each func(Line) error) error {
	q.Glob = cmp.Or(q.Glob, eventsFile)
	if _, err := filepath.Match(q.Glob, ""); err != nil {
		return err
	}

	r := reader{dir: dir, Query: q, tails: map[string]*tail{}}
	defer func() {
		for _, t := range r.tails {
			t.close()
		}
	}()

	err := r.past(ctx, each)
	for err == nil && q.Follow {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollEvery):
		}
		err = r.refresh()
		if err == nil {
			err = r.merge(ctx, each)
		}
	}

	if q.Follow && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

type reader struct {
	Query
	dir     string
	tails   map[string]*tail
	started bool
}

// past delivers what is already written.
func (r *reader) past(ctx context.Context, each func(Line) error) error {
	if err := r.refresh(); err != nil {
		return err
	}
	if r.Limit <= 0 {
		return r.merge(ctx, each)
	}

	var newest []Line
	err := r.merge(ctx, func(l Line) error {
		newest = append(newest, l)
		if len(newest) > r.Limit {
			newest = newest[1:]
		}
		return nil
	})

	for i := 0; err == nil && i < len(newest); i++ {
		err = each(newest[i])
	}
	return err
}

// refresh opens the files that are new. It holds the folder's lock, so that it
// never sees half a rotation.
func (r *reader) refresh() error {
	folder, err := lockDir(r.dir, flock.LockShared)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer folder.unlock()

	names, err := folder.Readdirnames(-1)
	if err != nil {
		return err
	}

	for log, files := range r.filesByLog(names) {
		if r.tails[log] == nil {
			r.tails[log] = &tail{name: log}
		}
		if err := r.tails[log].open(r.dir, files); err != nil {
			return err
		}
	}
	return nil
}

// filesByLog gives the files of each selected log, newest first. After a kill
// during a rotation, a number may be missing and a backup may have none yet.
func (r *reader) filesByLog(names []string) map[string][]string {
	byLog := map[string][]string{}
	for _, name := range names {
		log, _ := generationOf(name)
		matches, _ := filepath.Match(r.Glob, log) // Read has checked the pattern
		if matches && strings.HasSuffix(log, ".jsonl") {
			byLog[log] = append(byLog[log], name)
		}
	}

	for _, files := range byLog {
		slices.SortFunc(files, func(a, b string) int {
			_, ageA := generationOf(a)
			_, ageB := generationOf(b)
			return cmp.Or(cmp.Compare(ageA, ageB), cmp.Compare(b, a))
		})
	}
	return byLog
}

// merge delivers each tail's lines up to its present end, oldest first.
func (r *reader) merge(ctx context.Context, each func(Line) error) error {
	var heads []Line // each tail's next line, sorted newest first
	advance := func(t *tail) (Line, error) {
		line, err := t.next()
		if line.Raw != nil {
			i, _ := slices.BinarySearchFunc(heads, line, func(a, b Line) int { return b.Time.Compare(a.Time) })
			heads = slices.Insert(heads, i, line)
		}
		return line, err
	}

	for _, name := range slices.Sorted(maps.Keys(r.tails)) {
		t := r.tails[name]
		first, err := advance(t)
		if err != nil {
			return err
		}
		if !r.started && r.OnGap != nil && t.rotated && !r.Since.IsZero() && first.Time.After(r.Since) {
			r.OnGap(name, first.Time)
		}
	}

	r.started = true
	for len(heads) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		line := heads[len(heads)-1]
		heads = heads[:len(heads)-1]
		if r.selects(line) {
			if err := each(line); err != nil {
				return err
			}
		}

		if _, err := advance(r.tails[line.File]); err != nil {
			return err
		}
	}
	return nil
}

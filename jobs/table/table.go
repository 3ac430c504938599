// Package table writes a job's results as a .csv, .jsonl or .xlsx file. It
// replaces the file atomically, and never one that a person has changed.
package table

import (
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Config says what to write, and where.
type Config struct {
	Workdir string
	// Path is relative to Workdir, which no link can lead it out of, unless it is
	// absolute or starts with ../. Its extension picks the format.
	Path    string
	Columns []string

	// Known holds the digests of earlier writes. A file that matches none was
	// changed by a person.
	Known []string
	// Record stores the new digest before the file appears, so that a crash in
	// between is not mistaken for an edit. The file may then still be the old one,
	// so keep the earlier digests too. Its error cancels the write. It may be nil.
	Record func(digest string) error
}

// Result is what Write did.
type Result struct {
	Path     string // Config.Path, or else the first of NAME.new.EXT, NAME.new2.EXT... that nobody changed
	Diverted bool   // a person changed Config.Path, so it was left alone
	Rows     int
	Cut      int // cells that were cut to the most that Excel holds
}

// Rows yields each row's values by column. Numbers are json.Number.
type Rows = iter.Seq2[map[string]any, error]

// encoder writes one format. It reports the cells it had to cut.
type encoder func(w *bufio.Writer, columns []string, rows Rows) (cut int, err error)

// Write streams rows into the table. After an error, the earlier table is intact.
func Write(cfg Config, rows Rows) (Result, error) {
	result, err := write(cfg, rows)
	if err != nil {
		return Result{}, fmt.Errorf("table %s: %w", cfg.Path, err)
	}
	return result, nil
}

var encoders = map[string]encoder{".csv": writeCSV, ".jsonl": writeJSONL, ".xlsx": writeXLSX}

func write(cfg Config, rows Rows) (Result, error) {
	encode := encoders[strings.ToLower(filepath.Ext(cfg.Path))]
	if encode == nil {
		return Result{}, errors.New("unknown format; end the name in .csv, .jsonl or .xlsx")
	}
	dir, err := openFolder(cfg.Workdir, cfg.Path, true)
	if err != nil {
		return Result{}, err
	}
	defer dir.Close()
	removeOldTemps(dir)

	temp := tempPrefix + rand.Text()
	file, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = dir.Remove(temp) }() // gone already, if it was renamed
	defer file.Close()
	if old, err := dir.Lstat(filepath.Base(cfg.Path)); err == nil && old.Mode().IsRegular() {
		_ = file.Chmod(old.Mode().Perm()) // some mounted shares have no modes
	}

	result, digest, err := writeRows(file, encode, cfg.Columns, rows)
	if err != nil {
		return Result{}, err
	}
	if cfg.Record != nil {
		if err := cfg.Record(digest); err != nil {
			return Result{}, err
		}
	}

	// Look as late as possible, since a person may save while we write.
	state := inspect(dir, cfg.Path, append(slices.Clip(cfg.Known), digest))
	if state.Path == "" {
		return Result{}, fmt.Errorf("it and the %d files beside it were changed by hand; move them away", maxCopies)
	}
	result.Path = state.Path
	result.Diverted = len(state.Edited) > 0
	if state.Digest == digest {
		return result, nil
	}

	if err := dir.Rename(temp, filepath.Base(state.Path)); err != nil {
		return Result{}, err
	}
	return result, syncFolder(dir)
}

// writeRows fills, syncs and closes the file. Its Result holds only the counts.
func writeRows(file *os.File, encode encoder, columns []string, rows Rows) (result Result, digest string, err error) {
	counted := func(yield func(map[string]any, error) bool) {
		for row, err := range rows {
			result.Rows++
			if !yield(row, err) {
				return
			}
		}
	}

	hash := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(file, hash), 64<<10)
	result.Cut, err = encode(out, columns, counted)
	if err != nil {
		return Result{}, "", err
	}
	err = errors.Join(out.Flush(), file.Sync(), file.Close())
	return result, hex.EncodeToString(hash.Sum(nil)), err
}

// openFolder opens the folder that holds the table, and with create makes it first.
func openFolder(workdir, path string, create bool) (*os.Root, error) {
	workdir, err := filepath.Abs(workdir)
	if err != nil {
		return nil, err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(workdir, path)
	}

	// Links are followed up to base, which the operator chose, and not below it.
	base := workdir
	inside, err := filepath.Rel(workdir, filepath.Dir(path))
	if err != nil || !filepath.IsLocal(inside) {
		base = filepath.Dir(path)
		inside = "."
	}

	if create {
		if err := os.MkdirAll(base, 0o777); err != nil {
			return nil, err
		}
	}
	root, err := os.OpenRoot(base)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	if create {
		if err := root.MkdirAll(inside, 0o777); err != nil {
			return nil, err
		}
	}
	return root.OpenRoot(inside)
}

const tempPrefix = ".nightjar-table-"

// removeOldTemps removes what crashed writes left, as far as it can. A newer file may be a live writer's.
func removeOldTemps(dir *os.Root) {
	names, _ := fs.Glob(dir.FS(), tempPrefix+"*")
	for _, name := range names {
		if info, err := dir.Lstat(name); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = dir.Remove(name)
		}
	}
}

// syncFolder makes the rename durable, on file systems that can.
func syncFolder(dir *os.Root) error {
	folder, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

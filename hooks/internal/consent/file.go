package consent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

const (
	maxFile  = 4 << 20
	lockWait = 10 * time.Second
)

// entry is a map, so that keys which others wrote survive an update.
type entry map[string]any

func (e entry) text(key string) string {
	s, _ := e[key].(string)
	return strings.TrimSpace(s)
}

// file is a JSON object with a list of entries under key.
type file struct{ path, key string }

func (f file) read() (map[string]json.RawMessage, []entry, error) {
	top := map[string]json.RawMessage{}
	r, err := openRegular(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return top, nil, nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("the allowlist cannot be read (%w); mend its owner or mode", err)
	}
	defer r.Close()

	data, err := io.ReadAll(io.LimitReader(r, maxFile))
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")))
	var entries []entry
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &top)
		if list, ok := top[f.key]; err == nil && ok {
			err = json.Unmarshal(list, &entries)
		} else if err == nil && (top == nil || len(top) > 0) {
			err = fmt.Errorf("it has no %q", f.key)
		}
	}

	if _, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = errors.New("it has the wrong shape")
	}
	if err != nil {
		return nil, nil, fmt.Errorf(`%s is damaged (%w); make it {%q: [{"event": ..., "command": ...}]}, or move it away`, f.path, err, f.key)
	}
	return top, entries, nil
}

// remove deletes the entries that match. With none, it writes nothing.
func (f file) remove(match func(entry) bool) (removed int, err error) {
	if _, entries, err := f.read(); err != nil || !slices.ContainsFunc(entries, match) {
		return 0, err
	}
	err = f.update(func(entries []entry) ([]entry, error) {
		kept := slices.DeleteFunc(entries, match)
		removed = len(entries) - len(kept)
		return kept, nil
	})
	return removed, err
}

// update replaces the file in one step, under the lock that Hermes also takes.
// A file that cannot be read is left as it is.
func (f file) update(change func([]entry) ([]entry, error)) error {
	lock, err := f.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	defer flock.Unlock(lock)

	top, entries, err := f.read()
	if err != nil {
		return err
	}

	entries, err = change(entries)
	if err != nil {
		return err
	}

	doc := map[string]any{}
	for key, value := range top {
		doc[key] = value
	}

	doc[f.key] = append([]entry{}, entries...) // [] and not null, when there are none
	data, err := plainjson.MarshalIndent(doc, "  ")
	if err != nil {
		return err
	}
	return f.replace(append(data, '\n'))
}

// replace writes the file in one step. If it is a link, its target is replaced.
func (f file) replace(data []byte) error {
	path := f.path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}

	tmp, err := os.CreateTemp(filepath.Dir(path), ".consent-*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())

	f.giveToOwner(tmp)
	_, err = tmp.Write(data)
	if err := errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	return os.Rename(tmp.Name(), path)
}

func (f file) lock() (*os.File, error) {
	path := f.path + ".lock"
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err == nil {
		f.giveToOwner(lock)
	} else if errors.Is(err, fs.ErrExist) {
		lock, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}

	if err != nil {
		return nil, err
	}

	if err := flock.Lock(lock, lockWait); err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("cannot lock %s (%w); try again", path, err)
	}
	return lock, nil
}

// giveToOwner keeps `sudo nightjar hooks approve` from leaving a file that the daemon cannot read.
func (f file) giveToOwner(made *os.File) {
	if info, err := os.Stat(filepath.Dir(f.path)); err == nil && os.Geteuid() == 0 {
		if st, ok := info.Sys().(*syscall.Stat_t); ok {
			_ = made.Chown(int(st.Uid), int(st.Gid)) // some file systems have no owners
		}
	}
}

// openRegular never waits, as opening a pipe would.
func openRegular(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = f.Close()
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return f, nil
}

package channel

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

// file appends each message to a JSON Lines file.
type file struct {
	Path string `yaml:"path" doc:"the JSON Lines file to append to, relative to the home."`
}

func (c *file) check(report *checker) {
	report.require("path", c.Path != "", "sent.jsonl")
}

// send returns once the line is on disk.
func (c *file) send(ctx context.Context, a attempt) *failure {
	path := a.env.path(c.Path)
	f, err := openFile(path)
	if err != nil {
		return fail(ErrRetry, "%v", err)
	}
	defer f.Close()

	// The lock makes it safe to take back a partial write.
	if !lock(ctx, f, a.timeout) {
		return fail(ErrRetry, "%s is locked by another process", path)
	}
	defer flock.Unlock(f)

	info, err := f.Stat()
	if err != nil {
		return fail(ErrRetry, "%v", err)
	}
	if !info.Mode().IsRegular() {
		return fail(ErrRefused, "%s is not a regular file; use a command channel for a pipe or a device", path)
	}

	// A crash may have left half a line, which must not swallow this one.
	line := append(a.message.record, '\n')
	last := []byte{0}
	if n, _ := f.ReadAt(last, info.Size()-1); n == 1 && last[0] != '\n' {
		line = append([]byte{'\n'}, line...)
	}

	if n, err := f.Write(line); err != nil {
		if n > 0 && f.Truncate(info.Size()) != nil {
			return fail(ErrUnknown, "%v", err)
		}
		return fail(ErrRetry, "%v", err)
	}
	if err := f.Sync(); err != nil {
		return fail(ErrUnknown, "%v", err)
	}
	return nil
}

// lock waits for the file's lock in short steps, so that a stop does not have to
// sit out the timeout. A file system that has no locks is written to without one.
func lock(ctx context.Context, f *os.File, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for errors.Is(flock.Lock(f, 50*time.Millisecond), flock.ErrBusy) {
		if ctx.Err() != nil {
			return false
		}
	}
	return true
}

func openFile(path string) (*os.File, error) {
	const flags = os.O_RDWR | os.O_APPEND | syscall.O_NONBLOCK
	if err := makeDirs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, flags|os.O_CREATE|os.O_EXCL, 0o640)
	if errors.Is(err, fs.ErrExist) {
		return os.OpenFile(path, flags, 0)
	}
	if err == nil {
		settle(path)
	}
	return f, err
}

func makeDirs(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o750); err == nil {
		settle(dir)
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// settle makes a new name durable. Root also hands it to the folder's owner, so
// that the service can still write it. Neither is a reason not to send.
func settle(path string) {
	parent, err := os.Open(filepath.Dir(path))
	if err != nil {
		return
	}
	defer parent.Close()
	if info, err := parent.Stat(); err == nil && os.Geteuid() == 0 {
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}
	_ = parent.Sync()
}

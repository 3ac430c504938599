package channel

import (
	"context"
	"errors"
	"os"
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
func (c *file) send(ctx context.Context, a attempt) (string, *failure) {
	f, err := openToAppend(a.env.path(c.Path), a.env)
	if errors.Is(err, errAgentLink) {
		return "", fail(ErrRefused, "%v; remove the link, or give the channel a path outside every workdir", err)
	}
	if err != nil {
		return "", fail(ErrRetry, "%v", err)
	}
	defer f.Close()

	if failed := appendLine(ctx, f, a); failed != nil {
		return "", failed
	}
	return "appended to " + c.Path, nil
}

func appendLine(ctx context.Context, f *os.File, a attempt) *failure {
	// The lock makes it safe to take back a partial write.
	if !lock(ctx, f, a.timeout) {
		return fail(ErrRetry, "%s is locked by another process", f.Name())
	}
	defer flock.Unlock(f)

	info, err := f.Stat()
	if err != nil {
		return fail(ErrRetry, "%v", err)
	}
	if !info.Mode().IsRegular() {
		return fail(ErrRefused, "%s is not a regular file; use a command channel for a pipe or a device", f.Name())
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

package logs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

const (
	fileMode = 0o640
	dirMode  = 0o750
	lockWait = time.Second

	// maxWrite bounds the lines given to lumberjack at once. It rotates between
	// writes, so this is also how far short of its maximum a file may end.
	maxWrite = 32 << 10
)

// lockedDir is a folder of logs, under the lock that all processes share. The
// lock is the folder's own, so a reader needs no right to write.
type lockedDir struct {
	*os.File
	held bool
}

// lockDir goes on without the lock after lockWait, since a stopped process must
// not silence all others.
func lockDir(dir string, lock func(*os.File, time.Duration) error) (lockedDir, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return lockedDir{}, err
	}

	err = lock(folder, lockWait)
	return lockedDir{File: folder, held: !errors.Is(err, flock.ErrBusy)}, nil
}

func (d lockedDir) unlock() {
	flock.Unlock(d.File)
	d.Close()
}

// appender adds lines to the files of a folder.
type appender struct {
	recovered sync.Once
}

// appendLines adds whole lines to a file, and returns how many it could not.
func (a *appender) appendLines(cfg *Config, name string, lines []byte) (unwritten int, err error) {
	folder, err := lockDir(cfg.Dir, flock.Lock)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeDir(cfg.Dir); err != nil {
			return countLines(lines), err
		}
		folder, err = lockDir(cfg.Dir, flock.Lock)
	}

	if err != nil {
		return countLines(lines), err
	}
	defer folder.unlock()

	// A process may have been killed while it rotated. If that cannot be mended
	// now, the next rotation says why.
	a.recovered.Do(func() { _ = numberBackups(cfg.Dir, cfg.Keep) })

	path := filepath.Join(cfg.Dir, name)
	for len(lines) > 0 {
		file, err := prepare(path, folder.held)
		if err != nil {
			return countLines(lines), err
		}

		n, err := writeSome(cfg, path, file, lines)
		lines = lines[n:]
		if err != nil {
			return countLines(lines), err
		}
	}
	return 0, nil
}

func makeDir(dir string) error {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}

	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer folder.Close()

	setModeAndOwner(folder, dirMode)
	return nil
}

// setModeAndOwner gives something new its mode, whatever the umask. Root hands
// it to the owner of the folder that it is in, so that the service can still
// write. Neither matters enough to lose a line over.
func setModeAndOwner(f *os.File, mode fs.FileMode) {
	if info, err := f.Stat(); err == nil {
		_ = f.Chmod(mode | info.Mode()&fs.ModeSetgid)
	}
	if os.Geteuid() != 0 {
		return
	}

	if parent, err := os.Stat(filepath.Dir(filepath.Clean(f.Name()))); err == nil {
		owner := parent.Sys().(*syscall.Stat_t)
		_ = f.Chown(int(owner.Uid), int(owner.Gid))
	}
}

func openLog(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, fileMode)
	if errors.Is(err, syscall.ELOOP) {
		return nil, fmt.Errorf("%s is a symbolic link; remove it, and link the whole folder instead", path)
	}
	return f, err
}

// prepare makes sure that path is a regular file that ends in a whole line.
// Without the lock, half a line may be another process's write under way.
func prepare(path string, locked bool) (fs.FileInfo, error) {
	f, err := openLog(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file; remove it", path)
	case info.Size() == 0:
		setModeAndOwner(f, fileMode)
		return info, nil
	}

	unended, err := unendedLine(f, info.Size())
	if err != nil || len(unended) == 0 {
		return info, err
	}

	// A kill can end a write half way, and jq stops at such a line.
	if locked && !json.Valid(unended) {
		err = f.Truncate(info.Size() - int64(len(unended)))
	} else {
		_, err = f.WriteString("\n")
	}

	if err != nil {
		return nil, err
	}
	return f.Stat()
}

// unendedLine returns what follows the last newline of a file.
func unendedLine(f *os.File, size int64) ([]byte, error) {
	for length := int64(1); ; length *= 16 {
		end := make([]byte, min(length, size))
		if _, err := f.ReadAt(end, size-int64(len(end))); err != nil {
			return nil, err
		}

		newline := bytes.LastIndexByte(end, '\n')
		if newline >= 0 || length >= size || length > maxLine {
			return end[newline+1:], nil
		}
	}
}

package logs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	mebibyte = 1 << 20

	// backupLayout is the time in lumberjack's name for a file that it has rotated.
	backupLayout = "-2006-01-02T15-04-05.000"
)

// idleLoggers holds lumberjack loggers for reuse. Each owns a goroutine that
// nothing can stop, so one for each path would leak.
var idleLoggers struct {
	sync.Mutex
	list []*lumberjack.Logger
}

func borrowLogger() *lumberjack.Logger {
	idleLoggers.Lock()
	defer idleLoggers.Unlock()

	last := len(idleLoggers.list) - 1
	if last < 0 {
		return &lumberjack.Logger{}
	}
	logger := idleLoggers.list[last]
	idleLoggers.list = idleLoggers.list[:last]
	return logger
}

func returnLogger(logger *lumberjack.Logger) {
	idleLoggers.Lock()
	defer idleLoggers.Unlock()
	idleLoggers.list = append(idleLoggers.list, logger)
}

// writeSome gives the first lines to lumberjack, which rotates the file if they
// would not fit. It returns how many bytes were written, which may be none.
func writeSome(cfg *Config, path string, before fs.FileInfo, lines []byte) (int, error) {
	// lumberjack counts in whole MiB, so it has to be told when any other size is reached.
	wholeMiB := cfg.MaxBytes%mebibyte == 0
	room := cfg.MaxBytes - before.Size()
	limit := int64(maxWrite)
	if !wholeMiB {
		limit = min(limit, room)
	}
	chunk := firstLines(lines, limit)

	logger := borrowLogger()
	defer returnLogger(logger)

	logger.Filename = path
	// It refuses a write above its maximum, which a reload may have lowered.
	logger.MaxSize = int((max(cfg.MaxBytes, int64(len(chunk)+1)) + mebibyte - 1) / mebibyte)

	var n int
	var err error
	if !wholeMiB && before.Size() > 0 && int64(len(chunk)) > room {
		err = logger.Rotate()
	} else {
		n, err = logger.Write(chunk)
	}
	// Closed each time, since another process may be the next to write or rotate.
	err = errors.Join(err, logger.Close())

	if torn := n - (bytes.LastIndexByte(chunk[:n], '\n') + 1); torn > 0 { // the disk is full
		n -= torn
		_, _ = prepare(path, true)
	}

	after, statErr := os.Stat(path)
	if statErr == nil && os.SameFile(before, after) {
		return n, err
	}

	// It rotated. An error is dropped here: it is usually that lumberjack could not give
	// the new file the old one's owner, and any other comes back with the next write.
	return n, finishRotation(cfg, path)
}

// firstLines returns the whole lines that fit in limit bytes, and at least one.
func firstLines(lines []byte, limit int64) []byte {
	limit = min(max(limit, 0), int64(len(lines)))
	end := bytes.LastIndexByte(lines[:limit], '\n')
	if end < 0 {
		end = bytes.IndexByte(lines, '\n')
	}
	return lines[:end+1]
}

func finishRotation(cfg *Config, path string) error {
	f, err := openLog(path)
	if err != nil {
		return err
	}
	setModeAndOwner(f, fileMode)
	f.Close()

	if err := numberBackups(cfg.Dir, cfg.Keep); err != nil {
		return fmt.Errorf("%s cannot be rotated: %w", path, err)
	}
	return nil
}

// numberBackups renames each of lumberjack's backups in a folder to NAME.1.
func numberBackups(dir string, keep int) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}

	// One log has several only after a crash, and they come oldest first.
	for _, entry := range entries {
		log, isBackup := backupOf(entry.Name())
		if !isBackup {
			continue
		}

		path := filepath.Join(dir, log)
		if err := freeFirstNumber(path, keep); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(dir, entry.Name()), older(path, 1)); err != nil {
			return err
		}
	}
	return nil
}

// freeFirstNumber moves NAME.1 to NAME.2 and so on. It stops at a gap, so that
// a rotation that was killed half way drops no second file.
func freeFirstNumber(path string, keep int) error {
	gap := 1
	for gap < keep && exists(older(path, gap)) {
		gap++
	}

	for n := gap; n > 1; n-- {
		if err := os.Rename(older(path, n-1), older(path, n)); err != nil {
			return err
		}
	}

	// These are left from when keep was higher.
	for n := keep + 1; exists(older(path, n)); n++ {
		_ = os.Remove(older(path, n))
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func older(path string, n int) string { return path + "." + strconv.Itoa(n) }

// backupOf returns the log whose backup lumberjack would give this name.
func backupOf(name string) (log string, ok bool) {
	for _, ext := range []string{filepath.Ext(name), ""} {
		stem := strings.TrimSuffix(name, ext)
		stampAt := len(stem) - len(backupLayout)
		if stampAt <= 0 {
			continue
		}
		if _, err := time.Parse(backupLayout, stem[stampAt:]); err == nil {
			return stem[:stampAt] + ext, true
		}
	}
	return "", false
}

// generationOf returns the log that a file belongs to, and its age among that
// log's files: -1 for the current one, 0 for a backup that has no number yet.
func generationOf(name string) (log string, age int) {
	if log, isBackup := backupOf(name); isBackup {
		return log, 0
	}

	ext := filepath.Ext(name)
	if n, err := strconv.Atoi(strings.TrimPrefix(ext, ".")); err == nil && n > 0 {
		return strings.TrimSuffix(name, ext), n
	}
	return name, -1
}

// Package undo records what a run's agent changes in its workdir, and takes it back.
//
// Before an agent first writes, a Recorder copies the files that it could change.
// When the run ends, a second look finds the differences, which are the run's Record.
// All of it lies in one folder of the home, which no sandbox grant can reach:
//
//	copies/HH/HASH   the content of a file, or a listing of a folder, by its SHA-256
//	latest/HASH      the name of a workdir's last listing, which spares reading unchanged files
//	open/RUN.PART    the journal of a run that is under way, or was killed
//	runs/RUN/PART    what a run changed; it has a part for each process that worked on it
package undo

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

// Limits bound what is copied.
type Limits struct {
	Bytes      int64 // of the files in one workdir
	Files      int   // in one workdir, with folders and links
	StoreBytes int64 // of all copies, beyond which the oldest runs lose their undo
	Age        time.Duration
}

// Store is a home's undo folder.
type Store struct {
	Home   string
	Limits Limits
}

// In returns a home's store with the usual limits. It touches no file.
func In(home string) Store {
	return Store{Home: home, Limits: Limits{Bytes: 512 << 20, Files: 100_000, StoreBytes: 4 << 30, Age: 30 * 24 * time.Hour}}
}

// Folder is the store's name in the home.
const Folder = "undo"

const lockWait = time.Minute

func (s Store) path(names ...string) string {
	return filepath.Join(s.Home, Folder, filepath.Join(names...))
}

// use makes the store if it is missing, and keeps Prune out until release is called.
func (s Store) use() (release func(), err error) {
	for _, name := range []string{"copies", "latest", "open", "runs", "tmp"} {
		if err := os.MkdirAll(s.path(name), 0o700); err != nil {
			return nil, err
		}
	}
	return lockFile(s.path(), flock.LockShared, lockWait)
}

func lockFile(path string, lock func(*os.File, time.Duration) error, wait time.Duration) (release func(), err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := lock(f, wait); err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return func() {
		flock.Unlock(f)
		f.Close()
	}, nil
}

func (s Store) copyPath(hash string) string { return s.path("copies", hash[:2], hash) }

func hashOf(content io.Reader) (hash string, size int64, err error) {
	sum := sha256.New()
	size, err = io.Copy(sum, content)
	return hex.EncodeToString(sum.Sum(nil)), size, err
}

// copier adds content to the store. None of it is sure to be on the disk before flush.
type copier struct {
	Store
	added []string
}

// add stores content, unless the store has it, and returns its hash.
func (c *copier) add(content io.ReadSeeker) (string, error) {
	hash, size, err := hashOf(content)
	if err != nil {
		return "", err
	}
	// A power cut can leave a copy short.
	if info, err := os.Stat(c.copyPath(hash)); err == nil && info.Size() == size {
		return hash, nil
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return "", err
	}

	temp, err := os.CreateTemp(c.path("tmp"), "")
	if err != nil {
		return "", err
	}
	// The file may have changed since the first reading, so the copy is named by its own content.
	hash, _, err = hashOf(io.TeeReader(content, temp))
	err = errors.Join(err, temp.Close(), os.MkdirAll(filepath.Dir(c.copyPath(hash)), 0o700))
	if err == nil {
		err = os.Rename(temp.Name(), c.copyPath(hash))
	}
	if err != nil {
		_ = os.Remove(temp.Name()) // or else Prune does
		return "", err
	}
	c.added = append(c.added, c.copyPath(hash))
	return hash, nil
}

// flush puts the added copies on the disk.
func (c *copier) flush() error {
	added := c.added
	c.added = nil

	const manyFiles = 64 // from here on, one flush of the file system is quicker than one for each
	if len(added) > manyFiles {
		return syncFileSystem(c.path())
	}
	for _, path := range added {
		if err := errors.Join(syncPath(path), syncPath(filepath.Dir(path))); err != nil {
			return err
		}
	}
	return nil
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

var errDamaged = errors.New("its copy is damaged")

// copyTo writes stored content, and fails at the end if that is not what was stored.
func (s Store) copyTo(w io.Writer, hash string) error {
	f, err := os.Open(s.copyPath(hash))
	if err != nil {
		return fmt.Errorf("its copy is gone: %w", errors.Unwrap(err))
	}
	defer f.Close()

	got, _, err := hashOf(io.TeeReader(f, w))
	if err == nil && got != hash {
		return errDamaged
	}
	return err
}

// Content returns what a file held, if there is a copy of it and it has at most limit bytes.
// A file that did not exist held nothing.
func (s Store) Content(e Entry, limit int64) ([]byte, bool) {
	if e.Kind == Absent {
		return nil, true
	}
	if e.Hash == "" || e.Size > limit {
		return nil, false
	}
	var content bytes.Buffer
	err := s.copyTo(&content, e.Hash)
	return content.Bytes(), err == nil
}

// encode uses gob, since JSON would alter a file name that is not UTF-8.
func encode(value any) []byte {
	var data bytes.Buffer
	_ = gob.NewEncoder(&data).Encode(value) // fails only for a type that gob does not take
	return data.Bytes()
}

// writeFile replaces a file of the store in one step.
func (s Store) writeFile(path string, data []byte, durable bool) error {
	temp, err := os.CreateTemp(s.path("tmp"), "")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())

	_, err = temp.Write(data)
	if err == nil && durable {
		err = temp.Sync()
	}
	err = errors.Join(err, temp.Close(), os.MkdirAll(filepath.Dir(path), 0o700))
	if err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil || !durable {
		return err
	}
	return syncPath(filepath.Dir(path))
}

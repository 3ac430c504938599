package ledger

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// wakePipe is the named pipe by which other processes wake an owner.
type wakePipe struct {
	path string
	file *os.File
}

// openWakePipe makes the pipe, and calls wake whenever something is written to it.
func openWakePipe(path string, wake func()) (*wakePipe, error) {
	// The pipe gets its name once it has a reader, so that nobody removes it as dead.
	unnamed := path + ".new"
	if err := syscall.Mkfifo(unnamed, 0o600); err != nil {
		return nil, err
	}
	defer os.Remove(unnamed) // if a step below fails

	file, err := os.OpenFile(unnamed, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(unnamed, path); err != nil {
		_ = file.Close()
		return nil, err
	}

	go func() {
		buffer := make([]byte, 64)
		for {
			if _, err := file.Read(buffer); err != nil {
				return // it was closed
			}
			wake()
		}
	}()
	return &wakePipe{path: path, file: file}, nil
}

func (p *wakePipe) close() { _ = p.file.Close() }

// pipeNames lists the owners, live or dead, that have a pipe in dir.
func pipeNames(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // no folder, no pipes
	for _, entry := range entries {
		if entry.Type() == fs.ModeNamedPipe && filepath.Ext(entry.Name()) == "" {
			names = append(names, entry.Name())
		}
	}
	return names
}

// openToWake fails with ENXIO if no process reads the pipe.
func openToWake(path string) (fd int, err error) {
	return syscall.Open(path, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
}

// hasReader reports whether a process holds the pipe open. In doubt it says yes,
// since taking over a live owner's work would do it twice.
func hasReader(path string) bool {
	fd, err := openToWake(path)
	if err != nil {
		return !errors.Is(err, syscall.ENXIO) && !errors.Is(err, fs.ErrNotExist)
	}
	_ = syscall.Close(fd)
	return true
}

func wakeReader(path string) {
	fd, err := openToWake(path)
	if err != nil {
		return // its owner is gone
	}
	_, _ = syscall.Write(fd, []byte{1}) // if the pipe is full, its reader wakes anyway
	_ = syscall.Close(fd)
}

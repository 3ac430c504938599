// Package archive saves a whole home as one gzipped tar file, and unpacks such a file.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const ledgerName = "state.db"

// leftOut lists what belongs to running processes. The ledger is saved from a consistent copy.
func leftOut() []string {
	return []string{ledgerName, ledgerName + "-wal", ledgerName + "-shm", "run", "undo/tmp", stagingName}
}

// Summary says what an archive holds.
type Summary struct {
	Files    int
	Bytes    int64
	Warnings []string
}

// Source is a home to save.
type Source struct {
	Home string
	// CopyLedger writes the ledger to a new file. It is nil for a home that has no ledger of its own.
	CopyLedger func(path string) error
}

// Save writes a new file that only its owner can read. The file appears whole or not at all.
func Save(ctx context.Context, source Source, file string) (Summary, error) {
	if _, err := os.Lstat(file); err == nil {
		return Summary{}, fmt.Errorf("%s exists; name a new file, or remove that one", file)
	}
	scratch, err := os.MkdirTemp(filepath.Dir(file), ".backup-*")
	if err != nil {
		return Summary{}, fmt.Errorf("cannot write beside %s (%w); choose a folder that you can write", file, err)
	}
	defer os.RemoveAll(scratch)

	part, err := os.OpenFile(filepath.Join(scratch, "archive"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return Summary{}, err
	}
	defer part.Close()

	summary, err := write(ctx, source, scratch, part)
	if err == nil {
		err = part.Sync()
	}
	if err != nil {
		return Summary{}, fmt.Errorf("%s was not made: %w", file, err)
	}
	if err := os.Rename(part.Name(), file); err != nil {
		return Summary{}, err
	}
	return summary, syncFolder(filepath.Dir(file))
}

// saver walks a home into an archive.
type saver struct {
	Summary
	out     *tar.Writer
	scratch fs.FileInfo // the folder that holds the unfinished archive, which may be in the home
}

func write(ctx context.Context, source Source, scratch string, w io.Writer) (Summary, error) {
	home, err := os.OpenRoot(source.Home)
	if err != nil {
		return Summary{}, err
	}
	defer home.Close()

	compressed := gzip.NewWriter(w)
	s := saver{out: tar.NewWriter(compressed)}
	if s.scratch, err = os.Stat(scratch); err != nil {
		return Summary{}, err
	}

	// The ledger comes first, so that the files of every item that it calls done are there too.
	if source.CopyLedger != nil {
		if err := s.addLedger(source, filepath.Join(scratch, ledgerName)); err != nil {
			return Summary{}, err
		}
	}
	if err := s.addContents(ctx, home, "."); err != nil {
		return Summary{}, err
	}
	return s.Summary, errors.Join(s.out.Close(), compressed.Close())
}

func (s *saver) addLedger(source Source, copyPath string) error {
	if err := source.CopyLedger(copyPath); err != nil {
		return err
	}
	f, err := os.Open(copyPath)
	if err != nil {
		return err
	}
	defer f.Close()
	return s.addFile(f, ledgerName)
}

func (s *saver) addContents(ctx context.Context, home *os.Root, folder string) error {
	f, err := home.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	names, err := f.Readdirnames(-1)
	f.Close()
	if err != nil {
		return err
	}

	slices.Sort(names)
	for _, name := range names {
		name = path.Join(folder, name)
		if err := context.Cause(ctx); err != nil {
			return err
		}

		err := s.add(ctx, home, name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			// A running job has removed it.
		case errors.Is(err, fs.ErrPermission) && (strings.HasPrefix(name, "work/") || name == "lost+found"):
			// An agent must not be able to stop the backups.
			s.warn("%q cannot be read, and is left out", name)
		case err != nil:
			return err
		}
	}
	return nil
}

func (s *saver) add(ctx context.Context, home *os.Root, name string) error {
	if slices.Contains(leftOut(), name) {
		return nil
	}
	info, err := home.Lstat(name)
	if err != nil || os.SameFile(info, s.scratch) {
		return err
	}

	switch {
	case info.IsDir():
		if err := s.addHeader(info, name+"/", ""); err != nil {
			return err
		}
		return s.addContents(ctx, home, name)
	case info.Mode()&fs.ModeSymlink != 0:
		return s.addLink(home, info, name)
	case info.Mode().IsRegular():
		// O_NONBLOCK keeps a named pipe that was just put there from holding up the open.
		f, err := home.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		return s.addFile(f, name)
	}
	s.warn("%q is a pipe, a socket or a device, and is left out", name)
	return nil
}

func (s *saver) addLink(home *os.Root, info fs.FileInfo, name string) error {
	target, err := home.Readlink(name)
	if err != nil {
		return err
	}

	leavesHome := filepath.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target))
	insideWorkdir := strings.HasPrefix(name, "work/") && strings.Count(name, "/") > 1
	if leavesHome && !insideWorkdir {
		s.warn("%q is saved as a link; save %q, which it leads to, yourself", name, target)
	}
	return s.addHeader(info, name, target)
}

func (s *saver) addFile(f *os.File, name string) error {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if err := s.addHeader(info, name, ""); err != nil {
		return err
	}
	s.Files++
	s.Bytes += info.Size()

	copied, err := io.CopyN(s.out, f, info.Size())
	if errors.Is(err, io.EOF) { // the header has promised more
		s.warn("%q shrank while it was read, and is saved with zeros for its end", name)
		_, err = io.CopyN(s.out, zeros{}, info.Size()-copied)
	}
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func (s *saver) addHeader(info fs.FileInfo, name, target string) error {
	header := &tar.Header{Name: name, Linkname: target, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case target != "":
		header.Typeflag = tar.TypeSymlink
	default:
		header.Typeflag = tar.TypeReg
		header.Size = info.Size()
	}
	return s.out.WriteHeader(header)
}

func (s *Summary) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

func syncFolder(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

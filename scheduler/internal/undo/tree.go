package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// An agent can put a link anywhere in its workdir, and os.Root follows those that
// stay inside. So a workdir is entered one name at a time, and no link is followed.

// folder is an open folder of a workdir.
type folder struct{ file *os.File }

const folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

func (f folder) fd() int { return int(f.file.Fd()) }
func (f folder) close()  { f.file.Close() }

// nameWorkdir gives the name under which a workdir is recorded. Inside the home it is
// relative, so that a copy of the home does not act on the files of the original.
func (s Store) nameWorkdir(workdir string) (string, error) {
	resolved, err := realPath(workdir)
	if err != nil {
		return "", err
	}
	home, err := realPath(s.Home)
	if err != nil {
		return "", err
	}
	if relative, err := filepath.Rel(home, resolved); err == nil && filepath.IsLocal(relative) {
		return relative, nil
	}
	return resolved, nil
}

// Workdir returns the absolute path of a workdir that a Record names.
func (s Store) Workdir(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	home, err := realPath(s.Home)
	if err != nil {
		home = s.Home
	}
	return filepath.Join(home, name)
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// openWorkdir opens a recorded workdir. Its path had no link in it then, and may have none now.
func (s Store) openWorkdir(name string) (folder, error) {
	path := s.Workdir(name)
	resolved, err := realPath(path)
	if err != nil {
		return folder{}, err
	}
	if resolved != path {
		return folder{}, fmt.Errorf("%s now leads through a symbolic link, which is not followed; put the folder back", path)
	}

	f, err := os.OpenFile(path, folderFlags, 0)
	return folder{f}, err
}

func (f folder) child(name string) (folder, error) {
	fd, err := unix.Openat(f.fd(), name, folderFlags, 0)
	if err != nil {
		return folder{}, err
	}
	return folder{os.NewFile(uintptr(fd), name)}, nil
}

// enter opens a folder below f, or f again for ".". With create, it makes those that are missing.
func (f folder) enter(path string, create bool) (folder, error) {
	current, err := f.child(".")
	if err != nil {
		return folder{}, err
	}
	for name := range strings.SplitSeq(path, "/") {
		if create {
			_ = unix.Mkdirat(current.fd(), name, 0o750) // if it is not there after this, opening it says so
		}
		next, err := current.child(name)
		current.close()
		if err != nil {
			return folder{}, err
		}
		current = next
	}
	return current, nil
}

// isMissing reports whether an error means that a path leads nowhere, unless through a link.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// stat describes what has this name in the folder, without its content.
func (f folder) stat(name string) (Entry, error) {
	var info unix.Stat_t
	if err := unix.Fstatat(f.fd(), name, &info, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		if isMissing(err) {
			return Entry{}, nil
		}
		return Entry{}, err
	}

	e := Entry{Mode: fs.FileMode(info.Mode).Perm(), Changed: info.Ctim.Nano()}
	switch info.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e.Kind = File
		e.Size = info.Size
		e.Modified = info.Mtim.Nano()
		e.Inode = info.Ino
	case unix.S_IFDIR:
		e.Kind = Dir
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(f.fd(), name, target)
		if err != nil {
			return Entry{}, err
		}
		e.Kind = Link
		e.Target = string(target[:n])
	default:
		e.Kind = Special
	}
	return e, nil
}

// statPath is stat for a path below the folder.
func (f folder) statPath(name string) (Entry, error) {
	parent, err := f.enter(filepath.Dir(name), false)
	if isMissing(err) {
		return Entry{}, nil
	} else if err != nil {
		return Entry{}, err
	}
	defer parent.close()
	return parent.stat(filepath.Base(name))
}

// openPath opens a regular file below the folder to read it.
func (f folder) openPath(name string) (*os.File, error) {
	parent, err := f.enter(filepath.Dir(name), false)
	if err != nil {
		return nil, err
	}
	defer parent.close()

	// O_NONBLOCK keeps a named pipe that was just put there from holding up the open.
	fd, err := unix.Openat(parent.fd(), filepath.Base(name), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}

	file := os.NewFile(uintptr(fd), name)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fs.ErrInvalid
	}
	return file, nil
}

// within reports whether a path is scope, or lies below it. The scope "." holds all.
func within(path, scope string) bool {
	rest, ok := strings.CutPrefix(path, scope)
	return scope == "." || ok && (rest == "" || rest[0] == '/')
}

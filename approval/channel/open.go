package channel

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks ends a loop of symbolic links, at the kernel's own limit.
const maxLinks = 40

var errAgentLink = errors.New("is a symbolic link that an agent could have made, so it is not followed")

// openToAppend opens a file channel's file, and makes it and its folders if they
// are missing. It follows the operator's symbolic links, and none of an agent's.
func openToAppend(path string, env Env) (*os.File, error) {
	resolved, err := resolveLinks(path, env)
	if err != nil {
		return nil, err
	}
	// A running agent may put a link in place at any time, so from here on none is followed.
	f, err := openWithoutLinks(resolved)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return f, nil
}

// resolveLinks returns an absolute path to the same file with no link in it.
// Unlike filepath.EvalSymlinks, it looks at where each link lies.
func resolveLinks(path string, env Env) (string, error) {
	if !filepath.IsAbs(path) {
		cwd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = cwd + "/" + path
	}

	resolved := "/"
	names := strings.Split(path, "/")
	for links := 0; len(names) > 0; {
		next := filepath.Join(resolved, names[0])
		names = names[1:]

		target, err := os.Readlink(next)
		if err != nil { // it is no link, or is not there yet
			resolved = next
			continue
		}
		if env.agentCanWrite(resolved) {
			return "", fmt.Errorf("%s %w", next, errAgentLink)
		}

		links++
		if links > maxLinks {
			return "", &fs.PathError{Op: "open", Path: path, Err: unix.ELOOP}
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		names = append(strings.Split(target, "/"), names...)
	}
	return resolved, nil
}

// agentCanWrite reports whether an agent can make entries in a folder, whose path has no link in it.
func (e Env) agentCanWrite(folder string) bool {
	writable := slices.Clone(e.AgentWritable)
	workdirs, _ := os.ReadDir(e.path("work")) // a home need not have any
	for _, workdir := range workdirs {
		writable = append(writable, e.path(filepath.Join("work", workdir.Name())))
	}

	return slices.ContainsFunc(writable, func(root string) bool {
		root, err := filepath.Abs(root)
		if err == nil {
			root, err = filepath.EvalSymlinks(root)
		}
		return err == nil && strings.HasPrefix(folder+"/", strings.TrimSuffix(root, "/")+"/")
	})
}

// openWithoutLinks opens an absolute path one name at a time, and fails at any link.
func openWithoutLinks(path string) (*os.File, error) {
	const folderFlags = searchOnly | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	folder, err := unix.Open("/", folderFlags, 0)
	if err != nil {
		return nil, err
	}
	defer func() { unix.Close(folder) }()

	for name := range strings.FieldsFuncSeq(filepath.Dir(path), func(r rune) bool { return r == '/' }) {
		next, err := unix.Openat(folder, name, folderFlags, 0)
		if errors.Is(err, fs.ErrNotExist) {
			if err := makeFolder(folder, name); err != nil {
				return nil, err
			}
			next, err = unix.Openat(folder, name, folderFlags, 0)
		}
		if err != nil {
			return nil, err
		}
		unix.Close(folder)
		folder = next
	}

	// O_NONBLOCK keeps a named pipe from holding up the open.
	const fileFlags = unix.O_RDWR | unix.O_APPEND | unix.O_NONBLOCK | unix.O_NOFOLLOW | unix.O_CLOEXEC
	name := filepath.Base(path)
	fd, err := unix.Openat(folder, name, fileFlags|unix.O_CREAT|unix.O_EXCL, 0o640)
	if err == nil {
		finishNewEntry(folder, name)
	} else if errors.Is(err, fs.ErrExist) {
		fd, err = unix.Openat(folder, name, fileFlags, 0)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func makeFolder(parent int, name string) error {
	err := unix.Mkdirat(parent, name, 0o750)
	if err == nil {
		finishNewEntry(parent, name)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil // another send made it first
	}
	return err
}

// finishNewEntry makes a new name durable. Root also hands it to the folder's owner,
// so that the service can still write it. A failure of either is no reason not to send.
func finishNewEntry(folder int, name string) {
	var info unix.Stat_t
	if err := unix.Fstat(folder, &info); err == nil && os.Geteuid() == 0 {
		_ = unix.Fchownat(folder, name, int(info.Uid), int(info.Gid), unix.AT_SYMLINK_NOFOLLOW)
	}

	readable, err := unix.Openat(folder, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(readable)
	_ = unix.Fsync(readable)
}

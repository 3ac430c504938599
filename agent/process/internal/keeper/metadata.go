//go:build linux && (amd64 || arm64)

package keeper

import (
	"slices"
	"strconv"
	"sync"
	"syscall"
	"unsafe"
)

// From linux/fcntl.h and linux/stat.h.
const (
	atCWD       = -100
	atNoFollow  = 0x100
	atEmptyPath = 0x1000
	openPath    = 0x200000
	timeNow     = 1<<30 - 1
)

// change is a call that alters a file in a way that Landlock does not see.
type change struct {
	names naming
	flags int // which argument holds the AT_ flags; 0 for none
	// apply gets the caller's memory, the file opened with O_PATH, and the
	// arguments after those that name it.
	apply func(memory, file int, args []uint64) error
}

// naming is how a call's first arguments name its file.
type naming int

const (
	byPath naming = iota
	byLink        // a path whose last link is not followed
	byDescriptor
	byFolderAndPath
)

var changes = sync.OnceValue(func() map[uint32]change {
	m := oldChanges()
	m[syscall.SYS_FCHMOD] = change{names: byDescriptor, apply: setMode}
	m[syscall.SYS_FCHMODAT] = change{names: byFolderAndPath, apply: setMode}
	m[sysFchmodat2] = change{names: byFolderAndPath, flags: 3, apply: setMode}
	m[syscall.SYS_FCHOWN] = change{names: byDescriptor, apply: setOwner}
	m[syscall.SYS_FCHOWNAT] = change{names: byFolderAndPath, flags: 4, apply: setOwner}
	m[syscall.SYS_UTIMENSAT] = change{names: byFolderAndPath, flags: 3, apply: setTimes(1)}
	m[syscall.SYS_TRUNCATE] = change{names: byPath, apply: setSize}
	return m
})

// Changes lists the calls that a keeper can make for a confined command.
func Changes() (calls []uint32) {
	for call := range changes() {
		calls = append(calls, call)
	}
	return calls
}

// perform opens the file once, and both judges and changes that open file, so
// that swapping a link in between gains nothing.
func (c change) perform(n *notice, listener int, writable []string) error {
	memory, err := syscall.Open(procPath(int(n.pid), "mem"), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return syscall.EPERM
	}
	defer closeAll(memory)

	file, args, err := c.open(n, memory)
	if err != nil {
		return err
	}
	defer closeAll(file)

	// A caller that is still waiting is alive, so its process id was not reused meanwhile.
	if ioctl(listener, noticeValid, unsafe.Pointer(&n.id)) != nil || !liesIn(file, writable) {
		return syscall.EPERM
	}
	return c.apply(memory, file, args)
}

// open finds the file as the caller would have.
func (c change) open(n *notice, memory int) (file int, args []uint64, err error) {
	folder := int32(atCWD)
	address := n.args[0] // of the path, in the caller's memory
	args = n.args[1:]
	var flags uint64
	switch c.names {
	case byLink:
		flags = atNoFollow
	case byDescriptor:
		folder = int32(n.args[0])
		address = 0
	case byFolderAndPath:
		folder = int32(n.args[0])
		address = n.args[1]
		args = n.args[2:]
	}
	if c.flags != 0 {
		flags = n.args[c.flags]
	}

	proc := procPath(int(n.pid), "")
	base := proc + "cwd"
	if folder != atCWD {
		base = proc + "fd/" + strconv.Itoa(int(folder))
	}

	var path string
	if address != 0 || folder == atCWD {
		path, err = readString(memory, address)
		if err != nil {
			return -1, nil, err
		}
		if path == "" && flags&atEmptyPath == 0 {
			return -1, nil, syscall.ENOENT
		}
	}

	how := openPath | syscall.O_CLOEXEC
	if path != "" && flags&atNoFollow != 0 {
		how |= syscall.O_NOFOLLOW
	}
	switch {
	case path == "":
		path = base
	case under(path, "/proc/self"): // how libc changes a file that it holds open
		path = proc + path[len("/proc/self/"):]
	case path[0] != '/':
		path = base + "/" + path
	}
	file, err = syscall.Open(path, how, 0)
	return file, args, err
}

func readString(memory int, address uint64) (string, error) {
	buf := make([]byte, syscall.PathMax)
	n, _ := syscall.Pread(memory, buf, int64(address))
	if n <= 0 {
		return "", syscall.EFAULT
	}
	end := slices.Index(buf[:n], 0)
	if end < 0 {
		return "", syscall.ENAMETOOLONG
	}
	return string(buf[:end]), nil
}

func under(path, dir string) bool { return len(path) > len(dir) && path[:len(dir)+1] == dir+"/" }

func viaProc(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// liesIn reports whether an open file is one of the roots, or below one.
func liesIn(file int, roots []string) bool {
	buf := make([]byte, syscall.PathMax)
	n, err := syscall.Readlink(viaProc(file), buf)
	if err != nil || n == len(buf) {
		return false
	}
	path := string(buf[:n])
	if !slices.ContainsFunc(roots, func(root string) bool { return path == root || under(path, root) }) {
		return false
	}

	// The same path may name another file in another mount namespace.
	var opened, named syscall.Stat_t
	if syscall.Fstat(file, &opened) != nil {
		return false
	}
	if opened.Nlink == 0 {
		return true // it is deleted, so there is no name to compare
	}
	return syscall.Lstat(path, &named) == nil && named.Dev == opened.Dev && named.Ino == opened.Ino
}

func setMode(_, file int, args []uint64) error {
	var stat syscall.Stat_t
	if err := syscall.Fstat(file, &stat); err != nil {
		return err
	}

	mode := uint32(args[0]) & 0o7777
	switch kind := stat.Mode & syscall.S_IFMT; {
	case kind == syscall.S_IFLNK:
		return syscall.EOPNOTSUPP
	case kind != syscall.S_IFDIR && mode&(syscall.S_ISUID|syscall.S_ISGID) != 0:
		return syscall.EPERM // it would hand our user's rights to whoever runs the file
	}
	return syscall.Chmod(viaProc(file), mode)
}

func setOwner(_, file int, args []uint64) error {
	return syscall.Fchownat(file, "", int(int32(args[0])), int(int32(args[1])), atEmptyPath)
}

func setSize(_, file int, args []uint64) error {
	return syscall.Truncate(viaProc(file), int64(args[0]))
}

// setTimes reads two times whose fractions count in units of this many
// nanoseconds. With 0 they are whole seconds.
func setTimes(unit int64) func(int, int, []uint64) error {
	return func(memory, file int, args []uint64) error {
		if args[0] == 0 {
			return syscall.UtimesNano(viaProc(file), []syscall.Timespec{{Nsec: timeNow}, {Nsec: timeNow}})
		}

		size := 16
		if unit == 0 {
			size = 8
		}
		raw := make([]byte, 2*size)
		if n, _ := syscall.Pread(memory, raw, int64(args[0])); n != len(raw) {
			return syscall.EFAULT
		}

		times := make([]syscall.Timespec, 2)
		for i := range times {
			times[i].Sec = littleEndian(raw[i*size:][:8])
			if unit != 0 {
				times[i].Nsec = littleEndian(raw[i*size+8:][:8]) * unit
			}
		}
		return syscall.UtimesNano(viaProc(file), times)
	}
}

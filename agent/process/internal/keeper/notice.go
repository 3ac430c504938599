//go:build linux && (amd64 || arm64)

package keeper

import (
	"errors"
	"slices"
	"syscall"
	"unsafe"
)

// From linux/seccomp.h.
const (
	noticeReceive = 0xc0502100
	noticeAnswer  = 0xc0182101
	noticeValid   = 0x40082102
	goAhead       = 1
)

// notice is struct seccomp_notif: a call that the filter left for us to judge.
type notice struct {
	id         uint64
	pid, flags uint32
	call, arch uint32
	_          uint64
	args       [6]uint64
}

// answer is struct seccomp_notif_resp.
type answer struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

// answerNotice judges one waiting call. A process id lies in a register, so
// that call may go ahead. A path lies in memory that the command could rewrite
// after our look, so we make that change ourselves.
func (c *command) answerNotice(listener int) {
	var n notice
	if ioctl(listener, noticeReceive, unsafe.Pointer(&n)) != nil {
		return // the caller died or was interrupted
	}

	a := answer{id: n.id}
	var err error
	if change, ok := changes()[n.call]; ok {
		err = change.perform(&n, listener, c.Writable)
	} else {
		err = checkTarget(&n)
		if err == nil {
			a.flags = goAhead
		}
	}

	if err != nil {
		errno := syscall.EPERM
		errors.As(err, &errno)
		a.errno = -int32(errno)
	}
	_ = ioctl(listener, noticeAnswer, unsafe.Pointer(&a))
}

// checkTarget lets a call through only if it aims at our own descendants.
func checkTarget(n *notice) error {
	self := syscall.Getpid()
	target := int(int32(n.args[0]))
	if n.call == syscall.SYS_SETPRIORITY || n.call == syscall.SYS_IOPRIO_SET {
		target = int(int32(n.args[1]))
	}

	switch {
	case target > 0 && descends(target, self):
		return nil
	case target < -1 && n.call == syscall.SYS_KILL && hasGroup(self, -target):
		return nil
	case target != -1 && syscall.Kill(target, 0) == syscall.ESRCH:
		return syscall.ESRCH
	}
	return syscall.EPERM
}

func descends(pid, ancestor int) bool {
	for depth := 0; pid > 1 && depth < 4096; depth++ {
		pid = parent(pid)
		if pid == ancestor {
			return true
		}
	}
	return false
}

// hasGroup reports whether a descendant of pid is in the group. Then all its
// members are: a group lies within one session, and the keeper leads its own.
func hasGroup(pid, group int) bool {
	return slices.ContainsFunc(children(pid), func(child int) bool {
		got, err := syscall.Getpgid(child)
		return (err == nil && got == group) || hasGroup(child, group)
	})
}

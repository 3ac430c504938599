//go:build linux && (amd64 || arm64)

package keeper

import (
	"runtime"
	"syscall"
	"unsafe"
)

// From the kernel's headers; package syscall is frozen.
const (
	sysLandlockRestrictSelf = 446
	sysFchmodat2            = 452
	setNoNewPrivs           = 38
	setModeFilter           = 1
	newListener             = 1 << 3
	waitKillable            = 1 << 5
	capabilityVersion3      = 0x20080522
	capDACOverride          = 1 << 1
)

// confined calls spawn on a thread that has confined itself and then ends, so
// that each command is alone in its Landlock domain, below the keeper. While
// that thread lasts, the filter keeps the command from signalling or tracing it.
func (c *command) confined(ruleset int, spawn func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked: the thread dies with this goroutine
		listener, err := restrictThread(ruleset, program(c.Filter))
		if err != nil {
			c.reply.Unconfinable = true
			done <- err
			return
		}

		c.fds[onNotice].Fd = int32(listener)
		done <- spawn()
	}()
	return <-done
}

// program unpacks a filter for the calling thread.
func program(packed []byte) []syscall.SockFilter {
	steps := make([]syscall.SockFilter, len(packed)/8)
	for i := range steps {
		raw := packed[i*8:]
		steps[i] = syscall.SockFilter{Code: uint16(littleEndian(raw[:2])), Jt: raw[2], Jf: raw[3], K: uint32(littleEndian(raw[4:8]))}
		switch steps[i].K {
		case KeeperID:
			steps[i].K = uint32(syscall.Getpid())
		case ThreadID:
			steps[i].K = uint32(syscall.Gettid())
		}
	}
	return steps
}

// restrictThread confines the calling thread. The filter's questions arrive on listener.
func restrictThread(ruleset int, steps []syscall.SockFilter) (listener int, err error) {
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, setNoNewPrivs, 1, 0, 0, 0, 0); errno != 0 {
		return -1, errno
	}
	if errno := dropCapabilities(); errno != 0 {
		return -1, errno
	}
	if _, _, errno := syscall.RawSyscall(sysLandlockRestrictSelf, uintptr(ruleset), 0, 0); errno != 0 {
		return -1, errno
	}

	prog := syscall.SockFprog{Len: uint16(len(steps)), Filter: unsafe.SliceData(steps)}
	fd, _, errno := syscall.RawSyscall(sysSeccomp, setModeFilter, newListener|waitKillable, uintptr(unsafe.Pointer(&prog)))
	if errno == syscall.EINVAL { // before Linux 5.19
		fd, _, errno = syscall.RawSyscall(sysSeccomp, setModeFilter, newListener, uintptr(unsafe.Pointer(&prog)))
	}
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

// dropCapabilities leaves root only the right to pass file permissions, which
// it needs in a workdir that another user owns, and which Landlock bounds.
func dropCapabilities() syscall.Errno {
	type capabilities [2]struct{ effective, permitted, inheritable uint32 }
	header := [2]uint32{capabilityVersion3}
	var held capabilities
	_, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&held)), 0)
	if errno != 0 || held[0].permitted|held[1].permitted == 0 {
		return errno // with nothing to drop, skip capset, which a hardened systemd unit may forbid
	}

	keep := held[0].effective & capDACOverride
	kept := capabilities{{effective: keep, permitted: keep}}
	_, _, errno = syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&kept)), 0)
	return errno
}

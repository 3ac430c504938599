//go:build linux && (amd64 || arm64)

package process

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nightjar-cron/nightjar/agent/process/internal/keeper"
)

// code is a piece of a seccomp program that always ends in a verdict.
type code = []unix.SockFilter

// newestCall is the last call that the rules were written against. Later ones,
// and the x32 numbers, appear not to exist.
const newestCall = unix.SYS_MSEAL

// scopedSignals is the Landlock version that keeps signals inside a domain.
const scopedSignals = 6

const hasFilter = true

// The verdicts that many rules share.
var (
	allow  = verdict(unix.SECCOMP_RET_ALLOW)
	ask    = verdict(unix.SECCOMP_RET_USER_NOTIF) // the keeper answers
	deny   = fail(unix.EPERM)
	absent = fail(unix.ENOSYS)
)

// rules holds the code that judges each system call. A call with no rule is allowed.
type rules map[uint32]code

func (r rules) set(c code, calls ...uint32) {
	for _, call := range calls {
		r[call] = c
	}
}

// filter is the seccomp program that closes what Landlock leaves open.
func filter(abi int, network bool) []byte {
	r := rules{}
	r.limitKernel()
	r.limitFiles(abi)
	r.limitSockets(network)
	r.limitProcesses(abi)

	program := slices.Concat(
		code{load(offsetArch), jump(unix.BPF_JEQ, auditArch, 1, 0)}, verdict(unix.SECCOMP_RET_KILL_PROCESS),
		code{load(offsetCall), jump(unix.BPF_JGT, newestCall, 0, 1)}, absent,
		r.dispatch(slices.Sorted(maps.Keys(r))))
	packed, _ := binary.Append(nil, binary.LittleEndian, program) // fails only for types of no fixed size
	return packed
}

// limitKernel closes other processes' memory, and the kernel's shared or privileged parts.
func (r rules) limitKernel() {
	r.set(deny, unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_KCMP,
		unix.SYS_PIDFD_GETFD, unix.SYS_PROCESS_MADVISE, unix.SYS_PROCESS_MRELEASE, unix.SYS_MIGRATE_PAGES,
		unix.SYS_MOVE_PAGES, unix.SYS_PERF_EVENT_OPEN, unix.SYS_BPF, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_UNSHARE, unix.SYS_SETNS,
		unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV,
		unix.SYS_MSGCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK, unix.SYS_INOTIFY_ADD_WATCH)

	// These hide their arguments from a filter. Programs fall back on older calls.
	r.set(absent, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
		unix.SYS_CLONE3, unix.SYS_OPENAT2)

	r.set(ifAnyBit(0, unix.CLONE_NEWUSER, deny, allow), unix.SYS_CLONE)
	r.set(ifAnyBit(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, deny, allow), unix.SYS_SECCOMP)
}

// limitFiles covers the changes to files that Landlock does not see.
func (r rules) limitFiles(abi int) {
	// A file's metadata. Copying tools shrug off a file system without attributes.
	r.set(ask, keeper.Changes()...)
	r.set(fail(unix.EOPNOTSUPP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR)

	// Only the ioctls of terminals and sockets, less those that type into a terminal or direct signals.
	r.set(ifIn(1, all, []uint32{unix.TIOCSTI, unix.TIOCLINUX, fioSetOwn, unix.SIOCSPGRP}, deny,
		ifIn(1, 0xff00, []uint32{terminalIoctls, socketIoctls}, allow, fail(unix.ENOTTY))), unix.SYS_IOCTL)

	// No new file is set-user-id or set-group-id.
	plainMode := func(arg int) code { return ifAnyBit(arg, setID, deny, allow) }
	open := func(flags int) code {
		// Before version 3, Landlock lets a read-only open truncate.
		truncating := []uint32{unix.O_TRUNC, unix.O_TRUNC | unix.O_ACCMODE}
		creating := uint32(unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY)
		return ifIn(flags, unix.O_TRUNC|unix.O_ACCMODE, truncating, fail(unix.EACCES),
			ifAnyBit(flags, creating, plainMode(flags+1), allow))
	}
	r.set(open(2), unix.SYS_OPENAT)
	r.set(plainMode(2), unix.SYS_MKNODAT)
	oldOpen, oldCreate := oldFileCalls()
	r.set(open(1), oldOpen...)
	r.set(plainMode(1), oldCreate...)

	if abi >= 3 {
		delete(r, unix.SYS_TRUNCATE)
	}
}

func (r rules) limitSockets(network bool) {
	noNetwork := fail(unix.EACCES)

	// A datagram pair could send to any named Unix socket.
	r.set(ifIn(0, all, []uint32{unix.AF_UNIX},
		ifIn(1, 0xf, []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}, allow, noNetwork), noNetwork), unix.SYS_SOCKETPAIR)

	if network {
		r.set(ifIn(0, all, []uint32{unix.AF_INET, unix.AF_INET6}, allow, noNetwork), unix.SYS_SOCKET)
	} else {
		r.set(noNetwork, unix.SYS_SOCKET, unix.SYS_BIND, unix.SYS_CONNECT)
	}
}

// limitProcesses keeps signals, limits and priorities to the command's own processes.
func (r rules) limitProcesses(abi int) {
	// Process 0 is the caller or its group, which is never the keeper's.
	own := func(arg int) code { return ifIn(arg, all, []uint32{0}, allow, ask) }
	r.set(ifIn(1, all, []uint32{keeper.KeeperID}, deny, allow), unix.SYS_SETPGID)
	r.set(ifIn(1, all, []uint32{unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETLEASE}, deny, allow), unix.SYS_FCNTL)
	r.set(own(0), unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER,
		unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR)
	r.set(ifIn(0, all, []uint32{unix.PRIO_PROCESS}, own(1), deny), unix.SYS_SETPRIORITY)
	r.set(ifIn(0, all, []uint32{ioprioProcess}, own(1), deny), unix.SYS_IOPRIO_SET)

	signals := []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO}
	if abi >= scopedSignals {
		r.set(ifIn(0, all, []uint32{keeper.KeeperID, keeper.ThreadID, everyone}, deny, allow), append(signals, unix.SYS_PIDFD_OPEN)...)
	} else {
		r.set(own(0), signals...)
		r.set(absent, unix.SYS_PIDFD_OPEN, unix.SYS_PIDFD_SEND_SIGNAL)
	}
}

// Offsets into struct seccomp_data. Each argument takes eight bytes.
const (
	offsetCall = 0
	offsetArch = 4
	offsetArgs = 16
)

const (
	all            = math.MaxUint32
	everyone       = math.MaxUint32 // process -1
	setID          = unix.S_ISUID | unix.S_ISGID
	fioSetOwn      = 0x8901
	terminalIoctls = 0x5400
	socketIoctls   = 0x8900
	ioprioProcess  = 1
)

// dispatch finds the loaded call among the sorted calls by a binary search. Short
// paths matter: the kernel runs the program for every call number each time it loads it.
func (r rules) dispatch(calls []uint32) (c code) {
	const searchedInOrder = 12

	if len(calls) > searchedInOrder {
		middle := len(calls) / 2
		low := r.dispatch(calls[:middle])
		high := r.dispatch(calls[middle:])
		skipLow := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(low))}
		return slices.Concat(code{jump(unix.BPF_JGE, calls[middle], 0, 1), skipLow}, low, high)
	}

	for _, call := range calls {
		c = append(c, jump(unix.BPF_JEQ, call, 0, len(r[call])))
		c = append(c, r[call]...)
	}
	return append(c, allow...)
}

// ifIn branches on whether an argument, masked, is one of the values. Every
// argument that the rules test is 32 bits wide to the kernel.
func ifIn(arg int, mask uint32, values []uint32, then, otherwise code) code {
	c := code{load(offsetArgs + 8*arg)}
	if mask != all {
		c = append(c, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask})
	}
	for i, value := range values {
		c = append(c, jump(unix.BPF_JEQ, value, len(values)-1-i+len(otherwise), 0))
	}
	return slices.Concat(c, otherwise, then)
}

func ifAnyBit(arg int, bits uint32, then, otherwise code) code {
	return slices.Concat(code{load(offsetArgs + 8*arg), jump(unix.BPF_JSET, bits, 0, len(then))}, then, otherwise)
}

// load reads a word of struct seccomp_data.
func load(offset int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}
}

func jump(test uint16, value uint32, yes, no int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(yes), Jf: uint8(no)}
}

func verdict(action uint32) code { return code{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func fail(errno unix.Errno) code { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

package keeper

import (
	"math"
	"slices"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

const adoptsOrphans = true

// Numbers that came after package syscall was frozen.
const (
	sysPidfdOpen      = 434
	sysCloseRange     = 436
	setChildSubreaper = 36
	closeOnExecOnly   = 4
)

func becomeKeeper() {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0)
	// Whatever our owner inherited must not reach a command. Every kernel
	// with Landlock has this call.
	_, _, _ = syscall.RawSyscall(sysCloseRange, control, math.MaxUint32, closeOnExecOnly)
}

func newPipe(ends *[2]int) error { return syscall.Pipe2(ends[:], syscall.O_CLOEXEC) }

// exitFD becomes readable when pid ends. It is -1 before Linux 5.3.
func exitFD(pid int) int {
	fd, _, errno := syscall.RawSyscall(sysPidfdOpen, uintptr(pid), 0, 0)
	if errno != 0 {
		return -1
	}
	return int(fd)
}

// poll returns how many descriptors are ready, or -1 if it was interrupted.
func poll(fds []pollFD, wait time.Duration) int {
	timeout := syscall.NsecToTimespec(int64(wait))
	var n uintptr
	var errno syscall.Errno
	if wait <= brief {
		// Syscall6 makes Go's scheduler switch threads, which is a third of a keeper's
		// cost in a burst. No other goroutine needs to run meanwhile.
		n, _, errno = syscall.RawSyscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	} else {
		n, _, errno = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	}
	if errno != 0 {
		return -1
	}
	return int(n)
}

// children prefers the kernel's own list, which is quick and also names
// processes that hidepid hides.
func children(pid int) (pids []int) {
	tasks := procPath(pid, "task")
	listed := false
	for _, tid := range numbersIn(tasks) {
		list, ok := readSmall(tasks + "/" + strconv.Itoa(tid) + "/children")
		pids = append(pids, numbers(words(list))...)
		listed = listed || ok
	}
	if listed {
		return pids
	}

	for _, other := range numbersIn("/proc") {
		if parent(other) == pid {
			pids = append(pids, other)
		}
	}
	return pids
}

// parent is 0 for a process that is gone or hidden.
func parent(pid int) int {
	stat, _ := readSmall(procPath(pid, "stat"))
	// The line is `pid (name) state parent ...`, and the name may hold anything.
	fields := words(stat)
	for i, field := range slices.Backward(fields) {
		if field[len(field)-1] == ')' && i+2 < len(fields) {
			ppid, _ := strconv.Atoi(fields[i+2])
			return ppid
		}
	}
	return 0
}

func words(text []byte) (found []string) {
	for len(text) > 0 {
		end := slices.Index(text, ' ')
		if end < 0 {
			return append(found, string(text))
		}
		if end > 0 {
			found = append(found, string(text[:end]))
		}
		text = text[end+1:]
	}
	return found
}

// KillSession kills what a dead keeper left in its session. The keeper must
// not have been reaped yet, so that its id is still its own.
func KillSession(keeper int) {
	for _, pid := range numbersIn("/proc") {
		session, _, errno := syscall.RawSyscall(syscall.SYS_GETSID, uintptr(pid), 0, 0)
		if errno != 0 || int(session) != keeper {
			continue
		}
		if group, err := syscall.Getpgid(pid); err == nil && group > 1 {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func readSmall(path string) ([]byte, bool) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	defer closeAll(fd)

	var text []byte
	for buf := make([]byte, 4096); ; {
		n, _ := syscall.Read(fd, buf)
		if n <= 0 {
			return text, true
		}
		text = append(text, buf[:n]...)
	}
}

// numbersIn lists the entries of a folder whose names are numbers.
func numbersIn(dir string) []int {
	fd, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer closeAll(fd)

	var names []string
	for buf := make([]byte, 4096); ; {
		n, _ := syscall.ReadDirent(fd, buf)
		if n <= 0 {
			return numbers(names)
		}
		_, _, names = syscall.ParseDirent(buf[:n], -1, names)
	}
}

func numbers(texts []string) (found []int) {
	for _, word := range texts {
		if n, err := strconv.Atoi(word); err == nil && n > 0 {
			found = append(found, n)
		}
	}
	return found
}

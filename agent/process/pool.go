package process

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nightjar-cron/nightjar/agent/process/internal/keeper"
)

const (
	idleLimit   = 3 * time.Second  // an unused keeper is let go after this
	keeperGrace = 10 * time.Second // how long a keeper may take beyond its command's time
)

// link is our end of one keeper.
type link struct {
	socket *os.File
	pid    int         // cannot be reused until we reap it
	expiry *time.Timer // runs while it is parked
}

// idle holds parked keepers. The newest is taken first, so that spare ones expire.
var idle struct {
	sync.Mutex
	links []*link
}

// Warm gets n keepers ready, so that as many Runs in the next three seconds start
// sooner. It costs next to nothing if they are ready already.
func Warm(n int) {
	for range n {
		k := unpark()
		if k == nil {
			k, _ = startKeeper() // Run reports the failure
		}
		if k != nil {
			defer k.park()
		}
	}
}

// submit hands a request to an idle keeper, or to a new one.
func submit(req *keeper.Request, files []int) (*link, error) {
	for k := unpark(); k != nil; k = unpark() {
		if err := k.send(req, files); err == nil {
			return k, nil
		}
		// Half a request starts nothing, so another keeper may try.
		k.destroy()
	}

	k, err := startKeeper()
	if err != nil {
		return nil, fmt.Errorf("start a keeper for %s: %w", req.Argv[0], err)
	}
	if err := k.send(req, files); err != nil {
		k.destroy()
		return nil, fmt.Errorf("hand %s to its keeper: %w", req.Argv[0], err)
	}
	return k, nil
}

func startKeeper() (*link, error) {
	self, err := ownBinary()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()

	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()

	env := []string{keeper.Marker + "=1", "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1"}
	if path, ok := os.LookupEnv("LD_LIBRARY_PATH"); ok {
		env = append(env, "LD_LIBRARY_PATH="+path)
	}

	// With a name of its own it outlives `pkill -f nightjar`, and can still kill the commands.
	pid, err := syscall.ForkExec(self, []string{"nj-keeper"}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   env,
		Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), theirs.Fd()},
		// In its own session it gets no signal from a terminal, and its commands cannot reach one.
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		ours.Close()
		return nil, err
	}
	return &link{socket: ours, pid: pid}, nil
}

// ownBinary prefers a path that is still our code after an upgrade has replaced the file.
func ownBinary() (string, error) {
	const running = "/proc/self/exe"
	if _, err := os.Lstat(running); err != nil {
		return os.Executable()
	}
	return running, nil
}

func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|socketCloseOnExec, 0)
	if err != nil {
		return nil, nil, err
	}

	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	_ = unix.SetNonblock(fds[0], true)
	return os.NewFile(uintptr(fds[0]), "keeper"), os.NewFile(uintptr(fds[1]), "owner"), nil
}

// send writes a request, and sets the deadline for its reply.
func (k *link) send(req *keeper.Request, files []int) error {
	var deadline time.Time
	if req.Timeout > 0 {
		deadline = time.Now().Add(req.Timeout).Add(keeperGrace)
	}
	if err := k.socket.SetReadDeadline(deadline); err != nil {
		return err
	}
	raw, err := k.socket.SyscallConn()
	if err != nil {
		return err
	}

	frame := req.Encode()
	var rights []byte
	if len(files) > 0 {
		rights = unix.UnixRights(files...)
	}

	// The descriptors go with the first bytes. The socket is empty between
	// commands, so that part never has to wait.
	var sent int
	closed := raw.Control(func(fd uintptr) { sent, err = unix.SendmsgN(int(fd), frame, rights, nil, 0) })
	if closed != nil {
		return closed
	}
	if err != nil || sent == len(frame) {
		return err
	}

	_ = k.socket.SetWriteDeadline(time.Now().Add(keeperGrace))
	_, err = k.socket.Write(frame[sent:])
	return err
}

// reply waits for the keeper's next message. After an error the keeper is gone.
func (k *link) reply() (*keeper.Reply, error) {
	reply, err := keeper.ReadReply(k.socket)
	if err != nil {
		k.destroy()
		return nil, fmt.Errorf("its keeper was killed or stopped answering: %w", err)
	}
	return reply, nil
}

// hangUp makes the keeper kill its command, reply and exit.
func (k *link) hangUp() {
	if raw, err := k.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
	_ = k.socket.SetReadDeadline(time.Now().Add(keeperGrace))
}

// retire lets a keeper exit, which it does when its socket closes.
func (k *link) retire() {
	k.socket.Close()
	go k.reap()
}

func (k *link) reap() {
	for {
		if _, err := unix.Wait4(k.pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// destroy kills a broken keeper, and what it was running as far as that can be found.
func (k *link) destroy() {
	_ = unix.Kill(k.pid, unix.SIGKILL)
	keeper.KillSession(k.pid)
	k.retire()
}

// park keeps a keeper for the next command, until idleLimit has passed.
func (k *link) park() {
	idle.Lock()
	defer idle.Unlock()

	idle.links = append(idle.links, k)
	k.expiry = time.AfterFunc(idleLimit, func() {
		idle.Lock()
		defer idle.Unlock()
		if i := slices.Index(idle.links, k); i >= 0 {
			idle.links = slices.Delete(idle.links, i, i+1)
			k.retire()
		}
	})
}

// unpark returns an idle keeper, or nil.
func unpark() *link {
	idle.Lock()
	defer idle.Unlock()

	last := len(idle.links) - 1
	if last < 0 {
		return nil
	}
	k := idle.links[last]
	idle.links = slices.Delete(idle.links, last, last+1)
	k.expiry.Stop()
	return k
}

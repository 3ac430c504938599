package bounded

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// startLimit is how long a child may take to start, or to take in a request.
const startLimit = time.Minute

// child is the parent's end of one child process.
type child struct {
	process *os.Process
	wait    func() (*os.ProcessState, error) // may be called again
	socket  *net.UnixConn
	in      *bufio.Reader

	waitLimit time.Duration // for the request under way
	reusable  bool          // it has ended its request, and can take another
	expiry    *time.Timer   // runs while it is idle
}

// startChild returns once the child has limited itself and is ready.
func startChild(ctx context.Context) (*child, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	process, err := startProcess(theirs)
	theirs.Close()
	if err != nil {
		ours.Close()
		return nil, err
	}

	c := &child{
		process: process,
		wait:    sync.OnceValues(process.Wait),
		socket:  ours,
		in:      bufio.NewReaderSize(ours, bufferSize),
	}
	defer context.AfterFunc(ctx, c.kill)()

	_ = ours.SetReadDeadline(time.Now().Add(startLimit)) // fails only on a closed socket, as the read then does
	ready, err := readMessage(c.in)
	if err != nil {
		return nil, errors.Join(context.Cause(ctx), fmt.Errorf("it ended before it was ready (%v)", c.stop()))
	}
	if len(ready.parts) > 0 {
		c.stop()
		return nil, errors.New(ready.parts[0])
	}
	return c, nil
}

func startProcess(socket *os.File) (*os.Process, error) {
	self, err := ownBinary()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()

	// The child keeps our environment, because the packages of an embedding program
	// may be initialised before ours and need it. Of two values, the first counts.
	env := append([]string{
		marker + "=1",
		"GOMAXPROCS=2",
		"GOGC=100", // the limit on memory was chosen for this
		"GOTRACEBACK=none",
		"MALLOC_ARENA_MAX=1", // else the C library reserves 64 MiB of address space for each thread
	}, os.Environ()...)

	return os.StartProcess(self, []string{"nj-reader"}, &os.ProcAttr{
		Env:   env,
		Files: []*os.File{null, null, null, socket},
		Sys:   &syscall.SysProcAttr{Setsid: true}, // Ctrl-C is for the parent
	})
}

func ownBinary() (string, error) {
	const running = "/proc/self/exe" // still our code after an upgrade has replaced the file
	if _, err := os.Lstat(running); err == nil {
		return running, nil
	}
	return os.Executable()
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	// The lock keeps the sockets out of a process that another goroutine starts just now.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}

	theirs = os.NewFile(uintptr(fds[1]), "parent")
	ours, err = openSocket(fds[0])
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

// openSocket takes over a descriptor.
func openSocket(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()

	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.New("not a Unix socket")
	}
	return socket, nil
}

// send writes one byte that carries the file, and then the request.
func (c *child) send(request Request) error {
	c.reusable = false
	c.waitLimit = request.CPU * waitFactor
	if err := c.socket.SetWriteDeadline(time.Now().Add(startLimit)); err != nil {
		return err
	}

	var rights []byte
	if request.File != nil {
		rights = syscall.UnixRights(int(request.File.Fd()))
	}
	if _, _, err := c.socket.WriteMsgUnix([]byte{0}, rights, nil); err != nil {
		return err
	}

	seconds := strconv.Itoa(int(request.CPU.Seconds()))
	out := bufio.NewWriter(c.socket)
	err := writeMessage(out, kindRequest, append([]string{seconds}, request.Args...))
	return errors.Join(err, out.Flush())
}

// explain stops a child whose next message could not be read, and says why it could not.
func (c *child) explain(readErr error) error {
	state := c.stop()
	switch {
	case errors.Is(readErr, os.ErrDeadlineExceeded):
		return ErrTime
	case errors.Is(readErr, ErrReply):
		return ErrReply
	case state == nil:
		return fmt.Errorf("the reading process is gone: %w", readErr)
	case state.ExitCode() == exitTime:
		return ErrTime
	}

	// The child recovers from panics. So it ends by itself only when the Go runtime or the
	// C library gets no memory, and SIGKILL is the kernel's answer to a full control group.
	status, _ := state.Sys().(syscall.WaitStatus)
	if status.Signaled() && (status.Signal() == syscall.SIGTERM || status.Signal() == syscall.SIGINT || status.Signal() == syscall.SIGHUP) {
		return fmt.Errorf("the reading process was stopped (%v); try again", state)
	}
	return ErrMemory
}

func (c *child) kill() {
	_ = c.process.Kill() // it may have ended already
}

// stop ends the child and returns how it ended, or nil if something else has reaped it.
func (c *child) stop() *os.ProcessState {
	c.kill()
	c.socket.Close()
	state, _ := c.wait()
	return state
}

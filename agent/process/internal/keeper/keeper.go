// Package keeper is the process between Nightjar and its children: a re-exec
// of the running binary that runs one command at a time, adopts whatever that
// command orphans, and kills it all when the command ends or its socket closes.
//
// Go initialises packages in import-path order as soon as their imports are
// ready. This one takes over before os, and so before any package that could
// have a side effect, as long as it needs neither os nor unicode. That rules
// out strings, bytes, fmt, encoding/binary and x/sys/unix.
package keeper

import (
	"errors"
	"syscall"
	"time"
)

// Marker is the environment variable that turns the binary into a keeper.
const Marker = "NIGHTJAR_INTERNAL_KEEPER"

// control is the keeper's end of the socket to its owner.
const control = 3

func init() {
	if _, ok := syscall.Getenv(Marker); !ok {
		return
	}

	// A set-id program that embeds us must not run commands for its caller.
	if syscall.Getuid() == syscall.Geteuid() && syscall.Getgid() == syscall.Getegid() {
		// During init the main goroutine is locked to its thread, which makes every
		// preemption slow, so another goroutine serves.
		done := make(chan struct{})
		go func() {
			defer close(done)
			serve()
		}()
		<-done
	}
	syscall.Exit(0)
}

func serve() {
	syscall.CloseOnExec(control)
	becomeKeeper()
	scratch := make([]byte, 64<<10)
	for {
		// In a burst the next request comes within this cheap wait, and the read below does not block.
		poll([]pollFD{{Fd: control, Events: readable}}, brief)
		req, files, err := receive(scratch)
		if err != nil {
			return
		}

		reply := run(req, files, scratch)
		if send(reply) != nil || reply.Last {
			return
		}
	}
}

// receive reads one request, and the descriptors that came with its first bytes.
func receive(scratch []byte) (*Request, []int, error) {
	oob := make([]byte, syscall.CmsgSpace(3*4))
	n, oobn, _, _, err := syscall.Recvmsg(control, scratch[:4], oob, syscall.MSG_WAITALL)
	for errors.Is(err, syscall.EINTR) {
		n, oobn, _, _, err = syscall.Recvmsg(control, scratch[:4], oob, syscall.MSG_WAITALL)
	}
	if err != nil || n != 4 {
		return nil, nil, errFrame
	}

	var files []int
	if messages, _ := syscall.ParseSocketControlMessage(oob[:oobn]); len(messages) > 0 {
		files, _ = syscall.ParseUnixRights(&messages[0])
	}
	for _, fd := range files {
		syscall.CloseOnExec(fd)
	}

	body := make([]byte, littleEndian(scratch[:4]))
	for rest := body; len(rest) > 0; {
		n, err := syscall.Read(control, rest)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if n <= 0 {
			return nil, nil, errFrame
		}
		rest = rest[n:]
	}

	req, err := decodeRequest(body)
	return req, files, err
}

func send(r *Reply) error {
	for rest := r.encode(); len(rest) > 0; {
		n, err := syscall.Write(control, rest)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// pollFD is struct pollfd.
type pollFD struct {
	Fd              int32
	Events, Revents int16
}

// POLLIN and POLLOUT.
const (
	readable = 0x1
	writable = 0x4
)

// brief is the longest wait that poll makes without telling Go's scheduler.
const brief = 20 * time.Millisecond

func closeAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = syscall.Close(fd)
		}
	}
}

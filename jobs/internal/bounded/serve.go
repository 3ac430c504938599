package bounded

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"syscall"
	"time"
)

const (
	// marker is the environment variable that makes the binary a child.
	marker   = "NIGHTJAR_INTERNAL_READER"
	socketFD = 3

	exitMemory = 2 // as the Go runtime exits when it gets no memory
	exitTime   = 3

	// A child that has grown past this takes no other request. It would hold the
	// memory while idle, and what the next input may use would depend on this one.
	maxReusedSize = 64 << 20
)

// Task is what a child does with a request. The file is closed when it returns.
type Task func(args []string, file *os.File, reply func(parts ...string) error) error

// Serve never returns in a child: it carries out requests until the parent is gone.
// In any other process it does nothing. Call it from an init function.
func Serve(task Task) {
	if os.Getenv(marker) == "" {
		return
	}

	// A set-id program that embeds us must not work for its caller.
	if os.Getuid() == os.Geteuid() && os.Getgid() == os.Getegid() {
		_ = serve(task) // the parent learns of a failure from the closed socket
	}
	syscall.Exit(0)
}

func serve(task Task) error {
	socket, err := openSocket(socketFD)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(socket, bufferSize)

	exitWhenTimeIsUp()
	debug.SetMemoryLimit(MaxMemory * 3 / 4) // collect garbage harder before the hard limit is near
	limitErr := limitMemory()
	if err := errors.Join(finish(out, kindReady, limitErr), limitErr); err != nil {
		return err
	}

	// The task runs beside this loop, so that a parent's death is noticed at once.
	requests := make(chan Request)
	go func() {
		for request := range requests {
			if answer(task, request, out) != nil {
				syscall.Exit(0)
			}
		}
	}()
	for {
		request, err := receiveRequest(socket)
		if err != nil {
			return err
		}
		requests <- request
	}
}

func receiveRequest(socket *net.UnixConn) (Request, error) {
	control := make([]byte, syscall.CmsgSpace(4))
	_, controlSize, _, _, err := socket.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return Request{}, err
	}

	// The parent sends nothing more until this request has ended, so the buffer takes nothing else.
	m, err := readMessage(bufio.NewReader(socket))
	if err != nil {
		return Request{}, err
	}
	seconds, err := strconv.Atoi(m.parts[0])
	request := Request{Args: m.parts[1:], CPU: time.Duration(seconds) * time.Second}

	attached, _ := syscall.ParseSocketControlMessage(control[:controlSize]) // none, for a request without a file
	if len(attached) > 0 {
		fds, _ := syscall.ParseUnixRights(&attached[0])
		for _, fd := range fds {
			request.File = os.NewFile(uintptr(fd), "input")
		}
	}
	return request, err
}

func answer(task Task, request Request, out *bufio.Writer) error {
	taskErr := runTask(task, request, out)
	if memoryInUse() > maxReusedSize {
		return finish(out, kindLastEnd, taskErr)
	}
	return finish(out, kindEnd, taskErr)
}

func runTask(task Task, request Request, out *bufio.Writer) (err error) {
	defer request.File.Close()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the reader failed on it (%.200v)", cause)
		}
	}()

	if err := limitTime(request.CPU); err != nil {
		return fmt.Errorf("limit the reading process's time: %w", err)
	}
	return task(request.Args, request.File, func(parts ...string) error {
		return writeMessage(out, kindReply, parts)
	})
}

// finish sends a message that the parent waits for, with the outcome's text if it is an error.
func finish(out *bufio.Writer, kind byte, outcome error) error {
	var parts []string
	if outcome != nil {
		parts = []string{outcome.Error()}
	}
	return errors.Join(writeMessage(out, kind, parts), out.Flush())
}

// limitTime has the kernel send SIGXCPU once the process has used this much more processor time.
func limitTime(allowed time.Duration) error {
	var usage syscall.Rusage
	var limit syscall.Rlimit
	if err := errors.Join(syscall.Getrusage(syscall.RUSAGE_SELF, &usage), syscall.Getrlimit(syscall.RLIMIT_CPU, &limit)); err != nil {
		return err
	}

	used := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	limit.Cur = min(uint64((used+allowed)/time.Second)+1, limit.Max)
	return syscall.Setrlimit(syscall.RLIMIT_CPU, &limit)
}

// exitWhenTimeIsUp acts on SIGXCPU, which the Go runtime would ignore.
func exitWhenTimeIsUp() {
	timeIsUp := make(chan os.Signal, 1)
	signal.Notify(timeIsUp, syscall.SIGXCPU)
	go func() {
		<-timeIsUp
		syscall.Exit(exitTime)
	}()
}

// memoryInUse is all that the Go runtime has mapped, in bytes.
func memoryInUse() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// watchMemory stands in where the kernel cannot hold the limit. A fast task may pass it for a moment.
func watchMemory() {
	for range time.Tick(5 * time.Millisecond) {
		if memoryInUse() > MaxMemory {
			syscall.Exit(exitMemory)
		}
	}
}

package keeper

import (
	"errors"
	"syscall"
	"time"
)

const (
	// outputGrace lets a filter such as `> >(tee log)` pass on what the command
	// wrote just before it ended.
	outputGrace = 50 * time.Millisecond
	// sweepLimit gives up on processes that cannot be killed, such as another user's.
	sweepLimit = 3 * time.Second
)

// What a command is watched through, as indexes into command.fds.
const (
	onStdout = iota
	onStderr
	onStdin
	onExit
	onNotice
	onControl
	slots
)

// command is the state of one running Request.
type command struct {
	*Request
	reply   Reply
	fds     [slots]pollFD // a negative descriptor is not waited on
	output  [2]capped
	scratch []byte
	pid     int
	exited  bool

	childEnds []int // descriptors to close once the command has its copies
}

// run runs one command to its end. files came with the request.
func run(req *Request, files []int, scratch []byte) *Reply {
	c := &command{Request: req, scratch: scratch, reply: Reply{ExitCode: 128 + int(syscall.SIGKILL)}}
	for i := range c.fds {
		c.fds[i] = pollFD{Fd: -1, Events: readable}
	}
	c.output[onStdout].limit = req.MaxOutput
	c.output[onStderr].limit = req.MaxOutput
	defer func() {
		for slot := range onControl { // all but the control socket
			c.release(slot)
		}
	}()

	if err := c.start(files); err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		c.reply.Errno = int(errno)
		return &c.reply
	}

	c.fds[onControl].Fd = control
	if !req.Attached || send(&Reply{}) == nil {
		c.watch()
	}
	if !c.sweep() {
		c.reply.Last = true
	}
	c.drain()

	c.reply.Stdout = c.output[onStdout].bytes()
	c.reply.Stderr = c.output[onStderr].bytes()
	c.reply.Truncated = c.output[onStdout].truncated() || c.output[onStderr].truncated()
	return &c.reply
}

func (c *command) start(files []int) (err error) {
	c.childEnds = files
	defer func() { closeAll(c.childEnds...) }()

	var stdio []uintptr
	switch {
	case c.Attached && len(files) != 3, c.Filter != nil && len(files) != 1:
		err = syscall.EMFILE // the kernel drops descriptors that we have no room for
	case !c.Attached && c.Filter == nil && len(files) > 0:
		err = syscall.EINVAL // a Landlock ruleset without its filter
	case c.Attached:
		stdio = []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])}
	default:
		stdio, err = c.openPipes()
	}
	if err != nil {
		return err
	}

	spawn := func() (err error) {
		c.pid, err = syscall.ForkExec(c.Path, c.Argv, &syscall.ProcAttr{
			Dir: c.Dir, Env: c.Env, Files: stdio, Sys: &syscall.SysProcAttr{Setpgid: true},
		})
		return err
	}
	if c.Filter != nil {
		err = c.confined(files[0], spawn)
	} else {
		err = spawn()
	}
	if err != nil {
		return err
	}

	c.fds[onExit].Fd = int32(exitFD(c.pid))
	return nil
}

// openPipes returns the command's three standard streams.
func (c *command) openPipes() ([]uintptr, error) {
	stdout, err := c.openPipe(onStdout)
	stderr := stdout
	if err == nil && !c.MergeStderr {
		stderr, err = c.openPipe(onStderr)
	}

	var stdin uintptr // our own, which is /dev/null
	if err == nil && len(c.Stdin) > 0 {
		stdin, err = c.openPipe(onStdin)
	}
	return []uintptr{stdin, stdout, stderr}, err
}

// openPipe puts our end of a new pipe in a slot, and returns the command's end.
func (c *command) openPipe(slot int) (uintptr, error) {
	var ends [2]int
	err := newPipe(&ends)
	if err != nil {
		return 0, err
	}

	ours, theirs := ends[0], ends[1]
	if slot == onStdin {
		ours, theirs = theirs, ours
		c.fds[slot].Events = writable
		err = syscall.SetNonblock(ours, true)
	}
	c.fds[slot].Fd = int32(ours)
	c.childEnds = append(c.childEnds, theirs)
	return uintptr(theirs), err
}

// watch serves the command until it ends, its time is up or the owner hangs up.
func (c *command) watch() {
	began := time.Now()
	limit := c.Timeout
	for {
		elapsed := time.Since(began)
		if limit > 0 && elapsed >= limit {
			c.reply.TimedOut = !c.exited
			return
		}
		if poll(c.fds[:], c.nextWait(elapsed, limit)) < 0 {
			continue
		}

		if c.fds[onControl].Revents != 0 {
			c.reply.Last = true
			return
		}
		c.transfer()
		if events := c.fds[onNotice].Revents; events&readable != 0 {
			c.answerNotice(int(c.fds[onNotice].Fd))
		} else if events != 0 {
			c.release(onNotice)
		}

		wasRunning := !c.exited
		c.reap()
		if c.exited && c.outputClosed() {
			return
		}
		if c.exited && wasRunning {
			limit = time.Since(began) + outputGrace
			c.release(onExit)
		}
	}
}

// nextWait grows with the command's age. No descriptor announces the end of an
// orphan, nor on older kernels that of the command, so the wait cannot be endless.
func (c *command) nextWait(elapsed, limit time.Duration) time.Duration {
	wait := min(max(elapsed/8, brief), 10*time.Second)
	if c.fds[onExit].Fd < 0 {
		wait = min(elapsed/8+time.Millisecond, 100*time.Millisecond)
	}
	if limit > 0 {
		wait = min(wait, limit-elapsed+time.Millisecond)
	}
	return wait
}

func (c *command) outputClosed() bool { return c.fds[onStdout].Fd < 0 && c.fds[onStderr].Fd < 0 }

// transfer moves bytes on the streams that are ready.
func (c *command) transfer() {
	for _, slot := range []int{onStdout, onStderr} {
		if c.fds[slot].Revents == 0 {
			continue
		}
		n, err := syscall.Read(int(c.fds[slot].Fd), c.scratch)
		if n > 0 {
			c.output[slot].write(c.scratch[:n])
		} else if !errors.Is(err, syscall.EINTR) {
			c.release(slot)
		}
	}

	if c.fds[onStdin].Revents != 0 {
		n, err := syscall.Write(int(c.fds[onStdin].Fd), c.Stdin)
		c.Stdin = c.Stdin[max(n, 0):]
		broken := err != nil && !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR)
		if len(c.Stdin) == 0 || broken {
			c.release(onStdin)
		}
	}
}

// drain takes what is left in the pipes. It is bounded, since a process that
// we could not kill may still write.
func (c *command) drain() {
	const mostReads = 64

	c.release(onStdin)
	for range mostReads {
		if c.outputClosed() {
			return
		}
		ready := poll(c.fds[:onStdin], 0)
		if ready == 0 {
			return
		}
		if ready > 0 {
			c.transfer()
		}
	}
}

func (c *command) release(slot int) {
	closeAll(int(c.fds[slot].Fd))
	c.fds[slot] = pollFD{Fd: -1}
}

// reap collects every child that has ended, and reports whether none is left.
func (c *command) reap() (alone bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return errors.Is(err, syscall.ECHILD)
		case pid == c.pid && !c.exited:
			c.exited = true
			c.reply.ExitCode = status.ExitStatus()
			if status.Signaled() {
				c.reply.ExitCode = 128 + int(status.Signal())
			}
		}
	}
}

// sweep kills our children until none is left: each one's own children become
// ours as it dies. A child's id cannot be reused before we reap it, so no
// other process is hit.
func (c *command) sweep() (done bool) {
	if !c.exited || !adoptsOrphans {
		_ = syscall.Kill(-c.pid, syscall.SIGKILL)
	}

	self := syscall.Getpid()
	for began := time.Now(); !c.reap(); {
		if time.Since(began) > sweepLimit {
			return false
		}
		for _, pid := range children(self) {
			// A whole group dies at once, however fast its members fork.
			if group, err := syscall.Getpgid(pid); err == nil && group > 1 && group != self {
				_ = syscall.Kill(-group, syscall.SIGKILL)
			}
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		time.Sleep(time.Since(began) / 4)
	}
	return true
}

package process

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process/internal/keeper"
)

// Child is a long-lived process. The caller closes Stdout and Stderr, which
// stay readable to their end after the child is gone.
type Child struct {
	Stdin          io.WriteCloser
	Stdout, Stderr io.ReadCloser

	keeper *link
	done   chan struct{}
	err    error
}

// Start starts c, unconfined, under a keeper of its own. Only Argv, Dir and Env apply.
func Start(c Command) (*Child, error) {
	req, err := Command{Argv: c.Argv, Dir: c.Dir, Env: c.Env}.request()
	if err != nil {
		return nil, err
	}
	req.Attached = true

	ours, theirs, err := standardPipes()
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", c.Argv[0], err)
	}
	defer closeFiles(theirs)

	k, err := submit(req, []int{int(theirs[0].Fd()), int(theirs[1].Fd()), int(theirs[2].Fd())})
	if err == nil {
		err = k.awaitStart(req)
	}
	if err != nil {
		closeFiles(ours)
		return nil, err
	}

	child := &Child{Stdin: ours[0], Stdout: ours[1], Stderr: ours[2], keeper: k, done: make(chan struct{})}
	go func() {
		defer close(child.done)
		defer ours[0].Close()
		child.err = k.awaitExit()
	}()
	return child, nil
}

// standardPipes returns both ends of a child's input, output and error streams, in that order.
func standardPipes() (ours, theirs []*os.File, err error) {
	for stream := range 3 {
		reader, writer, err := os.Pipe()
		if err != nil {
			closeFiles(ours)
			closeFiles(theirs)
			return nil, nil, err
		}

		if stream == 0 {
			ours = append(ours, writer)
			theirs = append(theirs, reader)
		} else {
			ours = append(ours, reader)
			theirs = append(theirs, writer)
		}
	}
	return ours, theirs, nil
}

func closeFiles(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// awaitStart waits for the keeper to confirm an attached command's start.
func (k *link) awaitStart(req *keeper.Request) error {
	_ = k.socket.SetReadDeadline(time.Now().Add(keeperGrace))
	reply, err := k.reply()
	if err != nil {
		return fmt.Errorf("start %s: %w", req.Argv[0], err)
	}
	if reply.Errno != 0 {
		k.park()
		return startError(req, reply)
	}

	_ = k.socket.SetReadDeadline(time.Time{})
	return nil
}

// awaitExit waits for an attached command to end, and lets its keeper go.
func (k *link) awaitExit() error {
	reply, err := k.reply()
	if err != nil {
		return err
	}
	k.retire()

	if reply.ExitCode != 0 {
		return fmt.Errorf("exit status %d", reply.ExitCode)
	}
	return nil
}

// Wait waits until the child and all its descendants are gone. The error is
// nil only after exit status 0. Any number of goroutines may call it.
func (c *Child) Wait() error {
	<-c.done
	return c.err
}

// Kill ends the child and all its descendants, and waits for that.
func (c *Child) Kill() {
	c.keeper.hangUp()
	<-c.done
}

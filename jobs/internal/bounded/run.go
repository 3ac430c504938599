// Package bounded runs a task in a child process that is limited in memory and
// time, so that no input can take the caller down, whatever the task does with it.
//
// The child is the running binary, started again. A package that has a task calls
// Serve in its init function, and so takes over the child before main runs. That
// works in test binaries and in programs that embed Nightjar too. A binary has
// room for one task.
package bounded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	// MaxMemory is how much a child's memory may grow. Go takes memory in steps of
	// 64 MiB, so MaxChildren of them stay within about 800 MiB.
	MaxMemory = 320 << 20
	// MaxChildren is how many children exist at once. Further calls wait.
	MaxChildren = 2
	// MaxReply is the size of one reply, in bytes.
	MaxReply = 32 << 20

	// readAhead is how many bytes of replies are gathered before the caller gets any.
	// Most tasks end within it, so their child is free however slow the caller is.
	readAhead = 1 << 20
	// waitFactor times a request's processor time is how long we wait for a child
	// that uses none. It is generous, because a busy machine is no fault of the input.
	waitFactor = 10
)

// The bounds that a task can pass.
var (
	ErrMemory = errors.New("the task ran out of memory")
	ErrTime   = errors.New("the task ran out of time")
	ErrReply  = errors.New("the task's reply is too large")
)

// Request is one use of the task.
type Request struct {
	Args []string
	File *os.File      // may be nil
	CPU  time.Duration // the processor time that it may take, counted in whole seconds
}

// Run has a child carry out the request, and passes each of its replies to
// receive. An error from receive ends the task and is returned as it is. Of an
// error from the task, only the text comes back.
func Run(ctx context.Context, request Request, receive func(reply []string) error) error {
	c, err := children.submit(ctx, request)
	if err != nil {
		return err
	}

	rest, err := c.replies(ctx, receive)
	children.release(c)

	if stopped := deliver(rest, receive); stopped != nil {
		return stopped
	}
	return err
}

// replies passes replies to receive in batches until the task ends, and returns the last batch.
func (c *child) replies(ctx context.Context, receive func([]string) error) (rest [][]string, err error) {
	stopWatching := context.AfterFunc(ctx, c.kill)
	defer func() {
		if !stopWatching() {
			c.reusable = false
		}
	}()

	deadline := time.Now().Add(c.waitLimit)
	for {
		batch, ended, err := c.readBatch(deadline)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if ended {
			return batch, err
		}

		began := time.Now()
		if err := deliver(batch, receive); err != nil {
			return nil, err
		}
		deadline = deadline.Add(time.Since(began)) // the caller's time is not the child's
	}
}

// readBatch reads readAhead bytes of replies, or up to the task's end.
func (c *child) readBatch(deadline time.Time) (batch [][]string, ended bool, err error) {
	if err := c.socket.SetReadDeadline(deadline); err != nil {
		return nil, true, err
	}

	for size := 0; size < readAhead; {
		m, err := readMessage(c.in)
		if err != nil {
			return nil, true, c.explain(err)
		}

		switch m.kind {
		case kindReply:
			batch = append(batch, m.parts)
			size += m.size()
		case kindEnd, kindLastEnd:
			c.reusable = m.kind == kindEnd
			if len(m.parts) > 0 {
				return batch, true, errors.New(m.parts[0])
			}
			return batch, true, nil
		default:
			return nil, true, fmt.Errorf("the reading process sent a message of unknown kind %d", m.kind)
		}
	}
	return batch, false, nil
}

func deliver(batch [][]string, receive func([]string) error) error {
	for _, reply := range batch {
		if err := receive(reply); err != nil {
			return err
		}
	}
	return nil
}

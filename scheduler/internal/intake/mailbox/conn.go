package mailbox

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

// The bounds on one exchange with the server.
const (
	maxSilence = 30 * time.Second
	maxStep    = 5 * time.Minute
	maxAnswer  = MaxMail + 1<<20 // bytes
)

// guardedConn closes a connection that passes a bound. go-imap waits for the start
// of an answer without end, and holds one of any size in memory.
type guardedConn struct {
	net.Conn
	ctx      context.Context // its cause says why the connection was closed
	cancel   context.CancelCauseFunc
	received atomic.Int64 // bytes since the step began
}

func guard(ctx context.Context, conn net.Conn) *guardedConn {
	c := &guardedConn{Conn: conn}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(c.ctx, func() { conn.Close() })
	return c
}

func (c *guardedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.received.Add(int64(n)) > maxAnswer {
		c.cancel(fmt.Errorf("the server's answer is larger than the limit of %d MiB; check host and port", maxAnswer>>20))
		return 0, context.Cause(c.ctx)
	}
	return n, err
}

func (c *guardedConn) Close() error {
	c.cancel(net.ErrClosed)
	return c.Conn.Close()
}

// step runs one exchange within the bounds.
func (c *guardedConn) step(exchange func() error) error {
	c.received.Store(0)
	done := make(chan struct{})
	defer close(done)
	go c.watch(done)

	err := exchange()
	cause := context.Cause(c.ctx)
	if err != nil && cause != nil && cause != net.ErrClosed { //nolint:errorlint // Close sets exactly this one
		return cause
	}
	return err
}

func (c *guardedConn) watch(done <-chan struct{}) {
	ticker := time.NewTicker(maxSilence)
	defer ticker.Stop()

	var before int64
	for waited := maxSilence; ; waited += maxSilence {
		select {
		case <-done:
			return
		case <-ticker.C:
		}

		now := c.received.Load()
		if now == before || waited >= maxStep {
			c.cancel(fmt.Errorf("the server did not answer within %v; check port and tls, and that the server is up", waited))
			return
		}
		before = now
	}
}

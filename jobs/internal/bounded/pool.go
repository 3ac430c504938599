package bounded

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	idleLimit = 2 * time.Second  // an unused child ends after this
	turnLimit = 30 * time.Minute // the longest wait for a free child
)

var children = pool{turns: make(chan struct{}, MaxChildren)}

// pool keeps children between requests, so that a folder of small files costs one start.
type pool struct {
	turns chan struct{} // holds a value for each request under way

	mu   sync.Mutex
	idle []*child // the newest is taken first, so that a spare one expires
}

// submit waits for a turn and hands the request to a child, which the caller must release.
func (p *pool) submit(ctx context.Context, request Request) (*child, error) {
	select {
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-time.After(turnLimit):
		return nil, fmt.Errorf("other files kept the reading processes busy for %v; try again", turnLimit)
	}

	for c := p.takeIdle(); c != nil; c = p.takeIdle() {
		if c.send(request) == nil {
			return c, nil
		}
		c.stop() // it died while it was idle
	}

	c, err := startChild(ctx)
	if err != nil {
		<-p.turns
		return nil, fmt.Errorf("start the reading process: %w", err)
	}
	if err := c.send(request); err != nil {
		p.release(c)
		return nil, fmt.Errorf("hand it to the reading process: %w", err)
	}
	return c, nil
}

func (p *pool) takeIdle() *child {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}

	c := p.idle[len(p.idle)-1]
	p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
	c.expiry.Stop()
	return c
}

// release ends a turn. A child that is still at work, or has grown large, is stopped.
func (p *pool) release(c *child) {
	defer func() { <-p.turns }()
	if !c.reusable {
		c.stop()
		return
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
	c.expiry = time.AfterFunc(idleLimit, func() { p.expire(c) })
}

func (p *pool) expire(c *child) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, c); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		c.stop()
	}
}

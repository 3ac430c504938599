// Package pyhost runs one plugin or gateway hook in a Python process of its own, so
// that its crash or hang costs no other its state. host.py is the other side.
package pyhost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	loadTimeout = 20 * time.Second
	reloadAfter = 30 * time.Second // a load that failed is tried again, but not for every event
	pingTimeout = 2 * time.Second
	maxStuck    = 8 // threads in late calls; Python cannot end a thread, so at this many the process is replaced
)

// ErrLate means that a call passed its time limit.
var ErrLate = errors.New("timed out")

// ErrClosed means that Close came before a call's answer.
var ErrClosed = errors.New("was shut down")

// Crash means that the process ended during a call.
type Crash struct {
	Status string
	Stderr string // the last of what it printed
	Shared bool   // other calls were running too, so this one may not be the cause
}

func (c *Crash) Error() string { return "crashed (" + c.Status + ")" }

// Raised is an exception that the plugin's code let out.
type Raised struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (r *Raised) Error() string { return r.Type + ": " + r.Text }

// Config says how to start the process.
type Config struct {
	Python, Dir string
	Env         []string
	Load        func() (Request, error) // the first request of each process
	Log         func(text string)       // a warning logged outside any call
}

// Request is one line to host.py; its "op" says what to do.
type Request map[string]any

// Reply is host.py's answer.
type Reply struct {
	ID     int64           `json:"id"`
	Value  json.RawMessage `json:"value"`
	Raised *Raised         `json:"raised"`
	Logs   []string        `json:"logs"` // warnings logged during the call
}

// Info is what the code registered.
type Info struct {
	Hooks    map[string]int `json:"hooks"` // how many callbacks each event has
	Tools    []Tool         `json:"tools"`
	Warnings []string       `json:"warnings"`
}

// Tool is a registered tool.
type Tool struct {
	Name        string         `json:"name"`
	Toolset     string         `json:"toolset"`
	Description string         `json:"description"`
	Parameters  map[string]any `json:"parameters"`
}

// Host starts the process on first need, and again after it is gone.
type Host struct {
	cfg Config

	mu      sync.Mutex
	current *attempt
	procs   map[*proc]bool // also those that are being replaced
	closed  bool
}

// attempt is one start. Its fields are set before ready closes.
type attempt struct {
	ready   chan struct{}
	proc    *proc
	info    Info
	err     error
	retryAt time.Time
}

// New starts nothing.
func New(cfg Config) *Host { return &Host{cfg: cfg, procs: map[*proc]bool{}} }

// Known returns what the last load registered, without waiting.
func (h *Host) Known() (Info, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if a := h.current; a != nil && isClosed(a.ready) && a.err == nil {
		return a.info, true
	}
	return Info{}, false
}

// Preload begins to load, so that several hosts can load at once.
func (h *Host) Preload() {
	if _, ok := h.Known(); !ok {
		h.attempt()
	}
}

// Info returns what the code registered, or why it does not load.
func (h *Host) Info(ctx context.Context) (Info, error) {
	if info, ok := h.Known(); ok {
		return info, nil
	}
	a, err := h.loaded(ctx)
	if err != nil {
		return Info{}, err
	}
	return a.info, nil
}

// Call runs one request. Its time, with zero for no limit, counts from when the code is loaded.
func (h *Host) Call(ctx context.Context, limit time.Duration, req Request) (Reply, error) {
	for range 3 {
		a, err := h.loaded(ctx)
		if err != nil {
			return Reply{}, err
		}
		reply, err := a.proc.call(ctx, limit, req)
		if _, crashed := errors.AsType[*Crash](err); crashed && h.wasClosed() {
			return Reply{}, ErrClosed
		} else if !errors.Is(err, errGone) {
			return reply, err
		}
	}
	return Reply{}, &Crash{Status: "it ends as soon as it has loaded"}
}

func (h *Host) wasClosed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.closed
}

func (h *Host) loaded(ctx context.Context) (*attempt, error) {
	a := h.attempt()
	if a == nil {
		return nil, ErrClosed
	}
	select {
	case <-a.ready:
		return a, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// attempt returns the start to wait for, and begins one if need be.
func (h *Host) attempt() *attempt {
	h.mu.Lock()
	defer h.mu.Unlock()

	if h.closed {
		return nil
	}
	if a := h.current; a != nil && a.stillCounts() {
		return a
	}

	a := &attempt{ready: make(chan struct{})}
	h.current = a
	go func() {
		defer close(a.ready)
		start := time.Now()
		a.err = h.load(a)
		if a.err != nil {
			// A load that hangs holds up runs, so it is tried more rarely.
			a.retryAt = time.Now().Add(max(reloadAfter, 30*time.Since(start)))
		}
	}()
	return a
}

// stillCounts reports whether a start is under way, gave a usable process, or failed too lately to be repeated.
func (a *attempt) stillCounts() bool {
	switch {
	case !isClosed(a.ready):
		return true
	case a.err == nil:
		return a.proc.usable()
	}
	return time.Now().Before(a.retryAt)
}

func (h *Host) load(a *attempt) error {
	req, err := h.cfg.Load()
	if err != nil {
		return err
	}

	a.proc, err = h.start()
	if err != nil {
		return err
	}

	reply, err := a.proc.call(context.Background(), loadTimeout, req)
	if err == nil {
		return json.Unmarshal(reply.Value, &a.info)
	}
	if errors.Is(err, errGone) {
		<-a.proc.done
		err = a.proc.crash()
	}

	a.proc.kill()
	if crash, ok := errors.AsType[*Crash](err); ok {
		return fmt.Errorf("it %s while loading: %s", crash.Error(), crash.Stderr)
	} else if errors.Is(err, ErrLate) {
		return fmt.Errorf("it took over %gs to load; move slow work out of import and register", loadTimeout.Seconds())
	}
	return errors.New(err.Error()) // no longer a *Raised: callers keep that for callbacks
}

func (h *Host) start() (*proc, error) {
	p, err := startProc(h.cfg)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s (%w); install Python 3.9 or newer, or set plugins.python", h.cfg.Python, err)
	}

	h.mu.Lock()
	closed := h.closed
	for old := range h.procs {
		if isClosed(old.done) {
			delete(h.procs, old)
		}
	}

	h.procs[p] = true
	h.mu.Unlock()
	if closed {
		p.kill()
		return nil, ErrClosed
	}
	return p, nil
}

// Close gives the code's own threads a few seconds to finish, and ends the process.
func (h *Host) Close() {
	h.mu.Lock()
	h.closed = true
	current := h.current
	var wg sync.WaitGroup
	for p := range h.procs {
		wg.Go(p.stop)
	}
	h.mu.Unlock()

	wg.Wait()
	if current != nil {
		<-current.ready
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

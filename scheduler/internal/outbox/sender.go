package outbox

import (
	"context"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

const (
	// flushPatience is how long a command waits, in all, for retries and rates.
	flushPatience = 7 * time.Second
	// lastSends is how long a daemon that is stopping goes on sending.
	lastSends = time.Second
)

// Sender takes approved drafts out: on every channel at once, and on each in order.
type Sender struct {
	Services *services.Current
	// Job returns the job that a draft belongs to, or nil if it is gone.
	Job func(name string) *jobs.Job
	// AgentWritable lists the folders that some job's agent can write.
	AgentWritable func() []string
	// Tried hears how a try ended, in the transaction that records it.
	Tried func(*ledger.Tx, *services.Set, jobs.Draft)
	// Idle is called when a channel has no more to send for now. It must not block.
	Idle func()

	mu       sync.Mutex
	busy     map[string]bool // by channel
	stopped  bool
	deadline time.Time // after which no send begins, if set
	fault    error     // the latest write that failed for good
	working  sync.WaitGroup
}

// Departures returns, for each channel that has a draft to send, when the first may go.
func (o Outbox) Departures(r *ledger.Reader) map[string]time.Time {
	times := map[string]time.Time{}
	for _, channel := range r.WaitingChannels() {
		if d, found := o.timetable(r, channel).next(r); found {
			times[channel.Name] = d.at
		}
	}
	return times
}

// Start sends what is due, in the background, and returns when to call it again:
// the zero time if no draft waits.
func (s *Sender) Start(ctx context.Context) (next time.Time, err error) {
	set := s.Services.Peek()
	departures, err := ledger.Read(set.Ledger, New(set).Departures)
	now := set.Ledger.Clock().Now()

	s.mu.Lock()
	defer s.mu.Unlock()
	for name, at := range departures {
		switch {
		case s.busy[name] || s.stopped:
		case at.After(now):
			if next.IsZero() || at.Before(next) {
				next = at
			}
		default:
			if s.busy == nil {
				s.busy = map[string]bool{}
			}
			s.busy[name] = true
			s.working.Go(func() { s.drain(ctx, name) })
		}
	}
	return next, err
}

// Flush is how a command sends when no daemon does. It waits a few seconds at
// most for retries and rates; what must wait longer stays approved.
func (s *Sender) Flush(ctx context.Context) error {
	set := s.Services.Peek()
	clock := set.Ledger.Clock()

	for patience := flushPatience; ctx.Err() == nil; {
		if _, err := s.Start(ctx); err != nil {
			return err
		}
		s.working.Wait()
		if err := s.takeFault(); err != nil {
			return err
		}

		departures, err := ledger.Read(set.Ledger, New(set).Departures)
		pause := patience + 1
		for _, at := range departures {
			pause = min(pause, max(clock.Until(at), 10*time.Millisecond))
		}
		patience -= pause
		if err != nil || patience < 0 {
			return err
		}

		select {
		case <-ctx.Done():
		case <-clock.After(pause):
		}
	}
	return nil
}

func (s *Sender) takeFault() error {
	s.mu.Lock()
	defer s.mu.Unlock()

	fault := s.fault
	s.fault = nil
	return fault
}

// Last sends what is due for a moment more, for a daemon that is stopping.
func (s *Sender) Last(ctx context.Context) {
	_, _ = s.Start(ctx) // with no ledger, they wait for the next daemon

	s.mu.Lock()
	s.deadline = time.Now().Add(lastSends)
	s.mu.Unlock()
	s.working.Wait()
}

// Stop lets the sends under way end, and starts no other.
func (s *Sender) Stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.working.Wait()
}

// drain sends on one channel until it has nothing that may go now.
func (s *Sender) drain(ctx context.Context, name string) {
	for more := true; more; {
		sent, err := s.sendNext(ctx, name)
		if err != nil {
			s.Services.Peek().Fault("ledger_error", err)
			time.Sleep(time.Second) // or a ledger that refuses would be asked without pause
		}

		s.mu.Lock()
		if err != nil {
			s.fault = err
		}
		inTime := s.deadline.IsZero() || time.Now().Before(s.deadline)
		more = sent && err == nil && !s.stopped && inTime
		s.busy[name] = more
		s.mu.Unlock()
	}
	if ctx.Err() == nil {
		s.Idle()
	}
}

// sendNext makes a try with a channel's next draft, and reports whether one was due.
// The state sending is on the disk before any I/O, so a crash cannot cause a second try.
func (s *Sender) sendNext(ctx context.Context, name string) (due bool, err error) {
	if ctx.Err() != nil {
		return false, nil
	}
	set, done := s.Services.Use()
	defer done()
	o := New(set)

	var d ledger.Draft
	err = set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		d, due = o.claim(tx, name)
		return nil
	})
	if err != nil || d.Status != jobs.DraftSending {
		return due, err
	}

	receipt, failure := s.deliver(ctx, set, d.Draft)
	return true, set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		if ended, ok := o.endTry(tx, d.ID, receipt, failure); ok {
			s.Tried(tx, set, ended.Draft)
		}
		return nil
	})
}

// Package send takes approved drafts out, each at most once: `sending` is on the
// disk before any I/O, and only a sure failure is tried again.
package send

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/alert"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// Sender sends on every channel at once, and on each in order.
type Sender struct {
	Services *services.Current
	// Job returns the job that a draft belongs to, or nil if it is gone.
	Job func(name string) *jobs.Job
	// Idle is called when a channel has no more to send for now. It must not block.
	Idle func()

	mu       sync.Mutex
	busy     map[string]bool
	stopped  bool
	deadline time.Time // after which no send begins, if set
	working  sync.WaitGroup
}

// Start sends what is due, in the background, and returns when to call it again:
// the zero time if no draft waits.
func (s *Sender) Start(ctx context.Context) (next time.Time, err error) {
	waiting, err := ledger.Read(s.Services.Peek().Ledger, (*ledger.Reader).Waiting)
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, at := range waiting {
		switch {
		case s.busy[name] || s.stopped:
		case at.After(time.Now()):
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
	for patience := 7 * time.Second; ctx.Err() == nil; {
		if _, err := s.Start(ctx); err != nil {
			return err
		}
		s.working.Wait()
		waiting, err := ledger.Read(s.Services.Peek().Ledger, (*ledger.Reader).Waiting)
		pause := patience + 1
		for _, at := range waiting {
			pause = min(pause, max(time.Until(at), 10*time.Millisecond))
		}
		if patience -= pause; err != nil || patience < 0 {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return nil
}

// Last sends what is due for one more second, for a daemon that is stopping.
func (s *Sender) Last(ctx context.Context) {
	_, _ = s.Start(ctx) // with no ledger, they wait for the next daemon
	s.mu.Lock()
	s.deadline = time.Now().Add(time.Second)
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

func (s *Sender) drain(ctx context.Context, name string) {
	for more := true; more; {
		more = ctx.Err() == nil && s.one(ctx, name)
		s.mu.Lock()
		more = more && !s.stopped && (s.deadline.IsZero() || time.Now().Before(s.deadline))
		s.busy[name] = more
		s.mu.Unlock()
	}
	if ctx.Err() == nil {
		s.Idle()
	}
}

// one sends a channel's next draft, and reports whether there was one.
func (s *Sender) one(ctx context.Context, name string) (claimed bool) {
	set, done := s.Services.Use()
	defer done()
	config, known := set.Channels[name]
	if !known {
		config = channel.Default()
	}
	var d jobs.Draft
	count, window := config.RateLimit()
	if err := set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		d, claimed = tx.ClaimDraft(name, count, window)
		return nil
	}); err != nil {
		set.Fault("ledger_error", err)
		time.Sleep(time.Second) // or a ledger that refuses would be asked without pause
		return false
	}
	if !claimed {
		return false
	}
	job := cmp.Or(s.Job(d.Job), &jobs.Job{Workdir: set.Home})
	err := deliver(ctx, set, job, d)
	attempts := config.Retry.Attempts
	if !set.Ledger.Daemon() {
		attempts = min(attempts, 3) // someone is waiting at a terminal
	}
	var next time.Time
	switch d.Status, d.Reason = jobs.DraftSent, ""; {
	case err == nil:
	case errors.Is(err, channel.ErrRetry) && d.Attempts < attempts:
		d.Status, next = jobs.DraftApproved, time.Now().Add(min(max(config.Retry.Backoff<<min(d.Attempts-1, 16), channel.RetryAfter(err)), time.Hour))
	case errors.Is(err, channel.ErrRetry), errors.Is(err, channel.ErrRefused):
		d.Status = jobs.DraftFailed
	default:
		d.Status = jobs.DraftUnknown
	}
	level := "info"
	if err != nil {
		d.Reason, level = set.Logs.Redact(err.Error()), "warn"
	}
	if err := set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		if tx.EndSend(d.ID, d.Status, d.Reason, next) {
			if channel.RetryAfter(err) > 0 && !next.IsZero() {
				tx.Postpone(name, next)
			}
			tx.After(func() { set.DraftEvent(level, "send", d) })
			alert.Send(tx, set, job.OnFailure, d)
		}
		return nil
	}); err != nil {
		set.Fault("ledger_error", err)
	}
	return true
}

// deliver makes one try. An error that is neither ErrRetry nor ErrRefused means
// that the receiver may have the draft.
func deliver(ctx context.Context, set *services.Set, job *jobs.Job, d jobs.Draft) error {
	if set.Hooks.Has(hooks.PreSend) {
		verdict := set.Hooks.Fire(ctx, hooks.Event{Name: hooks.PreSend, Job: d.Job, Run: d.Run, SessionID: d.Run, Workdir: job.Workdir, Extra: map[string]any{
			"id": d.ID, "item": d.Item, "channel": d.Channel, "to": d.To, "subject": d.Subject, "message": d.Message, "data": d.Data,
		}})
		if ctx.Err() != nil {
			return fmt.Errorf("%w: Nightjar stopped first", channel.ErrRetry)
		}
		if verdict.Block {
			return fmt.Errorf("%w by the pre_send hook %s: %s", channel.ErrRefused, verdict.By, verdict.Message)
		}
	}
	if d.Kind == jobs.KindCall {
		return call(ctx, set, job, d)
	}
	config, known := set.Channels[d.Channel]
	if !known {
		return fmt.Errorf("%w: config.yaml has no channel %q; add it, then run nightjar outbox retry", channel.ErrRefused, d.Channel)
	}
	return channel.Send(ctx, config, channel.Env{Home: set.Home, Getenv: set.Getenv, Token: set.Logins.Token}, d)
}

// call makes a held tool call.
func call(ctx context.Context, set *services.Set, job *jobs.Job, d jobs.Draft) error {
	var args map[string]any
	dec := json.NewDecoder(strings.NewReader(string(d.Data)))
	dec.UseNumber()
	if err := dec.Decode(&args); err != nil {
		return fmt.Errorf("%w: the call's data is not a JSON object; mend it with nightjar outbox edit", channel.ErrRefused)
	}
	for _, tool := range set.Hooks.Tools(ctx) {
		if tool.Name == d.Channel {
			_, err := set.Hooks.CallTool(ctx, hooks.Scope{Job: d.Job, Run: d.Run, SessionID: d.Run, TaskID: cmp.Or(d.Item, d.Run), Workdir: job.Workdir}, d.Channel, args)
			return err
		}
	}
	servers := set.MCP.For(d.Channel)
	if len(servers) == 0 {
		return fmt.Errorf("%w: no MCP server or plugin has the tool %s; restore it, then run nightjar outbox retry", channel.ErrRefused, d.Channel)
	}
	link, done, err := set.MCP.Connect(ctx, servers[len(servers)-1])
	if err != nil {
		return fmt.Errorf("%w: %w", channel.ErrRetry, err)
	}
	defer done()
	switch _, err = link.Call(ctx, d.Channel, args); {
	case errors.Is(err, tools.ErrNotDelivered):
		return fmt.Errorf("%w: %w", channel.ErrRetry, err)
	case errors.Is(err, tools.ErrToolFailed):
		return fmt.Errorf("%w: %w", channel.ErrRefused, err)
	}
	return err
}

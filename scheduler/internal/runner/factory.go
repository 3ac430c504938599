package runner

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// sharedFactory lets all of a run's conversations in this process use one Factory. It is
// made for the first, so a run with nothing new starts no MCP server.
type sharedFactory struct {
	users   int
	once    sync.Once
	factory *conversation.Factory
	err     error
	done    func()

	// In a cluster, where each item is a work of its own:
	outages atomic.Int64
	linger  *time.Timer
	leave   func() // ends the lingering
}

// factoryLinger is how long a node keeps a shared run's Factory for its next item, so that
// MCP servers do not start again for each.
const factoryLinger = time.Second

// lingerFactory keeps the run's Factory a little longer than its caller's own reservation.
func (w *work) lingerFactory() {
	shared, release := w.reserveFactory()
	release = sync.OnceFunc(release)
	w.mu.Lock()
	timer, leave := shared.linger, shared.leave
	shared.linger, shared.leave = time.AfterFunc(factoryLinger, release), release
	w.mu.Unlock()
	if timer != nil {
		timer.Stop()
		leave()
	}
}

// dropFactory ends the lingering, so that what the Factory finds at its close is in before the run ends.
func (w *work) dropFactory() {
	leave := func() {}
	w.mu.Lock()
	if shared := w.factories[w.run.ID]; shared != nil && shared.leave != nil {
		leave = shared.leave
	}
	w.mu.Unlock()
	leave()
}

// reserveFactory keeps the run's Factory open, once it is made, until release is called.
func (w *work) reserveFactory() (shared *sharedFactory, release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.factories == nil {
		w.factories = map[string]*sharedFactory{}
	}
	shared = cmp.Or(w.factories[w.run.ID], &sharedFactory{})
	shared.users++
	w.factories[w.run.ID] = shared
	return shared, func() {
		w.mu.Lock()
		shared.users--
		last := shared.users == 0
		if last {
			delete(w.factories, w.run.ID)
		}
		w.mu.Unlock()
		if last && shared.factory != nil {
			shared.factory.Close()
		}
		if last && shared.done != nil {
			shared.done()
		}
	}
}

func (w *work) factory(ctx context.Context) (*conversation.Factory, func(), error) {
	shared, release := w.reserveFactory()
	shared.once.Do(func() {
		shared.done = w.set.Keep() // in a cluster, the Factory can outlive the work that made it
		shared.factory, shared.err = w.prepare(ctx, conversation.Setup{})
	})
	if shared.err != nil {
		release()
		return nil, nil, cmp.Or(context.Cause(ctx), shared.err)
	}
	return shared.factory, release, nil
}

func (w *work) prepare(ctx context.Context, s conversation.Setup) (_ *conversation.Factory, err error) {
	s.Set, s.Job, s.Run, s.Person = w.set, w.job, w.run.ID, w.person
	if s.State, err = ledger.Read(w.set.Ledger, func(r *ledger.Reader) ledger.JobState { return r.Job(w.run.Job) }); err != nil {
		return nil, err
	}
	for _, other := range w.Catalog().Jobs {
		if other.Name != w.job.Name && !other.NoAgent {
			s.Workdirs = append(s.Workdirs, other.Workdir)
		}
	}
	if err := w.makeWorkdir(); err != nil {
		return nil, err
	}
	return conversation.Prepare(ctx, s)
}

package runner

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
)

// sharedState is what all of a run's conversations in this process have in common. Its
// Factory is made for the first of them, so a run with nothing new starts no MCP server.
type sharedState struct {
	users   int
	outages atomic.Int64 // the items in a row that found the provider away

	prepare    sync.Once
	factory    *conversation.Factory
	err        error
	releaseSet func()

	stopKeeping func() // ends keepShared early
}

// share keeps the run's shared state until release is called.
func (w *work) share() (state *sharedState, release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()

	if w.shared == nil {
		w.shared = map[string]*sharedState{}
	}
	state = cmp.Or(w.shared[w.run.ID], &sharedState{})
	state.users++
	w.shared[w.run.ID] = state
	return state, func() { w.unshare(state) }
}

func (w *work) unshare(state *sharedState) {
	w.mu.Lock()
	state.users--
	last := state.users == 0
	if last {
		delete(w.shared, w.run.ID)
	}
	w.mu.Unlock()

	if last && state.factory != nil {
		state.factory.Close()
	}
	if last && state.releaseSet != nil {
		state.releaseSet()
	}
}

// keepShared keeps the run's shared state for a time, in place of any earlier such
// time. A cluster's node gets a run's items one by one, and must not start its MCP
// servers again for each.
func (w *work) keepShared(d time.Duration) {
	state, release := w.share()
	release = sync.OnceFunc(release)
	timer := time.AfterFunc(d, release)

	w.mu.Lock()
	earlier := state.stopKeeping
	state.stopKeeping = func() {
		timer.Stop()
		release()
	}
	w.mu.Unlock()

	if earlier != nil {
		earlier()
	}
}

// dropShared ends keepShared now, so that what the Factory finds at its close is in before the run ends.
func (w *work) dropShared() {
	var stop func()
	w.mu.Lock()
	if state := w.shared[w.run.ID]; state != nil {
		stop = state.stopKeeping
	}
	w.mu.Unlock()

	if stop != nil {
		stop()
	}
}

// factory returns the run's Factory, which stays open until release is called.
func (w *work) factory(ctx context.Context) (_ *conversation.Factory, release func(), err error) {
	state, release := w.share()
	state.prepare.Do(func() {
		state.releaseSet = w.set.Keep() // in a cluster, the Factory can outlive the work that made it
		state.factory, state.err = w.newFactory(ctx, conversation.Setup{})
	})
	if state.err != nil {
		release()
		return nil, nil, cmp.Or(context.Cause(ctx), state.err)
	}
	return state.factory, release, nil
}

// newFactory fills in the rest of a Setup.
func (w *work) newFactory(ctx context.Context, s conversation.Setup) (*conversation.Factory, error) {
	s, err := w.readSetup(s)
	if err != nil {
		return nil, err
	}
	if err := w.makeWorkdir(); err != nil {
		return nil, err
	}

	s.Run = w.run.ID
	s.Person = w.person
	for _, other := range w.Catalog().Jobs {
		if other.Name != w.job.Name && !other.NoAgent {
			s.Workdirs = append(s.Workdirs, other.Workdir)
		}
	}
	return conversation.Prepare(ctx, s)
}

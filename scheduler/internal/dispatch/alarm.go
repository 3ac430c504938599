package dispatch

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/jonboulle/clockwork"
)

// alarm has gocron wake the dispatcher at a slot. It holds a single entry, for the
// slot that is due next, since an entry for each job would cost about 10 KB a job.
type alarm struct {
	clock clockwork.Clock
	wake  func()

	scheduler gocron.Scheduler // nil until there is a slot to wait for
	entry     gocron.Job
	slot      time.Time // of the entry
	fired     atomic.Bool
}

// set makes gocron call wake at slot. The zero time leaves it with no entry.
func (a *alarm) set(slot time.Time) error {
	// An entry that has fired while its slot is still to come was early, because
	// the wall clock stepped back. It is replaced like any other.
	fired := a.fired.Swap(false)
	if slot.Equal(a.slot) && !fired {
		return nil
	}

	a.clear()
	if slot.IsZero() {
		return nil
	}
	if err := a.start(); err != nil {
		return fmt.Errorf("cannot start gocron: %w", err)
	}

	entry, err := a.scheduler.NewJob(
		gocron.OneTimeJob(gocron.OneTimeJobStartDateTime(slot)),
		gocron.NewTask(a.fire),
		// Without this, gocron drops an entry whose time passes while it is added.
		gocron.WithStartAtGrace(sweepEvery),
	)
	if errors.Is(err, gocron.ErrOneTimeJobStartDateTimePast) {
		a.wake()
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot give gocron the next slot: %w", err)
	}

	a.entry = entry
	a.slot = slot
	return nil
}

func (a *alarm) fire() {
	a.fired.Store(true)
	a.wake()
}

// clear removes the entry, if there is one.
func (a *alarm) clear() {
	if a.entry != nil {
		_ = a.scheduler.RemoveJob(a.entry.ID()) // fails only if gocron has dropped it already
	}
	a.entry = nil
	a.slot = time.Time{}
}

func (a *alarm) start() error {
	if a.scheduler != nil {
		return nil
	}

	scheduler, err := gocron.NewScheduler(gocron.WithClock(a.clock), gocron.WithLocation(time.UTC))
	if err != nil {
		return err
	}
	scheduler.Start()
	a.scheduler = scheduler
	return nil
}

func (a *alarm) stop() {
	if a.scheduler != nil {
		_ = a.scheduler.Shutdown() // its only task never blocks
	}
}

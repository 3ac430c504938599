// Package dispatch decides when runs start: slots, catch-up, overlap and the
// worker pool. It knows no model.
package dispatch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const (
	// sweepEvery is the longest sleep. gocron does not notice a suspend or a clock
	// step, so the wall clock is read at least this often.
	sweepEvery = 20 * time.Second
	// retryAfter is the sleep after a pass that failed.
	retryAfter = time.Second
	// warmUpLead is how long before a slot the workers are readied.
	warmUpLead = 300 * time.Millisecond
	// firstClaimSize is the jobs that keep the workers busy while a burst is claimed.
	firstClaimSize = 64
)

// Config is what a Dispatcher needs.
type Config struct {
	Ledger    *ledger.Ledger
	Admission Admission
	// Wake makes the dispatcher look at the ledger.
	Wake <-chan struct{}
	// Chores is the daemon's other work, done after each look. It returns when it
	// next has some, or the zero time.
	Chores func() time.Time
	// Reap takes over from dead owners, before overlap is judged.
	Reap func(*ledger.Tx)
	// Soon is called once, shortly before a slot, with the jobs that are due then.
	Soon func([]*jobs.Job)
	// Beat is called from the loop itself, at least every BeatEvery if that is set.
	Beat      func()
	BeatEvery time.Duration
	OnError   func(error)
}

// group is the jobs that share a schedule and zone.
type group struct {
	times *schedule.Schedule
	jobs  []*jobs.Job
	next  time.Time // zero when no slot is left
}

// Dispatcher claims slots as they come due.
type Dispatcher struct {
	cfg          Config
	clock        clockwork.Clock
	started      time.Time
	incoming     atomic.Pointer[JobSet]
	woken        chan struct{}
	alarm        alarm
	jobs         map[string]*jobs.Job
	groups       []*group
	jobsReadAt   time.Time // zero until the first set is adopted
	lastLook     time.Time
	preparedSlot time.Time // the last slot that Soon was told of
	queued       time.Time // when the first delayed run is due
}

// New returns a Dispatcher. Slots up to now count as missed.
func New(cfg Config) *Dispatcher {
	clock := cfg.Ledger.Clock()
	d := &Dispatcher{
		cfg:     cfg,
		clock:   clock,
		started: clock.Now().Round(0),
		woken:   make(chan struct{}, 1),
	}
	d.alarm.clock = clock
	d.alarm.wake = d.wake
	return d
}

func (d *Dispatcher) wake() {
	select {
	case d.woken <- struct{}{}:
	default:
	}
}

// Run dispatches until ctx ends. ready is called after the first pass.
func (d *Dispatcher) Run(ctx context.Context, ready func()) {
	defer d.alarm.stop()

	// This timer is never set for a slot. gocron alone wakes the loop for those.
	timer := d.clock.NewTimer(sweepEvery)
	defer timer.Stop()

	for ctx.Err() == nil {
		sleep, err := d.pass()
		if err != nil {
			d.cfg.OnError(err)
			sleep = retryAfter
		}
		if d.cfg.BeatEvery > 0 {
			sleep = min(sleep, d.cfg.BeatEvery)
		}
		timer.Reset(sleep)

		if ready != nil {
			ready()
			ready = nil
		}
		d.cfg.Beat()

		select {
		case <-ctx.Done():
		case <-d.woken:
		case <-d.cfg.Wake:
		case <-timer.Chan():
		}
	}
}

// pass does all that is due and sets the alarm for the next slot. It returns how
// long the loop may sleep before it has work other than a slot.
func (d *Dispatcher) pass() (sleep time.Duration, err error) {
	if err := d.Look(); err != nil {
		return 0, err
	}
	nextChore := d.cfg.Chores()

	slot := d.nextSlot()
	nextWarmUp := d.warmUp(slot)
	if err := d.alarm.set(slot); err != nil {
		return 0, err
	}

	sleep = sweepEvery
	for _, at := range []time.Time{nextChore, nextWarmUp, d.queued} {
		if !at.IsZero() {
			sleep = min(sleep, d.clock.Until(at))
		}
	}
	return sleep, nil
}

// nextSlot is the earliest coming slot of any job, or the zero time.
func (d *Dispatcher) nextSlot() time.Time {
	var earliest time.Time
	for _, g := range d.groups {
		if !g.next.IsZero() && (earliest.IsZero() || g.next.Before(earliest)) {
			earliest = g.next
		}
	}
	return earliest
}

// warmUp calls Soon once when slot is near. Until then it returns the time for that.
func (d *Dispatcher) warmUp(slot time.Time) (next time.Time) {
	if slot.IsZero() || slot.Equal(d.preparedSlot) {
		return time.Time{}
	}
	if d.clock.Until(slot) > 2*warmUpLead {
		return slot.Add(-warmUpLead)
	}

	d.preparedSlot = slot
	d.cfg.Soon(d.dueAt(slot))

	// gocron counts down from when it got the entry, and misses any suspend or
	// clock step since. A new entry is right by the wall clock.
	d.alarm.clear()
	return time.Time{}
}

func (d *Dispatcher) dueAt(slot time.Time) (due []*jobs.Job) {
	for _, g := range d.groups {
		if g.next.Equal(slot) {
			due = append(due, g.jobs...)
		}
	}
	return due
}

// Look does all that is due. If that fails, the next look finds the slots that
// were not claimed.
func (d *Dispatcher) Look() error {
	if fresh := d.incoming.Swap(nil); fresh != nil {
		if err := d.adopt(fresh); err != nil {
			d.incoming.CompareAndSwap(nil, fresh)
			return err
		}
	}
	now := d.clock.Now().Round(0)
	if now.Before(d.started) {
		d.started = now // the clock stepped back, and we have been here all along
	}
	var due []*group
	for _, g := range d.groups {
		steppedBack := now.Before(d.lastLook.Add(-wrongClock))
		if steppedBack || !g.next.IsZero() && !g.next.After(now) {
			due = append(due, g)
		}
	}
	// A burst's first jobs get a commit of their own, and run while the rest are claimed.
	if head, more := firstJobs(due); more {
		if err := d.commit(head, now); err != nil {
			return err
		}
	}
	if err := d.commit(due, now); err != nil {
		return err
	}
	for _, g := range due {
		g.next = g.times.Next(now)
	}
	d.lastLook = now
	return nil
}

// resume carries on the batches that were interrupted.
func (d *Dispatcher) resume(tx *ledger.Tx) {
	for _, name := range tx.Unfinished() {
		if job := d.jobs[name]; job != nil && job.Enabled && !tx.Running(name) {
			tx.SetResume(name, false)
			if !tx.HasQueued(name) {
				tx.AddRun(ledger.NewRun{Job: name, Trigger: ledger.TriggerResume, Status: jobs.Queued})
			}
		}
	}
}

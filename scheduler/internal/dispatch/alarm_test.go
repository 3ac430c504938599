package dispatch

import (
	"context"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// loop is a running dispatcher whose only job is due in ten seconds.
type loop struct {
	*bench
	dispatcher *Dispatcher
	asleep     chan struct{}  // a pass has ended
	launched   chan time.Time // the clock at each launch
	slot       time.Time
}

// startLoop returns once the warm-up is over, and the slot is all that is left to wait for.
func startLoop(t *testing.T) *loop {
	l := &loop{
		bench:    newBench(t, "2026-01-05T00:59:50Z"),
		asleep:   make(chan struct{}, 16),
		launched: make(chan time.Time, 16),
	}
	l.slot = l.clock.Now().Add(10 * time.Second)
	warmedUp := make(chan int, 16)
	l.dispatcher = New(Config{
		Ledger:    l.Ledger,
		Admission: Admission{Launch: func(tx *ledger.Tx, _ ledger.Run) { l.launched <- tx.Now }},
		Chores:    func() time.Time { return time.Time{} },
		Reap:      func(*ledger.Tx) {},
		Soon:      func(due []*jobs.Job) { warmedUp <- len(due) },
		Beat:      func() { l.asleep <- struct{}{} },
		OnError:   func(err error) { t.Error(err) },
	})
	l.edit(l.dispatcher, hourly)
	<-l.dispatcher.woken // so that each pass has one cause

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		l.dispatcher.Run(ctx, nil)
	}()
	t.Cleanup(func() {
		stop()
		<-stopped
	})

	receive(t, "the first pass", l.asleep)
	l.clock.Advance(10*time.Second - warmUpLead)
	if due := receive(t, "the warm-up", warmedUp); due != 1 {
		t.Fatalf("the warm-up was for %d jobs, want 1", due)
	}
	receive(t, "the end of the warm-up", l.asleep)
	return l
}

func receive[T any](t *testing.T, what string, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(time.Minute):
		t.Fatalf("%s never came", what)
		panic("unreachable")
	}
}

func TestGocronWakesTheDispatcherAtTheSlot(t *testing.T) {
	l := startLoop(t)
	if entries := l.dispatcher.alarm.scheduler.Jobs(); len(entries) != 1 {
		t.Fatalf("gocron has %d entries, want 1", len(entries))
	}

	l.clock.Advance(warmUpLead)
	if at := receive(t, "the launch", l.launched); !at.Equal(l.slot) {
		t.Errorf("launched at %s, want %s", at, l.slot)
	}
}

func TestWithoutGocronASlotWaitsForTheSweep(t *testing.T) {
	l := startLoop(t)
	scheduler := l.dispatcher.alarm.scheduler
	if err := scheduler.RemoveJob(scheduler.Jobs()[0].ID()); err != nil {
		t.Fatal(err)
	}
	scheduler.Jobs() // answered only after the removal

	// A timer that has fired no longer waits on the clock.
	l.clock.Advance(sweepEvery - time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := l.clock.BlockUntilContext(ctx, 1); err != nil {
		t.Fatal(err)
	}
	if len(l.launched) > 0 {
		t.Fatal("something other than gocron woke the dispatcher for the slot")
	}

	l.clock.Advance(time.Millisecond)
	receive(t, "the launch by the sweep", l.launched)
}

func TestAnAlarmThatFiredEarlyIsSetAgain(t *testing.T) {
	clock := clockwork.NewFakeClock()
	woken := make(chan struct{}, 1)
	a := &alarm{clock: clock, wake: func() { woken <- struct{}{} }}
	defer a.stop()
	slot := clock.Now().Add(time.Minute)

	for range 2 {
		if err := a.set(slot); err != nil {
			t.Fatal(err)
		}
		clock.Advance(time.Minute)
		receive(t, "the alarm", woken)
		clock.Advance(-time.Minute) // the wall clock steps back
	}
}

func TestAnAlarmForAPastSlotFiresAtOnce(t *testing.T) {
	clock := clockwork.NewFakeClock()
	woken := make(chan struct{}, 1)
	a := &alarm{clock: clock, wake: func() { woken <- struct{}{} }}
	defer a.stop()

	if err := a.set(clock.Now().Add(-time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	receive(t, "the alarm", woken)
}

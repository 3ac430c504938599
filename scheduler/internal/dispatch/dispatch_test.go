package dispatch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// bench is dispatchers on a real ledger, under a clock that the test moves.
type bench struct {
	t       *testing.T
	home    string
	clock   *clockwork.FakeClock
	written time.Time // of a one-time job's file
	seen    int
	*ledger.Ledger
}

func newBench(t *testing.T, start string) *bench {
	b := &bench{t: t, home: t.TempDir()}
	now, err := time.Parse(time.RFC3339, start)
	if err != nil {
		t.Fatal(err)
	}
	b.clock = clockwork.NewFakeClockAt(now)
	if b.Ledger, err = ledger.Open(ledger.Config{Home: b.home, Clock: b.clock}); err == nil {
		err = b.Join(true, func() {})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// start is a daemon's start. Its runs end as soon as they begin.
func (b *bench) start(keys string) *Dispatcher {
	d := New(Config{Ledger: b.Ledger, Reap: func(*ledger.Tx) {}, Admission: Admission{
		Launch: func(*ledger.Tx, ledger.Run) {}, Ended: func(jobs.Run) {},
	}})
	b.edit(d, keys)
	return d
}

func (b *bench) edit(d *Dispatcher, keys string) {
	defaults, _ := jobs.NewDefaults(b.home, "UTC", "", nil, nil)
	job, _, err := defaults.Parse("jobs/a.yaml", []byte("{prompt: x, "+keys+"}"))
	if err != nil {
		b.t.Fatal(err)
	}
	set := JobSet{Jobs: map[string]*jobs.Job{"a": job}}
	if job.Times.Once() {
		set.Written = map[string]time.Time{"a": b.written}
	}
	d.SetJobs(set)
}

// after moves the clock, lets the dispatcher work, and checks the new records.
func (b *bench) after(step time.Duration, d *Dispatcher, want ...string) {
	b.t.Helper()
	b.clock.Advance(step)
	for busy := true; busy; {
		err := d.Look()
		if err == nil {
			err = b.Commit(func(tx *ledger.Tx) error {
				open := tx.Open("")
				if busy = len(open) > 0; busy && open[0].Status == jobs.Running {
					tx.End(open[0], ledger.Ending{Status: jobs.OK})
				}
				return nil
			})
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
	runs, _ := ledger.Read(b.Ledger, func(r *ledger.Reader) []ledger.Run { return r.Runs(ledger.RunQuery{}) })
	slices.Reverse(runs)
	var got []string
	for _, run := range runs[b.seen:] {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", run.ScheduledAt.Format("15:04"), run.Trigger, run.Reason)))
	}
	if b.seen = len(runs); !slices.Equal(got, want) {
		b.t.Fatalf("at %s: got %q, want %q", b.clock.Now(), got, want)
	}
}

const hourly = `schedule: "0 * * * *"`

func TestMissedSlotsFollowCatchUp(t *testing.T) {
	for policy, want := range map[string][]string{
		"last": {"02:00 schedule missed 2 slots", "04:00 catch_up"},
		"all":  {"02:00 catch_up", "03:00 catch_up", "04:00 catch_up"},
		"none": {"02:00 schedule missed 3 slots"},
	} {
		for _, cause := range []string{"restart", "suspend"} {
			b, keys := newBench(t, "2026-01-05T00:30:00Z"), hourly+", catch_up: "+policy
			d := b.start(keys)
			b.after(0, d)
			b.after(30*time.Minute, d, "01:00 schedule")
			b.clock.Advance(3*time.Hour + 10*time.Minute)
			if cause == "restart" {
				d = b.start(keys)
			}
			b.after(0, d, want...)
			b.after(50*time.Minute, d, "05:00 schedule")
		}
	}
}

func TestASlotWithNoDaemonIsMissedHoweverRecent(t *testing.T) {
	b := newBench(t, "2026-01-05T00:59:59Z")
	b.after(0, b.start(hourly+", catch_up: none"))
	b.clock.Advance(1100 * time.Millisecond)
	b.after(0, b.start(hourly+", catch_up: none"), "01:00 schedule missed 1 slot")
}

func TestCatchUpAllHasACap(t *testing.T) {
	b := newBench(t, "2026-01-05T00:00:30Z")
	d := b.start(`schedule: "* * * * *", catch_up: all`)
	b.after(0, d)
	want := []string{"00:01 schedule missed 9 slots"}
	for minute := 60 - maxCatchUp; minute < 60; minute++ {
		want = append(want, fmt.Sprintf("00:%02d catch_up", minute))
	}
	b.after(59*time.Minute+10*time.Second, d, want...)
}

func TestNoSlotFiresTwice(t *testing.T) {
	b := newBench(t, "2026-01-05T00:30:00Z")
	d, other := b.start(hourly), b.start(hourly)
	b.after(0, d)
	b.after(0, other)
	b.after(30*time.Minute, d, "01:00 schedule")
	b.after(0, other)
	b.after(0, b.start(hourly))
	b.after(-40*time.Minute, d) // the clock steps back
	b.after(40*time.Minute, d)
	b.after(time.Hour, d, "02:00 schedule")
}

func TestAClockThatWasFarAheadStopsNothing(t *testing.T) {
	b := newBench(t, "2036-01-05T00:30:00Z")
	d := b.start(hourly)
	b.after(0, d)
	b.clock.Advance(b.clock.Until(b.clock.Now().AddDate(-10, 0, 0)))
	b.after(0, d)
	b.after(30*time.Minute, d, "01:00 schedule")
}

func TestANewScheduleOwesNothing(t *testing.T) {
	b := newBench(t, "2026-01-05T00:30:00Z")
	d := b.start(`schedule: "0 0 * * *"`)
	b.after(0, d)
	b.after(5*time.Hour, d)
	b.edit(d, hourly)
	b.after(0, d)
	b.edit(d, hourly+", enabled: false")
	b.after(5*time.Hour, d)
	b.edit(d, hourly)
	b.after(0, d)
	b.after(30*time.Minute, d, "11:00 schedule")
}

func TestDaylightSavingFiresOnce(t *testing.T) {
	const keys = `timezone: America/New_York, schedule: "30 %d * * *"`
	spring := newBench(t, "2026-03-08T06:00:00Z")
	d := spring.start(fmt.Sprintf(keys, 2))
	spring.after(0, d)
	spring.after(time.Hour, d, "07:00 schedule")
	spring.after(time.Hour, d)

	autumn := newBench(t, "2026-11-01T05:00:00Z")
	d = autumn.start(fmt.Sprintf(keys, 1))
	autumn.after(0, d)
	autumn.after(30*time.Minute, d, "05:30 schedule")
	autumn.after(time.Hour, d)
}

func TestABurstIsClaimedWholeAndOnce(t *testing.T) {
	b := newBench(t, "2026-01-05T00:59:59.9Z")
	defaults, _ := jobs.NewDefaults(b.home, "UTC", "", nil, nil)
	all, launches, prepared := map[string]*jobs.Job{}, map[string]int{}, 0
	for i := range 3 * firstClaimSize {
		job, _, err := defaults.Parse(fmt.Sprintf("jobs/j%d.yaml", i), fmt.Appendf(nil, "{prompt: x, overlap: queue, schedule: '0 1,%d * * *'}", 2+i%5))
		if err != nil {
			t.Fatal(err)
		}
		all[job.Name] = job
	}
	d := New(Config{
		Ledger: b.Ledger, Reap: func(*ledger.Tx) {}, Chores: func() (none time.Time) { return none },
		Soon: func(due []*jobs.Job) { prepared += len(due) }, Admission: Admission{Launch: func(_ *ledger.Tx, run ledger.Run) { launches[run.Job]++ }},
	})
	defer d.alarm.stop()
	d.SetJobs(JobSet{Jobs: all})
	for _, step := range []time.Duration{0, 0, time.Second, time.Second} {
		b.clock.Advance(step)
		if _, err := d.pass(); err != nil {
			t.Fatal(err)
		}
	}
	runs, _ := ledger.Read(b.Ledger, func(r *ledger.Reader) []ledger.Run { return r.Open("") })
	if n := len(all); len(launches) != n || len(runs) != n || prepared != n {
		t.Errorf("of %d jobs, %d were prepared and %d launched, in %d runs", n, prepared, len(launches), len(runs))
	}
}

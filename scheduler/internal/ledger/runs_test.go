package ledger

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

func TestProcessesThatStartTogetherMigrateOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		var all sync.WaitGroup
		for i := range 6 {
			all.Go(func() {
				l, err := Open(cfg)
				if err == nil {
					defer l.Close()
					err = l.Commit(func(tx *Tx) error { tx.Pause(fmt.Sprint(i), true); return nil })
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		equal(t, "jobs", len(read(join(t, cfg), (*Reader).Jobs)), 6)
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		o.write(func(tx *Tx) {
			tx.exec(map[bool]string{false: "PRAGMA user_version = 99", true: "UPDATE nightjar_format SET version = 99"}[o.Clustered()])
		})
		_, err := Open(cfg)
		refuses(t, err, "newer Nightjar")
	})
}

func TestEachSlotIsClaimedOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		var claims [20]atomic.Int32
		race(t, cfg, func(o *owner) {
			for i := range claims {
				if in(o, func(tx *Tx) bool {
					_, added := tx.AddRun(NewRun{Job: "job", Trigger: "schedule", Status: jobs.Queued, Slot: true, ScheduledAt: time.Unix(int64(i+1), 0)})
					return added
				}) {
					claims[i].Add(1)
				}
			}
		})
		for i := range claims {
			equal(t, "claims of a slot", claims[i].Load(), 1)
		}
		equal(t, "runs", len(read(join(t, cfg), (*Reader).Queued)), len(claims))
	})
}

// Overlap rests on this: nobody writes between a transaction's look and its claim.
func TestALookAndAClaimAreOneStep(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		race(t, cfg, func(o *owner) {
			for i := range 20 {
				o.write(func(tx *Tx) {
					if job := fmt.Sprint(i); !tx.Running(job) {
						tx.AddRun(NewRun{Job: job, Trigger: "manual", Status: jobs.Running})
					}
				})
			}
		})
		equal(t, "runs", len(read(join(t, cfg), func(r *Reader) []Run { return r.Open("") })), 20)
	})
}

func TestARunEndsOnceAndOnlyByItsOwner(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		end := func(run Run, status jobs.RunStatus) bool {
			return in(o, func(tx *Tx) bool { _, ok := tx.End(run, Ending{Status: status}); return ok })
		}
		stale := o.start()
		o.write(func(tx *Tx) { tx.Requeue(stale) })
		queued := o.run(stale.ID)
		current := in(o, func(tx *Tx) Run { return tx.Start(queued) })
		equal(t, "the old claim is lost", read(o, func(r *Reader) bool { return r.Lost(stale) }), true)
		equal(t, "the old claim ends it", end(stale, jobs.Failed), false)
		equal(t, "the new claim ends it", end(current, jobs.OK), true)
		equal(t, "it ends again", end(current, jobs.Failed), false)
		equal(t, "status", o.run(stale.ID).Status, jobs.OK)
	})
}

func TestAWriteThatRefusesLeavesNothingAndSparesTheRest(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		var faults []error
		cfg.OnError = func(err error) { faults = append(faults, err) }
		o, heard := join(t, cfg), 0
		for _, job := range []string{"first", "refuses", "faulty", "last"} {
			o.QueueBestEffort(func(tx *Tx) error {
				tx.Pause(job, true)
				tx.After(func() { heard++ })
				switch job {
				case "refuses":
					return ErrLost
				case "faulty":
					tx.exec("INSERT INTO jobs (name) VALUES ('faulty')")
				}
				return nil
			})
		}
		left := in(o, func(tx *Tx) map[string]JobState { return tx.Jobs() })
		if len(left) != 2 || !left["first"].Paused || !left["last"].Paused || heard != 2 || len(faults) != 2 || !errors.Is(faults[0], ErrLost) {
			t.Errorf("%v is left, %d were heard of, and the faults are %v", left, heard, faults)
		}
	})
}

func TestAWriteWakesOtherOwners(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		a, b := join(t, cfg), join(t, cfg)
		if b.Clustered() {
			b.awaitWake() // it looks once when it begins to listen
		}
		a.write(func(tx *Tx) {
			store(tx, draft("d", jobs.DraftApproved))
			tx.Wake()
		})
		b.awaitWake()
		equal(t, "channels with work", len(read(b, (*Reader).WaitingChannels)), 1)
	})
}

func TestOnlyTheDeadAreReaped(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		a, b := join(t, cfg), join(t, cfg)
		run := a.batch(2, 2)
		a.next(run)
		a.write(func(tx *Tx) { tx.Reserve("hold", "job", run.ID, Cost{Tokens: 5}) })
		equal(t, "dead", len(read(b, (*Reader).Dead)), 0)

		a.Close()
		equal(t, "orphaned", read(b, func(r *Reader) bool { return r.Orphaned(run) }), true)
		equal(t, "dead", fmt.Sprint(read(b, (*Reader).Dead)), fmt.Sprint([]string{a.Self()}))
		left := in(b, func(tx *Tx) []Run { return tx.Reap(a.Self()) })
		if it := b.item("0"); len(left) != 1 || it.Owned || it.Status != jobs.ItemPending || it.Attempts != 0 {
			t.Errorf("it left %+v and %+v", left, it)
		}
		equal(t, "held", read(b, func(r *Reader) Accounts { return r.Accounts("job", run.ID, "day") }).Day, Account{})
	})
}

func TestSpendingAddsUp(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		run := o.start()
		race(t, cfg, func(o *owner) {
			for range 5 {
				hold := NewID()
				o.write(func(tx *Tx) { tx.Reserve(hold, "job", run.ID, Cost{100, 1}) })
				o.write(func(tx *Tx) {
					tx.Charge(Charge{Job: "job", Run: run.ID, Day: "today", Reservation: hold, Input: 3_000_000_000, Output: 1, USD: 0.25})
				})
			}
		})
		o.write(func(tx *Tx) {
			tx.Charge(Charge{Job: "other", Day: "today", Input: 7, USD: 0.5})
			tx.Charge(Charge{Job: "job", Day: "another day", Input: 9})
			tx.Reserve("ours", "job", run.ID, Cost{10, 0.5})
			tx.Reserve("theirs", "other", "", Cost{1, 0.25})
		})
		ours := Account{Spent: Cost{60_000_000_020, 5}, Reserved: Cost{10, 0.5}, InFlight: 1}
		equal(t, "accounts", read(o, func(r *Reader) Accounts { return r.Accounts("job", run.ID, "today") }), Accounts{
			Run: ours, JobDay: ours, Day: Account{Cost{60_000_000_027, 5.5}, Cost{11, 0.75}, 2}, LargestReply: 1,
		})
		equal(t, "the run's cost", *o.run(run.ID).Usage.USD, 5)
		o.write(func(tx *Tx) { tx.Charge(Charge{Job: "job", Run: run.ID, Day: "today", Input: 1, Unpriced: true}) })
		equal(t, "the cost after a request with no price", o.run(run.ID).Usage.USD, nil)
	})
}

func TestRetentionKeepsWhatPreventsRepeats(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o, long := join(t, cfg), time.Now().Add(-48*time.Hour)
		old, recent, open := o.batch(1, 1), o.start(), o.start()
		it := *o.next(old).Item
		o.write(func(tx *Tx) {
			tx.EndItem(it, ItemEnding{Status: jobs.OK})
			for range 2100 { // more than one round deletes
				tx.AddStep(jobs.Step{Run: old.ID, At: long})
			}
			tx.AddStep(jobs.Step{Run: recent.ID, At: tx.Now})
			tx.End(old, Ending{Status: jobs.OK, Ended: long})
			tx.End(recent, Ending{Status: jobs.OK})
			for _, status := range []jobs.DraftStatus{jobs.DraftHeld, jobs.DraftUnknown, jobs.DraftRejected, jobs.DraftSent} {
				for _, key := range []string{"", "0"} {
					d := draft(string(status)+key, status)
					d.Item, d.CreatedAt = key, long
					store(tx, d)
				}
			}
		})
		rounds := 1
		for in(o, func(tx *Tx) bool { return tx.Prune(long.Add(time.Hour)) }) {
			rounds++
		}
		var kept []string
		for _, d := range read(o, func(r *Reader) []Draft { return r.Drafts(DraftQuery{}) }) {
			kept = append(kept, d.ID)
		}
		equal(t, "rounds", rounds, 2)
		equal(t, "drafts", fmt.Sprint(kept), "[held held0 unknown unknown0 sent0]")
		equal(t, "runs", o.run(old.ID).ID+o.run(recent.ID).ID+o.run(open.ID).ID, recent.ID+open.ID)
		equal(t, "steps", len(read(o, func(r *Reader) []jobs.Step { return r.Steps(StepQuery{}) })), 1)
		equal(t, "the item is new again", in(o, func(tx *Tx) bool { return tx.AddItem(item("0")) }), false)
	})
}

// The two dialects differ most in sums, groups and the types of parameters.
func TestSummaries(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o, noon := join(t, cfg), time.Now().Add(-time.Hour).Truncate(time.Second)
		ids := in(o, func(tx *Tx) (ids []string) {
			tx.SetSchedule("job", "* * * * *", noon)
			for i, status := range []jobs.RunStatus{jobs.OK, jobs.OK, jobs.Blocked} {
				slot := noon.Add(time.Duration(i) * time.Minute)
				run, _ := tx.AddRun(NewRun{Job: "job", Trigger: "schedule", Status: jobs.Running, Slot: true, ScheduledAt: slot})
				tx.Charge(Charge{Job: "job", Run: run.ID, Day: "2030-01-01", Input: 10, Output: 1, USD: 0.5})
				tx.Denied(run.ID)
				tx.AddStep(jobs.Step{Run: run.ID, At: slot, Kind: "gate", Data: []byte(`{"decision":"deny"}`)})
				tx.AddStep(jobs.Step{Run: run.ID, At: slot, Kind: "finding", Data: []byte(`{"severity":"caution","accepted":true}`)})
				tx.End(run, Ending{Status: status, Began: slot.Add(time.Second), Ended: slot.Add(2 * time.Second)})
				ids = append(ids, run.ID)
			}
			store(tx, draft("d", jobs.DraftHeld))
			return ids
		})
		read(o, func(r *Reader) bool {
			tallies := r.Tallies(noon, noon.Add(time.Hour), 1)
			i := slices.IndexFunc(tallies, func(t Tally) bool { return t.Status == jobs.OK })
			if len(tallies) != 2 || i < 0 {
				t.Fatal(tallies, r.err)
			}
			equal(t, "tally", tallies[i], Tally{Job: "job", Status: jobs.OK, Runs: 2, Oldest: 1, Newest: 2, NewestID: ids[1], Denied: 2, Input: 20, Output: 2, USD: 1})
			equal(t, "gate steps", len(r.GateSteps(tallies[i])), 2)
			equal(t, "counts", fmt.Sprint(r.FindingCounts(noon), r.DraftCounts(), r.ParkedItems()), "[{job caution 3}] [{job held 1}] []")
			equal(t, "lateness", r.Lateness()["job"], time.Second)
			equal(t, "by day", r.SpendByDay("2030")["2030-01-01"], Cost{33, 1.5})
			equal(t, "by job", r.SpendByJob()["job"], Cost{33, 1.5})
			equal(t, "marks", r.Marks(), Marks{3, 6, 1})
			equal(t, "last run", r.LastRuns()["job"].ID, ids[2])
			equal(t, "known", r.HasJob("job") && !r.HasJob("Job"), true)
			equal(t, "by prefix", len(r.Runs(RunQuery{Prefix: ids[0][:10]})), 1)
			equal(t, "a page", len(r.Runs(RunQuery{Job: "job", Before: ids[2], Since: noon.Add(time.Minute), Status: []jobs.RunStatus{jobs.OK}, Limit: 5})), 1)
			return true
		})
	})
}

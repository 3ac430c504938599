package ledger

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
)

func TestEachItemIsClaimedOnceAndOneOwnerCloses(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		const total, lanes = 40, 3
		first := join(t, cfg)
		run := first.batch(total, lanes)
		var claims, closers atomic.Int32
		race(t, cfg, func(o *owner) {
			for claim := o.next(run); claim != (Claim{}); claim = o.next(run) {
				if claim.Close != nil {
					closers.Add(1)
					equal(t, "done at the close", claim.Close.Items.Done, total)
					continue
				}
				claims.Add(1)
				o.write(func(tx *Tx) {
					if active := tx.count("SELECT COUNT(*) FROM items WHERE owner <> ''"); active > lanes {
						t.Errorf("%d items at once", active)
					}
					tx.EndItem(*claim.Item, ItemEnding{Status: jobs.OK})
				})
			}
		})
		equal(t, "claims", claims.Load(), total)
		equal(t, "closers", closers.Load(), 1)
	})
}

func TestAnItemCommitsWithItsDraftsOrNotAtAll(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		run := o.batch(1, 1)
		it := *o.next(run).Item
		commit := func(ids ...string) error {
			return o.Commit(func(tx *Tx) error {
				tx.EndItem(it, ItemEnding{Status: jobs.OK, Result: []byte(`{"a":1}`)})
				for _, id := range ids {
					d := draft(id, jobs.DraftHeld)
					d.Run, d.Item = run.ID, it.Key
					store(tx, d)
				}
				return nil
			})
		}
		state := func() string {
			drafts := read(o, func(r *Reader) []Draft { return r.Drafts(DraftQuery{}) })
			return fmt.Sprintf("%s %s %d %d %d", o.item("0").Status, o.item("0").Result, len(drafts), o.run(run.ID).Items.Done, o.run(run.ID).Drafts)
		}
		if err := commit("same", "same"); err == nil || errors.Is(err, ErrUnavailable) {
			t.Fatal("two drafts with one id:", err)
		}
		equal(t, "after a commit that failed", state(), "pending  0 0 0")
		check(t, commit("one", "two"))
		equal(t, "after one that held", state(), `done {"a":1} 2 1 2`)
	})
}

func TestAnItemThatWasTakenCannotBeCommitted(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		host, frozen, heir := join(t, cfg), join(t, cfg), join(t, cfg)
		run := host.batch(1, 1)
		stale := *frozen.next(run).Item
		refused := func(when string) {
			equal(t, "it commits "+when, in(frozen, func(tx *Tx) bool {
				return tx.EndItem(stale, ItemEnding{Status: jobs.OK, Result: []byte(`"stale"`)}) || tx.ReleaseItem(stale) || !tx.LostItem(stale)
			}), false)
		}
		heir.write(func(tx *Tx) { tx.Reap(frozen.Self()) })
		refused("while nobody has the item")
		current := *heir.next(run).Item
		refused("while the heir has it")
		heir.write(func(tx *Tx) { tx.EndItem(current, ItemEnding{Status: jobs.OK, Result: []byte(`"fresh"`)}) })
		refused("after the heir")
		equal(t, "result", string(host.item("0").Result), `"fresh"`)
		equal(t, "done", host.run(run.ID).Items, jobs.ItemCounts{Done: 1})
	})
}

func TestAFailingItemIsParkedUntilRetried(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		tries := func() (n int) {
			run := o.batch(1, 1)
			claim := o.next(run)
			for ; claim.Item != nil; claim = o.next(run) {
				n++
				o.write(func(tx *Tx) { tx.EndItem(*claim.Item, ItemEnding{Status: jobs.Failed, Reason: "no"}) })
			}
			o.write(func(tx *Tx) { tx.End(*claim.Close, Ending{Status: jobs.Failed}) })
			return n
		}
		for range jobs.ItemAttempts {
			equal(t, "tries in a run", tries(), 1)
		}
		equal(t, "tries once parked", tries(), 0)
		equal(t, "parked", read(o, func(r *Reader) int { return len(slices.Collect(r.Items(ItemQuery{Job: "job", Parked: true}))) }), 1)
		equal(t, "retried", in(o, func(tx *Tx) int { return tx.RetryItems("job", "") }), 1)
		equal(t, "tries after that", tries(), 1)
		equal(t, "skipped", in(o, func(tx *Tx) int { return tx.SkipItems("job", "0") }), 1)
		equal(t, "tries once skipped", tries(), 0)
	})
}

func TestAStoppedBatchStartsNoMore(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		run := o.batch(3, 2)
		it := *o.next(run).Item
		o.write(func(tx *Tx) {
			tx.Stop(run.ID, jobs.OverBudget, "first")
			tx.Stop(run.ID, jobs.Canceled, "overrides")
			tx.Stop(run.ID, jobs.Failed, "too late")
		})
		equal(t, "a turn while an item is in flight", o.next(run), Claim{})
		o.write(func(tx *Tx) { tx.EndItem(it, ItemEnding{Status: jobs.OK}) })
		last := *o.next(run).Close
		o.write(func(tx *Tx) { tx.End(last, Ending{Status: last.Stop}) })
		equal(t, "status", o.run(run.ID).Status, jobs.Canceled)
		equal(t, "items", o.run(run.ID).Items, jobs.ItemCounts{Done: 1, Pending: 2})
	})
}

func TestAContactsItemsGoOneAtATime(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		o.write(func(tx *Tx) {
			for _, key := range []string{"ann 1", "ann 2", "bob 1"} {
				it := item(key)
				it.Contact = key[:3]
				tx.AddItem(it)
			}
		})
		run := o.batch(0, 3)

		first := *o.next(run).Item
		equal(t, "the second claim", o.next(run).Item.Key, "bob 1")
		equal(t, "a third, while ann's first is in flight", o.next(run), Claim{})
		o.write(func(tx *Tx) { tx.EndItem(first, ItemEnding{Status: jobs.OK}) })
		equal(t, "the claim after it", o.next(run).Item.Key, "ann 2")
		equal(t, "ann's facts", read(o, func(r *Reader) Facts { return r.Facts("job", "ann 1") }), Facts{Item: 1, Contact: 2})
	})
}

func TestSearchFindsValuesInAnyCase(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		o.write(func(tx *Tx) {
			for key, company := range map[string]string{"a": "MÜLLER & Söhne", "b": "100% Juice", "c": `The "Q_" Hotel`} {
				it := item(key)
				it.Input.Fields = map[string]string{"company": company}
				tx.AddItem(it)
			}
		})

		for text, want := range map[string]string{"müller & SÖ": "a", "%": "b", `"q_"`: "c", "JUICE": "b", "company": "", "j_ice": ""} {
			found := ""
			for _, it := range read(o, func(r *Reader) []Item { return slices.Collect(r.Items(ItemQuery{Job: "job", Search: text})) }) {
				found += it.Key
			}
			equal(t, "found by "+text, found, want)
		}
	})
}

func TestAnyKeyIsStoredAndKnownAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		var long string // beyond what a PostgreSQL index holds, even compressed
		for range 400 {
			long += NewID()
		}
		for _, value := range []string{"who's ?", "$1", "Ünï 日本", "a\x00b", "c\xffd", long[:500], long, long + "x"} {
			key := jobs.Input{Key: []string{"id"}}.KeyOf(map[string]string{"id": value})
			add := func(tx *Tx) bool { return tx.AddItem(item(key)) }
			if !in(o, add) || in(o, add) || o.item(key).Seq == 0 {
				t.Errorf("the key %.20q", key)
			}
		}
	})
}

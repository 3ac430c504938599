package ledger

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// judged stores a draft of a run, and gives it a review.
func judged(tx *Tx, run Run, id string, status jobs.DraftStatus, review Review) Draft {
	d := Draft{Draft: draft(id, status)}
	d.Run = run.ID
	d.Item = id
	store(tx, d.Draft)
	tx.StartReview(d, Undecided)
	tx.ChangeReview(d, Review{Verdict: Undecided}, review)
	return d
}

func (o *owner) totals(since time.Time) []Totals {
	return read(o, func(r *Reader) []Totals { return r.Totals("job", since) })
}

func (o *owner) reasons() string {
	return fmt.Sprint(read(o, func(r *Reader) []Reason { return r.Reasons("job", time.Time{}, 2) }))
}

func TestStatsOutliveRetention(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		run := o.start()
		o.write(func(tx *Tx) {
			tx.SetVersion(run, "v1", true)
			tx.Charge(Charge{Job: "job", Run: run.ID, Input: 100, Output: 10, USD: 0.5})
			judged(tx, run, "a", jobs.DraftSent, Review{Verdict: Approved, Waited: time.Second})
			for id, note := range map[string]string{"b": "Too long.", "c": "too  long", "d": "Rude"} {
				judged(tx, run, id, jobs.DraftRejected, Review{Rejected, note, 3 * time.Second})
			}
			tx.End(run, Ending{Status: jobs.OK})
		})
		o.write(func(tx *Tx) { tx.Prune(tx.Now.Add(time.Hour)) })
		equal(t, "drafts left", len(read(o, func(r *Reader) []Draft { return r.Drafts(DraftQuery{}) })), 1)

		all := o.totals(time.Time{})
		equal(t, "versions", len(all), 1)
		equal(t, "approved", all[0].Approved, 1)
		equal(t, "rejected", all[0].Rejected, 3)
		equal(t, "waiting", all[0].Waiting, 0)
		equal(t, "items", all[0].Items, 1)
		equal(t, "dollars", *all[0].Usage.USD, 0.5)
		equal(t, "the sum of the waits", all[0].WaitedMillis, 10_000)

		reasons := read(o, func(r *Reader) []Reason { return r.Reasons("job", time.Time{}, 1) })
		equal(t, "reasons given", len(reasons), 1)
		equal(t, "drafts that were too long", reasons[0].Drafts, 2)
		equal(t, "versions since a later time", len(o.totals(time.Now().Add(time.Minute))), 0)
	})
}

func TestARejectionThatIsTakenBackLeavesNoCount(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		run := o.start()
		rejection := Review{Rejected, "Rude", time.Second}
		d := in(o, func(tx *Tx) Draft {
			tx.SetVersion(run, "v1", true)
			return judged(tx, run, "a", jobs.DraftRejected, rejection)
		})
		equal(t, "the reasons before", o.reasons(), "[{v1 Rude 1}]")

		o.write(func(tx *Tx) { tx.ChangeReview(d, tx.Review("a"), Review{Verdict: Undecided}) })
		equal(t, "the reasons after", o.reasons(), "[]")
		equal(t, "rejected", o.totals(time.Time{})[0].Rejected, 0)
		equal(t, "waiting", o.totals(time.Time{})[0].Waiting, 1)
	})
}

func TestARunKeepsTheLessonsOfItsStart(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		o := join(t, cfg)
		old := in(o, func(tx *Tx) jobs.Lesson { return tx.AddLesson("job", "old", "ana") })
		run := o.start()
		o.write(func(tx *Tx) {
			tx.RemoveLesson(old.ID)
			tx.AddLesson("job", "new", "ana")
		})

		then := read(o, func(r *Reader) []jobs.Lesson { return r.LessonsAsOf("job", *run.StartedAt) })
		now := read(o, func(r *Reader) []jobs.Lesson { return r.Lessons("job") })
		equal(t, "the run's lessons", fmt.Sprint(then), fmt.Sprint([]jobs.Lesson{old}))
		equal(t, "lessons now", len(now), 1)
		equal(t, "the lesson now", now[0].Text, "new")
	})
}

// firstFormatWork is a run with three drafts, and a sent draft whose run was pruned.
const firstFormatWork = `
	INSERT INTO runs (id, job, cause, status, started_at, ended_at, done, input_tokens) VALUES ('r', 'job', 'schedule', 'ok', 1700000000000000, 1700000009000000, 3, 500);
	INSERT INTO items (job, key, source, input, status, run) VALUES ('job', 'k', 'a.csv', '{"fields":{}}', 'done', 'r');
	INSERT INTO drafts (id, run, status, kind, job, item, channel, recipient, subject, message, data, in_reply_to, finding, reason, created_at, expires_at)
		SELECT column1, column2, column3, 'message', 'job', 'k', 'crm', '', '', '', '', '', '', '', 1700000005000000, 0
		FROM (VALUES ('a', 'r', 'sent'), ('b', 'r', 'rejected'), ('c', 'r', 'held'), ('d', 'gone', 'sent')) AS old;`

func TestWorkFromTheFirstFormatCountsAsOneVersion(t *testing.T) {
	onBoth(t, func(t *testing.T, cfg Config) {
		if cfg.URL != "" {
			execute(t, cfg.URL, postgresDialect.Replace(firstSchema(t))+firstFormatWork+"CREATE TABLE nightjar_format AS SELECT 1 AS version")
		} else {
			cfg.Home, _ = firstFormatHome(t)
			db := connect(filepath.Join(cfg.Home, "state.db"), "_journal_mode=WAL")
			_, err := db.Exec(firstFormatWork)
			check(t, err)
			check(t, db.Close())
		}

		o := join(t, cfg)
		all := o.totals(time.Time{})
		equal(t, "versions", len(all), 1)
		equal(t, "items", all[0].Items, 3)
		equal(t, "approved, without the one whose rejected peers are gone", all[0].Approved, 1)
		equal(t, "rejected", all[0].Rejected, 1)
		equal(t, "waiting", all[0].Waiting, 1)
		equal(t, "items to replay", len(read(o, func(r *Reader) []Answered { return r.AnsweredItems("job", Rejected, 5) })), 1)
	})
}

package ledger

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// used returns a home whose state.db has rows in every table, and what they read as.
func used(t *testing.T) (home string, content []any) {
	o := join(t, Config{Home: t.TempDir()})
	run := o.batch(3, 1)
	it := *o.next(run).Item
	o.write(func(tx *Tx) {
		tx.EndItem(it, ItemEnding{Status: jobs.OK, Result: []byte(`{"name":"Zoë"}`)})
		tx.QueueVersion("job", "1", "v2", Version{Input: Input{Fields: map[string]string{"text": "new"}}})
		tx.KeepEarlierInput(it)
		tx.AddSuppression(Suppression{Address: "example.com"})
		tx.AddNotice(Notice{Job: "job", Kind: NoticeSuppressed})
		tx.SetState("name", "value")
		tx.AddLesson("job", "Be brief.", "ana")
		tx.SetVersion(run, "v1", true)
		judged(tx, run, "d", jobs.DraftRejected, Review{Verdict: Rejected, Note: "Rude"})
		tx.AddStep(jobs.Step{Run: run.ID, At: tx.Now, Kind: "note", Text: "tab\t, line\n, slash \\N"})
		tx.AddRun(NewRun{Job: "job", Trigger: "schedule", Status: jobs.Skipped, Slot: true, ScheduledAt: time.Unix(60, 0)})
		tx.Charge(Charge{Job: "job", Run: run.ID, Day: "today", Input: 1, USD: 0.1 + 1e-17})
		tx.Reserve("hold", "job", run.ID, Cost{1, 2})
		tx.SetCursor("job", Cursor{Source: "a.csv", Mark: "stamp", Items: 3})
		tx.OpenAlert("job", "run", "exit 1")
		tx.Succeeded("job", "a NUL: \x00")
	})
	defer o.Close()
	return o.cfg.Home, read(o, everything)
}

func everything(r *Reader) []any {
	return []any{r.Jobs(), r.Runs(RunQuery{}), slices.Collect(r.Items(ItemQuery{})), r.Drafts(DraftQuery{}), r.Steps(StepQuery{}), r.Cursors("job"), r.SpendByJob()}
}

func TestACopyIsWholeAndGoesOn(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	home, before := used(t)
	tables, err := Copy(t.Context(), home, url)
	check(t, err)
	equal(t, "tables", fmt.Sprint(tables), "[{alerts 1 0} {batches 1 0} {channels 1 0} {cursors 1 0} {draft_events 1 0} {drafts 1 0} {earlier_inputs 1 0} "+
		"{holds 1 0} {items 3 0} {jobs 1 1} {lessons 1 0} {notices 1 0} {runs 2 0} {spend 1 0} {state 1 0} {stats 1 0} {stats_reasons 1 0} {steps 1 0} {suppressed 1 0} {versions 1 0}]")
	o := join(t, Config{Home: home, URL: url})
	if after := read(o, everything); !reflect.DeepEqual(before, after) {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
	equal(t, "the next run's number", o.run(o.start().ID).Seq, 3)
	equal(t, "owners to take over from", len(read(o, (*Reader).Dead)), 1)
}

func TestACopyThatDiffersIsNotKept(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	home, _ := used(t)
	join(t, Config{URL: url}).Close()
	execute(t, url, `CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.text = upper(NEW.text); RETURN NEW; END';
		CREATE TRIGGER spoil BEFORE INSERT ON steps FOR EACH ROW EXECUTE FUNCTION spoil()`)
	_, err := Copy(t.Context(), home, url)
	refuses(t, err, "table steps: the copy does not read back the same")
	equal(t, "jobs", len(read(join(t, Config{URL: url}), (*Reader).Jobs)), 0)
}

func TestACopyWaitsForNobody(t *testing.T) {
	t.Parallel()
	url := newDatabase(t)
	home, _ := used(t)
	for why, cfg := range map[string]Config{"a command is at work": {Home: home}, "stop every node": {URL: url}} {
		o := join(t, cfg)
		_, err := Copy(t.Context(), home, url)
		refuses(t, err, why)
		o.Close()
	}
}

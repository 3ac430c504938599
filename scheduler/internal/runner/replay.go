package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/replay"
)

// Replay is past items to put through a job.
type Replay struct {
	Job   *catalog.Job // the run's own, or one to try in its place
	Cases []replay.Case
	// Progress, if set, hears how many have ended. Its calls do not overlap.
	Progress func(ended, failed int)
}

// Replay has the cases answered again, side by side, and keeps only the cost. It returns
// those that were tried, in their order: a spent budget or a stop leaves the rest out.
func (r *Runner) Replay(ctx context.Context, run ledger.Run, plan Replay) []replay.Item {
	ctx, w, done := r.begin(ctx, run)
	defer done()

	hidden := conversation.AnswerPaths(w.set, plan.Job.Job)
	if w.job != nil {
		hidden = append(hidden, conversation.AnswerPaths(w.set, w.job.Job)...)
	}
	w.job = plan.Job

	err := w.recordVersion()
	var factory *conversation.Factory
	if err == nil {
		factory, err = w.newFactory(ctx, conversation.Setup{Dry: true, Hidden: hidden})
	}
	if err != nil {
		w.end(ctx, run, failed(err))
		return nil
	}

	_, release := w.share() // holds the count of outages
	defer release()
	replaying := &replaying{work: w, Replay: plan, factory: factory, items: make([]*replay.Item, len(plan.Cases))}
	var lanes sync.WaitGroup
	for range min(w.job.Input.Concurrency, len(plan.Cases)) {
		lanes.Go(func() { replaying.lane(ctx) })
	}
	lanes.Wait()
	factory.Close()

	items, e := replaying.outcome()
	w.end(ctx, run, e)
	return items
}

// replaying is a replay under way.
type replaying struct {
	*work
	Replay
	factory    *conversation.Factory
	lostScript sync.Once

	progress      sync.Mutex
	items         []*replay.Item // nil until it has ended
	next          int
	ended, failed int
	stop          *conversation.Stop // set once no other item could end otherwise
}

func (p *replaying) lane(ctx context.Context) {
	for {
		i, more := p.claim()
		if !more {
			return
		}
		outcome, usage := p.answer(ctx, p.Cases[i])
		p.countOutage(&outcome)
		p.finish(i, outcome, usage)
	}
}

func (p *replaying) claim() (index int, more bool) {
	p.progress.Lock()
	defer p.progress.Unlock()
	p.next++
	return p.next - 1, p.stop == nil && p.next <= len(p.Cases)
}

func (p *replaying) finish(index int, o conversation.Outcome, usage jobs.Usage) {
	o.Reason = p.set.Logs.Redact(o.Reason)
	item := replay.Compare(p.Cases[index], replay.Answer{Status: o.Status, Reason: o.Reason, Result: o.Result, Drafts: o.Drafts, Usage: usage})

	p.progress.Lock()
	defer p.progress.Unlock()
	if o.NotItsFault {
		if p.stop == nil {
			p.stop = &conversation.Stop{Status: o.Status, Reason: o.Reason}
		}
		return
	}

	p.items[index] = &item
	p.ended++
	if item.Status.Failure() && !item.Answered() {
		p.failed++
	}
	if p.Progress != nil {
		p.Progress(p.ended, p.failed)
	}
}

func (p *replaying) answer(ctx context.Context, c replay.Case) (conversation.Outcome, jobs.Usage) {
	task, skip, err := p.pastTask(ctx, c)
	if skip != "" {
		return conversation.Outcome{Status: jobs.Skipped, Reason: skip}, jobs.Usage{}
	}
	var talk *conversation.Conversation
	if err == nil {
		talk, err = p.factory.Open(task)
	}
	if err != nil {
		stop := conversation.StopOf(err)
		return conversation.Outcome{Status: stop.Status, Reason: stop.Reason, NotItsFault: true}, jobs.Usage{}
	}

	outcome := talk.Say(ctx, p.factory.Message(task))
	talk.Close()
	return outcome, talk.Usage()
}

// pastTask is a case as the job was given it when it was first answered. Nothing from
// a later time is in it, so nothing that could tell the model its old answer.
func (p *replaying) pastTask(ctx context.Context, c replay.Case) (conversation.Task, string, error) {
	task, err := ledger.Read(p.set.Ledger, func(r *ledger.Reader) conversation.Task {
		t := conversation.Task{Slot: c.At, Context: p.pastContext(r, c), LastOK: new(p.lastOKBefore(r, c))}
		if run, kept := r.Run(c.Run); kept && run.ScheduledAt != nil {
			t.Slot = *run.ScheduledAt
		}
		return t
	})
	if err != nil {
		return task, "", err
	}

	history := func(r *ledger.Reader) conversation.History { return conversation.HistoryBefore(r, c.Item, c.At) }
	return p.taskFor(ctx, task, c.Item, history)
}

func (p *replaying) lastOKBefore(r *ledger.Reader, c replay.Case) (at time.Time) {
	if run, found := r.LastOKBefore(p.job.Name, c.At); found {
		return *run.EndedAt
	}
	return at
}

// pastContext has what other jobs and the script had said by then. The script is not
// run again, since it could read the old answers.
func (p *replaying) pastContext(r *ledger.Reader, c replay.Case) string {
	var parts []string
	for _, name := range p.job.ContextFrom {
		if name == "self" || name == p.job.Name {
			continue
		}
		if run, found := r.LastOKBefore(name, c.At); found && !silent(run.Output) {
			parts = append(parts, conversation.Untrusted(conversation.LastOutputLabel(name), run.Output))
		}
	}
	if p.job.Script == "" {
		return strings.Join(parts, "\n\n")
	}

	output, found := r.ScriptOutput(c.Run)
	run, _ := r.Run(c.Run)
	if !found || run.StartedAt == nil || run.StartedAt.After(c.At) { // a later try at the item
		output = ""
		p.lostScript.Do(func() {
			p.set.Tell("warn", "some items are replayed without the script's output, since the run that did them has no record of it")
		})
	}
	if output != "" {
		parts = append(parts, conversation.Untrusted("script", output))
	}
	return strings.Join(parts, "\n\n")
}

// outcome returns the items that ended, and how the run ends.
func (p *replaying) outcome() ([]replay.Item, ending) {
	var items []replay.Item
	for _, item := range p.items {
		if item != nil {
			items = append(items, *item)
		}
	}

	e := ending{Ending: ledger.Ending{Status: jobs.OK}}
	broken := slices.IndexFunc(items, func(it replay.Item) bool { return it.Status.Failure() && !it.Answered() })
	switch {
	case p.stop != nil:
		e = failed(*p.stop)
	case broken >= 0:
		e.Status = jobs.Partial
		if p.failed == len(items) {
			e.Status = jobs.Failed
		}
		e.Reason = fmt.Sprintf("%s failed: %s", count(p.failed, "item"), items[broken].Reason)
	}
	e.Output = fmt.Sprintf("%d of %s replayed, %d changed.", len(items), count(len(p.Cases), "item"), replay.Sum(items).Changed)
	return items, e
}

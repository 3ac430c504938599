package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/intake"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

// minOutages is the fewest items in a row that must find the provider away before the rest wait.
const minOutages = 5

// attempt is one try at an item.
type attempt struct {
	conversation.Outcome
	item    ledger.Item
	history conversation.History
}

// doItem does one claimed item, and returns its lane's next claim.
func (w *work) doItem(ctx context.Context, it ledger.Item, promptContext string) (ledger.Claim, error) {
	w.fireForItem(ctx, hooks.TaskClaimed, it, journal.Fields{})
	a := w.attemptItem(ctx, it, promptContext)
	a.Reason = w.set.Logs.Redact(a.Reason)
	w.countOutage(&a.Outcome)

	var next ledger.Claim
	commit := func(tx *ledger.Tx) error {
		if err := w.commitAttempt(tx, a); err != nil {
			return err
		}
		next = w.executor.nextInLane(ctx, tx, w)
		return nil
	}
	err := w.set.Ledger.CommitRetrying(commit)
	if refusedByLedger(err) { // what this item made must not stop the others
		a.Outcome = conversation.Outcome{Status: jobs.Failed, Reason: "its result could not be recorded: " + err.Error()}
		err = w.set.Ledger.CommitRetrying(commit)
	}
	if err != nil {
		return ledger.Claim{}, err
	}

	if !a.NotItsFault {
		w.announceItem(context.WithoutCancel(ctx), a)
	}
	return next, nil
}

func (w *work) attemptItem(ctx context.Context, it ledger.Item, promptContext string) attempt {
	stopped := func(err error) attempt {
		stop := conversation.StopOf(err)
		return attempt{item: it, Outcome: conversation.Outcome{Status: stop.Status, Reason: stop.Reason, NotItsFault: true}}
	}

	withFolder, err := w.separateFolder(it)
	if err != nil {
		return stopped(err)
	}
	task, skip, err := w.task(ctx, withFolder, promptContext)
	if errors.Is(err, intake.ErrNoRecording) && ctx.Err() == nil {
		return attempt{item: it, Outcome: conversation.Outcome{Status: jobs.Failed, Reason: err.Error()}}
	}
	if err != nil {
		return stopped(err)
	}
	if skip != "" {
		return attempt{item: it, Outcome: conversation.Outcome{Status: jobs.Skipped, Reason: skip}}
	}

	factory, release, err := w.factory(ctx)
	if err != nil {
		return stopped(err)
	}
	defer release()
	return attempt{item: it, history: task.History, Outcome: converse(ctx, factory, task)}
}

// separateFolder keeps an item from taking the folder of another job's item with the same key.
func (w *work) separateFolder(it ledger.Item) (ledger.Item, error) {
	others := w.Catalog().SharingWorkdir(w.job)
	if len(others) == 0 || len(it.Result) > 0 {
		return it, nil
	}

	var separate ledger.Item
	err := w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		separate = tx.SeparateFolder(it, others)
		return nil
	})
	return separate, err
}

// task is an item as the hooks leave it, or why they set it aside.
func (w *work) task(ctx context.Context, it ledger.Item, promptContext string) (t conversation.Task, skip string, err error) {
	history := func(r *ledger.Reader) conversation.History { return conversation.ReadHistory(r, it) }
	return w.taskFor(ctx, conversation.Task{Slot: w.slot(), Context: promptContext}, it, history)
}

// taskFor completes a task with an item and its history.
func (w *work) taskFor(ctx context.Context, t conversation.Task, it ledger.Item, history func(*ledger.Reader) conversation.History) (_ conversation.Task, skip string, err error) {
	t.Item = &it
	t.Text = conversation.ItemText(it.Input)

	// The hooks see a podcast's episode as a voice note, which one of them may transcribe.
	kind, path := it.Input.Type, it.Input.Path
	if w.set.Hooks.Has(hooks.PreGatewayDispatch) {
		recording, err := w.intake().Recording(ctx, it.Input)
		if err != nil {
			return t, "", cmp.Or(context.Cause(ctx), err)
		}
		if recording != "" {
			defer os.Remove(recording)
			kind, path = input.Voice, recording
		}
	}

	verdict := w.fire(ctx, hooks.PreGatewayDispatch, func() journal.Fields {
		return journal.Fields{"task_id": it.Key, "type": kind, "path": path, "fields": it.Fields, "text": t.Text}
	})
	switch {
	case ctx.Err() != nil:
		return t, "", context.Cause(ctx)
	case verdict.Skip:
		return t, fmt.Sprintf("the hook %s skipped it: %s", verdict.By, cmp.Or(verdict.Message, "no reason given")), nil
	}

	t.History, err = ledger.Read(w.set.Ledger, history)
	if verdict.Text != nil {
		t.Text = *verdict.Text
		err = cmp.Or(err, w.rewriteHistory(ctx, &t))
	}
	return t, "", err
}

// rewriteHistory puts an item's earlier messages to the hook that rewrote the item,
// since what it hides from the model is in those too.
func (w *work) rewriteHistory(ctx context.Context, t *conversation.Task) error {
	rewrite := func(in ledger.Input) map[string]string {
		text := conversation.ItemText(in)
		verdict := w.fire(ctx, hooks.PreGatewayDispatch, func() journal.Fields {
			return journal.Fields{"task_id": t.Item.Key, "type": in.Type, "path": in.Path, "fields": in.Fields, "text": text}
		})
		switch {
		case verdict.Skip:
			return nil
		case verdict.Text != nil:
			text = *verdict.Text
		}
		return map[string]string{"text": text}
	}

	var earlier []map[string]string
	for _, values := range t.Item.Input.Earlier {
		earlier = append(earlier, rewrite(ledger.Input{Type: t.Item.Input.Type, Path: t.Item.Input.Path, Fields: values}))
	}
	t.Item.Input.Earlier = earlier
	for i, message := range t.History.Wrote {
		t.History.Wrote[i].Input = ledger.Input{Fields: rewrite(message.Input)}
	}
	return context.Cause(ctx)
}

// countOutage stops a batch whose provider is away, so that not every item waits for it in turn.
func (w *work) countOutage(o *conversation.Outcome) {
	state, release := w.share()
	defer release()
	if !o.Unavailable {
		state.outages.Store(0)
		return
	}

	inARow := state.outages.Add(1)
	if inARow >= int64(max(minOutages, 2*w.job.Input.Concurrency)) {
		o.NotItsFault = true
		o.Reason = fmt.Sprintf("%d items in a row found the provider away, so the rest wait: %s", inARow, o.Reason)
	}
}

// commitAttempt records an item's result, its drafts and its mark, all together.
func (w *work) commitAttempt(tx *ledger.Tx, a attempt) error {
	if a.NotItsFault {
		if !tx.ReleaseItem(a.item) {
			return ledger.ErrLost
		}
		w.executor.stop(tx, w.run, conversation.Stop{Status: a.Status, Reason: a.Reason})
		if a.NeedsPerson {
			tx.NeedsPerson(w.run.ID)
		}
		return nil
	}

	if !tx.EndItem(a.item, a.ending()) {
		return ledger.ErrLost
	}
	if a.Done() {
		box := outbox.New(w.set)
		if w.suppresses(a) {
			box.SuppressSender(tx, w.job.Job, a.item)
		}
		box.PostItem(tx, w.job.Job, outbox.Done{Item: a.item, Drafts: a.Drafts, Facts: a.history.Facts, Unsent: a.history.Unsent()})
	}
	w.intake().TakeLater(tx, a.item.Key)
	return nil
}

func (a attempt) ending() ledger.ItemEnding {
	e := ledger.ItemEnding{Status: a.Status, Reason: a.Reason, Result: a.Result, Verified: a.Verified, Held: a.Hold != "", Outage: a.Unavailable}
	if a.item.ForReminder() {
		e.Result = nil // a reminder is no new judgement of the item
	}
	return e
}

func (w *work) suppresses(a attempt) bool {
	if a.Result == nil || a.item.ForReminder() {
		return false
	}
	holds, _ := w.job.Suppresses(a.Result, a.item.Key, a.item.Fields) // submit_result has tried it
	return holds
}

func (w *work) announceItem(ctx context.Context, a attempt) {
	status := a.ending().ItemStatus()
	level := "info"
	switch status {
	case jobs.ItemDone:
		w.fireForItem(ctx, hooks.TaskCompleted, a.item, journal.Fields{"summary": a.Output})
	case jobs.ItemFailed:
		level = "warn"
		w.fireForItem(ctx, hooks.TaskBlocked, a.item, journal.Fields{"reason": a.Reason})
	}

	at := w.ref()
	at.Item = a.item.Key
	w.set.Event(level, "item_end", at, journal.Fields{"status": status, "reason": a.Reason, "source": a.item.Source, "drafts": len(a.Drafts)})
}

// fireForItem adds the fields that Hermes's task events have.
func (w *work) fireForItem(ctx context.Context, name string, it ledger.Item, f journal.Fields) {
	w.fire(ctx, name, func() journal.Fields {
		f["task_id"] = it.Key
		f["board"] = w.run.Job
		f["assignee"] = w.run.Job
		f["run_id"] = w.run.ID
		f["profile_name"] = "default"
		return f
	})
}

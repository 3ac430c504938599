package runner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// item does one claimed item. Its result, its drafts and its mark commit together,
// and then runs in the same transaction.
func (w *work) item(ctx context.Context, it ledger.Item, shared string, then func(*ledger.Tx)) error {
	at := services.Ref{Job: w.run.Job, Run: w.run.ID, Item: it.Key}
	task := func(f services.Fields) func() services.Fields {
		return func() services.Fields {
			f["task_id"], f["board"], f["assignee"], f["run_id"], f["profile_name"] = it.Key, w.run.Job, w.run.Job, w.run.ID, "default"
			return f
		}
	}
	w.fire(ctx, hooks.TaskClaimed, task(services.Fields{}))
	o := w.attempt(ctx, it, shared)
	o.Reason = w.set.Logs.Redact(o.Reason)
	if !o.Unavailable {
		w.outages.Store(0)
	} else if n := w.outages.Add(1); n >= int64(max(5, 2*w.job.Input.Concurrency)) {
		o.NotItsFault, o.Reason = true, fmt.Sprintf("%d items in a row found the provider away, so the rest wait: %s", n, o.Reason)
	}
	err := w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		switch {
		case o.NotItsFault && !tx.ReleaseItem(it):
			return ledger.ErrLost
		case o.NotItsFault && w.run.Shared && o.Status == jobs.Interrupted:
		case o.NotItsFault:
			tx.Stop(w.run.ID, o.Status, o.Reason)
			if o.NeedsPerson {
				tx.NeedsPerson(w.run.ID)
			}
		case !tx.EndItem(it, ledger.ItemEnding{Status: o.Status, Reason: o.Reason, Result: o.Result, Verified: o.Verified, Held: o.Hold != "", Outage: o.Unavailable, Watched: len(w.job.Input.Watch) > 0}):
			return ledger.ErrLost
		default:
			w.post(tx, at, o.Drafts)
		}
		then(tx)
		return nil
	})
	if err != nil || o.NotItsFault {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	level, status := "info", jobs.ItemSkipped
	if o.Done() {
		status = jobs.ItemDone
		w.fire(ctx, hooks.TaskCompleted, task(services.Fields{"summary": o.Output}))
	} else if o.Status != jobs.Skipped {
		level, status = "warn", jobs.ItemFailed
		w.fire(ctx, hooks.TaskBlocked, task(services.Fields{"reason": o.Reason}))
	}
	w.set.Event(level, "item_end", at, services.Fields{"status": status, "reason": o.Reason, "source": it.Source, "drafts": len(o.Drafts)})
	return nil
}

func (w *work) attempt(ctx context.Context, it ledger.Item, shared string) conversation.Outcome {
	stopped := func(err error) conversation.Outcome {
		stop := conversation.StopOf(err)
		return conversation.Outcome{Status: stop.Status, Reason: stop.Reason, NotItsFault: true}
	}
	task, skip, err := w.task(ctx, it, shared)
	if err != nil {
		return stopped(err)
	}
	if skip != "" {
		return conversation.Outcome{Status: jobs.Skipped, Reason: skip}
	}
	factory, release, err := w.factory(ctx)
	if err != nil {
		return stopped(err)
	}
	defer release()
	return converse(ctx, factory, task)
}

// task is an item as the hooks leave it, or why they set it aside.
func (w *work) task(ctx context.Context, it ledger.Item, shared string) (t conversation.Task, skip string, err error) {
	t = conversation.Task{Slot: w.slot(), Context: shared, Item: &it, Text: conversation.ItemText(it.Input)}
	verdict := w.fire(ctx, hooks.PreGatewayDispatch, func() services.Fields {
		return services.Fields{"task_id": it.Key, "type": it.Input.Type, "path": it.Input.Path, "fields": it.Fields, "text": t.Text}
	})
	switch {
	case ctx.Err() != nil:
		return t, "", context.Cause(ctx)
	case verdict.Skip:
		return t, fmt.Sprintf("the hook %s skipped it: %s", verdict.By, cmp.Or(verdict.Message, "no reason given")), nil
	case verdict.Text != nil:
		t.Text = *verdict.Text
	}
	if it.Attempt > 1 {
		t.Sent, err = ledger.Read(w.set.Ledger, func(r *ledger.Reader) []jobs.Draft {
			return r.Drafts(ledger.DraftQuery{Job: it.Job, Item: it.Key, Status: []jobs.DraftStatus{jobs.DraftApproved, jobs.DraftSending, jobs.DraftSent, jobs.DraftUnknown}})
		})
		t.Sent = t.Sent[max(0, len(t.Sent)-10):]
	}
	return t, "", err
}

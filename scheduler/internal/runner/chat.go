package runner

import (
	"context"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Chat is an attended conversation, stored as a run that overlaps nothing.
type Chat struct {
	*conversation.Conversation
	work *work
	ctx  context.Context // ends when the run is canceled
	done func()
	last ending // of the latest turn
}

// Chat opens the conversation of a run that this process has claimed.
func (r *Runner) Chat(ctx context.Context, run ledger.Run, job *catalog.Job, person *conversation.Person) (*Chat, error) {
	ctx, w, done := r.begin(ctx, run)
	w.job = job
	w.person = person
	w.announce(ctx)

	c, err := w.openChat(ctx)
	if err != nil {
		w.end(ctx, run, failed(err))
		done()
		return nil, err
	}
	return &Chat{Conversation: c, work: w, ctx: ctx, done: done, last: ending{Ending: ledger.Ending{Status: jobs.OK}}}, nil
}

func (w *work) openChat(ctx context.Context) (*conversation.Conversation, error) {
	factory, err := w.newFactory(ctx, conversation.Setup{Chat: true})
	if err != nil {
		return nil, err
	}
	c, err := factory.Open(conversation.Task{})
	if err != nil {
		factory.Close()
	}
	return c, err
}

// Say is one turn. Its drafts enter the outbox as soon as it has ended well.
func (c *Chat) Say(ctx context.Context, text string) (conversation.Outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopWatching := context.AfterFunc(c.ctx, func() { cancel(context.Cause(c.ctx)) })
	defer stopWatching()

	outcome := c.Conversation.Say(ctx, text)
	c.last = endingOf(outcome)
	return outcome, c.work.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		post(tx, c.work.set, c.work.ref(), outcome.Drafts)
		return nil
	})
}

// Done is closed when the run was canceled from outside.
func (c *Chat) Done() <-chan struct{} { return c.ctx.Done() }

// Close ends the run as its last turn ended.
func (c *Chat) Close() {
	c.Conversation.Close()
	c.Factory.Close()
	if cause := context.Cause(c.ctx); cause != nil {
		c.last = failed(cause)
	}
	c.work.end(c.ctx, c.work.run, c.last)
	c.done()
}

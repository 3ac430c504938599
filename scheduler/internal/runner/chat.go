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
	w     *work
	ctx   context.Context // ends when the run is canceled
	close func()
	last  ending
}

// Chat opens the conversation of a run that this process has claimed.
func (r *Runner) Chat(ctx context.Context, run ledger.Run, job *catalog.Job, person *conversation.Person) (*Chat, error) {
	ctx, w, done := r.begin(ctx, run)
	w.job, w.person = job, person
	w.announce(ctx)
	factory, err := w.prepare(ctx, conversation.Setup{Chat: true})
	if err == nil {
		var c *conversation.Conversation
		if c, err = factory.Open(conversation.Task{}); err == nil {
			return &Chat{Conversation: c, w: w, ctx: ctx, close: done, last: ending{Ending: ledger.Ending{Status: jobs.OK}}}, nil
		}
		factory.Close()
	}
	w.end(ctx, run, failed(err))
	done()
	return nil, err
}

// Say is one turn. Its drafts enter the outbox as soon as it has ended well.
func (c *Chat) Say(ctx context.Context, text string) (conversation.Outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.ctx, func() { cancel(context.Cause(c.ctx)) })()
	o := c.Conversation.Say(ctx, text)
	c.last = ending{Ending: ledger.Ending{Status: o.Status, Reason: o.Reason, Output: o.Output, Verified: o.Verified}}
	return o, c.w.set.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
		c.w.post(tx, c.w.at(), o.Drafts)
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
	c.w.end(c.ctx, c.w.run, c.last)
	c.close()
}

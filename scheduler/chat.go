package scheduler

import (
	"context"
	"errors"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/runner"
	"github.com/nightjar-cron/nightjar/verifier"
)

// ChatOptions describe an attended conversation.
type ChatOptions struct {
	Job    string // whose tools and policy apply; "" for the defaults, or the resumed run's
	Resume string // the id of a run to carry on from
	Person Person
	// Stream gets the reply's text as it arrives, and Show a line for each call,
	// denial and finding, from any goroutine. Either may be nil.
	Stream func(text string)
	Show   func(jobs.Step)
}

// Chat is an attended conversation, stored like a run. Use it from one goroutine.
type Chat struct {
	s     *Scheduler
	id    string
	inner *runner.Chat
	stop  func()
}

// Reply is how one turn of a Chat ended.
type Reply struct {
	Status jobs.RunStatus `json:"status"`
	Reason string         `json:"reason"`
	Text   string         `json:"text"`
	Drafts int            `json:"drafts"` // now in the outbox
}

// Chat opens a conversation, which lasts until Close or the end of ctx.
func (s *Scheduler) Chat(ctx context.Context, opts ChatOptions) (*Chat, error) {
	var steps []jobs.Step
	if opts.Resume != "" {
		earlier, transcript, err := s.resumable(opts.Resume)
		if err != nil {
			return nil, err
		}
		steps = transcript

		hadJob := earlier.Job != "chat" || s.catalog().Jobs["chat"] != nil
		if opts.Job == "" && hadJob {
			opts.Job = earlier.Job
		}
	}

	job, err := s.jobOrPlain(opts.Job)
	if err != nil {
		return nil, err
	}
	if job.NoAgent {
		return nil, errorf(ErrInvalid, "%s has no_agent, so there is nobody to talk to; use nightjar run %[1]s", job.Name)
	}
	if err := s.Models().Check(job.Model); err != nil {
		return nil, invalid(err)
	}
	run, err := s.startAside(job.Name, "chat")
	if err != nil {
		return nil, err
	}
	inner, err := s.runner.Chat(ctx, run, job, (*conversation.Person)(&opts.Person))
	if err != nil {
		return nil, err
	}
	inner.Stream = opts.Stream
	inner.Show = opts.Show
	inner.Resume(steps)
	return &Chat{s: s, id: run.ID, inner: inner, stop: s.watchCancels()}, nil
}

// resumable returns a run that is one conversation, and its transcript.
func (s *Scheduler) resumable(id string) (jobs.Run, []jobs.Step, error) {
	run, err := s.Runs().Get(id)
	if err != nil {
		return run, nil, err
	}
	steps, err := s.Runs().Steps(StepQuery{Run: run.ID})

	opensAnother := func(step jobs.Step) bool { return step.Kind == "user" && step.Item != steps[len(steps)-1].Item }
	if slices.ContainsFunc(steps, opensAnother) {
		return run, nil, errorf(ErrInvalid, "run %s is a batch of many conversations; resume a chat, or a run with one", run.ID)
	}
	return run, steps, err
}

// ID is the id of the chat's run.
func (c *Chat) ID() string { return c.id }

// Say is one turn. The end of ctx stops the turn, and the chat goes on.
func (c *Chat) Say(ctx context.Context, text string) (Reply, error) {
	o, err := c.inner.Say(ctx, text)
	return Reply{o.Status, o.Reason, o.Output, len(o.Drafts)}, errors.Join(err, c.s.flush(ctx))
}

// Undo takes back the last turn, and returns what was typed for it. What its calls
// did stays done.
func (c *Chat) Undo() (typed string, ok bool) { return c.inner.Undo() }

// History is what was typed and replied so far.
func (c *Chat) History() []jobs.Step { return c.inner.History() }

// SetVerifier turns reviews on or off from the next turn.
func (c *Chat) SetVerifier(on bool) { c.inner.Verifier().SetEnabled(on) }

// Verifier says whether reviews are on, and sums up this chat's.
func (c *Chat) Verifier() (on bool, verifiers []verifier.Summary) { return c.inner.Verifier().Status() }

// Done is closed when the chat's run was canceled.
func (c *Chat) Done() <-chan struct{} { return c.inner.Done() }

// Close ends the run as its last turn ended, and returns its record.
func (c *Chat) Close() (jobs.Run, error) {
	c.inner.Close()
	c.stop()
	return c.s.Runs().final(c.id)
}

package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/nightjar-cron/nightjar/scheduler/internal/trace"

	"github.com/nightjar-cron/nightjar/agent"
	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
	"github.com/nightjar-cron/nightjar/verifier"
)

// Conversation is one agent at work, with its sub-agents and reviewers.
type Conversation struct {
	*Factory
	// Stream, if set, gets the agent's text as it arrives, and Show each call and finding.
	Stream func(text string)
	Show   func(jobs.Step)

	task    Task
	at      services.Ref
	out     string // the only folder of the workdir that it may write, if not all of it
	box     *tools.Box
	gate    *approval.Gate
	session *verifier.Session
	main    *speaker
	opened  []opening // the user turns so far
	started bool
	sent    int // drafts and outward calls of the user turns that have ended
	repeats verifier.Repeats

	jsonMode      bool           // the result is asked for as JSON, with no tools
	sources       []trace.Source // what can ground a value
	figureSources []trace.Source // what a draft's figures can come from

	mu      sync.Mutex // reviewers run beside the agent
	replies int        // the verifier's turn number
	now     progress
}

// progress is what the current user turn has come to.
type progress struct {
	id, asked    string
	reply        string
	result       []byte
	accepted     bool // in the latest reply
	disputed     bool // a blocker came after the result, and no other result since
	askedForJSON bool
	askedToTrace bool
	corrections  int // of results that were written as JSON
	nudges       int
	checked      bool
	denied       []string
	outward      int // calls that may have sent something
	staged       []staged
	blockers     []verifier.Finding
	halt         error // what a sub-agent or a review met that must end the turn
}

// speaker is the agent, or one of its sub-agents.
type speaker struct {
	id       string
	sub      bool
	specs    []llm.Tool
	loop     agent.Loop
	requests int
	calls    []string
}

// Open starts a conversation, and empties its item's folder for this attempt.
func (k *Factory) Open(t Task) (*Conversation, error) {
	c := &Conversation{Factory: k, task: t, at: k.ref(""), sources: []trace.Source{{Text: t.Context}}}
	c.figureSources = k.givenSources(t)
	c.jsonMode = c.needsResult() && (!k.Set.LLM.CallsTools(k.Job.Model) || k.toolUse.skipTools())
	box := k.Job.Box(k.Set)
	if t.Item != nil {
		c.at.Item, c.out = t.Item.Key, k.Job.Path(filepath.Join("out", t.Item.ID))
		c.sources = append(c.sources, trace.Source{Text: t.Text})
		earlier, _ := decodeObject(t.Item.Result) // none, the first time
		for _, name := range k.Job.Result.Grounded {
			c.sources = append(c.sources, trace.Source{Text: strings.Join(leaves(earlier, strings.Split(name, ".")), "\n")})
		}
	}
	if k.Dry {
		// As deep as an item's folder, so that ../.. is the workdir all the same.
		c.out = k.Job.Path(filepath.Join("out", ".dry-"+ledger.NewID()))
		box.Read, box.Write, box.Unconfined = append(box.Read[:len(box.Read):len(box.Read)], box.Write...), nil, false
	} else if c.out != "" {
		if err := tools.ResetOut(k.Job.Workdir, c.out); err != nil {
			return nil, err
		}
	}
	box.Out = c.out
	c.box = tools.Open(box)
	c.main = c.newSpeaker(k.system, k.specs)
	c.main.loop.After = c.after
	c.gate, c.session = approval.New(c.policy()), verifier.New(c.reviewing())
	c.main.loop.Before = c.session.BeforeTurn
	return c, nil
}

func (c *Conversation) newSpeaker(system string, specs []llm.Tool) *speaker {
	s := &speaker{id: ledger.NewID(), specs: specs}
	s.loop = agent.Loop{
		Messages: []llm.Message{{Role: llm.RoleSystem, Content: system}},
		Model:    func(ctx context.Context, messages []llm.Message) (llm.Reply, error) { return c.ask(ctx, s, messages) },
		Call:     func(ctx context.Context, call llm.ToolCall) string { return c.call(ctx, s, call) },
		Added:    func(m llm.Message) { c.keep(s, m) },
	}
	return s
}

// Close ends the reviews and the sandbox.
func (c *Conversation) Close() {
	c.session.Close()
	c.box.Close()
	if c.Dry {
		_ = tools.ResetOut(c.Job.Workdir, c.out) // its name is hidden, and no run reads out/
		_ = os.Remove(filepath.Dir(c.out))       // only if empty
	}
}

// Verifier is the conversation's session with its reviewers.
func (c *Conversation) Verifier() *verifier.Session { return c.session }

// Say is one user turn: the agent works on text until it is done or stopped.
func (c *Conversation) Say(ctx context.Context, text string) Outcome {
	limits := c.Job.Limits
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Timeout,
		Stop{jobs.Timeout, fmt.Sprintf("not done after %s; raise limits.timeout or narrow the task", limits.Timeout)})
	defer cancel()
	c.update(func(p *progress) { *p = progress{id: ledger.NewID(), asked: text} })
	c.main.loop.Allowance = &agent.Allowance{Turns: limits.Turns, Tokens: limits.Tokens}

	message, verdict := c.admit(ctx, text)
	var outcome Outcome
	exit := "completed"
	switch {
	case ctx.Err() != nil:
		outcome = c.judge(context.Cause(ctx))
	case verdict.Block:
		c.open(hooks.Withheld, text)
		c.add(llm.Message{Role: llm.RoleAssistant, Content: verdict.Message})
		outcome, exit = Outcome{Status: jobs.Blocked, Output: verdict.Message,
			Reason: fmt.Sprintf("the hook %s blocked the prompt: %s", verdict.By, verdict.Message)}, "blocked_by_plugin_pre_llm_call"
	default:
		c.session.SetTask(text)
		// What the hooks added was given to the model, and so is all that a person types.
		given := strings.TrimPrefix(message, text)
		if c.Chat {
			given = message
		}
		c.figureSources = append(c.figureSources, trace.Source{Text: given})
		c.open(message, text)
		outcome = c.judge(c.main.loop.Run(ctx))
		c.answer(ctx, &outcome)
		c.prepareDelivery(&outcome)
	}
	if !outcome.Answered() {
		exit = string(outcome.Status)
	}
	c.Set.Event("info", "turn_end", c.at, services.Fields{"turn_exit_reason": exit, "status": outcome.Status})
	stopped := outcome.Status == jobs.Canceled || outcome.Status == jobs.Interrupted
	c.fire(context.WithoutCancel(ctx), c.main, hooks.OnSessionEnd, func() fields {
		return c.turnFields(fields{"completed": exit == "completed", "failed": !outcome.Answered() && !stopped, "interrupted": stopped, "turn_exit_reason": exit})
	})
	return outcome
}

// admit puts a user turn to the hooks, and returns it with what they add.
func (c *Conversation) admit(ctx context.Context, text string) (string, hooks.Outcome) {
	message := text
	if !c.started {
		c.started = true
		message = joined(message, c.fire(ctx, c.main, hooks.OnSessionStart, func() fields { return c.modelFields(fields{}) }).Context)
	}
	verdict := c.fire(ctx, c.main, hooks.PreLLMCall, func() fields {
		return c.turnFields(fields{"user_message": text, "conversation_history": wire(c.main.loop.Messages[1:]), "is_first_turn": len(c.opened) == 0, "sender_id": ""})
	})
	return joined(message, verdict.Context), verdict
}

// answer lets the hooks change and see the reply of a turn that has one.
func (c *Conversation) answer(ctx context.Context, o *Outcome) {
	if !o.Answered() {
		return
	}
	if text := c.fire(ctx, c.main, hooks.TransformLLMOutput, func() fields { return c.modelFields(fields{"response_text": o.Output}) }).Text; text != nil {
		o.Output = *text
	}
	c.fire(ctx, c.main, hooks.PostLLMCall, func() fields {
		return c.turnFields(fields{"user_message": c.now.asked, "assistant_response": o.Output, "conversation_history": wire(c.main.loop.Messages[1:])})
	})
}

func (c *Conversation) update(change func(*progress)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.now)
}

func (c *Conversation) state() progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *Conversation) turn() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replies + 1
}

func joined(text, more string) string {
	if more == "" {
		return text
	}
	return text + "\n\n" + more
}

// Stop is the cause of a context that ends work in a given way.
type Stop struct {
	Status jobs.RunStatus
	Reason string
}

func (s Stop) Error() string { return cmp.Or(s.Reason, string(s.Status)) }

// StopOf says how work ends that failed with err.
func StopOf(err error) Stop {
	if stop, ok := errors.AsType[Stop](err); ok {
		return stop
	}
	if errors.Is(err, context.Canceled) {
		return Stop{jobs.Canceled, "canceled"}
	}
	return Stop{jobs.Failed, err.Error()}
}

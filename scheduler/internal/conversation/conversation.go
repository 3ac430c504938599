package conversation

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nightjar-cron/nightjar/agent"
	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/trace"
	"github.com/nightjar-cron/nightjar/verifier"
)

// Conversation is one agent at work, with its sub-agents and verifiers.
type Conversation struct {
	*Factory
	// Stream, if set, gets the agent's text as it arrives, and Show each call and finding.
	Stream func(text string)
	Show   func(jobs.Step)

	task     Task
	at       journal.Ref
	out      string // the only folder of the workdir that it may write, if not all of it
	box      *tools.Box
	endWatch func() // tells undo that the item is done
	gate     *approval.Gate
	session  *verifier.Session
	main     *speaker
	openings []opening // of the user turns so far
	started  bool
	repeats  verifier.Repeats

	// These cover the user turns that have ended.
	outgoing int  // drafts and outward calls
	acted    bool // some call did more than read

	jsonMode      bool           // the result is asked for as JSON, with no tools
	answeredBy    string         // the model that gave the latest reply
	valueSources  []trace.Source // what can ground a value
	figureSources []trace.Source // what a draft's figures can come from

	mu      sync.Mutex // verifiers run beside the agent
	replies int        // the verifier's turn number
	current progress
	spent   spent
}

// progress is what the current user turn has come to.
type progress struct {
	id, asked string
	reply     string

	result       []byte
	accepted     bool // in the latest reply
	disputed     bool // a blocker came after the result, and no other result since
	askedForJSON bool
	askedToTrace bool
	corrections  int // of results that were written as JSON

	nudges   int
	checked  bool // the job's checks have passed
	denied   []denial
	acted    bool // some call did more than read
	outward  int  // calls that may have sent something
	staged   []staged
	blockers []verifier.Finding
	halt     error // what a sub-agent or a review met that must end the turn
}

// denial is a refused call whose work may be left undone.
type denial struct {
	text    string
	channel string // if that refused a recipient
}

// speaker is the agent, one of its sub-agents, or a verifier that calls a tool.
type speaker struct {
	id       string
	subAgent bool
	verifier bool
	tools    []tool
	loop     agent.Loop
	requests int
	calls    []string // the names of the tools that it called
}

// Open starts a conversation. An item's folder starts empty, and what it held comes
// back at Close unless KeepFiles was called.
func (f *Factory) Open(t Task) (*Conversation, error) {
	c := &Conversation{Factory: f, task: t, at: f.ref()}
	c.valueSources = f.givenValueSources(t)
	c.figureSources = f.givenFigureSources(t)
	c.jsonMode = c.needsResult() && (!f.Set.LLM.CallsTools(f.Job.Model) || f.toolUse.skipTools())

	box := f.Job.Box(f.Set)
	if t.Item != nil {
		c.at.Item = t.Item.Key
		c.out = f.Job.Path(filepath.Join("out", t.Item.ID))
	}
	if f.Dry {
		// As deep as an item's folder, so that ../.. is the workdir all the same.
		c.out = f.Job.Path(filepath.Join("out", ".dry-"+ledger.NewID()))
		box.Read = slices.Concat(box.Read, box.Write)
		box.Write = nil
		box.Unconfined = false
		box.Hidden = f.Hidden
	}
	box.Out = c.out
	c.box = tools.Open(box)
	c.endWatch = c.watchItem()
	if err := c.box.BeginOut(); err != nil {
		c.endWatch()
		c.box.Close()
		return nil, err
	}

	c.main = c.newSpeaker(f.systemPrompt(false), f.tools)
	c.gate = approval.New(c.policy())
	c.session = verifier.New(c.verifierConfig())
	c.main.loop.Before = c.session.BeforeTurn
	c.main.loop.After = c.afterReply
	return c, nil
}

func (c *Conversation) newSpeaker(system string, offered []tool) *speaker {
	s := &speaker{id: ledger.NewID(), tools: offered}
	s.loop = agent.Loop{
		Messages: []llm.Message{{Role: llm.RoleSystem, Content: system}},
		Model:    func(ctx context.Context, messages []llm.Message) (llm.Reply, error) { return c.ask(ctx, s, messages) },
		Call:     func(ctx context.Context, call llm.ToolCall) string { return c.call(ctx, s, call).text },
		Added:    func(m llm.Message) { c.recordMessage(s, m) },
	}
	return s
}

// KeepFiles makes what the conversation wrote its item's output, in place of the earlier.
func (c *Conversation) KeepFiles() error { return c.box.CommitOut() }

// Close ends the reviews and the sandbox.
func (c *Conversation) Close() {
	defer c.endWatch()
	c.session.Close()
	c.box.Close()

	if c.Dry {
		_ = tools.ResetOut(c.Job.Workdir, c.out) // its name is hidden, and no run reads out/
	} else if err := c.box.AbandonOut(); err != nil {
		c.Set.Say("warn", "warning", c.at, "the item's earlier files could not be put back: "+err.Error())
	}
}

// Verifier is the conversation's session with its verifiers.
func (c *Conversation) Verifier() *verifier.Session { return c.session }

// Say is one user turn: the agent works on text until it is done or stopped.
func (c *Conversation) Say(ctx context.Context, text string) Outcome {
	limits := c.Job.Limits
	timedOut := Stop{jobs.Timeout, fmt.Sprintf("not done after %s; raise limits.timeout or narrow the task", limits.Timeout)}
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Timeout, timedOut)
	defer cancel()
	c.update(func(p *progress) { *p = progress{id: ledger.NewID(), asked: text} })
	c.main.loop.Allowance = &agent.Allowance{Turns: limits.Turns, Tokens: limits.Tokens}

	message, verdict := c.askHooks(ctx, text)
	var outcome Outcome
	exit := "completed"
	switch {
	case ctx.Err() != nil:
		outcome = c.conclude(context.Cause(ctx))
	case verdict.Block:
		c.openTurn(hooks.Withheld, text)
		c.addMessage(c.main, llm.Message{Role: llm.RoleAssistant, Content: verdict.Message})
		outcome = Outcome{Status: jobs.Blocked, Output: verdict.Message, Reason: fmt.Sprintf("the hook %s blocked the prompt: %s", verdict.By, verdict.Message)}
		exit = "blocked_by_plugin_pre_llm_call"
	default:
		outcome = c.runTurn(ctx, text, message)
	}
	if !outcome.Answered() {
		exit = string(outcome.Status)
	}

	c.Set.Event("info", "turn_end", c.at, fields{"turn_exit_reason": exit, "status": outcome.Status})
	stopped := outcome.Status == jobs.Canceled || outcome.Status == jobs.Interrupted
	c.fire(context.WithoutCancel(ctx), c.main, hooks.OnSessionEnd, func() fields {
		return c.turnFields(fields{"completed": exit == "completed", "failed": !outcome.Answered() && !stopped, "interrupted": stopped, "turn_exit_reason": exit})
	})
	return outcome
}

// runTurn lets the agent work. message is text, with what the hooks added.
func (c *Conversation) runTurn(ctx context.Context, text, message string) Outcome {
	// What the hooks added was given to the model, and so is all that a person types.
	given := strings.TrimPrefix(message, text)
	if c.Chat {
		given = message
	}
	c.figureSources = append(c.figureSources, trace.Source{Text: given})
	c.session.SetTask(text + lessonsText(c.Lessons))
	c.openTurn(message, text)

	outcome := c.conclude(c.main.loop.Run(ctx))
	c.showHooksReply(ctx, &outcome)
	c.prepareDelivery(&outcome)
	return outcome
}

// askHooks puts a user turn to the hooks, and returns it with what they add.
func (c *Conversation) askHooks(ctx context.Context, text string) (string, hooks.Outcome) {
	message := text
	if !c.started {
		c.started = true
		start := c.fire(ctx, c.main, hooks.OnSessionStart, func() fields { return c.modelFields(fields{}) })
		message = joined(message, start.Context)
	}

	verdict := c.fire(ctx, c.main, hooks.PreLLMCall, func() fields {
		return c.turnFields(fields{"user_message": text, "conversation_history": wire(c.main.loop.Messages[1:]), "is_first_turn": len(c.openings) == 0, "sender_id": ""})
	})
	return joined(message, verdict.Context), verdict
}

// showHooksReply lets the hooks change and see the reply of a turn that has one.
func (c *Conversation) showHooksReply(ctx context.Context, o *Outcome) {
	if !o.Answered() {
		return
	}

	transformed := c.fire(ctx, c.main, hooks.TransformLLMOutput, func() fields { return c.modelFields(fields{"response_text": o.Output}) })
	if transformed.Text != nil {
		o.Output = *transformed.Text
	}
	c.fire(ctx, c.main, hooks.PostLLMCall, func() fields {
		return c.turnFields(fields{"user_message": c.state().asked, "assistant_response": o.Output, "conversation_history": wire(c.main.loop.Messages[1:])})
	})
}

func (c *Conversation) update(change func(*progress)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.current)
}

func (c *Conversation) state() progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// turn is the number of the reply that is under way.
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

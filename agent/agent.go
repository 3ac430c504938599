// Package agent is the loop of a model and its tools. It knows no guard: its
// caller supplies the model, runs each call and says when the work is done.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/agent/llm"
)

// ErrTokenLimit marks a conversation that used up its tokens.
var ErrTokenLimit = errors.New("limits.tokens")

const (
	// maxRepeats is how often the same calls may bring the same results.
	maxRepeats = 5
	// maxCutOffs is how often a reply's calls may be cut off by the length limit.
	maxCutOffs = 2
)

// Allowance is what a conversation and its sub-agents may use between them.
type Allowance struct {
	Turns  int
	Tokens int64

	mu     sync.Mutex
	turns  int
	tokens int64
}

// takeTurn counts one more turn, or says which limit has been reached.
func (a *Allowance) takeTurn() error {
	a.mu.Lock()
	defer a.mu.Unlock()

	switch {
	case a.tokens >= a.Tokens:
		return fmt.Errorf("the conversation used %d tokens of its %d; raise %w or narrow the task", a.tokens, a.Tokens, ErrTokenLimit)
	case a.turns >= a.Turns:
		return fmt.Errorf("the conversation was not done after %d turns; raise limits.turns or narrow the task", a.Turns)
	}
	a.turns++
	return nil
}

func (a *Allowance) spend(u llm.Usage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tokens += u.InputTokens + u.OutputTokens
}

// Turn is one reply of the model, with a result for each of its calls.
type Turn struct {
	Reply   llm.Message
	Results []string
}

// Next is what the caller wants to happen after a turn.
type Next struct {
	Done bool
	Say  string // a user message to go on with
}

// Loop is one conversation. Its messages grow with each Run.
type Loop struct {
	Messages  []llm.Message
	Allowance *Allowance
	// Before gives text to add to the next request, if any. It may be nil.
	Before func(context.Context) string
	Model  func(context.Context, []llm.Message) (llm.Reply, error)
	// Call runs a tool call. Its errors are results, for the model to read.
	Call  func(context.Context, llm.ToolCall) string
	After func(context.Context, Turn) (Next, error)
	// Added hears of each message that Run adds.
	Added func(llm.Message)
}

// Run goes on until After says that the work is done, or a limit is reached.
func (l *Loop) Run(ctx context.Context) error {
	repeated := repeats{}
	cutOffs := 0
	for {
		if l.Before != nil {
			l.say(l.Before(ctx))
		}
		reply, err := l.ask(ctx)
		if err != nil {
			return err
		}
		l.add(reply.Message)

		turn := l.runCalls(ctx, reply)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if reply.CutOff {
			cutOffs++
			if cutOffs > maxCutOffs || len(turn.Results) == 0 {
				return fmt.Errorf("the model's reply was cut off (%s); raise max_tokens or ask for less", reply.FinishReason)
			}
			continue
		}

		next, err := l.After(ctx, turn)
		if err != nil || next.Done {
			return err
		}
		if repeated.count(turn) >= maxRepeats {
			return repeatError(turn)
		}
		l.say(next.Say)
	}
}

// repeatError says why a conversation that goes in circles was stopped. Of the tool's
// result it quotes only an error, since the rest may be private.
func repeatError(turn Turn) error {
	what := fmt.Sprintf("the model repeated the same %s call %d times with no progress", turn.Reply.ToolCalls[0].Name, maxRepeats)
	if refusal := gjson.Get(turn.Results[0], "error").Str; refusal != "" {
		return fmt.Errorf("%s, and was told %.300q; check the prompt", what, refusal)
	}
	return fmt.Errorf("%s; check the prompt and that tool's result", what)
}

// runCalls gives every call a result, even one that does not run: servers refuse
// a conversation in which a call has none.
func (l *Loop) runCalls(ctx context.Context, reply llm.Reply) Turn {
	turn := Turn{Reply: reply.Message}
	for _, call := range reply.Message.ToolCalls {
		var result string
		switch {
		case ctx.Err() != nil:
			result = `{"error":"Not run: the turn was stopped."}`
		case reply.CutOff:
			result = `{"error":"Not run: the reply was cut off at the length limit. Make the call again, shorter."}`
		default:
			result = l.Call(ctx, call)
		}

		turn.Results = append(turn.Results, result)
		l.add(llm.Message{Role: llm.RoleTool, ToolCallID: call.ID, Content: result})
	}
	return turn
}

// ask gets the next reply, dropping old tool output while the model finds the
// conversation too long.
func (l *Loop) ask(ctx context.Context) (llm.Reply, error) {
	if err := l.Allowance.takeTurn(); err != nil {
		return llm.Reply{}, err
	}

	for {
		reply, err := l.Model(ctx, l.Messages)
		l.Allowance.spend(reply.Usage)

		// The caller must be able to tell that the time ran out in an outage.
		if ctx.Err() != nil && errors.Is(err, llm.ErrUnavailable) {
			return reply, fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
		if ctx.Err() != nil {
			return reply, context.Cause(ctx)
		}
		if !errors.Is(err, llm.ErrContextTooLong) || !shrink(l.Messages) {
			return reply, err
		}
	}
}

func (l *Loop) say(text string) {
	if text != "" {
		l.add(llm.Message{Role: llm.RoleUser, Content: text})
	}
}

func (l *Loop) add(m llm.Message) {
	l.Messages = append(l.Messages, m)
	if l.Added != nil {
		l.Added(m)
	}
}

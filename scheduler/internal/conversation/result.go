package conversation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nightjar-cron/nightjar/agent"
	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
)

// A result is handed in by calling submit_result. A model that does not call it may
// write the result as JSON instead. In "JSON mode" it is asked for just that: the
// request has the schema as its response format, and no tools.

// maxCorrections is how often a result that was written as JSON goes back to the model.
const maxCorrections = 3

func submitResultTool(schema json.RawMessage) tool {
	spec := llm.Tool{Name: catalog.SubmitResult, Description: "Hand in the result. Once accepted, it ends the task.", Parameters: schema}
	run := func(c *Conversation, _ context.Context, call invocation) (tools.Result, error) {
		return tools.Result{Text: `{"accepted":true}`}, c.submit(call.ToolCall)
	}
	return tool{spec: spec, run: run, handsIn: true, mainOnly: true}
}

// submit accepts a result that fits the schema and whose grounded values were seen.
func (c *Conversation) submit(call llm.ToolCall) error {
	// What is stored is what was validated: mended, and with any repeated key gone.
	result := c.Job.Result.Mend([]byte(call.Arguments))
	if err := c.Job.Result.Validate(result); err != nil {
		return c.resubmit(fmt.Errorf("the result does not fit the schema: %w", err))
	}
	values, _ := decodeObject(result) // it fits the schema, so it is an object

	if err := c.checkGrounded(values); err != nil {
		// A phone number that came as a JSON number has lost its leading zero, so
		// the wrong type may be the cause.
		if mistyped := c.Job.Result.Validate([]byte(call.Arguments)); mistyped != nil {
			err = fmt.Errorf("the result does not fit the schema: %w; %w", mistyped, err)
		}
		return err
	}
	if _, err := c.resultDrafts(result); err != nil {
		return err
	}
	if _, err := c.Job.Suppresses(result, c.at.Item, c.itemFields()); err != nil {
		return err
	}

	// The result stands from here on, so it is kept even if the model never mends its figures.
	untraced := c.untracedInResult(values)
	askToMend := len(untraced) > 0 && !c.state().askedToTrace && c.main.requests < c.Job.Limits.Turns
	c.update(func(p *progress) {
		p.result = result
		p.disputed = false
		p.accepted = !askToMend
		p.askedToTrace = p.askedToTrace || askToMend
	})
	if askToMend {
		return c.resubmit(fmt.Errorf("these figures in %s occur in nothing that you were given: %s; remove them, or copy them from your sources",
			strings.Join(c.Job.Result.Traced, ", "), strings.Join(untraced, "; ")))
	}
	return nil
}

func (c *Conversation) resubmit(problem error) error {
	return fmt.Errorf("%w; %s", problem, c.howToResubmit())
}

func (c *Conversation) howToResubmit() string {
	if c.jsonMode {
		return "reply with the whole result again"
	}
	return "call " + catalog.SubmitResult + " again"
}

func (c *Conversation) needsResult() bool { return c.Job.Result.Wanted() && !c.Chat }

// takeWrittenResult turns a reply that holds a result as JSON into the call that it
// stands for, so that it passes the same hooks, checks and reviews. Any other turn
// comes back unchanged.
func (c *Conversation) takeWrittenResult(ctx context.Context, t agent.Turn) (_ agent.Turn, written *callResult) {
	if !c.needsResult() || len(t.Reply.ToolCalls) > 0 {
		return t, nil
	}
	arguments := c.resultIn(t.Reply.Content)
	if arguments == "" {
		return t, nil
	}

	call := llm.ToolCall{ID: fmt.Sprintf("result%03d", c.main.requests), Name: catalog.SubmitResult, Arguments: arguments}
	result := c.call(ctx, c.main, call)
	if c.toolUse.seeWrittenResult(c.answeredBy) {
		c.reportUnusedTools()
	}

	t.Results = []string{result.text}
	t.Reply.ToolCalls = []llm.ToolCall{call}
	t.Reply.Content = ""
	return t, &result
}

// resultIn finds the result in a reply, where it may have a code fence or a sentence
// around it. In JSON mode a faulty one counts too, so that the model hears its faults.
func (c *Conversation) resultIn(reply string) string {
	objects, _ := objectsIn(reply)
	for i := len(objects) - 1; i >= 0; i-- {
		if c.Job.Result.Recognizes(objects[i]) {
			return string(objects[i])
		}
	}
	if c.jsonMode && len(objects) > 0 {
		return string(objects[len(objects)-1])
	}
	return ""
}

// objectsIn lists the outermost JSON objects in a text, and says what is wrong with the
// last one that is broken. An object inside a broken one is a part, and is not listed.
func objectsIn(text string) (objects []json.RawMessage, broken error) {
	const maxTries = 100 // each may read to the end of the text
	for range maxTries {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			break
		}
		text = text[start:]

		var object json.RawMessage
		err := json.NewDecoder(strings.NewReader(text)).Decode(&object)
		switch {
		case err == nil:
			objects = append(objects, object)
			text = text[len(object):]
		case strings.HasPrefix(strings.TrimSpace(text[1:]), `"`):
			broken = err
			text = afterBraces(text)
		default:
			text = text[1:] // a brace in a sentence
		}
	}
	return objects, broken
}

// afterBraces returns what follows the brace that closes the text's first one.
func afterBraces(text string) string {
	depth := 0
	for i, r := range text {
		switch r {
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 {
			return text[i+1:]
		}
	}
	return ""
}

// askForResult goes on with a conversation that has no result, though its model stopped.
func (c *Conversation) askForResult(reply string) (agent.Next, error) {
	_, broken := objectsIn(reply)
	if broken != nil && c.jsonMode {
		return c.correctResult(c.resubmit(fmt.Errorf("it is not valid JSON: %w", broken)).Error())
	}
	if c.state().askedForJSON {
		return agent.Next{}, errors.New("the model ended without a result: it did not call submit_result, and gave no JSON when asked for it; use a model that follows a schema")
	}
	c.update(func(p *progress) { p.askedForJSON = true })
	c.jsonMode = true
	return agent.Next{Say: "No result has been accepted yet. In place of a call of submit_result, reply now with only the result, as one JSON object."}, nil
}

// correctResult tells the model why its written result was not accepted.
func (c *Conversation) correctResult(refusal string) (agent.Next, error) {
	if c.state().corrections == maxCorrections {
		refusal = strings.TrimSuffix(refusal, "; "+c.howToResubmit()) // that part is for the model
		return agent.Next{}, fmt.Errorf("the model gave no acceptable result in %d tries; the last was refused because %s", maxCorrections+1, excerpt(refusal))
	}
	c.update(func(p *progress) { p.corrections++ })
	c.jsonMode = true
	return agent.Next{Say: "That result was not accepted: " + refusal + "."}, nil
}

// cannotUseTools reports whether a request with tools ended in a way that one in JSON mode may not.
func (c *Conversation) cannotUseTools(reply llm.Reply, err error) bool {
	if !c.needsResult() || c.jsonMode {
		return false
	}
	ranOn := err == nil && reply.CutOff && len(reply.Message.ToolCalls) == 0 && len(c.main.calls) == 0
	return ranOn || errors.Is(err, llm.ErrNoTools) || errors.Is(err, llm.ErrBadToolCall)
}

// toolUse is what a run has seen of its models' use of tools. A fallback may differ
// from the main model, so each has its own entry.
type toolUse struct {
	mu     sync.Mutex
	latest string          // the model that answered last
	calls  map[string]bool // false: it wrote a result as JSON, and has called no tool
}

// see notes a model's reply.
func (u *toolUse) see(model string, reply llm.Reply) {
	u.mu.Lock()
	defer u.mu.Unlock()

	u.latest = model
	if len(reply.Message.ToolCalls) > 0 {
		u.calls[model] = true
	}
}

// seeWrittenResult notes a result that came as JSON, and reports whether its model has called no tool.
func (u *toolUse) seeWrittenResult(model string) (never bool) {
	u.mu.Lock()
	defer u.mu.Unlock()

	calls := u.calls[model]
	u.calls[model] = calls
	return !calls
}

// skipTools reports whether the next conversation starts in JSON mode.
func (u *toolUse) skipTools() bool {
	u.mu.Lock()
	defer u.mu.Unlock()

	calls, known := u.calls[u.latest]
	return known && !calls
}

// reportUnusedTools gives the run its one finding that the job's tools went unused.
func (c *Conversation) reportUnusedTools() {
	names := slices.DeleteFunc(namesOf(c.tools), func(name string) bool { return name == catalog.SubmitResult })
	if len(names) == 0 || !c.firstTime("unused tools") {
		return
	}
	text := fmt.Sprintf("The model calls no tools, so this run went without %s. Check what the prompt needed them for, or use a model that calls tools.", strings.Join(names, ", "))
	c.found(ruleFinding("no_tool_calls", c.turn(), text, c.modelName()))
}

package conversation

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/jobs"
)

// detail is the data of a transcript's user, assistant and tool steps.
type detail struct {
	Opens     bool           `json:"opens,omitempty"` // a user turn
	Typed     string         `json:"typed,omitempty"` // what the person wrote, if the model got other text
	SubAgent  string         `json:"subagent,omitempty"`
	Reasoning string         `json:"reasoning,omitempty"`
	Calls     []llm.ToolCall `json:"calls,omitempty"`
	CallID    string         `json:"call_id,omitempty"`
}

// opening is where a user turn starts among the messages.
type opening struct {
	index int
	typed string
}

func (c *Conversation) openTurn(message, typed string) {
	c.openings = append(c.openings, opening{len(c.main.loop.Messages), typed})
	c.main.loop.Messages = append(c.main.loop.Messages, llm.Message{Role: llm.RoleUser, Content: message})
	d := detail{Opens: true}
	if typed != message {
		d.Typed = typed
	}
	c.record(c.at, llm.RoleUser, message, d)
}

func (c *Conversation) addMessage(s *speaker, m llm.Message) {
	s.loop.Messages = append(s.loop.Messages, m)
	c.recordMessage(s, m)
}

func (c *Conversation) recordMessage(s *speaker, m llm.Message) {
	d := detail{Reasoning: m.Reasoning, Calls: m.ToolCalls, CallID: m.ToolCallID}
	if s.subAgent {
		d.SubAgent = s.id
	}
	c.record(c.at, m.Role, m.Content, d)
}

// Undo takes back the last user turn with all that followed, and returns what was typed.
func (c *Conversation) Undo() (typed string, ok bool) {
	if len(c.openings) == 0 {
		return "", false
	}
	last := c.openings[len(c.openings)-1]
	c.openings = c.openings[:len(c.openings)-1]
	c.main.loop.Messages = c.main.loop.Messages[:last.index]
	c.record(c.at, "undo", "the last turn was taken back", nil)
	return last.typed, true
}

// Resume carries on from another run's transcript, and copies it into this one's.
func (c *Conversation) Resume(steps []jobs.Step) {
	var unanswered []llm.ToolCall
	// A run that was killed may end between a call and its result.
	answerOpenCalls := func() {
		for _, call := range unanswered {
			c.addMessage(c.main, llm.Message{Role: llm.RoleTool, ToolCallID: call.ID, Content: `{"error":"The conversation stopped before this call had a result."}`})
		}
		unanswered = nil
	}
	for _, step := range steps {
		var d detail
		_ = json.Unmarshal(step.Data, &d) // other kinds of step have other data, or none
		switch {
		case d.SubAgent != "":
		case step.Kind == "undo":
			answerOpenCalls()
			c.Undo()
		case step.Kind == llm.RoleUser && d.Opens:
			answerOpenCalls()
			c.openTurn(step.Text, cmp.Or(d.Typed, step.Text))
		case step.Kind == llm.RoleUser || step.Kind == llm.RoleAssistant:
			answerOpenCalls()
			c.addMessage(c.main, llm.Message{Role: step.Kind, Content: step.Text, Reasoning: d.Reasoning, ToolCalls: d.Calls})
			unanswered = d.Calls
		case step.Kind == llm.RoleTool && len(unanswered) > 0:
			c.addMessage(c.main, llm.Message{Role: step.Kind, Content: step.Text, ToolCallID: d.CallID})
			unanswered = unanswered[1:]
		}
	}
	answerOpenCalls()
}

// History is the conversation as the person saw it: what they typed, and the replies.
func (c *Conversation) History() (steps []jobs.Step) {
	typed := map[int]string{}
	for _, o := range c.openings {
		typed[o.index] = o.typed
	}
	for i, m := range c.main.loop.Messages {
		if text, opens := typed[i]; opens {
			steps = append(steps, jobs.Step{Kind: m.Role, Text: text})
		} else if m.Role == llm.RoleAssistant && m.Content != "" {
			steps = append(steps, jobs.Step{Kind: m.Role, Text: m.Content})
		}
	}
	return steps
}

// Written returns the start of each file that a dry run wrote, by its name in the run's folder.
func (c *Conversation) Written() map[string]string {
	files := map[string]string{}
	root, err := os.OpenRoot(c.out)
	if err != nil {
		return files
	}
	defer root.Close()
	out, _ := filepath.Rel(c.Job.Workdir, c.out) // it lies inside
	for _, path := range c.box.Changed() {
		name, _ := filepath.Rel(out, path)
		if f, err := root.Open(name); err == nil {
			text, _ := io.ReadAll(io.LimitReader(f, 64<<10)) // what could be read is still worth showing
			files[name] = string(text)
			f.Close()
		}
	}
	return files
}

package conversation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/verifier"
)

// maxStaged bounds the drafts of one turn.
const maxStaged = 100

// staged is a draft that a tool call made, and that waits for its turn to end well.
type staged struct {
	jobs.Draft
	turn int
}

func sendMessageTool(channels []string) tool {
	targets, _ := json.Marshal(channels) // only strings
	spec := llm.Tool{
		Name:        catalog.SendMessage,
		Description: "Draft a message. It is not sent now: a person may review it first.",
		Parameters: fmt.Appendf(nil, `{"type":"object","properties":{"target":{"type":"string","enum":%s},"message":{"type":"string"},`+
			`"to":{"type":"string"},"subject":{"type":"string"}},"required":["target","message"]}`, targets),
	}
	return tool{spec: spec, run: (*Conversation).stageMessage, handsIn: true}
}

func (c *Conversation) stageMessage(_ context.Context, call invocation) (tools.Result, error) {
	text := func(name string) string {
		value, _ := call.args[name].(string)
		return value
	}
	d := jobs.Draft{
		Kind:    jobs.KindMessage,
		Channel: text("target"),
		To:      strings.TrimSpace(text("to")),
		Subject: strings.TrimSpace(text("subject")),
		Message: text("message"),
	}
	if d.Channel == "" && len(c.Job.Send) == 1 {
		d.Channel = c.Job.Send[0]
	}

	switch {
	case !slices.Contains(c.Job.Send, d.Channel):
		return tools.Result{}, fmt.Errorf("target %q is not a channel of this job; use one of: %s", d.Channel, strings.Join(c.Job.Send, ", "))
	case strings.TrimSpace(d.Message) == "":
		return tools.Result{}, errors.New("message is empty; give the text to send")
	}

	// A malformed address is the model's slip. One that allow_to leaves out is a refusal.
	config := c.Set.Channels[d.Channel]
	unlimited := config
	unlimited.AllowTo = nil
	if err := unlimited.Allows(d.To); err != nil {
		return tools.Result{}, err
	}
	if err := config.Allows(d.To); err != nil {
		return tools.Result{}, recipientError{err, d.Channel}
	}

	// This draft shows that an earlier refusal of a recipient left no work undone.
	c.update(func(p *progress) {
		p.denied = slices.DeleteFunc(slices.Clone(p.denied), func(earlier denial) bool { return earlier.channel == d.Channel })
	})
	return c.stage(d)
}

func (c *Conversation) stage(d jobs.Draft) (tools.Result, error) {
	before := c.state().staged
	// A model that repeats itself means one message.
	repeated := slices.ContainsFunc(before, func(s staged) bool { return s.Digest() == d.Digest() })
	if !repeated && len(before) == maxStaged {
		return tools.Result{}, fmt.Errorf("there are %d drafts already, which is the most", maxStaged)
	}

	if !repeated {
		turn := c.turn()
		c.update(func(p *progress) { p.staged = append(p.staged, staged{d, turn}) })
	}
	c.record(c.at, "draft", d.Message, fields{"channel": d.Channel, "to": d.To, "subject": d.Subject, "data": d.Data})
	return tools.Result{Text: `{"status":"drafted","note":"Saved as a draft for the outbox. It has not been sent or carried out."}`}, nil
}

func (c *Conversation) itemFields() map[string]string {
	if c.task.Item == nil {
		return nil
	}
	return c.task.Item.Fields
}

// resultDrafts fills result.send.
func (c *Conversation) resultDrafts(result []byte) ([]outbox.Proposal, error) {
	var drafts []outbox.Proposal
	for i, entry := range c.Job.Result.Send {
		d, wanted, err := c.Job.Draft(i, result, c.at.Item, c.itemFields())
		if err != nil {
			return nil, err
		}
		if wanted {
			drafts = append(drafts, outbox.Proposal{Draft: d, Entry: i + 1, RemindAfter: entry.Remind.After})
		}
	}
	return drafts, nil
}

// stagedDrafts returns a turn's staged drafts. One that drew a blocker is held, unless
// a correction takes its place.
func stagedDrafts(p progress) []outbox.Proposal {
	var drafts []outbox.Proposal
	for i, s := range p.staged {
		d := outbox.Proposal{Draft: s.Draft}
		disputed := slices.IndexFunc(p.blockers, s.drew)
		if disputed >= 0 {
			blocker := p.blockers[disputed]
			corrects := func(later staged) bool {
				return later.turn > blocker.Turn && later.Channel == s.Channel && later.To == s.To
			}
			if slices.ContainsFunc(p.staged[i+1:], corrects) {
				continue
			}
			d.HoldBecause("it was drafted in a turn that drew a blocker")
			d.Finding = blocker.Finding
		}
		drafts = append(drafts, d)
	}
	return drafts
}

// drew reports whether a blocker is about this draft: it came for the same turn, or quotes it.
func (s staged) drew(f verifier.Finding) bool {
	return f.Turn == s.turn || f.Turn > s.turn && f.Evidence != "" && strings.Contains(folded(s.Message), folded(f.Evidence))
}

// drafts is what a turn that ended well puts into the outbox.
func (c *Conversation) drafts(p progress, o Outcome) ([]outbox.Proposal, error) {
	drafts := stagedDrafts(p)
	if p.result != nil {
		made, err := c.resultDrafts(p.result)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, made...)
	}

	for i := range drafts {
		d := &drafts[i]
		if o.Hold != "" {
			d.HoldReason = o.Hold
		}
		if o.Status == jobs.Flagged {
			d.Finding = o.Reason
		}
		c.joinThread(d)
		if reason := c.task.History.leakReason(d.To); reason != "" {
			d.HoldBecause(reason)
		}
	}
	c.markUntraced(drafts, p.result)
	return drafts, nil
}

// joinThread makes a draft to whoever wrote a mail the answer to that mail.
func (c *Conversation) joinThread(d *outbox.Proposal) {
	it := c.task.Item
	if it == nil || it.Input.Type != input.Mail || !answers(d.To, it.Fields) {
		return
	}
	d.InReplyTo = it.Fields["message_id"]
	d.References = outbox.MessageIDs(it.Fields["references"] + it.Fields["message_id"])
}

// answers reports whether a draft goes to whoever wrote a mail.
func answers(to string, mail map[string]string) bool {
	if _, address, named := strings.Cut(to, "<"); named {
		to = strings.TrimRight(address, "> ")
	}
	return to != "" && occurs(to, mail["from"]+" "+mail["reply_to"])
}

// prepareDelivery traces the figures in an output that is going to be delivered.
func (c *Conversation) prepareDelivery(o *Outcome) {
	if !o.Done() || len(c.Job.Deliver) == 0 || c.Job.Batch() {
		return
	}
	delivery := []outbox.Proposal{{Draft: jobs.Draft{Message: o.Output}, HoldReason: o.Hold}}
	c.markUntraced(delivery, o.Result)
	o.Delivery = delivery[0]
}

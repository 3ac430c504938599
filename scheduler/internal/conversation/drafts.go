package conversation

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/verifier"
)

// maxStaged bounds the drafts of one turn.
const maxStaged = 100

// staged is a draft that is not in the outbox yet.
type staged struct {
	jobs.Draft
	turn int
}

func (c *Conversation) stageMessage(args fields) (string, error) {
	text := func(name string) string {
		value, _ := args[name].(string)
		return value
	}
	d := jobs.Draft{Kind: jobs.KindMessage, Channel: text("target"), To: strings.TrimSpace(text("to")), Subject: strings.TrimSpace(text("subject")), Message: text("message")}
	if d.Channel == "" && len(c.Job.Send) == 1 {
		d.Channel = c.Job.Send[0]
	}
	switch {
	case !slices.Contains(c.Job.Send, d.Channel):
		return "", fmt.Errorf("target %q is not a channel of this job; use one of: %s", d.Channel, strings.Join(c.Job.Send, ", "))
	case strings.TrimSpace(d.Message) == "":
		return "", errors.New("message is empty; give the text to send")
	}
	if err := c.Set.Channels[d.Channel].Allows(d.To); err != nil {
		return "", err
	}
	return c.stage(d)
}

func (c *Conversation) stage(d jobs.Draft) (_ string, err error) {
	turn := c.turn()
	c.update(func(p *progress) {
		switch again := slices.IndexFunc(p.staged, func(s staged) bool {
			return s.Channel == d.Channel && s.To == d.To && s.Subject == d.Subject && s.Message == d.Message && bytes.Equal(s.Data, d.Data)
		}); {
		case again >= 0: // a model that repeats itself means one message
		case len(p.staged) == maxStaged:
			err = fmt.Errorf("there are %d drafts already, which is the most", maxStaged)
		default:
			p.staged = append(p.staged, staged{d, turn})
		}
	})
	if err != nil {
		return "", err
	}
	c.record(c.at, "draft", d.Message, fields{"channel": d.Channel, "to": d.To, "subject": d.Subject, "data": d.Data})
	return `{"status":"drafted","note":"Saved as a draft for the outbox. It has not been sent or carried out."}`, nil
}

func (c *Conversation) resultDrafts(result []byte) ([]jobs.Draft, error) {
	var fields map[string]string
	if c.task.Item != nil {
		fields = c.task.Item.Fields
	}
	return c.Job.Drafts(result, c.at.Item, fields)
}

// drafts is what a turn that ended well puts into the outbox.
func (c *Conversation) drafts(p progress, o Outcome) (drafts []jobs.Draft, err error) {
	for i, s := range p.staged {
		disputed := slices.IndexFunc(p.blockers, s.drew)
		if disputed < 0 {
			drafts = append(drafts, s.Draft)
			continue
		}
		// A correction takes the place of what it corrects.
		if !slices.ContainsFunc(p.staged[i+1:], func(later staged) bool {
			return later.turn > p.blockers[disputed].Turn && later.Channel == s.Channel && later.To == s.To
		}) {
			s.Reason, s.Finding = "it was drafted in a turn that drew a blocker", p.blockers[disputed].Finding
			drafts = append(drafts, s.Draft)
		}
	}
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
			d.Reason = o.Hold
		}
		if o.Status == jobs.Flagged {
			d.Finding = o.Reason
		}
		if it := c.task.Item; it != nil && it.Input.Type == input.Mail && answers(d.To, it.Fields) {
			d.InReplyTo = it.Fields["message_id"]
		}
	}
	c.markUntraced(drafts, p.result)
	return drafts, nil
}

// prepareDelivery traces the figures in an output that is going to be delivered.
func (c *Conversation) prepareDelivery(o *Outcome) {
	if !o.Done() || len(c.Job.Deliver) == 0 || c.Job.Batch() {
		return
	}
	delivery := []jobs.Draft{{Message: o.Output, Reason: o.Hold}}
	c.markUntraced(delivery, o.Result)
	o.Delivery = delivery[0]
}

// drew reports whether a blocker is about this draft: it came for the same turn, or quotes it.
func (s staged) drew(f verifier.Finding) bool {
	return f.Turn == s.turn || f.Turn > s.turn && f.Evidence != "" && strings.Contains(folded(s.Message), folded(f.Evidence))
}

// answers reports whether a draft goes to whoever wrote a mail.
func answers(to string, mail map[string]string) bool {
	if _, address, named := strings.Cut(to, "<"); named {
		to = strings.TrimRight(address, "> ")
	}
	return to != "" && occurs(to, mail["from"]+" "+mail["reply_to"])
}

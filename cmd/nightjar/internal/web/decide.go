package web

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// shownDraft names a draft as its caller saw it.
type shownDraft struct {
	ID     string  `json:"id"`
	Digest *string `json:"digest"` // nil takes the draft as it is now
}

// decisionBody is the body of any decision. Each action takes only some of its fields.
type decisionBody struct {
	Digest *string      `json:"digest"` // for the draft of the path
	Drafts []shownDraft `json:"drafts"` // if the path names none
	Reason string       `json:"reason"`

	At       time.Time `json:"at"`
	Delay    string    `json:"delay"`
	Redraft  bool      `json:"redraft"`
	Remember bool      `json:"remember"`
}

// outbox records decisions under the caller's name.
func (c *call) outbox() scheduler.Outbox {
	return c.s.Outbox().As(c.caller.name)
}

// unchanged returns a draft, unless it has changed since it was shown. The scheduler
// compares once more as it commits.
func (c *call) unchanged(shown shownDraft) (jobs.Draft, error) {
	d, err := c.ownDraft(shown.ID)
	if err == nil && shown.Digest != nil && *shown.Digest != d.Digest() {
		err = refuse(http.StatusConflict, "draft %s has changed since it was shown; look at it again", d.ID)
	}
	return d, err
}

func (c *call) edit() error {
	var body struct {
		Digest, To, Subject, Message *string
		Data                         json.RawMessage
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	shown, err := c.unchanged(shownDraft{ID: c.r.PathValue("id"), Digest: body.Digest})
	if err != nil {
		return err
	}

	content := shown
	setIfGiven(&content.To, body.To)
	setIfGiven(&content.Subject, body.Subject)
	setIfGiven(&content.Message, body.Message)
	if body.Data != nil {
		content.Data = body.Data
	}

	edited, err := c.outbox().Edit(shown, content)
	if err != nil {
		return err
	}
	return c.answerWithDraft(edited)
}

func setIfGiven[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// deciding returns the handler that takes an action on the draft of the path, or else
// on those of the body: on all of them, or on none.
func deciding(action string) func(*call) error {
	return func(c *call) error {
		var body decisionBody
		if err := c.decode(&body); err != nil {
			return err
		}
		if body.Remember && c.caller.role != operator {
			return refuse(http.StatusForbidden, "only the operator can add a lesson; reject it without remember")
		}
		decision, err := body.decision(action)
		if err != nil {
			return err
		}
		decision.Drafts, err = c.draftsToDecide(body)
		if err != nil {
			return err
		}

		decided, err := c.outbox().Decide(c.r.Context(), decision)
		if err != nil {
			return err
		}
		if c.r.PathValue("id") != "" {
			return c.answerWithDraft(decided[0])
		}
		return c.ok(withDigests(decided), nil)
	}
}

func (body decisionBody) decision(action string) (scheduler.Decision, error) {
	decision := scheduler.Decision{Action: action, Note: body.Reason, At: body.At, Redraft: body.Redraft, Remember: body.Remember}
	if body.Delay == "" {
		return decision, nil
	}

	delay, err := strict.Duration(body.Delay)
	if err != nil {
		return decision, refuse(http.StatusBadRequest, "delay %q is not understood; give a duration such as 10s", body.Delay)
	}
	if earliest := time.Now().Add(delay); earliest.After(decision.At) {
		decision.At = earliest
	}
	return decision, nil
}

func (c *call) draftsToDecide(body decisionBody) ([]jobs.Draft, error) {
	named := body.Drafts
	id := c.r.PathValue("id")
	switch {
	case id != "" && named != nil:
		return nil, refuse(http.StatusBadRequest, "the path names the draft; leave drafts out of the body")
	case id != "":
		named = []shownDraft{{ID: id, Digest: body.Digest}}
	case len(named) == 0 || len(named) > maxLimit || body.Digest != nil:
		const repair = `send from 1 to %d, as {"drafts": [{"id": ID, "digest": DIGEST}]}`
		return nil, refuse(http.StatusBadRequest, "%d drafts were named; "+repair, len(named), maxLimit)
	}

	drafts := make([]jobs.Draft, len(named))
	for i, shown := range named {
		d, err := c.unchanged(shown)
		if err != nil {
			return nil, err
		}
		drafts[i] = d
	}
	return drafts, nil
}

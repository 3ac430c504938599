package web

import (
	"errors"
	"net/http"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

const draftStatuses = "held approved sending sent failed unknown rejected expired"

// draft is the record with its digest and, when expanded, what it came from.
type draft struct {
	jobs.Draft
	Digest    string         `json:"digest"`
	Source    *jobs.Item     `json:"source,omitempty"`     // as it stood when the draft was written
	SourceNow *jobs.Item     `json:"source_now,omitempty"` // if that differs
	Replaced  *replacedDraft `json:"replaced,omitempty"`
	Findings  []finding      `json:"findings,omitempty"`
}

type replacedDraft struct {
	jobs.DraftContent
	Reason string `json:"reason"`
}

// draftQuery reads the parameters that pick drafts, and confines them to the caller's jobs.
func (c *call) draftQuery() scheduler.DraftQuery {
	q := scheduler.DraftQuery{
		Job:     c.query.Get("job"),
		Jobs:    c.caller.jobs,
		Channel: c.query.Get("channel"),
		Run:     c.runID(),
		Status:  choices[jobs.DraftStatus](c, "status", draftStatuses),
		All:     c.flag("all"),
	}
	if err := c.checkJob(q.Job); q.Job != "" && err != nil {
		c.paramErr = err
	}
	return q
}

func (c *call) drafts() error {
	q := c.draftQuery()
	q.After = c.query.Get("after")
	q.IDs = c.words("id")
	q.All = q.All || len(q.IDs) > 0
	if len(q.IDs) > maxLimit {
		return refuse(http.StatusBadRequest, "%d ids were given; give %d at most", len(q.IDs), maxLimit)
	}
	expand := c.flag("expand")

	return page(c, func(d draft) string { return d.ID }, func(limit int) ([]draft, error) {
		q.Limit = limit
		records, err := c.s.Outbox().List(q)
		if err != nil || !expand {
			return withDigests(records), err
		}
		return c.expand(records)
	})
}

func withDigests(records []jobs.Draft) []draft {
	drafts := make([]draft, len(records))
	for i, record := range records {
		drafts[i] = draft{Draft: record, Digest: record.Digest()}
	}
	return drafts
}

func (c *call) expand(records []jobs.Draft) ([]draft, error) {
	origins, err := c.s.Outbox().Origins(records)
	if err != nil {
		return nil, err
	}

	drafts := withDigests(records)
	for i, origin := range origins {
		d := &drafts[i]
		d.Source = origin.Item
		d.SourceNow = origin.ItemNow
		d.Findings = findingsOf(origin.Findings)
		if old := origin.Replaced; old != nil {
			d.Replaced = &replacedDraft{DraftContent: contentOf(*old), Reason: old.Reason}
		}
	}
	return drafts, nil
}

func contentOf(d jobs.Draft) jobs.DraftContent {
	return jobs.DraftContent{To: d.To, Subject: d.Subject, Message: d.Message, Data: d.Data}
}

func (c *call) answerWithDraft(record jobs.Draft) error {
	drafts, err := c.expand([]jobs.Draft{record})
	if err != nil {
		return err
	}
	return c.ok(drafts[0], nil)
}

func (c *call) draft() error {
	record, err := c.ownDraft(c.r.PathValue("id"))
	if err != nil {
		return err
	}
	return c.answerWithDraft(record)
}

// ownDraft returns a draft of one of the caller's jobs. Any other is as if it did not exist.
func (c *call) ownDraft(id string) (jobs.Draft, error) {
	d, err := c.s.Outbox().Get(id)
	isHidden := err == nil && !c.caller.sees(d.Job)
	if c.caller.role == reviewer && (isHidden || errors.Is(err, scheduler.ErrNotFound)) {
		return jobs.Draft{}, refuse(http.StatusNotFound, "there is no draft %q among those that %s reviews", id, c.caller.name)
	}
	return d, err
}

type card struct {
	Key    string  `json:"key"`
	Drafts []draft `json:"drafts"`
}

func (c *call) cards() error {
	q := c.draftQuery()
	q.After = c.query.Get("after")
	q.Limit = c.limit()
	if c.paramErr != nil {
		return c.paramErr
	}
	found, err := c.s.Outbox().Cards(q, c.query.Get("search"))
	if err != nil {
		return err
	}

	var records []jobs.Draft
	for _, each := range found.Cards {
		records = append(records, each.Drafts...)
	}
	drafts, err := c.expand(records)
	if err != nil {
		return err
	}
	cards := []card{}
	for _, each := range found.Cards {
		cards = append(cards, card{Key: each.Key, Drafts: drafts[:len(each.Drafts)]})
		drafts = drafts[len(each.Drafts):]
	}

	if found.Next != "" {
		c.linkToNext(found.Next)
	}
	return c.ok(map[string]any{"cards": cards, "total": found.Total, "drafts": found.Drafts, "held": found.Held}, nil)
}

// draftSummary is what a decision on many drafts must know, and say, of each.
type draftSummary struct {
	ID       string   `json:"id"`
	Digest   string   `json:"digest"`
	Channel  string   `json:"channel"`
	To       string   `json:"to"`
	Reason   string   `json:"reason"`
	Finding  string   `json:"finding,omitempty"`
	Untraced []string `json:"untraced"`
}

func (c *call) heldOnCards() error {
	q := c.draftQuery()
	if c.paramErr != nil {
		return c.paramErr
	}
	held, err := c.s.Outbox().HeldOnCards(q, c.query.Get("search"))

	summaries := make([]draftSummary, len(held))
	for i, d := range held {
		summaries[i] = draftSummary{ID: d.ID, Digest: d.Digest(), Channel: d.Channel, To: d.To, Reason: d.Reason, Finding: d.Finding, Untraced: d.Untraced}
	}
	return c.ok(summaries, err)
}

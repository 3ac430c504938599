package web

import (
	"net/http"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

const itemStatuses = "pending done failed skipped"

type itemKey struct {
	Key string `json:"key"`
}

// ofOwnJob wraps the handler of a route whose path names a job, which must be the caller's.
func ofOwnJob(serve func(*call) error) func(*call) error {
	return func(c *call) error {
		if err := c.checkJob(c.r.PathValue("name")); err != nil {
			return err
		}
		return serve(c)
	}
}

func (c *call) items() error {
	q := scheduler.ItemQuery{
		Job:    c.r.PathValue("name"),
		Run:    c.runID(),
		Status: choices[jobs.ItemStatus](c, "status", itemStatuses),
		Search: c.query.Get("search"),
		After:  c.query.Get("after"),
	}
	return page(c, func(item jobs.Item) string { return item.Key }, func(limit int) ([]jobs.Item, error) {
		q.Limit = limit
		var items []jobs.Item
		for item, err := range c.s.Items().List(q) {
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	})
}

// contactHistory answers with what an item's contact wrote, and the drafts for them.
func (c *call) contactHistory() error {
	item, err := c.s.Items().Get(c.r.PathValue("name"), c.query.Get("key"))
	if err != nil {
		return err
	}
	messages, err := c.s.Items().Messages(item)
	if err != nil {
		return err
	}

	q := scheduler.DraftQuery{Job: item.Job, Contact: item.Contact, All: true, Limit: maxLimit}
	if item.Contact == "" {
		q.Item = item.Key
	}
	drafts, err := c.s.Outbox().List(q)
	return c.ok(map[string]any{"messages": orEmpty(messages), "drafts": withDigests(drafts)}, err)
}

func (c *call) retryItems() error {
	var body itemKey
	if err := c.decode(&body); err != nil {
		return err
	}
	return c.changedItems(c.s.Items().Retry(c.r.PathValue("name"), body.Key))
}

func (c *call) skipItem() error {
	var body itemKey
	if err := c.decode(&body); err != nil {
		return err
	}
	if jobs.NormalKey(body.Key) == "" { // which would skip them all
		return errNoItemNamed()
	}
	return c.changedItems(c.s.Items().Skip(c.r.Context(), c.r.PathValue("name"), body.Key))
}

func (c *call) redoItem() error {
	var body struct {
		Key  string `json:"key"`
		Note string `json:"note"`
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	if jobs.NormalKey(body.Key) == "" {
		return errNoItemNamed()
	}
	return c.ok(c.s.Items().Redo(c.r.PathValue("name"), body.Key, body.Note))
}

func errNoItemNamed() error {
	return refuse(http.StatusBadRequest, `no item was named; send {"key": KEY}`)
}

func (c *call) changedItems(n int, err error) error {
	return c.ok(map[string]int{"changed": n}, err)
}

package web

import (
	"net/http"
	"strconv"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

const runStatuses = "queued running ok skipped blocked flagged partial failed timeout over_budget interrupted canceled"

func (c *call) runs() error {
	q := scheduler.RunQuery{
		Job:    c.query.Get("job"),
		Status: choices[jobs.RunStatus](c, "status", runStatuses),
		Since:  c.since(),
		Before: c.query.Get("after"),
	}
	return page(c, func(r jobs.Run) string { return r.ID }, func(limit int) ([]jobs.Run, error) {
		q.Limit = limit
		return c.s.Runs().List(q)
	})
}

func (c *call) run() error {
	return c.ok(c.s.Runs().Get(c.r.PathValue("id")))
}

func (c *call) openRuns() error {
	runs, err := c.s.Runs().Open(c.query.Get("job"))
	return c.ok(orEmpty(runs), err)
}

// runID reads the parameter run, which may be the start of an id, and returns the whole id.
func (c *call) runID() string {
	if c.query.Get("run") == "" {
		return ""
	}
	run, err := c.s.Runs().Get(c.query.Get("run"))
	if err != nil {
		c.paramErr = err
	}
	return run.ID
}

func (c *call) cancel() error {
	run, err := c.s.Runs().Cancel(c.r.PathValue("id"))
	if err == nil {
		run, err = c.s.Runs().Get(run.ID)
	}
	return c.json(http.StatusAccepted, run, err)
}

func (c *call) steps() error {
	run, err := c.s.Runs().Get(c.r.PathValue("id"))
	if err != nil {
		return err
	}
	q := scheduler.StepQuery{Run: run.ID, Item: c.query.Get("item"), After: c.seq()}
	return page(c, func(s jobs.Step) string { return strconv.FormatInt(s.Seq, 10) }, func(limit int) ([]jobs.Step, error) {
		q.Limit = limit
		return c.s.Runs().Steps(q)
	})
}

package web

import (
	"net/http"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler"
)

func (c *call) stats() error {
	since := c.since()
	if c.paramErr != nil {
		return c.paramErr
	}
	versions, err := c.s.Jobs().Stats(c.r.PathValue("name"), since)
	return c.ok(orEmpty(versions), err)
}

func (c *call) lessons() error {
	lessons, err := c.s.Lessons().List(c.r.PathValue("name"))
	return c.ok(orEmpty(lessons), err)
}

func (c *call) addLesson() error {
	var body struct {
		Text string `json:"text"`
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	return c.ok(c.s.Lessons().As(c.caller.name).Add(c.r.PathValue("name"), body.Text))
}

func (c *call) removeLesson() error {
	return c.ok(c.s.Lessons().Remove(c.r.PathValue("name"), c.r.PathValue("id")))
}

// replay takes no job file: one could grant itself any file or host, which no other route can.
func (c *call) replay() error {
	var opts scheduler.ReplayOptions
	if err := c.decode(&opts); err != nil {
		return err
	}

	// The job's own limits bound the wait. A closed connection fails the write too.
	control := http.NewResponseController(c.w)
	_ = control.SetWriteDeadline(time.Time{})
	result, err := c.s.Runs().Replay(c.r.Context(), c.r.PathValue("name"), opts)
	_ = control.SetWriteDeadline(time.Now().Add(requestTimeout))
	return c.ok(result, err)
}

package web

import (
	"cmp"
	"slices"
	"time"
)

func dayAgo() time.Time { return time.Now().Add(-24 * time.Hour) }

func (c *call) report() error {
	since := cmp.Or(c.since(), dayAgo())
	format := choices[string](c, "format", "json text markdown")
	if c.paramErr != nil {
		return c.paramErr
	}
	report, err := c.s.Report(since)
	switch {
	case err == nil && slices.Contains(format, "text"):
		return c.text("text/plain", report.Text(true))
	case err == nil && slices.Contains(format, "markdown"):
		return c.text("text/markdown", report.Markdown(true))
	}
	return c.ok(report, err)
}

func (c *call) night() error {
	since := cmp.Or(c.since(), dayAgo())
	if c.paramErr != nil {
		return c.paramErr
	}
	return c.ok(c.s.Night(since))
}

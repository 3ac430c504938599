package web

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
	"github.com/nightjar-cron/nightjar/verifier"
)

const severities = "none note caution blocker"

// finding is a line of a finding log, with its place in the transcript.
type finding struct {
	Seq  int64     `json:"seq"`
	At   time.Time `json:"ts"`
	Job  string    `json:"job"`
	Run  string    `json:"run"`
	Item string    `json:"item"`
	verifier.Finding
}

func findingOf(step jobs.Step) finding {
	var f finding
	_ = json.Unmarshal(step.Data, &f) // we wrote it
	f.Seq = step.Seq
	f.At = step.At
	f.Run = step.Run
	f.Item = step.Item
	return f
}

func findingsOf(steps []jobs.Step) []finding {
	var found []finding
	for _, step := range steps {
		found = append(found, findingOf(step))
	}
	return found
}

func (c *call) findings() error {
	q := scheduler.FindingQuery{
		Job:      c.query.Get("job"),
		Run:      c.runID(),
		Verifier: c.query.Get("verifier"),
		Severity: choices[string](c, "severity", severities),
		All:      c.flag("all"),
		Since:    c.since(),
		Before:   c.seq(),
	}
	return page(c, func(f finding) string { return strconv.FormatInt(f.Seq, 10) }, func(limit int) ([]finding, error) {
		q.Limit = limit
		steps, err := c.s.Runs().Findings(q)
		return findingsOf(steps), err
	})
}

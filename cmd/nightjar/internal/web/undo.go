package web

import "github.com/nightjar-cron/nightjar/scheduler"

// maxDiffFiles bounds the list for a run that unpacked a whole tree.
const maxDiffFiles = 1000

func (c *call) diff() error {
	query := scheduler.DiffQuery{Run: c.r.PathValue("id")}
	if path := c.query.Get("path"); path != "" {
		query.Paths = []string{path}
	}
	diff, err := c.s.Runs().Diff(query)
	if err == nil && len(diff.Files) == 1 && query.Paths != nil {
		query.Patches = true
		diff, err = c.s.Runs().Diff(query)
	}

	total := len(diff.Files)
	diff.Files = diff.Files[:min(total, maxDiffFiles)]
	return c.ok(struct {
		scheduler.Diff
		Total int `json:"total"`
	}{diff, total}, err)
}

func (c *call) undo() error {
	request := scheduler.UndoRequest{Run: c.r.PathValue("id")}
	if err := c.decode(&request); err != nil {
		return err
	}
	return c.ok(c.s.Runs().Undo(request))
}

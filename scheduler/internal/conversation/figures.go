package conversation

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/table"
	"github.com/nightjar-cron/nightjar/scheduler/internal/trace"
)

// givenSources is what a task's figures may come from before any tool is called.
// Earlier results, unsent drafts and the run's own time are left out: a figure that
// the model made up last night must not vouch for itself tonight.
func (f *Factory) givenSources(t Task) []trace.Source {
	texts := []string{t.Text, f.Job.Prompt, f.skills, withoutBlock(t.Context, LastOutputLabel(f.Job.Name))}
	for _, d := range t.Sent {
		if d.Status != jobs.DraftApproved {
			texts = append(texts, d.Texts()...)
		}
	}
	// The operator wrote these, and they may name an item's fields that a hook hid from the model.
	texts = append(texts, f.Job.Result.FixedTexts()...)
	if t.Item != nil {
		texts = append(texts, t.Item.Key, ItemText(t.Item.Input))
	}

	var sources []trace.Source
	for _, text := range texts {
		sources = append(sources, trace.Source{Text: text})
	}
	return sources
}

// holdsEarlierResults reports whether a path is one that the job's results are written to.
func (c *Conversation) holdsEarlierResults(path string) bool {
	path = c.Job.Path(path)
	results := c.Job.Path(c.Job.Result.Table)
	inTable := c.Job.Result.Table != "" && (filepath.Base(path) == filepath.Base(results) || filepath.Base(path) == filepath.Base(table.Beside(results)))
	return inTable || c.Job.Batch() && process.Within(path, c.Job.Path("out"))
}

// untracedInResult lists the figures with no source in the texts that result.traced names.
func (c *Conversation) untracedInResult(values map[string]any) []string {
	var texts []string
	for _, name := range c.Job.Result.Traced {
		texts = append(texts, leaves(values, strings.Split(name, "."))...)
	}
	return trace.NewIndex(c.figureSources).Untraced(texts...)
}

// markUntraced fills in each draft's Untraced, and holds those that carry such a
// figure from a text in result.traced.
func (c *Conversation) markUntraced(drafts []jobs.Draft, result []byte) {
	if len(drafts) == 0 {
		return
	}
	values, _ := decodeObject(result) // there may be no result
	strict := c.untracedInResult(values)
	// A rating is the model's own judgement, so no source could have it.
	sources := append(slices.Clip(c.figureSources), trace.Source{Text: strings.Join(c.Job.Result.Ratings(values), " and ")})
	index := trace.NewIndex(sources)

	for i := range drafts {
		d := &drafts[i]
		d.Untraced = index.Untraced(d.Texts()...)

		var holding []string
		for _, figure := range trace.NewIndex(nil).Untraced(d.Texts()...) {
			if slices.Contains(strict, figure) || slices.Contains(d.Untraced, figure) && containsAny(figure, strict) {
				holding = append(holding, figure)
			}
		}
		for _, figure := range holding {
			if !slices.Contains(d.Untraced, figure) {
				d.Untraced = append(d.Untraced, figure)
			}
		}
		if len(holding) > 0 && d.Reason == "" {
			d.Reason = fmt.Sprintf("no source was found for %s", strings.Join(holding, "; "))
		}
	}
}

// containsAny finds a figure to which a template added a unit, as in "{{discount}}%".
func containsAny(figure string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(figure, part) })
}

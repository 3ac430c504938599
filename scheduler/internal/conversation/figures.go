package conversation

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/jobs/table"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/scheduler/internal/trace"
)

// givenFigureSources is what a task's figures may come from before any tool is called.
// Earlier results, unsent drafts and the run's own time are left out: a figure that
// the model made up last night must not vouch for itself tonight.
func (f *Factory) givenFigureSources(t Task) []trace.Source {
	texts := []string{t.Text, f.Job.Prompt, f.skills, lessonsText(f.Lessons), withoutBlock(t.Context, LastOutputLabel(f.Job.Name))}
	texts = append(texts, f.instructions(t)...)
	for _, d := range t.History.sent() {
		texts = append(texts, d.Texts()...)
	}
	for _, message := range t.History.Wrote {
		texts = append(texts, inputText(message.Input))
	}

	// The operator wrote these, and they may name an item's fields that a hook hid from the model.
	texts = append(texts, f.Job.Result.FixedTexts()...)
	if t.Item != nil {
		texts = append(texts, t.Item.Key, inputText(t.Item.Input))
	}
	return sourcesOf(texts)
}

func sourcesOf(texts []string) []trace.Source {
	var sources []trace.Source
	for _, text := range texts {
		sources = append(sources, trace.Source{Text: text})
	}
	return sources
}

// withoutEarlierResults is a tool's data, less what it read from the job's own results.
func (c *Conversation) withoutEarlierResults(tool string, args fields, r callResult) string {
	if path, ok := args["path"].(string); ok && c.holdsEarlierResults(path) {
		return ""
	}
	traits := tools.TraitsOf(tool)
	if command, ok := traits.Command(args); ok && slices.ContainsFunc(strings.Fields(command), c.holdsEarlierResults) {
		return ""
	}

	data := r.data
	if traits.OnlySearches(args) {
		for _, match := range gjson.Get(r.text, "matches").Array() {
			if c.holdsEarlierResults(match.Get("path").Str) {
				data = strings.Replace(data, strings.TrimSpace(match.Get("content").Str), "", 1)
			}
		}
	}
	return data
}

// holdsEarlierResults reports whether a path is one that the job's results are written to.
func (c *Conversation) holdsEarlierResults(path string) bool {
	path = c.Job.Path(path)
	results := c.Job.Path(c.Job.Result.Table)
	inTable := c.Job.Result.Table != "" && table.Owns(filepath.Base(results), filepath.Base(path))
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
func (c *Conversation) markUntraced(drafts []outbox.Proposal, result []byte) {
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
		if len(holding) > 0 {
			d.HoldBecause("no source was found for " + strings.Join(holding, "; "))
		}
	}
}

// containsAny finds a figure to which a template added a unit, as in "{{discount}}%".
func containsAny(figure string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(figure, part) })
}

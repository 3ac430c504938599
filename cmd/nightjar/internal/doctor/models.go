package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/jobs"
)

func (e *exam) models(ctx context.Context) []Result {
	var checks []check
	for _, name := range e.modelNames() {
		checks = append(checks, func(ctx context.Context) []Result { return e.model(ctx, name) })
	}
	if len(checks) == 0 {
		return []Result{passed("model", "", "none is set, and no job needs one")}
	}
	return together(ctx, checks...)
}

// modelNames lists every model that a night could ask.
func (e *exam) modelNames() []string {
	standard := e.cfg.Models.Model.Default
	names := map[string]bool{standard: true, e.cfg.Approvals.Model: true}
	for _, f := range e.cfg.Models.Fallbacks {
		name := cmp.Or(f.Model, e.withoutProvider(standard))
		if _, listed := e.cfg.Models.Providers[f.Provider]; listed {
			name = f.Provider + "/" + name
		}
		names[name] = true
	}
	delete(names, "")

	// A job with no model at all adds the empty name, whose check says so.
	for _, job := range e.jobs {
		if job.Job.NoAgent {
			continue
		}
		names[cmp.Or(job.Job.Model, standard)] = true
		if job.Verifier.Enabled && job.Verifier.Model != "" {
			names[job.Verifier.Model] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (e *exam) withoutProvider(model string) string {
	provider, name, _ := strings.Cut(model, "/")
	if _, ok := e.cfg.Models.Providers[provider]; ok {
		return name
	}
	return model
}

// model asks one model for a tool call. If it makes none, the jobs that need one are named.
func (e *exam) model(ctx context.Context, name string) []Result {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()

	err := e.Models().Probe(ctx, name)
	repair := "check base_url, and that the server is running"
	switch {
	case errors.Is(err, llm.ErrNoTools), errors.Is(err, llm.ErrBadToolCall):
		answers := passed("model", name, "answers, but called no tool")
		return append([]Result{answers}, e.jobsWithoutTools(name, err)...)
	case err == nil && e.Models().Scripted(name):
		return []Result{passed("model", name, "is the scripted stand-in, and its script loads")}
	case err == nil:
		return []Result{passed("model", name, "answers")}
	case ctx.Err() != nil:
		err = fmt.Errorf("no answer in %s", checkTimeout)
	case errors.Is(err, llm.ErrBadKey):
		repair = "put a valid key in .env"
	}
	return []Result{Fault("model", name, Fail, err.Error(), repair)}
}

// jobsWithoutTools judges the jobs of a model that calls no tools, for the given cause.
func (e *exam) jobsWithoutTools(model string, cause error) (results []Result) {
	certain := errors.Is(cause, llm.ErrNoTools)
	verb := "may not be able to call"
	if certain {
		verb = "cannot call"
	}
	why, _, _ := strings.Cut(cause.Error(), "; ")

	for _, info := range e.jobs {
		job := info.Job
		if job.NoAgent || cmp.Or(job.Model, e.cfg.Models.Model.Default) != model {
			continue
		}
		names, vital := neededTools(job)
		if len(names) == 0 {
			continue
		}

		status := Warn
		if certain && vital {
			status = Fail
		}
		results = append(results, Result{
			Check:   "tools",
			Subject: info.Name,
			Status:  status,
			Detail:  fmt.Sprintf("its model %s %s %s (%s)", model, verb, strings.Join(names, ", "), why),
			Repair:  "use a model and server that call tools, or have " + job.File + " do without: tools: [] and no send or hold",
		})
	}
	return results
}

// neededTools lists a job's tools but submit_result, since a result can also be
// asked for as JSON. They are vital if the job names them and has no other way to do its work.
func neededTools(job *jobs.Job) (names []string, vital bool) {
	const defaultTools = 5 // tools.Names begins with them
	byDefault := slices.Equal(slices.Sorted(slices.Values(job.Tools)), slices.Sorted(slices.Values(tools.Names()[:defaultTools])))

	if !byDefault || !job.Result.Wanted() {
		names = slices.DeleteFunc(slices.Clone(job.Tools), func(name string) bool { return name == "submit_result" })
	}
	vital = len(names) > 0 && !byDefault && !job.Result.Wanted()

	drafting := slices.Clone(job.Hold)
	if len(job.Send) > 0 {
		drafting = append(drafting, "send_message")
	}
	names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, drafting))))
	return names, vital || len(drafting) > 0
}

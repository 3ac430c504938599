// Package conversation is one conversation of a job: it joins the agent's loop to
// the hooks, the gate, the sandbox and the verifier, and judges how it ended.
package conversation

import (
	"context"
	"fmt"
	"sync"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/scheduler/internal/budget"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
	"github.com/nightjar-cron/nightjar/verifier"
)

// Person is whoever attends a run. Any field may be nil.
type Person struct {
	Ask      func(context.Context, approval.Request) approval.Choice
	Remember func(entry string) error
}

// Setup says whose conversations a Factory is for.
type Setup struct {
	Set      *services.Set
	Job      *catalog.Job
	Run      string
	State    ledger.JobState
	Workdirs []string // of the other jobs
	Person   *Person  // nil at night
	Chat     bool     // a turn need not hand in a result or pass the checks
	Dry      bool     // nothing is written, called outside, or kept in the ledger
}

// Factory is what the conversations of one run share. Its system prompt and tool list
// are the same for each of them, so that a provider's prompt cache hits.
type Factory struct {
	Setup
	system  string
	skills  string // their instructions
	toolUse toolUse
	warned  sync.Map // the kinds of warning that the run has a finding for
	specs   []llm.Tool
	tools   map[string]tool
	meter   budget.Meter
	review  verifier.Settings
	briefs  *verifier.Run
	closers []func()
	always  []string // what the person allowed for good; an attended run has one conversation at a time
}

// Prepare gets a run's tools ready. It starts only the MCP servers that the job names.
func Prepare(ctx context.Context, s Setup) (_ *Factory, err error) {
	k := &Factory{Setup: s, review: s.Job.ReviewUnder(s.State), meter: budget.Meter{
		Ledger: s.Set.Ledger, Job: s.Job.Name, Run: s.Run, Caps: s.Job.Budget, Day: s.Set.DailyCap, Zone: s.Set.Zone,
	}}
	defer func() {
		if err != nil {
			k.Close()
		}
	}()
	if err := s.Set.LLM.Check(s.Job.Model); err != nil {
		return nil, err
	}
	if k.skills, err = k.readSkills(); err != nil {
		return nil, err
	}
	k.system = k.systemPrompt(false)
	k.toolUse.calls = map[string]bool{}
	if err := k.gatherTools(ctx); err != nil {
		return nil, err
	}
	return k, k.guardBriefs()
}

func (k *Factory) guardBriefs() (err error) {
	place := verifier.Place{Home: k.Set.Home, Workdir: k.Job.Workdir, Job: k.Job.Name, Workdirs: k.Workdirs}
	switch {
	case k.Dry:
	case k.Job.Sandbox.Mode == "off":
		place.Writable = []string{"/"}
	case k.Job.Batch() && !k.Chat:
		place.Writable = append(k.Job.Policy(k.Set).Writable, k.Job.Path("out"))
	default:
		place.Writable = append(k.Job.Policy(k.Set).Writable, k.Job.Workdir)
	}
	if k.briefs, err = verifier.Begin(place); err != nil {
		return fmt.Errorf("cannot guard the verifier's briefs: %w", err)
	}
	if k.review.Enabled || k.review.PhaseGate {
		for _, f := range append(k.briefs.Findings, k.briefs.Roster.Findings()...) {
			k.find(k.ref(""), f)
		}
	}
	return nil
}

// Close ends the run's MCP connections, and reports briefs that its agent wrote.
func (k *Factory) Close() {
	for _, done := range k.closers {
		done()
	}
	if k.briefs == nil {
		return
	}
	findings, err := k.briefs.End()
	if err != nil {
		k.Set.Say("warn", "warning", k.ref(""), err.Error())
	}
	for _, f := range findings {
		k.find(k.ref(""), f)
	}
}

func (k *Factory) ref(item string) services.Ref {
	return services.Ref{Job: k.Job.Name, Run: k.Run, Item: item}
}

func (k *Factory) find(at services.Ref, f verifier.Finding) {
	if step := k.Set.Finding(at, f); !k.Dry {
		k.Set.Record(step)
	}
}

func (k *Factory) record(at services.Ref, kind, text string, data any) {
	if !k.Dry {
		k.Set.Record(k.Set.NewStep(at, kind, text, data))
	}
}

// Package conversation is one conversation of a job: it joins the agent's loop to
// the hooks, the gate, the sandbox and the verifier, and judges how it ended.
package conversation

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/nightjar-cron/nightjar/approval"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/budget"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
	"github.com/nightjar-cron/nightjar/scheduler/internal/undo"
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
	Lessons  []jobs.Lesson
	Hidden   []string // paths that a dry run's tools cannot read
}

// Meter returns what pays for the run's requests.
func (s Setup) Meter() budget.Meter {
	return budget.Meter{Ledger: s.Set.Ledger, Job: s.Job.Name, Run: s.Run, Caps: s.Job.Budget, Day: s.Set.DailyCap, Zone: s.Set.Zone}
}

// Factory is what the conversations of one run share. Its system prompt and tool list
// are the same for each of them, so that a provider's prompt cache hits.
type Factory struct {
	Setup
	skills  string // their instructions
	tools   []tool
	toolUse toolUse
	warned  sync.Map // the kinds of warning that the run has a finding for
	review  verifier.Settings
	briefs  *verifier.Run
	changes *undo.Recorder // nil if the agent cannot write, or undo is off
	closers []func()
	madeOut bool // a dry run found no out/, and leaves none
	// alwaysAllowed is what the person allowed for good. An attended run has one conversation at a time.
	alwaysAllowed []string
}

// Prepare gets a run's tools ready. It starts only the MCP servers that the job names.
func Prepare(ctx context.Context, s Setup) (*Factory, error) {
	f := &Factory{Setup: s, review: s.Job.ReviewUnder(s.State)}
	if f.Dry {
		_, err := os.Lstat(f.Job.Path("out"))
		f.madeOut = err != nil
	}
	f.toolUse.calls = map[string]bool{}
	if err := f.prepare(ctx); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Factory) prepare(ctx context.Context) error {
	if err := f.Set.LLM.Check(f.Job.Model); err != nil {
		return err
	}
	skills, err := f.readSkills()
	if err != nil {
		return err
	}
	f.skills = skills

	if err := f.gatherTools(ctx); err != nil {
		return err
	}
	f.startUndo()
	return f.guardBriefs()
}

// guardBriefs keeps an agent from writing the instructions of its own verifier.
func (f *Factory) guardBriefs() (err error) {
	place := verifier.Place{Home: f.Set.Home, Workdir: f.Job.Workdir, Job: f.Job.Name, Workdirs: f.Workdirs, Store: f.Set.Briefs().Store}
	switch {
	case f.Dry:
	case f.Job.Sandbox.Mode == "off":
		place.Writable = []string{"/"}
	case f.Job.Batch() && !f.Chat:
		place.Writable = append(f.Job.Policy(f.Set).Writable, f.Job.Path("out"))
	default:
		place.Writable = append(f.Job.Policy(f.Set).Writable, f.Job.Workdir)
	}

	f.briefs, err = verifier.Begin(place)
	if err != nil {
		return fmt.Errorf("cannot guard the verifier's briefs: %w", err)
	}
	if f.review.Enabled || f.review.PhaseGate {
		for _, finding := range slices.Concat(f.briefs.Findings, f.briefs.Roster.Findings()) {
			f.recordFinding(f.ref(), finding)
		}
	}
	return nil
}

// Close ends the run's MCP connections, and reports the files and briefs that its agent changed.
func (f *Factory) Close() {
	for _, done := range f.closers {
		done()
	}
	f.endUndo()
	if f.madeOut {
		_ = os.Remove(f.Job.Path("out")) // only if empty
	}
	if f.briefs == nil {
		return
	}

	findings, err := f.briefs.End()
	if err != nil {
		f.Set.Say("warn", "warning", f.ref(), err.Error())
	}
	for _, finding := range findings {
		f.recordFinding(f.ref(), finding)
	}
}

func (f *Factory) ref() journal.Ref { return journal.Ref{Job: f.Job.Name, Run: f.Run} }

func (f *Factory) recordFinding(at journal.Ref, finding verifier.Finding) {
	step := f.Set.Finding(at, finding)
	if !f.Dry {
		f.Set.Record(step)
	}
}

// record adds a line to the run's transcript.
func (f *Factory) record(at journal.Ref, kind, text string, data any) {
	if !f.Dry {
		f.Set.Record(f.Set.NewStep(at, kind, text, data))
	}
}

// firstTime is true once in a run for each kind of warning.
func (f *Factory) firstTime(kind string) bool {
	_, seen := f.warned.LoadOrStore(kind, true)
	return !seen
}

package scheduler

import (
	"cmp"
	"context"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/replay"
	"github.com/nightjar-cron/nightjar/scheduler/internal/runner"
)

// The number of items in a replay.
const (
	DefaultReplayItems = 20
	maxReplayItems     = 10_000 // all are held in memory
)

// ReplayOptions says which past items to replay, and through what.
type ReplayOptions struct {
	Last  int    `json:"last"`  // DefaultReplayItems if zero
	Only  string `json:"only"`  // approved, edited or rejected; empty for any
	Model string `json:"model"` // in place of the job's

	// Source is a job file to try in place of the job's own, and File its name for errors.
	Source []byte `json:"-"`
	File   string `json:"-"`
	// Progress, if set, is called at the start and as each item ends.
	Progress func(ReplayProgress) `json:"-"`
}

// ReplayProgress is how far a replay has come.
type ReplayProgress struct {
	Run                  string
	Ended, Failed, Total int
}

// The parts of a Replay. docs/improving.md describes their fields.
type (
	// ReplayedItem is an item's old answer beside its new one.
	ReplayedItem = replay.Item
	// ReplayedDraft is one of its drafts, likewise.
	ReplayedDraft = replay.DraftPair
	// ReplaySummary counts the items by verdict and change.
	ReplaySummary = replay.Summary
)

// Replay is what came of a replay.
type Replay struct {
	Run     *jobs.Run      `json:"run"` // nil if no item was found to replay
	Summary ReplaySummary  `json:"summary"`
	Items   []ReplayedItem `json:"items"`
}

// Replay puts a job's past items through it again, blind to the old answers, and compares.
// Like a dry run, it records only its cost.
func (h Runs) Replay(ctx context.Context, name string, opts ReplayOptions) (Replay, error) {
	if err := opts.check(); err != nil {
		return Replay{}, err
	}
	job, err := h.s.jobToReplay(name, opts)
	if err != nil {
		return Replay{}, err
	}

	result := Replay{Summary: replay.Sum(nil), Items: []ReplayedItem{}}
	cases, err := ledger.Read(h.s.ledger, func(r *ledger.Reader) []replay.Case {
		return replay.Pick(r, name, cmp.Or(opts.Last, DefaultReplayItems), ledger.Verdict(opts.Only))
	})
	if err != nil || len(cases) == 0 {
		return result, err
	}

	run, err := h.s.startAside(name, ledger.TriggerReplay)
	if err != nil {
		return Replay{}, err
	}
	defer h.s.giveUpOnShutdown(ctx)()
	defer h.s.watchCancels()()

	plan := runner.Replay{Job: job, Cases: cases}
	if opts.Progress != nil {
		plan.Progress = func(ended, failed int) { opts.Progress(ReplayProgress{run.ID, ended, failed, len(cases)}) }
		plan.Progress(0, 0)
	}
	result.Items = append(result.Items, h.s.runner.Replay(ctx, run, plan)...)
	result.Summary = replay.Sum(result.Items)

	record, err := h.final(run.ID)
	result.Run = &record
	return result, err
}

func (opts ReplayOptions) check() error {
	if opts.Last < 0 || opts.Last > maxReplayItems {
		return errorf(ErrInvalid, "a replay takes from 1 to %d items, not %d", maxReplayItems, opts.Last)
	}
	switch ledger.Verdict(opts.Only) {
	case "", ledger.Approved, ledger.Edited, ledger.Rejected:
		return nil
	default:
		return errorf(ErrInvalid, "%q is no verdict; use approved, edited or rejected", opts.Only)
	}
}

// jobToReplay returns the job, or what the options put in its place.
func (s *Scheduler) jobToReplay(name string, opts ReplayOptions) (*catalog.Job, error) {
	current, err := s.job(name)
	if err != nil {
		return nil, err
	}
	if !current.Batch() {
		return nil, errorf(ErrInvalid, "the job %s has no input, so it has no items to replay; try it with nightjar run %[1]s --dry-run", name)
	}

	tried := *current
	if opts.File != "" {
		other, err := s.catalog().Check(current.File, opts.Source)
		if err != nil {
			return nil, errorf(ErrInvalid, "%s", strings.ReplaceAll(err.Error(), current.File, opts.File))
		}
		if other.NoAgent {
			return nil, errorf(ErrInvalid, "%s has no_agent, so nothing in it could answer an item", opts.File)
		}
		if other.Script != current.Script {
			s.journal.Tell("warn", "a replay runs no script: each item gets the output that it got the first time")
		}
		tried = *other
	}

	// A loaded job is shared, so only a copy is changed.
	settings := *tried.Job
	tried.Job = &settings
	settings.Workdir = current.Workdir
	settings.Budget = tighter(settings.Budget, current.Budget)
	settings.Model = cmp.Or(opts.Model, settings.Model)
	if !settings.Batch() {
		settings.Input = current.Input
	}

	set := s.services.Peek()
	if err := cmp.Or(set.LLM.Check(settings.Model), tried.CheckPrice(set, settings.Model)); err != nil {
		return nil, invalid(err)
	}
	return &tried, nil
}

// tighter keeps another file from lifting the job's caps.
func tighter(a, b jobs.Budget) jobs.Budget {
	return jobs.Budget{
		RunUSD:      lowerCap(a.RunUSD, b.RunUSD),
		RunTokens:   lowerCap(a.RunTokens, b.RunTokens),
		DailyUSD:    lowerCap(a.DailyUSD, b.DailyUSD),
		DailyTokens: lowerCap(a.DailyTokens, b.DailyTokens),
	}
}

func lowerCap[T int64 | float64](a, b T) T {
	if a == 0 || b == 0 { // zero is no cap
		return a + b
	}
	return min(a, b)
}

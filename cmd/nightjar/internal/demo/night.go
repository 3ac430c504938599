package demo

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/logs"
	"github.com/nightjar-cron/nightjar/scheduler"
	"github.com/nightjar-cron/nightjar/verifier"
)

// Night is what the ledger and the logs hold once both jobs have run.
type Night struct {
	Home     string       `json:"home"`
	Model    string       `json:"model"` // empty for the stand-in
	Runs     []jobs.Run   `json:"runs"`  // of Leads, then Articles
	Items    []jobs.Item  `json:"items"`
	Drafts   []jobs.Draft `json:"drafts"`
	Findings []Finding    `json:"findings"`
	Morning  *Morning     `json:"morning,omitempty"` // only with the stand-in
	URL      string       `json:"url,omitempty"`
	Token    string       `json:"token,omitempty"`
}

// Finding is an accepted finding, and the item that it is about.
type Finding struct {
	verifier.Finding
	Item string `json:"item"`
}

// Corrected reports whether a blocker's item was done, with nothing left to hold against it.
func (n *Night) Corrected(f Finding) bool {
	return slices.ContainsFunc(n.Items, func(it jobs.Item) bool { return it.Key == f.Item && it.Status == jobs.ItemDone && it.Reason == "" })
}

// Play has the daemon run both jobs now, and waits for their end.
func (n *Night) Play(ctx context.Context, s *scheduler.Scheduler, d *Daemon) error {
	if err := d.Until(ctx, func() (bool, error) { return s.DaemonRunning(), nil }); err != nil {
		return err
	}
	// One after the other, so that the drafts are listed by job.
	for _, job := range []string{Leads, Articles} {
		run, err := runNow(ctx, s, d, job)
		if err != nil {
			return err
		}
		n.Runs = append(n.Runs, run)
	}
	if err := n.read(ctx, s); err != nil {
		return err
	}

	// The morning's script counts on the stand-in's mistakes.
	if n.Model != "" || n.Runs[0].Status != jobs.OK {
		return nil
	}
	return n.playMorning(ctx, s, d)
}

// runNow has the daemon run a job, and waits for its end.
func runNow(ctx context.Context, s *scheduler.Scheduler, d *Daemon, job string) (jobs.Run, error) {
	run, err := s.Jobs().Trigger(job)
	if err != nil {
		return run, err
	}

	err = d.Until(ctx, func() (bool, error) {
		now, err := s.Runs().Get(run.ID)
		run = now
		return run.EndedAt != nil, err
	})
	return run, err
}

func (n *Night) read(ctx context.Context, s *scheduler.Scheduler) (err error) {
	for item, err := range s.Items().List(scheduler.ItemQuery{}) {
		if err != nil {
			return err
		}
		n.Items = append(n.Items, item)
	}

	if n.Drafts, err = s.Outbox().List(scheduler.DraftQuery{}); err != nil {
		return err
	}
	return s.Findings(ctx, logs.Query{}, func(line logs.Line) error {
		var f Finding
		err := json.Unmarshal(line.Raw, &f)
		if f.Accepted {
			n.Findings = append(n.Findings, f)
		}
		return err
	})
}

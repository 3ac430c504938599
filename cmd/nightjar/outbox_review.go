package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/terminal"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func outboxReviewCommand(a *app) *cobra.Command {
	q := scheduler.DraftQuery{Status: []jobs.DraftStatus{jobs.DraftHeld}}
	cmd := &cobra.Command{
		Use:   "review",
		Short: "Go through the held drafts: approve, edit, reject or skip each",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.json {
				return usagef("outbox review asks a person, and has no --json; use outbox list, approve and reject")
			}
			s, err := a.open(steer)
			if err != nil {
				return err
			}

			drafts, err := s.Outbox().List(q)
			if err != nil {
				return err
			}
			if len(drafts) == 0 {
				a.hint("No drafts are held. See earlier ones with: nightjar outbox list --all")
				return nil
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return a.reviewDrafts(ctx, s, drafts)
		},
	}
	a.jobFlag(cmd, &q.Job, "only this `job`'s drafts")
	return cmd
}

func (a *app) reviewDrafts(ctx context.Context, s *scheduler.Scheduler, drafts []jobs.Draft) (failed error) {
	tty := terminal.New()
	tally := map[string]int{}
	for i := 0; i < len(drafts) && ctx.Err() == nil && tally["quit"] == 0; {
		d, err := s.Outbox().Get(drafts[i].ID) // it may have been edited or decided since the list
		if err != nil {
			return err
		}
		if d.Status != jobs.DraftHeld {
			i = i + 1
			tally["gone"] = tally["gone"] + 1
			continue
		}

		a.printf("\n--- %d of %d ---\n", i+1, len(drafts))
		a.printDraft(d)
		choice := a.askDecision(ctx, tty)
		switch choice {
		case "edit":
			_, err = a.editDraft(ctx, s.Outbox(), d)
		case "reject":
			err = s.Outbox().Reject(d)
		case "approve":
			if err = a.canSend(s); err == nil {
				err = s.Outbox().Approve(d)
			}
		}
		if err != nil {
			a.tell("error", err.Error())
		}
		if err != nil || choice == "edit" {
			continue // show it as it now stands
		}

		i = i + 1
		tally[choice] = tally[choice] + 1
		if choice == "approve" {
			if err := a.settleDrafts(ctx, s, []jobs.Draft{d}, true); errors.Is(err, errSilent) {
				failed = err
			} else if err != nil {
				return err
			}
		}
	}
	a.printf("\n%d approved, %d rejected, %d still held.\n", tally["approve"], tally["reject"], len(drafts)-tally["approve"]-tally["reject"]-tally["gone"])
	return failed
}

// askDecision has no default, so that a stray Enter decides nothing.
func (a *app) askDecision(ctx context.Context, tty *terminal.Terminal) string {
	_ = a.out.Flush() // the last Flush reports it
	for {
		answer, err := tty.Answer(ctx, "[a]pprove, [e]dit, [r]eject, [s]kip or [q]uit? ")
		if err != nil {
			fmt.Fprintln(os.Stderr)
			return "quit"
		}
		for _, choice := range []string{"approve", "edit", "reject", "skip", "quit"} {
			if word := strings.ToLower(strings.TrimSpace(answer)); word == choice || word == choice[:1] {
				return choice
			}
		}
	}
}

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
		Short: "Go through the held drafts: approve, edit, send back, reject or skip each",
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
			r := &review{app: a, s: s, tty: terminal.New(), left: len(drafts)}
			return r.run(ctx, drafts)
		},
	}
	a.jobFlag(cmd, &q.Job, "only this `job`'s drafts")
	return cmd
}

// review takes a person through some held drafts.
type review struct {
	app *app
	s   *scheduler.Scheduler
	tty *terminal.Terminal

	approved, rejected int
	left               int  // still held
	sendFailed         bool // an approved draft did not leave
}

var errQuit = errors.New("the person left")

func (r *review) run(ctx context.Context, drafts []jobs.Draft) error {
	for i, d := range drafts {
		err := r.reviewDraft(ctx, d.ID, fmt.Sprintf("%d of %d", i+1, len(drafts)))
		if errors.Is(err, errQuit) {
			break
		}
		if err != nil {
			return err
		}
	}

	r.app.printf("\n%d approved, %d rejected, %d still held.\n", r.approved, r.rejected, r.left)
	if r.sendFailed {
		return errSilent
	}
	return nil
}

// reviewDraft shows a draft as it stands, again after each edit or refusal, until it is decided or skipped.
func (r *review) reviewDraft(ctx context.Context, id, place string) error {
	for ctx.Err() == nil {
		d, err := r.s.Outbox().Get(id)
		if err != nil {
			return err
		}
		if d.Status != jobs.DraftHeld { // it was decided elsewhere
			r.left--
			return nil
		}
		r.app.printf("\n--- %s ---\n", place)
		r.app.printDraft(r.s.Outbox(), d)

		choice := r.askChoice(ctx)
		switch choice {
		case "quit":
			return errQuit
		case "skip":
			return nil
		case "edit":
			_, err = r.app.editDraft(ctx, r.s.Outbox(), d)
		default:
			var decision scheduler.Decision
			decision, err = r.decide(ctx, d, choice)
			if err == nil {
				return r.finish(ctx, decision)
			}
		}
		if err != nil {
			r.app.tell("error", err.Error())
		}
	}
	return errQuit
}

func (r *review) decide(ctx context.Context, d jobs.Draft, choice string) (scheduler.Decision, error) {
	decision := scheduler.Decision{Action: choice, Drafts: []jobs.Draft{d}}
	if choice == "back" {
		note, err := r.tty.Answer(ctx, "What should the model change? ")
		if err != nil || strings.TrimSpace(note) == "" {
			return decision, errors.New("there is no note, so the draft was not sent back")
		}
		decision.Action = "reject"
		decision.Note = note
		decision.Redraft = true
	}
	return decision, r.app.decide(ctx, r.s, decision)
}

func (r *review) finish(ctx context.Context, decision scheduler.Decision) error {
	r.left--
	if decision.Action == "approve" {
		r.approved++
	} else {
		r.rejected++
	}

	err := r.app.finishDecision(ctx, r.s, decision)
	if errors.Is(err, errSilent) {
		r.sendFailed = true
		return nil
	}
	return err
}

// askChoice has no default, so that a stray Enter decides nothing.
func (r *review) askChoice(ctx context.Context) string {
	_ = r.app.out.Flush() // the last Flush reports it
	for {
		answer, err := r.tty.Answer(ctx, "[a]pprove, [e]dit, send [b]ack, [r]eject, [s]kip or [q]uit? ")
		if err != nil {
			fmt.Fprintln(os.Stderr)
			return "quit"
		}

		word := strings.ToLower(strings.TrimSpace(answer))
		for _, choice := range []string{"approve", "edit", "back", "reject", "skip", "quit"} {
			if word == choice || word == choice[:1] {
				return choice
			}
		}
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// decisionCommand is a command that takes one action on drafts.
type decisionCommand struct {
	short    string
	bulk     jobs.DraftStatus   // what --job and --all take; empty if it has neither
	byIDOnly []jobs.DraftStatus // what else it takes
	decision scheduler.Decision // its flags fill in the rest

	job string
	all bool
	at  futureFlag
}

func outboxApproveCommand(a *app) *cobra.Command {
	c := &decisionCommand{short: "Send held drafts", bulk: jobs.DraftHeld}
	cmd := c.command(a, "approve")
	cmd.Flags().Var(&c.at, "at", "send no earlier than this, such as 2027-03-01T09:00 or 09:00 in the settings' timezone, or 2h")
	return cmd
}

func outboxRejectCommand(a *app) *cobra.Command {
	c := &decisionCommand{
		short:    "End drafts without sending them, or have them written again",
		bulk:     jobs.DraftHeld,
		byIDOnly: []jobs.DraftStatus{jobs.DraftApproved, jobs.DraftFailed, jobs.DraftUnknown},
	}
	cmd := c.command(a, "reject")
	cmd.Flags().StringVar(&c.decision.Note, "reason", "", "record why, as this `text`")
	cmd.Flags().BoolVar(&c.decision.Redraft, "redraft", false, "have the item done again, with the reason as a note for the model")
	cmd.Flags().BoolVar(&c.decision.Remember, "remember", false, "keep the reason as a lesson, which joins the job's prompt from now on")
	return cmd
}

func outboxRetryCommand(a *app) *cobra.Command {
	c := &decisionCommand{
		short:    "Send failed drafts again, or by its id an unknown one, which may then arrive twice",
		bulk:     jobs.DraftFailed,
		byIDOnly: []jobs.DraftStatus{jobs.DraftUnknown},
	}
	return c.command(a, "retry")
}

func outboxHoldCommand(a *app) *cobra.Command {
	c := &decisionCommand{
		short:    "Take back approved drafts that have not left, or by its id a rejected or expired one",
		bulk:     jobs.DraftApproved,
		byIDOnly: []jobs.DraftStatus{jobs.DraftRejected, jobs.DraftExpired},
	}
	return c.command(a, "hold")
}

func outboxArrivedCommand(a *app) *cobra.Command {
	c := &decisionCommand{short: "Record that an unknown draft did arrive", byIDOnly: []jobs.DraftStatus{jobs.DraftUnknown}}
	return c.command(a, "arrived")
}

func (c *decisionCommand) command(a *app, action string) *cobra.Command {
	c.decision.Action = action
	cmd := &cobra.Command{
		Use:               action + " ID...",
		Short:             c.short,
		Args:              takes(1, anyNumber),
		ValidArgsFunction: a.completeDrafts(c.byIDOnly...),
		RunE: func(cmd *cobra.Command, ids []string) error {
			inBulk := c.all || c.job != ""
			emptyJob := c.job == "" && cmd.Flags().Changed("job")
			if inBulk == (len(ids) > 0) || emptyJob {
				return usagef("say which drafts to %s: either their ids, or --job JOB, or --all; see nightjar outbox list", action)
			}
			return c.run(cmd.Context(), a, ids)
		},
	}
	if c.bulk == "" {
		return cmd
	}

	cmd.Use += "|--job JOB|--all"
	cmd.Args = takes(0, anyNumber)
	cmd.ValidArgsFunction = a.completeDrafts(append(c.byIDOnly, c.bulk)...)
	a.jobFlag(cmd, &c.job, "every "+string(c.bulk)+" draft of this `job`")
	cmd.Flags().BoolVar(&c.all, "all", false, "every "+string(c.bulk)+" draft")
	return cmd
}

func (c *decisionCommand) run(ctx context.Context, a *app, ids []string) error {
	s, err := a.open(steer)
	if err != nil {
		return err
	}
	decision := c.decision
	decision.At = c.at.in(s.Config().Zone)
	decision.Drafts, err = c.pick(s.Outbox(), ids)
	if err != nil {
		return err
	}

	if sends(decision) {
		a.warnOfUntraced(decision.Drafts)
	}
	if len(decision.Drafts) == 0 {
		a.hint("No draft is %s, so there is nothing to %s. See: nightjar outbox list", c.bulk, decision.Action)
	}
	if !decision.At.IsZero() && decision.At.Before(time.Now()) {
		a.tell("warn", "--at "+zonedTime(decision.At)+" has passed, so it delays nothing")
	}

	if decision.Action == "hold" && len(ids) == 0 {
		err = a.holdWhatCanBe(ctx, s, decision.Drafts)
	} else {
		err = a.decide(ctx, s, decision)
	}
	if err != nil {
		return err
	}
	if decision.Remember && len(decision.Drafts) > 0 {
		defer a.hint("The reason is now a lesson. See what it changes with: nightjar replay %s", decision.Drafts[0].Job)
	}
	return a.finishDecision(ctx, s, decision)
}

func (c *decisionCommand) pick(outbox scheduler.Outbox, ids []string) ([]jobs.Draft, error) {
	if len(ids) > 0 {
		return draftsByID(outbox, ids)
	}
	return outbox.List(scheduler.DraftQuery{Job: c.job, Status: []jobs.DraftStatus{c.bulk}})
}

// holdWhatCanBe holds drafts, and warns of each that has left meanwhile or may have arrived.
// One of those refuses a whole decision, so it is found by halving.
func (a *app) holdWhatCanBe(ctx context.Context, s *scheduler.Scheduler, drafts []jobs.Draft) error {
	err := a.decide(ctx, s, scheduler.Decision{Action: "hold", Drafts: drafts})
	if !errors.Is(err, scheduler.ErrConflict) {
		return err
	}
	if len(drafts) == 1 {
		a.tell("warn", err.Error())
		return nil
	}

	half := len(drafts) / 2
	return errors.Join(a.holdWhatCanBe(ctx, s, drafts[:half]), a.holdWhatCanBe(ctx, s, drafts[half:]))
}

func sends(decision scheduler.Decision) bool {
	return decision.Action == "approve" || decision.Action == "retry"
}

// decide records a decision. It refuses one that this process would have to send
// with stand-ins for some of the settings.
func (a *app) decide(ctx context.Context, s *scheduler.Scheduler, decision scheduler.Decision) error {
	if sends(decision) && a.config.Unset != nil && !s.DaemonRunning() {
		const why = "No daemon is running, so this command would send, and it needs those values. Nothing was approved."
		return usagef("%w\n%s", a.config.Unset, why)
	}
	if len(decision.Drafts) == 0 {
		return nil
	}
	_, err := s.Outbox().Decide(ctx, decision)
	return err
}

// finishDecision sends what is approved unless a daemon does, and prints how the drafts then stand.
func (a *app) finishDecision(ctx context.Context, s *scheduler.Scheduler, decision scheduler.Decision) error {
	var sendErr error
	if sends(decision) {
		sendErr = a.flush(ctx, s)
	}

	waiting := 0
	for _, decided := range decision.Drafts {
		d, err := s.Outbox().Get(decided.ID)
		if err == nil {
			err = a.printOutcome(d)
		}
		if err != nil {
			return err
		}

		if d.Status == jobs.DraftApproved {
			waiting++
		}
		if d.Status == jobs.DraftFailed && len(decision.Drafts) == 1 {
			a.hint("It did not arrive. Mend the cause, and send it again with: nightjar outbox retry %s", shortID(d.ID))
		}
		if sendErr == nil && (d.Status == jobs.DraftFailed || d.Status == jobs.DraftUnknown) {
			sendErr = errSilent
		}
	}

	switch {
	case waiting > 0 && s.DaemonRunning():
		a.hint("The daemon sends what is approved. See how it went with: nightjar outbox list --all")
	case waiting > 0:
		a.tell("warn", english.Plural(waiting, "draft", "")+" approved but not sent yet; the next daemon, run or outbox approve goes on with it")
	case decision.Redraft && len(decision.Drafts) > 0:
		a.hintAtRedo(s, decision.Drafts[0].Job)
	}
	return sendErr
}

// flush sends what is approved and due, unless a daemon does or some settings are only stand-ins.
func (a *app) flush(ctx context.Context, s *scheduler.Scheduler) error {
	if a.config.Unset != nil {
		return nil
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	return s.Outbox().Flush(ctx)
}

func (a *app) printOutcome(d jobs.Draft) error {
	if a.json {
		return a.emit(d)
	}
	head := fmt.Sprintf("%s %s (%s)", shortID(d.ID), d.Status, destination(d))
	a.printf("%s\n", flat(joinNonEmpty(": ", head, joinNonEmpty("; ", departure(d), d.Reason))))
	return nil
}

// departure says when an approved draft leaves. It is empty for any other.
func departure(d jobs.Draft) string {
	if d.SendAt == nil {
		return ""
	}
	return "leaves " + zonedTime(*d.SendAt)
}

func (a *app) hintAtRedo(s *scheduler.Scheduler, job string) {
	if s.DaemonRunning() {
		a.hint("The daemon does it again now. What it drafts is held: nightjar outbox review")
	} else {
		a.hint("It is done again at the next run. For one now: nightjar run %s", job)
	}
}

// futureFlag is a flag that takes a date and time, the next such time of day, or how long from now.
// It keeps the text, since the zone is known only once the settings are read.
type futureFlag string

func (f *futureFlag) Type() string   { return "TIME" }
func (f *futureFlag) String() string { return "" }

func (f *futureFlag) Set(text string) error {
	_, err := futureTime(text, time.Now())
	*f = futureFlag(text)
	return err
}

// in returns the time that the flag means in a zone. It is zero if the flag was not given.
func (f *futureFlag) in(zone *time.Location) time.Time {
	if *f == "" {
		return time.Time{}
	}
	at, _ := futureTime(string(*f), time.Now().In(zone)) // Set has checked it
	return at
}

func futureTime(text string, now time.Time) (time.Time, error) {
	if clock, err := time.Parse("15:04", strings.TrimSpace(text)); err == nil {
		year, month, day := now.Date()
		at := time.Date(year, month, day, clock.Hour(), clock.Minute(), 0, 0, now.Location())
		if at.Before(now) {
			at = at.AddDate(0, 0, 1)
		}
		return at, nil
	}

	// A bare number could be an hour of the day as well as a number of seconds.
	hasUnit := strings.ContainsFunc(text, unicode.IsLetter)
	if wait, err := strict.Duration(text); err == nil && hasUnit {
		return now.Add(wait), nil
	}

	at, err := timeIn(text, now.Location())
	if err != nil {
		return at, errors.New("expected a time such as 2027-03-01T09:00 or 09:00, or a duration such as 2h")
	}
	return at, nil
}

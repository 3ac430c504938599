package main

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// draftDecision is a command that decides drafts.
type draftDecision struct {
	verb, short string
	bulk        jobs.DraftStatus   // what --job and --all take
	others      []jobs.DraftStatus // what only an id takes
	sends       bool
	decide      func(scheduler.Outbox, ...jobs.Draft) error
}

func outboxApproveCommand(a *app) *cobra.Command {
	return draftDecision{verb: "approve", short: "Send held drafts", bulk: jobs.DraftHeld, sends: true, decide: scheduler.Outbox.Approve}.command(a)
}

func outboxRejectCommand(a *app) *cobra.Command {
	return draftDecision{
		verb: "reject", short: "End drafts without sending them", decide: scheduler.Outbox.Reject,
		bulk: jobs.DraftHeld, others: []jobs.DraftStatus{jobs.DraftApproved, jobs.DraftFailed, jobs.DraftUnknown},
	}.command(a)
}

func outboxRetryCommand(a *app) *cobra.Command {
	return draftDecision{
		verb: "retry", short: "Send failed drafts again, or by its id an unknown one, which may then arrive twice", decide: scheduler.Outbox.Retry,
		bulk: jobs.DraftFailed, others: []jobs.DraftStatus{jobs.DraftUnknown}, sends: true,
	}.command(a)
}

func (d draftDecision) command(a *app) *cobra.Command {
	var job string
	var all bool
	cmd := &cobra.Command{
		Use:               d.verb + " ID...|--job JOB|--all",
		Short:             d.short,
		ValidArgsFunction: a.completeDrafts(append(d.others, d.bulk)...),
		RunE: func(cmd *cobra.Command, ids []string) error {
			if (len(ids) > 0) == (all || job != "") || job == "" && cmd.Flags().Changed("job") {
				return usagef("say which drafts to %s: either their ids, or --job JOB, or --all; see nightjar outbox list", d.verb)
			}
			s, err := a.open(steer)
			if err != nil {
				return err
			}

			drafts, err := draftsByID(s.Outbox(), ids)
			if len(ids) == 0 {
				drafts, err = s.Outbox().List(scheduler.DraftQuery{Job: job, Status: []jobs.DraftStatus{d.bulk}})
			}
			if err == nil && d.sends {
				err = a.canSend(s)
			}
			if err == nil && d.sends {
				a.warnOfUntraced(drafts)
			}
			if err == nil && len(drafts) > 0 {
				err = d.decide(s.Outbox(), drafts...)
			}
			if err != nil {
				return err
			}

			if len(drafts) == 0 {
				a.hint("No draft is %s, so there is nothing to %s. See: nightjar outbox list", d.bulk, d.verb)
			}
			return a.settleDrafts(cmd.Context(), s, drafts, d.sends)
		},
	}

	a.jobFlag(cmd, &job, "every "+string(d.bulk)+" draft of this `job`")
	cmd.Flags().BoolVar(&all, "all", false, "every "+string(d.bulk)+" draft")
	return cmd
}

// canSend refuses before anything is approved, if this process would be the
// sender and has only stand-ins for some of the settings.
func (a *app) canSend(s *scheduler.Scheduler) error {
	if a.config.Unset != nil && !s.DaemonRunning() {
		return usagef("%w\nNo daemon is running, so this command would send, and it needs those values. Nothing was approved.", a.config.Unset) //nolint:staticcheck // sentences for a person
	}
	return nil
}

// settleDrafts sends what is approved unless a daemon does, and reports how the
// drafts then stand.
func (a *app) settleDrafts(ctx context.Context, s *scheduler.Scheduler, drafts []jobs.Draft, send bool) (failed error) {
	if send && a.config.Unset == nil {
		ctx, stop := interruptible(ctx)
		defer stop()
		failed = s.Outbox().Flush(ctx)
	}
	waiting := 0
	for _, d := range drafts {
		d, err := s.Outbox().Get(d.ID)
		if err == nil && a.json {
			err = a.emit(d)
		} else if err == nil {
			a.printf("%s\n", flat(strings.TrimSuffix(shortID(d.ID)+" "+string(d.Status)+" ("+strings.TrimSpace(d.Channel+" "+d.To)+"): "+d.Reason, ": ")))
		}

		switch {
		case err != nil:
			return err
		case d.Status == jobs.DraftApproved:
			waiting++
		case failed == nil && (d.Status == jobs.DraftFailed || d.Status == jobs.DraftUnknown):
			failed = errSilent
		}
	}

	if waiting > 0 && s.DaemonRunning() {
		a.hint("The daemon sends what is approved. See how it went with: nightjar outbox list --all")
	} else if waiting > 0 {
		a.tell("warn", english.Plural(waiting, "draft", "")+" approved but not sent yet; the next daemon, run or outbox approve goes on with it")
	}
	return failed
}

package main

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

var draftStatuses = []jobs.DraftStatus{
	jobs.DraftHeld, jobs.DraftApproved, jobs.DraftSending, jobs.DraftSent,
	jobs.DraftFailed, jobs.DraftUnknown, jobs.DraftRejected, jobs.DraftExpired,
}

func outboxCommand(a *app) *cobra.Command {
	return strictGroup("outbox", "See the drafts that wait for you, and approve, edit or reject them",
		outboxListCommand(a),
		outboxShowCommand(a),
		outboxReviewCommand(a),
		outboxEditCommand(a),
		outboxApproveCommand(a),
		outboxRejectCommand(a),
		outboxRetryCommand(a),
		outboxHoldCommand(a),
		outboxArrivedCommand(a),
		outboxPauseCommand(a),
		outboxResumeCommand(a),
	)
}

func outboxListCommand(a *app) *cobra.Command {
	var q scheduler.DraftQuery
	var limit countFlag
	var status []string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the drafts that are not sent, rejected or expired",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			statuses, err := oneOf("status", status, draftStatuses...)
			if err != nil {
				return err
			}
			q.Status = statuses
			q.Limit = int(limit)
			return a.listDrafts(q)
		},
	}

	a.jobFlag(cmd, &q.Job, "only this `job`'s drafts")
	cmd.Flags().StringVar(&q.Run, "run", "", "only the drafts of the run with this `id`")
	cmd.Flags().StringVar(&q.Channel, "channel", "", "only the drafts for the channel with this `name`")
	cmd.Flags().BoolVar(&q.All, "all", false, "sent, rejected and expired ones too")
	cmd.Flags().StringSliceVar(&status, "status", nil, "only drafts with one of these `statuses`")
	cmd.Flags().Var(&limit, "limit", "show only the oldest so many")
	return cmd
}

// listDrafts takes the start of an id in q.Run.
func (a *app) listDrafts(q scheduler.DraftQuery) error {
	s, err := a.open(read)
	if err != nil {
		return err
	}
	if q.Run != "" {
		run, err := s.Runs().Get(q.Run)
		if err != nil {
			return err
		}
		q.Run = run.ID
	}

	q.NoHistory = !a.json
	drafts := pagedDrafts(s.Outbox(), q)
	if a.json {
		return emitAll(a, drafts)
	}

	t := a.newTable("DRAFT", "STATUS", "JOB", "CHANNEL", "TO", "ABOUT")
	t.hasIDs = true
	held := 0
	untraced := false
	for d, err := range drafts {
		if err != nil {
			return err
		}
		if d.Status == jobs.DraftHeld {
			held++
		}
		untraced = untraced || len(d.Untraced) > 0
		t.add(d.ID, string(d.Status), d.Job, d.Channel, clipped(cmp.Or(d.To, "-"), 40), clipped(draftAbout(d), 120))
	}
	t.end()

	if untraced {
		a.hint("\"Untraced\" counts figures, links and addresses that the model may have made up. See them with: nightjar outbox show ID")
	}
	if all, channels, _ := s.Outbox().Paused(); all || len(channels) > 0 {
		a.hint("%s", pauseNote(all, channels))
	}
	switch {
	case held > 0:
		a.hint("%s held. Go through them with: nightjar outbox review", english.Plural(held, "draft", ""))
	case t.rows > 0:
	case len(q.Status) > 0:
		a.hint("No draft matches. See them all with: nightjar outbox list --all")
	case q.All:
		a.hint("No drafts yet. A job makes them with result.send, send or deliver.")
	default:
		a.hint("No drafts are waiting. See earlier ones with: nightjar outbox list --all")
	}
	return nil
}

// draftAbout is what a list says of a draft: why it did not leave, or else when it will and its gist.
func draftAbout(d jobs.Draft) string {
	if d.Status == jobs.DraftFailed || d.Status == jobs.DraftUnknown {
		return d.Reason
	}
	about := untracedTag(d) + draftGist(d)
	if d.Status == jobs.DraftApproved {
		return "[" + cmp.Or(departure(d), d.Reason) + "] " + about
	}
	if d.Finding != "" {
		return "[flagged] " + about
	}
	return about
}

func draftGist(d jobs.Draft) string {
	return cmp.Or(d.Subject, d.Message, jsonText(d.Data))
}

func outboxShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "show ID...",
		Short:             "Show drafts in full",
		Args:              takes(1, anyNumber),
		ValidArgsFunction: a.completeDrafts(),
		RunE: func(_ *cobra.Command, ids []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			drafts, err := draftsByID(s.Outbox(), ids)
			if err != nil {
				return err
			}
			if a.json {
				return emitEach(a, drafts)
			}

			for i, d := range drafts {
				if i > 0 {
					a.printf("\n")
				}
				a.printDraft(s.Outbox(), d)
			}
			return nil
		},
	}
}

// draftsByID returns each draft once, however often it is named.
func draftsByID(outbox scheduler.Outbox, ids []string) ([]jobs.Draft, error) {
	var drafts []jobs.Draft
	seen := map[string]bool{}
	for _, id := range ids {
		d, err := outbox.Get(id)
		if err != nil {
			return nil, err
		}
		if !seen[d.ID] {
			seen[d.ID] = true
			drafts = append(drafts, d)
		}
	}
	return drafts, nil
}

// printDraft shows all that an approval covers, with nothing cut.
func (a *app) printDraft(outbox scheduler.Outbox, d jobs.Draft) {
	a.printField("Draft", d.ID)
	a.printField("Status", string(d.Status))
	a.printField("Reason", d.Reason)
	a.printField("Finding", d.Finding)
	a.printField("Untraced", untracedNote(d))
	if item, err := outbox.Source(d); err == nil { // not every draft has one
		a.printField("Unread", cmp.Or(item.Fields["unread_attachments"], item.Fields["unread"]))
	}
	if strings.ContainsFunc(d.To+d.Subject+d.Message+string(d.Data), isInvisible) {
		a.printField("Caution", "it holds control or invisible characters, which would be sent too")
	}

	a.printField("Job", d.Job)
	a.printField("Run", d.Run)
	a.printField("Item", d.Item)
	a.printField("Made", localTime(d.CreatedAt))
	if d.Status == jobs.DraftHeld && !d.ExpiresAt.IsZero() {
		a.printField("Expires", localTime(d.ExpiresAt))
	}

	if d.SendAt != nil {
		a.printField("Leaves", zonedTime(*d.SendAt))
	}
	if d.SentAt != nil {
		a.printField("Sent", zonedTime(*d.SentAt))
	}
	a.printField("Receipt", d.Receipt)
	a.printField("Replaces", d.Replaces)
	if d.ReplacedBy != "" {
		a.printField("Replaced", "by "+d.ReplacedBy)
	}
	if d.Reminder > 0 {
		a.printField("Reminder", fmt.Sprint("number ", d.Reminder))
	}

	if d.Kind == jobs.KindCall {
		a.printField("Tool", d.Channel)
	} else {
		a.printField("Channel", d.Channel)
	}
	a.printField("To", d.To)
	a.printField("Answers", d.InReplyTo)
	a.printField("Subject", d.Subject)
	a.printSection("Message", d.Message)
	a.printSection("Data", prettyJSON(d.Data))
	if len(d.History) > 1 { // the first event only says when it was made
		a.printSection("History", historyText(d.History))
	}
}

// isInvisible reports whether a reviewer could approve a character without seeing it.
func isInvisible(r rune) bool {
	switch r {
	case '\r', '\u200c', '\u200d': // part of a line end; the joiners, which emoji and some scripts need
		return false
	}
	return drivesTerminal(r) || unicode.Is(unicode.Cf, r)
}

// historyText has a line for each event, and under an edit the text that it replaced.
func historyText(history []jobs.DraftEvent) string {
	var text strings.Builder
	for _, e := range history {
		line := fmt.Sprintf("%s %s by %s", localTime(e.At), e.Action, e.By)
		text.WriteString(flat(joinNonEmpty(": ", line, e.Note)) + "\n")
		if old := e.Before; old != nil {
			text.WriteString(indented("Before: " + joinNonEmpty("\n", old.To, old.Subject, old.Message, jsonText(old.Data))))
		}
	}
	return text.String()
}

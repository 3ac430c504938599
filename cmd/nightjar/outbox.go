package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func outboxCommand(a *app) *cobra.Command {
	return grouping("outbox", "See the drafts that wait for you, and approve, edit or reject them",
		outboxListCommand(a), outboxShowCommand(a), outboxReviewCommand(a), outboxEditCommand(a),
		outboxApproveCommand(a), outboxRejectCommand(a), outboxRetryCommand(a))
}

func outboxListCommand(a *app) *cobra.Command {
	var q scheduler.DraftQuery
	var limit countFlag
	var status []string
	cmd := &cobra.Command{
		Use: "list", Short: "List the drafts that are not sent, rejected or expired", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) (err error) {
			if q.Status, err = oneOf("status", status, jobs.DraftHeld, jobs.DraftApproved, jobs.DraftSending, jobs.DraftSent,
				jobs.DraftFailed, jobs.DraftUnknown, jobs.DraftRejected, jobs.DraftExpired); err != nil {
				return err
			}
			s, err := a.open(read)
			if err != nil {
				return err
			}
			if q.Limit = int(limit); q.Run != "" {
				run, err := s.Runs().Get(q.Run)
				if q.Run = run.ID; err != nil {
					return err
				}
			}
			drafts, err := s.Outbox().List(q)
			switch {
			case err != nil:
				return err
			case a.json:
				return emitEach(a, drafts)
			case len(drafts) > 0:
				a.printDrafts(drafts)
			case len(status) > 0:
				a.hint("No draft matches. See them all with: nightjar outbox list --all")
			case q.All:
				a.hint("No drafts yet. A job makes them with result.send, send or deliver.")
			default:
				a.hint("No drafts are waiting. See earlier ones with: nightjar outbox list --all")
			}
			return nil
		},
	}
	a.jobFlag(cmd, &q.Job, "only this `job`'s drafts")
	cmd.Flags().StringVar(&q.Run, "run", "", "only the drafts of the run with this `id`")
	cmd.Flags().BoolVar(&q.All, "all", false, "sent, rejected and expired ones too")
	cmd.Flags().StringSliceVar(&status, "status", nil, "only drafts with one of these `statuses`")
	cmd.Flags().Var(&limit, "limit", "show only the oldest so many")
	return cmd
}

func (a *app) printDrafts(drafts []jobs.Draft) {
	var rows [][]string
	held := 0
	for _, d := range drafts {
		gist := untracedTag(d) + draftGist(d)
		switch {
		case d.Status == jobs.DraftFailed || d.Status == jobs.DraftUnknown:
			gist = d.Reason
		case d.Finding != "":
			gist = "[flagged] " + gist
		}
		if d.Status == jobs.DraftHeld {
			held++
		}
		rows = append(rows, []string{d.ID, string(d.Status), d.Job, d.Channel, clipped(cmp.Or(d.To, "-"), 40), clipped(gist, 120)})
	}
	a.table([]string{"DRAFT", "STATUS", "JOB", "CHANNEL", "TO", "ABOUT"}, shortenIDs(rows))
	if held > 0 {
		a.hint("%s held. Go through them with: nightjar outbox review", counted(held, "draft"))
	}
}

func draftGist(d jobs.Draft) string { return cmp.Or(d.Subject, d.Message, jsonText(d.Data)) }

func outboxShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show ID...", Short: "Show drafts in full", Args: takes(1, -1), ValidArgsFunction: a.completeDrafts(),
		RunE: func(_ *cobra.Command, ids []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			drafts, err := draftsByID(s.Outbox(), ids)
			if err != nil {
				return err
			} else if a.json {
				return emitEach(a, drafts)
			}
			for i, d := range drafts {
				if i > 0 {
					a.printf("\n")
				}
				a.printDraft(d)
			}
			return nil
		},
	}
}

func draftsByID(outbox scheduler.Outbox, ids []string) (drafts []jobs.Draft, _ error) {
	seen := map[string]bool{}
	for _, id := range ids {
		d, err := outbox.Get(id)
		if err != nil {
			return nil, err
		} else if !seen[d.ID] {
			drafts, seen[d.ID] = append(drafts, d), true
		}
	}
	return drafts, nil
}

// printDraft shows all that an approval covers, with nothing cut.
func (a *app) printDraft(d jobs.Draft) {
	channel, expires, caution := "Channel", "", ""
	if d.Kind == jobs.KindCall {
		channel = "Tool"
	}
	if d.Status == jobs.DraftHeld && !d.ExpiresAt.IsZero() {
		expires = local(d.ExpiresAt)
	}
	hidden := func(r rune) bool {
		return r != '\r' && drivesTerminal(r) || unicode.Is(unicode.Cf, r) && r != '\u200c' && r != '\u200d' // joiners are part of emoji and scripts
	}
	if strings.ContainsFunc(d.To+d.Subject+d.Message+string(d.Data), hidden) {
		caution = "it holds control or invisible characters, which would be sent too"
	}
	a.labelled("Draft", d.ID, "Status", string(d.Status), "Reason", d.Reason, "Finding", d.Finding, "Untraced", untracedNote(d), "Caution", caution, "Job", d.Job, "Run", d.Run, "Item", d.Item,
		"Made", local(d.CreatedAt), "Expires", expires, channel, d.Channel, "To", d.To, "Answers", d.InReplyTo, "Subject", d.Subject)
	a.printSection("Message", d.Message)
	a.printSection("Data", prettyJSON(d.Data))
}

func prettyJSON(value []byte) string {
	var out bytes.Buffer
	if json.Indent(&out, value, "", "  ") != nil {
		return string(value)
	}
	return jsonText(out.Bytes())
}

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// messageMark parts a draft's head from its message. No line of JSON can look like it.
const messageMark = "--- the message is all below this line ---\n"

// untracedMark starts a line of the head that is only there to be read.
const untracedMark = "# Untraced: "

func outboxEditCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "edit ID",
		Short:             "Change a draft in your editor; it stays held",
		Long:              "Change a draft's recipient, subject, data or message in $VISUAL or $EDITOR.\nThe draft is then held until you approve it.",
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(a.completeDrafts(jobs.DraftHeld, jobs.DraftFailed)),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.open(steer)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()

			d, err := s.Outbox().Get(args[0])
			if err == nil {
				d, err = a.editDraft(ctx, s.Outbox(), d)
			}
			if err != nil {
				return err
			}

			if a.json {
				return a.emit(d)
			}
			a.printDraft(s.Outbox(), d)
			if d.Status == jobs.DraftHeld {
				a.hint("Send it with: nightjar outbox approve %s", shortID(d.ID))
			}
			return nil
		},
	}
}

// editDraft returns the draft as it then stands.
func (a *app) editDraft(ctx context.Context, outbox scheduler.Outbox, shown jobs.Draft) (jobs.Draft, error) {
	if shown.Status != jobs.DraftHeld && shown.Status != jobs.DraftFailed {
		return shown, fmt.Errorf("draft %s is %s; only a held or failed draft can be edited", shown.ID, shown.Status)
	}
	now := shown
	changed, err := a.inEditor(ctx, "draft-"+shortID(shown.ID)+".txt", []byte(draftText(shown)), func(text []byte) error {
		edited, err := parseDraft(shown, string(text))
		if err == nil {
			edited, err = outbox.Edit(shown, edited)
		}
		if err == nil {
			now = edited
		}
		return err
	})
	if err == nil && !changed {
		a.hint("Nothing was changed.")
	}
	return now, err
}

func draftText(d jobs.Draft) string {
	head := "To: " + flat(d.To) + "\nSubject: " + flat(d.Subject) + "\n"
	if note := untracedNote(d); note != "" {
		head += untracedMark + note + "\n"
	}
	if data := prettyJSON(d.Data); data != "" {
		head += "Data: " + data + "\n"
	}
	return head + messageMark + d.Message + "\n"
}

// parseDraft reads draftText back. What was not touched keeps its exact bytes, and
// text with no head is the message alone.
func parseDraft(d jobs.Draft, text string) (jobs.Draft, error) {
	text = strings.TrimPrefix(text, "\uFEFF")
	if savedOnWindows := strings.Count(text, "\r\n") == strings.Count(text, "\n"); savedOnWindows {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}

	head, rest, hasMark := strings.Cut(text, "\n---")
	if !hasMark {
		if strings.HasPrefix(text, "To:") || strings.HasPrefix(text, "Subject:") || strings.TrimSpace(text) == "" {
			return d, fmt.Errorf("%w draft: the line %q is gone; put it back", scheduler.ErrInvalid, strings.TrimSpace(messageMark))
		}
		d.Message = strings.TrimSuffix(text, "\n")
		return d, nil
	}

	_, message, _ := strings.Cut(rest, "\n")
	d.Message = strings.TrimSuffix(message, "\n")
	head, data, _ := strings.Cut("\n"+head, "\nData:")
	d.Data = []byte(strings.TrimSpace(data))

	fields := map[string]*string{"to": &d.To, "subject": &d.Subject}
	for i, line := range strings.Split(head, "\n") {
		if strings.TrimSpace(line) == "" || strings.HasPrefix(line, untracedMark) {
			continue
		}
		name, value, _ := strings.Cut(line, ":")
		field, known := fields[strings.ToLower(name)]
		if !known {
			const text = "%w draft: line %d starts with none of To:, Subject: and Data:; move it below the line of dashes"
			return d, fmt.Errorf(text, scheduler.ErrInvalid, i)
		}

		value = strings.TrimSpace(value)
		if value != flat(*field) {
			*field = value
		}
	}
	return d, nil
}

package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// Tidy is a job whose agent loses a file's text, for undo to put back.
const Tidy = "tidy-up"

const (
	sentBackTo = "theo@cratewell.example.com"
	lesson     = "Offer Tuesday or Thursday for the demo."

	tidyJob     = "prompt: Mend the spelling in prices.md.\nmodel: tidy/agent\ntools: [write_file]\n"
	tidyFile    = "# Prices\nEUR 4 a persn a month, after a free 30-day trial.\n"
	tidyReplies = `# A scripted stand-in that empties the file, on purpose.
rules:
  - replies:
      - calls: [{name: write_file, args: {path: prices.md, content: ""}}]
      - text: The spelling is mended.
`
)

// Morning is what the demo's operator did after the night.
type Morning struct {
	Rejected jobs.Draft         `json:"rejected"` // its reason became a lesson
	Redraft  jobs.Draft         `json:"redraft"`
	Replay   scheduler.Replay   `json:"replay"`
	Undone   []scheduler.Undone `json:"undone"`
}

// withLesson gives the stand-in for the leads a second set of answers, which follow the
// lesson, for when its system prompt has that.
func withLesson(replies string) string {
	const leadRule = "  - when:"
	start := strings.Index(replies, "\n"+leadRule) + 1
	taught := strings.NewReplacer(
		leadRule, "  - system: "+lesson+"\n    when:",
		"clinic\n", "taught\n", // its anchor
		"Would this week suit you?", "Would Tuesday or Thursday suit you?",
		"Shall we start with a 20-minute demo?", "Would Tuesday or Thursday suit you for a 20-minute demo?",
		"Ihnen vorab in", "Ihnen am Dienstag oder Donnerstag in",
	).Replace(replies[start:])
	return replies[:start] + taught + "\n" + replies[start:]
}

func addTidyJob(dir string) error {
	workdir := filepath.Join(dir, "work", Tidy)
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "jobs", Tidy+".yaml"), []byte(tidyJob), 0o640),
		os.WriteFile(filepath.Join(dir, "replies", Tidy+".yaml"), []byte(tidyReplies), 0o640),
		os.MkdirAll(workdir, 0o750),
		os.WriteFile(filepath.Join(workdir, "prices.md"), []byte(tidyFile), 0o640),
	)
}

// playMorning sends a draft back, replays the night with the reason as a lesson, and undoes a bad run.
func (n *Night) playMorning(ctx context.Context, s *scheduler.Scheduler, d *Daemon) error {
	m := &Morning{}
	err := m.sendBack(ctx, s, d, n.Drafts)
	if err != nil {
		return err
	}
	m.Replay, err = s.Runs().Replay(ctx, Leads, scheduler.ReplayOptions{})
	if err != nil {
		return err
	}

	tidied, err := runNow(ctx, s, d, Tidy)
	if err != nil {
		return err
	}
	m.Undone, err = s.Runs().Undo(scheduler.UndoRequest{Run: tidied.ID})
	if err != nil {
		return err
	}

	n.Morning = m
	n.Drafts, err = s.Outbox().List(scheduler.DraftQuery{})
	return err
}

// sendBack rejects a draft, and waits for the daemon to write it again.
func (m *Morning) sendBack(ctx context.Context, s *scheduler.Scheduler, d *Daemon, drafts []jobs.Draft) error {
	i := slices.IndexFunc(drafts, func(draft jobs.Draft) bool { return draft.To == sentBackTo })
	if i < 0 {
		return fmt.Errorf("the night left no draft for %s to send back", sentBackTo)
	}
	decision := scheduler.Decision{Action: "reject", Drafts: drafts[i : i+1], Note: lesson, Redraft: true, Remember: true}
	if _, err := s.Outbox().Decide(ctx, decision); err != nil {
		return err
	}

	var err error
	var latest []jobs.Run
	isOver := func() (bool, error) {
		latest, err = s.Runs().List(scheduler.RunQuery{Job: Leads, Limit: 1})
		return err == nil && latest[0].Trigger == "redo" && latest[0].EndedAt != nil, err
	}
	if err := d.Until(ctx, isOver); err != nil {
		return err
	}

	m.Rejected, err = s.Outbox().Get(drafts[i].ID)
	if err != nil {
		return err
	}
	if m.Rejected.ReplacedBy == "" {
		return fmt.Errorf("the redraft ended %s with no new draft: %s", latest[0].Status, latest[0].Reason)
	}
	m.Redraft, err = s.Outbox().Get(m.Rejected.ReplacedBy)
	return err
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/demo"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/verifier"
)

func demoCommand(a *app) *cobra.Command {
	var model string
	var serve bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Play one night of two example jobs, with no key",
		Long: "Run crm-intake and content-repurposing through a real daemon, in a scratch home that is\n" +
			"left for you to look at. With the stand-in model it then shows a redraft, a replay and an undo.\n" +
			"Nothing is sent, and your own home is not changed.",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			night, err := a.prepareDemo(model)
			if err != nil {
				return err
			}
			return a.playDemo(ctx, night, serve)
		},
	}

	cmd.Flags().StringVar(&model, "model", "", "use the real model `NAME`, with your home's providers and keys")
	cmd.Flags().BoolVar(&serve, "serve", false, "leave the night open in the dashboard, until Ctrl-C")
	return cmd
}

// prepareDemo makes a scratch home, and points the app at it.
func (a *app) prepareDemo(model string) (_ *demo.Night, err error) {
	var environ []string
	if model != "" {
		if err := a.load(inspect); err != nil {
			return nil, err
		}
		environ = a.config.Scheduler.Environ
	}

	dir, err := os.MkdirTemp("", "nightjar-demo-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a scratch home: %w; set TMPDIR to a folder that you can write", err)
	}
	if err = errors.Join(demo.Isolate(environ), demo.Prepare(dir, model, a.start.Home)); err == nil {
		a.start = config.Start{Home: dir}
		a.config = nil
		err = a.load(work)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &demo.Night{Home: dir, Model: model}, nil
}

func (a *app) playDemo(ctx context.Context, night *demo.Night, serve bool) error {
	daemon, err := night.Start(serve)
	if err != nil {
		return err
	}
	defer daemon.Stop()
	s, err := a.open(work)
	if err != nil {
		return err
	}

	if night.Model != "" {
		a.hint("Running both examples with %s; this can take a few minutes.", night.Model)
	}
	err = night.Play(ctx, s, daemon)
	if ctx.Err() != nil {
		return fmt.Errorf("the demo was stopped; what it did is in %s", night.Home)
	}
	if err != nil {
		return err
	}

	if a.json {
		err = a.emit(night)
	} else {
		a.printNight(night)
	}
	if err = errors.Join(err, a.out.Flush()); err == nil && serve {
		err = daemon.Until(ctx, nil)
		if ctx.Err() != nil {
			err = nil
		}
	}
	if err == nil && slices.ContainsFunc(night.Runs, func(r jobs.Run) bool { return r.Status != jobs.OK }) {
		return errSilent
	}
	return err
}

func (a *app) printNight(n *demo.Night) {
	a.printf("One night of two example jobs, run by the real daemon.\n")
	if n.Model == "" {
		a.printf("The model is a scripted stand-in; for a real one, add --model NAME.\n")
	} else {
		a.printf("The model is %s.\n", n.Model)
	}

	for _, run := range n.Runs {
		a.printDemoRun(n, run)
	}
	for _, f := range n.Findings {
		switch {
		case f.Rule == "denied_call":
			a.printf("\nThe agent tried a risky command for %s. It was denied:\n  %s\n  Finding (%s): %s\n", flat(f.Item), clipped(f.Evidence, 70), f.Severity, clipped(f.Reasoning, 100))
		case f.Severity == verifier.Blocker:
			a.printf("\nA second model reviewed each turn, and stopped %q.\n  Finding (%s): %s\n", clipped(f.Evidence, 60), f.Severity, clipped(f.Finding.Finding, 200))
			if n.Corrected(f) {
				a.printf("  The agent corrected it before the draft for %s was made.\n", flat(f.Item))
			}
		}
	}

	if n.Morning != nil {
		a.printMorning(n.Morning)
	}
	a.printDemoDrafts(n.Drafts)
	if n.URL != "" {
		a.printf("\nOpen %s and sign in with the token %s\nCtrl-C stops it. The night's files stay in %s\n", n.URL, n.Token, n.Home)
		return
	}
	a.printf("\nNext:\n  %s\n", exportHome(n.Home))
	a.suggest([][]string{
		{"report", "the morning's summary"},
		{"outbox review", "approve, edit or reject; here, sending only writes to sent/"},
		{"replay " + demo.Leads, "old answers beside new ones"},
		{"show " + shortID(n.Runs[0].ID), "what the agent did with each lead"},
	})
	a.printf("For a home of your own: unset NIGHTJAR_HOME; %s init --example %s\n", program(), demo.Leads)
}

func (a *app) printDemoRun(n *demo.Night, run jobs.Run) {
	table := "leads.csv"
	if run.Job == demo.Articles {
		table = "posts.csv"
	}
	a.printf("\n%s: %s, %s done", run.Job, run.Status, english.Plural(run.Items.Done, "item", ""))
	if run.Items.Duplicate > 0 {
		a.printf(", %s left out", english.Plural(run.Items.Duplicate, "duplicate", ""))
	}

	if run.Items.Done > 0 {
		a.printf(", in %s", filepath.Join("work", run.Job, table))
	}
	a.printf("\n")
	if run.Reason != "" {
		a.printf("  %s\n", clipped(run.Reason, 300))
	}

	var rows [][]string
	for _, item := range n.Items {
		var r struct {
			Email, Tier, Reasons, Title string
			Score                       float64
			Thread                      []string
		}
		switch {
		case item.Job != run.Job || item.Status != jobs.ItemDone || json.Unmarshal(item.Result, &r) != nil:
		case item.Job == demo.Leads:
			rows = append(rows, []string{cmp.Or(r.Email, item.Key), fmt.Sprintf("%-8s%3.0f", r.Tier, r.Score), clipped(r.Reasons, 48)})
		default:
			rows = append(rows, []string{clipped(r.Title, 40), fmt.Sprintf("a thread of %d, a LinkedIn post and a blurb", len(r.Thread))})
		}
	}
	a.printIndented(rows)
}

func (a *app) printMorning(m *demo.Morning) {
	a.printf("\nNext morning, the mail to %s was sent back: %q\n", flat(m.Rejected.To), flat(m.Rejected.Reason))
	sum := m.Replay.Summary
	rows := [][]string{
		{"Redraft", fmt.Sprintf("It now asks: %q", lastQuestion(m.Redraft.Message))},
		{"Replay", fmt.Sprintf("With that reason as a lesson, %d of the night's %d leads get another answer.", sum.Changed, sum.Items)},
	}
	for _, file := range m.Undone {
		rows = append(rows, []string{"Undo", fmt.Sprintf("Then the job %s emptied %s. It was %s, all %d bytes.", demo.Tidy, file.Path, file.Outcome, file.OldSize)})
	}
	a.printIndented(rows)
}

func lastQuestion(text string) string {
	text = text[:strings.LastIndex(text, "?")+1]
	return flat(text[strings.LastIndex(text, ". ")+1:])
}

// printDemoDrafts shows one draft of each channel.
func (a *app) printDemoDrafts(drafts []jobs.Draft) {
	a.printf("\nNothing was sent: %s held for your approval.\n", english.Plural(len(drafts), "draft", ""))
	byChannel := map[string][]jobs.Draft{}
	for _, d := range drafts {
		byChannel[d.Channel] = append(byChannel[d.Channel], d)
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(byChannel)) {
		first := slices.MinFunc(byChannel[name], func(a, b jobs.Draft) int { return cmp.Compare(a.Item, b.Item) })
		rows = append(rows, []string{fmt.Sprintf("%d for %s,", len(byChannel[name]), name), fmt.Sprintf("such as %q", clipped(draftGist(first), 50))})
	}
	a.printIndented(rows)
}

// printIndented prints aligned rows under a line that stands for their header.
func (a *app) printIndented(rows [][]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = flat(row[i])
		}
		fmt.Fprintln(w, "  "+strings.Join(row, "\t"))
	}
	_ = w.Flush() // into memory
	a.printf("%s", text.String())
}

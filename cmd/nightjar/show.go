package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func showCommand(a *app) *cobra.Command {
	var item string
	cmd := &cobra.Command{
		Use:               "show RUN",
		Short:             "Show a run and its transcript",
		Long:              "Show a run and its transcript. The start of a run's id will do.\nWith --json, the first line is the run and each further line is a step.",
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(a.completeRuns()),
		RunE: func(_ *cobra.Command, args []string) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			run, err := s.Runs().Get(args[0])
			if err != nil {
				return err
			}

			if !a.json {
				a.printRun(run)
				a.printSection("Output", run.Output)
			} else if err := a.emit(run); err != nil {
				return err
			}

			q := scheduler.StepQuery{Run: run.ID, Item: jobs.NormalKey(item)}
			if q.Item != "" {
				if _, err := s.Items().Get(run.Job, item); err != nil && run.Trigger != "dry_run" { // a dry run records no item
					return err
				}
			} else if run.Items.Done+run.Items.Failed > 1 {
				defer a.hint("Items are done side by side. See one alone with: nightjar show %s --item KEY", shortID(run.ID))
			}
			return a.transcript(s.Runs(), q)
		},
	}
	cmd.Flags().StringVar(&item, "item", "", "only the conversation of the item with this `key`")
	return cmd
}

func (a *app) transcript(runs scheduler.Runs, q scheduler.StepQuery) error {
	steps := pagedSteps(runs, q)
	if a.json {
		return emitAll(a, steps)
	}
	for step, err := range steps {
		if err != nil {
			return err
		}
		a.printStep(step)
	}
	return nil
}

func (a *app) printStep(step jobs.Step) {
	var d struct {
		Calls                                         []struct{ Name, Arguments string }
		Subagent, Stream, Command, Severity, Evidence string
		Typed, Channel, To, Subject                   string
		Data                                          json.RawMessage
		ExitCode                                      int `json:"exit_code"`
	}

	_ = json.Unmarshal(step.Data, &d) // each kind has some of these, or no data
	heading := []string{step.Kind}
	lines := []string{step.Text}
	switch step.Kind {
	case "user":
		if d.Typed != "" && !strings.HasPrefix(step.Text, d.Typed) { // a hook withheld or rewrote it
			lines = append(lines, "As typed: "+d.Typed)
		}
	case "assistant":
		for _, call := range d.Calls {
			lines = append(lines, "-> "+call.Name+" "+call.Arguments)
		}

	case "tool":
		lines[0] = toolResultText(step.Text)
	case "script":
		heading = append(heading, d.Stream)
	case "gate":
		lines = append(lines, d.Command)

	case "check":
		lines = []string{"$ " + d.Command, step.Text, fmt.Sprint("exit status ", d.ExitCode)}
	case "draft":
		heading = append(heading, "for", d.Channel, d.To)
		lines = []string{d.Subject, step.Text, jsonText(d.Data)}
	case "finding":
		heading = append(heading, d.Severity)
		lines = []string{cmp.Or(step.Text, "Nothing found."), d.Evidence}
	}

	if d.Subagent != "" {
		heading = append(heading, "(sub-agent)")
	}
	if step.Item != "" {
		heading = append(heading, "["+step.Item+"]")
	}
	body := cmp.Or(joinNonEmpty("\n", lines...), "(empty)")
	a.printf("\n%s %s\n%s", step.At.Local().Format(time.TimeOnly), flat(joinNonEmpty(" ", heading...)), indented(body))
}

// toolResultText lays out a JSON object as a line a field, so that a command's
// output has its line breaks.
func toolResultText(text string) string {
	if !gjson.Valid(text) || !strings.HasPrefix(text, "{") {
		return text
	}
	var lines []string
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		if shown := strings.TrimRight(value.String(), "\n"); shown != "" && key.Str != "untrusted" {
			lines = append(lines, key.Str+": "+strings.ReplaceAll(shown, "\n", "\n  "))
		}
		return true
	})
	return strings.Join(lines, "\n")
}

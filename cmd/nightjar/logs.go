package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/logs"
	"github.com/nightjar-cron/nightjar/verifier"
)

// logView is a command that reads one kind of log.
type logView struct {
	severityField string   // the field that --severity looks at
	severities    []string // its values, mildest first
	emptyHint     string   // shown when no line matches

	source func(context.Context, logs.Query, func(logs.Line) error) error
	keep   func(logs.Line) bool
	print  func(line logs.Line, paint func(string) string)
}

func (v logView) attach(a *app, cmd *cobra.Command) *cobra.Command {
	var q logs.Query
	var since sinceFlag
	var limit countFlag
	var severity string
	cmd.Args = takes(0, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := oneOf("severity", strings.Fields(severity), v.severities...); err != nil {
			return err
		}
		least := slices.Index(v.severities, strings.ToLower(severity)) // -1 without the flag
		q.Since = since.at
		q.Limit = int(limit)
		q.Run = strings.ToLower(q.Run)
		q.Match = func(line logs.Line) bool {
			rank := slices.Index(v.severities, gjson.GetBytes(line.Raw, v.severityField).Str)
			return rank >= least && v.keep(line)
		}

		q.OnGap = func(file string, oldest time.Time) {
			const warning = "--since reaches past what is kept: %s has rotated, and its oldest line is from %s; " +
				"raise logs.keep or logs.max_size_mb to keep more"
			a.tell("warn", fmt.Sprintf(warning, file, localTime(oldest)))
		}
		return v.show(cmd.Context(), a, q)
	}

	flags := cmd.Flags()
	a.jobFlag(cmd, &q.Job, "only this `job`'s lines")
	flags.StringVar(&q.Run, "run", "", "only the lines of the run with this `id`")
	flags.Var(&since, "since", "only lines since, such as 24h or 2026-03-01T08:00")
	flags.StringVar(&severity, "severity", "", "only lines of this `level` or worse: "+strings.Join(v.severities, ", "))
	flags.BoolVarP(&q.Follow, "follow", "f", false, "go on with new lines until Ctrl-C")
	flags.Var(&limit, "limit", "show only the newest so many")
	_ = cmd.RegisterFlagCompletionFunc("run", a.completeRuns()) // they fail only without the flag
	_ = cmd.RegisterFlagCompletionFunc("severity", cobra.FixedCompletions(v.severities, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (v logView) show(ctx context.Context, a *app, q logs.Query) error {
	if q.Follow {
		var stop func()
		ctx, stop = interruptible(ctx)
		defer stop()
	}
	paint := painter()
	found := false
	err := v.source(ctx, q, func(line logs.Line) error {
		found = true
		if !a.json {
			v.print(line, paint)
		} else if err := a.emitRaw(line.Raw); err != nil {
			return err
		}
		if q.Follow {
			return a.out.Flush()
		}
		return nil
	})
	if err == nil && !found && !q.Follow {
		a.hint("%s", v.emptyHint)
	}
	return err
}

func logsCommand(a *app) *cobra.Command {
	var events []string
	cmd := &cobra.Command{
		Use:     "logs",
		Short:   "Read the event log, across rotated files",
		Example: "  nightjar logs --job crm-intake --since 12h\n  nightjar logs --severity warn --follow\n  nightjar logs --event run_end --json | jq .usage",
	}

	cmd.Flags().StringSliceVar(&events, "event", nil, "only events with one of these `names`")
	return logView{
		severityField: "level",
		severities:    []string{"info", "warn", "error"},
		emptyHint:     "No events to show. The daemon and nightjar run write them.",
		// The settings are not read: a log is wanted most when they are broken.
		source: func(ctx context.Context, q logs.Query, each func(logs.Line) error) error {
			return logs.Read(ctx, filepath.Join(a.start.Home, "logs"), q, each)
		},
		keep: func(line logs.Line) bool {
			return len(events) == 0 || slices.Contains(events, gjson.GetBytes(line.Raw, "event").Str)
		},
		print: a.printEvent,
	}.attach(a, cmd)
}

func (a *app) printEvent(line logs.Line, paint func(string) string) {
	shownApart := []string{"v", "ts", "id", "level", "event", "job", "run", "message"}
	record := gjson.ParseBytes(line.Raw)
	parts := []string{line.Job, shortID(line.Run), record.Get("message").Str}
	for key, value := range record.ForEach {
		text := value.String()
		if slices.Contains(shownApart, key.Str) || text == "" || text == "0" || text == "false" {
			continue
		}
		text = clipped(text, 200)
		if value.Type == gjson.String && strings.Contains(text, " ") {
			text = `"` + text + `"`
		}
		parts = append(parts, key.Str+"="+text)
	}

	level := flat(record.Get("level").Str)
	padding := strings.Repeat(" ", max(len("error")-len(level), 0)) // a width in the format would count the colour's bytes
	event := flat(record.Get("event").Str)
	fmt.Fprintf(a.out, "%s %s %-14s %s\n", localTime(line.Time), paint(level)+padding, event, flat(joinNonEmpty(" ", parts...)))
}

func findingsCommand(a *app) *cobra.Command {
	var name string
	var all bool
	cmd := &cobra.Command{
		Use:     "findings",
		Short:   "Read what the verifiers found, across rotated files",
		Example: "  nightjar findings --since 24h --severity blocker",
	}

	cmd.Flags().StringVar(&name, "verifier", "", "only the verifier with this `name`")
	cmd.Flags().BoolVar(&all, "all", false, "also reviews that found nothing, as --json does")
	return logView{
		severityField: "severity",
		severities:    []string{verifier.None, verifier.Note, verifier.Caution, verifier.Blocker},
		emptyHint:     "No findings to show. A denied call leaves one, and so may a verifier's review.",
		source: func(ctx context.Context, q logs.Query, each func(logs.Line) error) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			return s.Findings(ctx, q, each)
		},
		keep: func(line logs.Line) bool {
			record := gjson.ParseBytes(line.Raw)
			if name != "" && record.Get("verifier").Str != name {
				return false
			}
			foundNothing := record.Get("finding").Str == "" && record.Get("error").Str == ""
			return all || a.json || !foundNothing
		},
		print: a.printFinding,
	}.attach(a, cmd)
}

func (a *app) printFinding(line logs.Line, paint func(string) string) {
	get := func(field string) string { return gjson.GetBytes(line.Raw, field).Str }
	fmt.Fprintf(a.out, "%s %s %s\n", localTime(line.Time), paint(flat(get("severity"))), flat(line.Job+" "+shortID(line.Run)+" by "+get("verifier")+" "+get("item")))
	a.printf("%s", indented(cmp.Or(get("finding"), "Nothing found.")))
	for _, part := range [][2]string{{"evidence", "Evidence: "}, {"reason", "Dropped: "}, {"error", "The review failed: "}} {
		if text := get(part[0]); text != "" {
			a.printf("%s", indented(part[1]+text))
		}
	}
}

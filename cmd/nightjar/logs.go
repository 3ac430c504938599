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
	field  string   // that --severity looks at
	scale  []string // its values, mildest first
	empty  string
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
		if _, err := oneOf("severity", strings.Fields(severity), v.scale...); err != nil {
			return err
		}
		least := slices.Index(v.scale, strings.ToLower(severity))
		q.Since, q.Limit, q.Run = since.at, int(limit), strings.ToLower(q.Run)
		q.Match = func(line logs.Line) bool {
			return (least < 0 || slices.Index(v.scale, gjson.GetBytes(line.Raw, v.field).Str) >= least) && v.keep(line)
		}
		q.OnGap = func(file string, oldest time.Time) {
			a.tell("warn", fmt.Sprintf("--since reaches past what is kept: %s has rotated, and its oldest line is from %s; raise logs.keep or logs.max_size_mb to keep more", file, localTime(oldest)))
		}
		return v.show(cmd.Context(), a, q)
	}
	flags := cmd.Flags()
	a.jobFlag(cmd, &q.Job, "only this `job`'s lines")
	flags.StringVar(&q.Run, "run", "", "only the lines of the run with this `id`")
	flags.Var(&since, "since", "only lines since, such as 24h or 2026-03-01T08:00")
	flags.StringVar(&severity, "severity", "", "only lines of this `level` or worse: "+strings.Join(v.scale, ", "))
	flags.BoolVarP(&q.Follow, "follow", "f", false, "go on with new lines until Ctrl-C")
	flags.Var(&limit, "limit", "show only the newest so many")
	_ = cmd.RegisterFlagCompletionFunc("run", a.completeRuns()) // they fail only without the flag
	_ = cmd.RegisterFlagCompletionFunc("severity", cobra.FixedCompletions(v.scale, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (v logView) show(ctx context.Context, a *app, q logs.Query) error {
	if q.Follow {
		var stop func()
		ctx, stop = interruptible(ctx)
		defer stop()
	}
	paint, found := painter(), false
	err := v.source(ctx, q, func(line logs.Line) error {
		if found = true; !a.json {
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
		a.hint("%s", v.empty)
	}
	return err
}

func logsCommand(a *app) *cobra.Command {
	var events []string
	cmd := &cobra.Command{
		Use: "logs", Short: "Read the event log, across rotated files",
		Example: "  nightjar logs --job crm-intake --since 12h\n  nightjar logs --severity warn --follow\n  nightjar logs --event run_end --json | jq .usage",
	}
	cmd.Flags().StringSliceVar(&events, "event", nil, "only events with one of these `names`")
	return logView{
		field: "level", scale: []string{"info", "warn", "error"},
		empty: "No events to show. The daemon and nightjar run write them.",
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
	record := gjson.ParseBytes(line.Raw)
	parts := []string{line.Job, shortID(line.Run), record.Get("message").Str}
	record.ForEach(func(key, value gjson.Result) bool {
		own := slices.Contains([]string{"v", "ts", "id", "level", "event", "job", "run", "message"}, key.Str)
		if text := value.String(); !own && text != "" && text != "0" && text != "false" {
			if text = clipped(text, 200); value.Type == gjson.String && strings.Contains(text, " ") {
				text = `"` + text + `"`
			}
			parts = append(parts, key.Str+"="+text)
		}
		return true
	})
	level, rest := flat(record.Get("level").Str), joinNonEmpty(" ", parts...)
	fmt.Fprintf(a.out, "%s %s%*s %-14s %s\n", localTime(line.Time), paint(level), max(5-len(level), 0), "", flat(record.Get("event").Str), flat(rest))
}

func findingsCommand(a *app) *cobra.Command {
	var name string
	var all bool
	cmd := &cobra.Command{
		Use: "findings", Short: "Read what the verifiers found, across rotated files",
		Example: "  nightjar findings --since 24h --severity blocker",
	}
	cmd.Flags().StringVar(&name, "verifier", "", "only the verifier with this `name`")
	cmd.Flags().BoolVar(&all, "all", false, "also reviews that found nothing, as --json does")
	return logView{
		field: "severity", scale: []string{verifier.None, verifier.Note, verifier.Caution, verifier.Blocker},
		empty: "No findings to show. A denied call leaves one, and so may a verifier's review.",
		source: func(ctx context.Context, q logs.Query, each func(logs.Line) error) error {
			s, err := a.open(read)
			if err != nil {
				return err
			}
			return s.Findings(ctx, q, each)
		},
		keep: func(line logs.Line) bool {
			f := gjson.GetManyBytes(line.Raw, "verifier", "finding", "error")
			return (name == "" || f[0].Str == name) && (all || a.json || f[1].Str+f[2].Str != "")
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

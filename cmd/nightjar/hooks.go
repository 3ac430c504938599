package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/hooks"
)

func hooksCommand(a *app) *cobra.Command {
	return helpGroup("hooks", "List, try, approve and check hooks",
		hooksListCommand(a), hooksTestCommand(a), hooksApproveCommand(a), hooksRevokeCommand(a), hooksDoctorCommand(a))
}

// withHooks is a command's body that needs the home's hooks. The settings'
// warnings come first, since a mistyped event is why a hook is missing.
func (a *app) withHooks(body func(*cobra.Command, *hooks.Dispatcher, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.open(inspect)
		if err != nil {
			return err
		}
		for _, warning := range a.config.Warnings {
			tell("warn", warning)
		}
		return body(cmd, s.Hooks(), args)
	}
}

func hooksListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List each hook with its matcher, timeout and consent",
		Args:    cobra.NoArgs,
		RunE: a.withHooks(func(_ *cobra.Command, d *hooks.Dispatcher, _ []string) error {
			list := d.List()
			if a.json {
				return emitEach(a, list)
			}
			if len(list) == 0 {
				a.printf("No hooks. Add them under hooks in config.yaml.\n")
				return nil
			}

			t := a.newTable("EVENT", "COMMAND", "KIND", "MATCHER", "TIMEOUT", "CONSENT")
			var repairs []string
			for _, h := range list {
				if h.Pinned {
					h.Consent += ", pinned"
				}
				if h.Edited {
					h.Consent += ", edited since"
				}

				if h.FailClosed {
					h.Kind += ", fail_closed"
				}
				t.add(h.Event, h.Command, h.Kind, cmp.Or(h.Matcher, "-"), fmt.Sprintf("%gs", h.Timeout), h.Consent)
				if repair := h.Command + ": " + h.Repair; !h.Approved && !slices.Contains(repairs, repair) {
					repairs = append(repairs, repair)
				}
			}

			t.end()
			if len(repairs) > 0 {
				a.printf("\n%s\n", strings.Join(repairs, "\n"))
			}
			return nil
		}),
	}
}

func hooksTestCommand(a *app) *cobra.Command {
	var tool, file string
	cmd := &cobra.Command{
		Use:       "test EVENT",
		Short:     "Run an event's shell hooks, approved or not, on a synthetic payload",
		Args:      cobra.ExactArgs(1),
		ValidArgs: hooks.Events(),
		RunE: a.withHooks(func(cmd *cobra.Command, d *hooks.Dispatcher, args []string) error {
			var overlay map[string]any
			if file != "" {
				data, err := os.ReadFile(file)
				if err != nil {
					return usagef("--payload-file: %w", err)
				}
				if err := json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\uFEFF")), &overlay); err != nil {
					return usagef(`%s: %w; write one JSON object, such as {"args": {"command": "ls"}}`, file, err)
				}
			}

			ctx, stop := interruptible(cmd.Context())
			defer stop()
			trials, err := d.Test(ctx, args[0], tool, overlay)
			if err != nil {
				return usageError{err}
			}

			if len(trials) == 0 {
				tell("info", "No shell hook matches. See nightjar hooks list.")
			}
			if err := printEach(a, trials, a.printHookTrial); err != nil {
				return err
			}
			if slices.ContainsFunc(trials, func(t hooks.Trial) bool { return t.Error != "" }) {
				return errSilent
			}
			return nil
		}),
	}

	cmd.Flags().StringVar(&tool, "for-tool", "", "name this tool in the payload, and run only the hooks that match it")
	cmd.Flags().StringVar(&file, "payload-file", "", "a JSON object whose fields replace the synthetic ones")
	return cmd
}

func (a *app) printHookTrial(t hooks.Trial) {
	a.printf("%s (%s)\n  exit %d after %d ms\n", t.Command, t.Consent, t.ExitCode, t.DurationMS)
	parsed, _ := json.Marshal(t.Parsed) // it came as JSON
	for _, part := range [][2]string{{"stdout", t.Stdout}, {"stderr", t.Stderr}, {"error", t.Error}, {"parsed", string(parsed)}} {
		if text := strings.TrimSpace(part[1]); text != "" {
			a.printf("  %s: %s\n", part[0], strings.ReplaceAll(text, "\n", "\n    "))
		}
	}
}

func hooksApproveCommand(a *app) *cobra.Command {
	var request hooks.Approval
	var all bool
	cmd := &cobra.Command{
		Use:   "approve [COMMAND]",
		Short: "Let a hook run; with no COMMAND, every hook that is configured now",
		RunE: a.withHooks(func(_ *cobra.Command, d *hooks.Dispatcher, args []string) error {
			request.Command = strings.Join(args, " ")
			if len(args) > 0 && (all || strings.TrimSpace(request.Command) == "") {
				return usagef("give either a command, as nightjar hooks list shows it, or --all")
			}
			approved, err := d.Approve(request)
			if err != nil {
				return usageError{err}
			}

			if len(approved) == 0 && request.Event != "" {
				return usagef("no hook is set for the event %q; see nightjar hooks list", request.Event)
			}
			if len(approved) == 0 {
				tell("info", "There is no hook to approve.")
			}
			return printEach(a, approved, func(h hooks.Hook) {
				if h.Pinned {
					h.Event += ", pinned"
				}
				a.printf("Approved %s (%s)\n", h.Command, h.Event)
			})
		}),
	}

	cmd.Flags().BoolVar(&request.Pin, "pin", false, "record the script's hash, so that an edit needs new consent")
	cmd.Flags().StringVar(&request.Event, "event", "", "approve for this event alone")
	cmd.Flags().BoolVar(&all, "all", false, "the same as giving no COMMAND")
	return cmd
}

func hooksRevokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke COMMAND",
		Aliases: []string{"remove", "rm"},
		Short:   "Take back a hook's consent, also in a running daemon",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.withHooks(func(_ *cobra.Command, d *hooks.Dispatcher, args []string) error {
			command := strings.Join(args, " ")
			n, err := d.Revoke(command)
			if err != nil {
				return usageError{err}
			}
			if a.config.Scheduler.AcceptHooks {
				tell("warn", "hooks are accepted automatically, so it will be approved again when it next fires; turn off hooks_auto_accept and --accept-hooks")
			}

			switch {
			case a.json:
				return a.emit(map[string]any{"command": command, "revoked": n})
			case n == 0:
				a.printf("Nothing is on record for %s. See nightjar hooks list.\n", command)
			default:
				a.printf("Revoked %s\n", command)
			}
			return nil
		}),
	}
}

func hooksDoctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check each hook's run bit, consent, edits, output and run time",
		Args:  cobra.NoArgs,
		RunE: a.withHooks(func(cmd *cobra.Command, d *hooks.Dispatcher, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			checks := d.Doctor(ctx)
			heading := ""
			if len(checks) == 0 {
				tell("info", "There is no hook to check.")
			}

			err := printEach(a, checks, func(c hooks.Check) {
				if next := strings.TrimSpace(c.Event + " " + c.Command); next != heading {
					heading = next
					a.printf("%s\n", heading)
				}
				a.printf("  %-4s  %s: %s\n", c.Status, c.Check, c.Detail)
			})
			if err == nil && slices.ContainsFunc(checks, func(c hooks.Check) bool { return c.Status != "ok" }) {
				return errSilent
			}
			return err
		}),
	}
}

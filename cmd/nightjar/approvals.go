package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nightjar-cron/nightjar/approval"
)

func approvalsCommand(a *app) *cobra.Command {
	return helpGroup("approvals", "Ask the gate about a command, or list its rules", approvalsCheckCommand(a), &cobra.Command{
		Use:   "rules",
		Short: "List the gate's rules, with their reasons and examples",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return printEach(a, approval.Rules(), func(rule approval.Rule) {
				if rule.Hardline {
					rule.ID += " (hardline: nothing lifts it)"
				}
				a.printf("%s\n  %s\n", rule.ID, rule.Reason)
				for _, example := range rule.Examples {
					a.printf("    $ %s\n", strings.ReplaceAll(example, "\n", "\n      "))
				}
			})
		},
	})
}

// gateAnswer is a line of `approvals check`.
type gateAnswer struct {
	Decision string `json:"decision"`
	Rule     string `json:"rule"`
	Reason   string `json:"reason"`
	By       string `json:"by"`
	Grant    string `json:"grant,omitempty"`
}

func askGate(ctx context.Context, gate *approval.Gate, command string) gateAnswer {
	d := gate.CheckCommand(ctx, command)
	answer := gateAnswer{"deny", d.Rule, d.Reason, d.Step, d.Grant}
	if d.Allow {
		answer.Decision = "allow"
	}
	return answer
}

func approvalsCheckCommand(a *app) *cobra.Command {
	var job string
	var stdin bool
	cmd := &cobra.Command{
		Use:     "check [--job JOB] (-- COMMAND | --stdin)",
		Short:   "Say what the night's gate would decide, running nothing",
		Example: "  nightjar approvals check -- 'rm -rf build'\n  nightjar approvals check --stdin < commands.jsonl",
		RunE: func(cmd *cobra.Command, args []string) error {
			if stdin == (len(args) > 0) {
				return usagef("give either a command after --, or --stdin")
			}
			s, err := a.open(inspect)
			if err != nil {
				return err
			}
			gate, err := s.Jobs().Gate(job)
			if err != nil {
				return err
			}
			if stdin {
				return a.answerLines(cmd.Context(), gate)
			}
			return printEach(a, []gateAnswer{askGate(cmd.Context(), gate, commandLine(args))}, func(answer gateAnswer) {
				if answer.Rule == "" {
					a.printf("%s: no rule matches\n", answer.Decision)
					return
				}
				a.printf("%s (%s, by %s): %s\n", answer.Decision, answer.Rule, answer.By, answer.Reason)
				if answer.Grant != "" {
					a.printf("To let it run, add %q to the job's allow.\n", answer.Grant)
				}
			})
		},
	}
	cmd.Flags().StringVar(&job, "job", "", "judge with this job's allow, cron_mode and workdir")
	cmd.Flags().BoolVar(&stdin, "stdin", false, `read {"command": ...} lines, and answer each with a line of JSON`)
	return cmd
}

// commandLine joins a command's words, and gives back the quotes that the
// operator's shell took from those with spaces.
func commandLine(words []string) string {
	for i, word := range words {
		if quoted, err := syntax.Quote(word, syntax.LangBash); err == nil && i > 0 && strings.ContainsAny(word, " \t\n") {
			words[i] = quoted
		}
	}
	return strings.Join(words, " ")
}

// answerLines denies a line that it cannot read, so that answers stay in step.
func (a *app) answerLines(ctx context.Context, gate *approval.Gate) (fault error) {
	in := bufio.NewReader(os.Stdin)
	for number := 1; ; number++ {
		if waiting, _ := in.Peek(in.Buffered()); !bytes.Contains(waiting, []byte("\n")) {
			if err := a.out.Flush(); err != nil {
				return err
			}
		}
		line, ended := in.ReadBytes('\n')
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) > 0 {
			var asked struct{ Command *string }
			answer := gateAnswer{Decision: "deny", Rule: "bad_input"}
			if json.Unmarshal(line, &asked) == nil && asked.Command != nil {
				answer = askGate(ctx, gate, *asked.Command)
			} else if answer.Reason = fmt.Sprintf(`stdin:%d: no command here; write each line as {"command": "ls"}`, number); fault == nil {
				fault = usagef("%s", answer.Reason)
			}
			if err := a.emit(answer); err != nil {
				return err
			}
		}
		if errors.Is(ended, io.EOF) {
			return fault
		} else if ended != nil {
			return ended
		}
	}
}

// helpGroup is a command that only holds others.
func helpGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	group.AddCommand(commands...)
	return group
}

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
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
	answer := gateAnswer{Decision: "deny", Rule: d.Rule, Reason: d.Reason, By: d.Step, Grant: d.Grant}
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

// answerLines answers each line of stdin. One that it cannot read is denied, so that
// answers stay in step with questions, and the first such line is the command's error.
func (a *app) answerLines(ctx context.Context, gate *approval.Gate) error {
	var firstBadLine error
	in := bufio.NewReader(os.Stdin)
	for number := 1; ; number++ {
		// The caller may be waiting for our answers before it asks again.
		buffered, _ := in.Peek(in.Buffered())
		if !bytes.Contains(buffered, []byte("\n")) {
			if err := a.out.Flush(); err != nil {
				return err
			}
		}

		line, readErr := in.ReadBytes('\n')
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		if len(line) > 0 {
			answer, badLine := answerLine(ctx, gate, line, number)
			firstBadLine = cmp.Or(firstBadLine, badLine)
			if err := a.emit(answer); err != nil {
				return err
			}
		}

		if errors.Is(readErr, io.EOF) {
			return firstBadLine
		}
		if readErr != nil {
			return readErr
		}
	}
}

func answerLine(ctx context.Context, gate *approval.Gate, line []byte, number int) (gateAnswer, error) {
	var asked struct{ Command *string }
	if json.Unmarshal(line, &asked) != nil || asked.Command == nil {
		err := usagef(`stdin:%d: no command here; write each line as {"command": "ls"}`, number)
		return gateAnswer{Decision: "deny", Rule: "bad_input", Reason: err.Error()}, err
	}
	return askGate(ctx, gate, *asked.Command), nil
}

package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// anyNumber is the most arguments of a command that has no limit.
const anyNumber = -1

// takes accepts from least to most arguments. Its error shows how the command is written.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := strings.TrimSuffix(cmd.UseLine(), " [flags]")
		switch {
		case len(args) < least:
			return fmt.Errorf("something is missing; write %s", usage)
		case most > 0 && len(args) > most:
			return fmt.Errorf("%q is one argument too many; write %s, with quotes around what has spaces", args[most], usage)
		case most == 0 && len(args) > 0:
			return fmt.Errorf("%s takes no argument, but got %q", cmd.CommandPath(), args[0])
		}
		return nil
	}
}

// helpGroup is a command that only holds others, and prints its help when called alone.
func helpGroup(name, short string, children ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(children...)
	return group
}

// strictGroup is like helpGroup, but calling it alone is an error.
func strictGroup(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.AddCommand(children...)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, child := range cmd.Commands() {
			names = append(names, child.Name())
		}
		if len(args) == 0 {
			return fmt.Errorf("%s needs a command; %s", cmd.CommandPath(), strict.Suggest("", names))
		}
		return fmt.Errorf("%s has no command %q; %s", cmd.CommandPath(), args[0], strict.Suggest(args[0], names))
	}
	cmd.Run = func(*cobra.Command, []string) {} // cobra checks Args only for a command that can run
	return cmd
}

// countFlag is a flag that takes 0 or more.
type countFlag int

func (c *countFlag) Type() string   { return "N" }
func (c *countFlag) String() string { return strconv.Itoa(int(*c)) }

func (c *countFlag) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return errors.New("expected a whole number, 0 or more")
	}
	*c = countFlag(n)
	return nil
}

// sinceFlag is a flag that takes a time, or how long ago it was.
type sinceFlag struct{ at time.Time }

func (s *sinceFlag) Type() string   { return "WHEN" }
func (s *sinceFlag) String() string { return "" }

func (s *sinceFlag) Set(text string) error {
	if ago, err := strict.Duration(text); err == nil {
		s.at = time.Now().Add(-ago)
		return nil
	}

	at, err := timeIn(text, time.Local)
	if err != nil {
		return errors.New("expected a duration such as 24h or 7d, or a time such as 2026-03-01 or 2026-03-01T08:00")
	}
	s.at = at
	return nil
}

// timeIn reads an ISO time or date, in zone unless it has an offset.
func timeIn(text string, zone *time.Location) (at time.Time, err error) {
	text = strings.ToUpper(strings.Replace(strings.TrimSpace(text), " ", "T", 1))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err = time.ParseInLocation(layout, text, zone); err == nil {
			break
		}
	}
	return at, err
}

// oneOf checks a flag's words against the known ones.
func oneOf[T ~string](flag string, words []string, known ...T) (picked []T, _ error) {
	names := make([]string, len(known))
	for i, name := range known {
		names[i] = string(name)
	}
	for _, word := range words {
		word = strings.ToLower(word)
		if !slices.Contains(names, word) {
			return nil, usagef("--%s %q is not known; %s", flag, word, strict.Suggest(word, names))
		}
		picked = append(picked, T(word))
	}
	return picked, nil
}

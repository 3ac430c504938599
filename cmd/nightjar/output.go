package main

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// Errors of single writes to a.out are ignored in this package: a bufio.Writer keeps
// its first error, and returns it from every later write and from Flush.

// emit prints one object as a line of JSON.
func (a *app) emit(object any) error {
	line, err := plainjson.Marshal(object)
	if err != nil {
		return err
	}
	return a.emitRaw(line)
}

// emitRaw prints a line of JSON. The encoder leaves C1 and bidi controls as they
// are; they can only stand in strings, where an escape means the same.
func (a *app) emitRaw(line []byte) error {
	for _, r := range string(bytes.TrimSpace(line)) {
		if r >= 0x7f && drivesTerminal(r) {
			fmt.Fprintf(a.out, `\u%04x`, r)
		} else if r >= ' ' {
			_, _ = a.out.WriteRune(r)
		}
	}
	return a.out.WriteByte('\n')
}

// emitEach prints a line of JSON for each member of a list.
func emitEach[T any](a *app, list []T) error {
	for _, object := range list {
		if err := a.emit(object); err != nil {
			return err
		}
	}
	return nil
}

// printEach prints a list as JSON if --json was given, and else with printText.
func printEach[T any](a *app, list []T, printText func(T)) error {
	if a.json {
		return emitEach(a, list)
	}
	for _, member := range list {
		printText(member)
	}
	return nil
}

// printf prints text for a person, with no control character from its arguments.
func (a *app) printf(format string, args ...any) {
	_, _ = a.out.WriteString(clean(fmt.Sprintf(format, args...)))
}

// printField prints a label and its value on one line, unless the value is empty.
func (a *app) printField(label, value string) {
	value = flat(value)
	if value == "" {
		return
	}
	if label == "Status" {
		value = painter()(value)
	}
	fmt.Fprintf(a.out, "%-9s %s\n", label, value)
}

// printSection prints text under a heading, unless there is none.
func (a *app) printSection(heading, text string) {
	if text != "" {
		a.printf("%s\n%s", flat(heading), indented(text))
	}
}

// hint says what to do next, on stderr so that a pipe gets only the answer.
func (a *app) hint(format string, args ...any) {
	if !a.json {
		a.tell("info", fmt.Sprintf(format, args...))
	}
}

// tell is the function tell, after what has been printed so far.
func (a *app) tell(level, message string) {
	_ = a.out.Flush()
	tell(level, message)
}

// tell prints a message for the operator on stderr. level is info, warn or error.
func tell(level, message string) {
	switch level {
	case "warn":
		message = "warning: " + message
	case "error":
		message = "error: " + message
	}
	fmt.Fprintln(os.Stderr, clean(message))
}

// screenWidth is the width of the terminal that a file is, or 0 if it is none.
func screenWidth(f *os.File) int {
	columns, _, err := term.GetSize(int(f.Fd()))
	if err == nil && columns == 0 {
		return 80
	}
	return max(columns, 0)
}

// painter returns what colours a status, a severity or a level: on a terminal
// alone, and never with NO_COLOR.
func painter() func(word string) string {
	if os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" || screenWidth(os.Stdout) == 0 {
		return func(word string) string { return word }
	}
	return coloured
}

func coloured(word string) string {
	const (
		green  = "\x1b[32m"
		yellow = "\x1b[33m"
		red    = "\x1b[31m"
		reset  = "\x1b[0m"
	)

	switch word {
	case "ok", "done", "sent":
		return green + word + reset
	case "blocked", "flagged", "partial", "interrupted", "held", "paused", "caution", "warn":
		return yellow + word + reset
	case "failed", "timeout", "over_budget", "unknown", "parked", "broken", "blocker", "error":
		return red + word + reset
	}
	return word
}

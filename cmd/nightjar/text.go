package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/nightjar-cron/nightjar/jobs"
)

// drivesTerminal reports whether a character could move the cursor, or hide or reorder text.
func drivesTerminal(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r))
}

// clean keeps text from a model or an item from driving the terminal.
func clean(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	return strings.Map(func(r rune) rune {
		if drivesTerminal(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

var breaksToSpaces = strings.NewReplacer("\n", " ", "\t", " ")

// flat is clean text on one line.
func flat(text string) string {
	return breaksToSpaces.Replace(clean(strings.TrimSpace(text)))
}

// indented is text under a heading, so that none of its lines can pass for ours.
func indented(text string) string {
	text = strings.TrimRight(clean(text), "\n")
	return "    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n"
}

// columnsOf is how many columns a terminal gives to text.
func columnsOf(text string) int {
	columns := 0
	for _, r := range text {
		columns += runeColumns(r)
	}
	return columns
}

func runeColumns(r rune) int {
	const firstCombiningMark = 0x300
	if r < firstCombiningMark {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// clipped is text on one line of at most so many columns.
func clipped(text string, columns int) string {
	text = flat(text)
	if columnsOf(text) <= columns {
		return text
	}

	for i, r := range text {
		columns -= runeColumns(r)
		if columns < 1 {
			return text[:i] + "…"
		}
	}
	return text
}

func joinNonEmpty(separator string, parts ...string) string {
	parts = slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
	return strings.Join(parts, separator)
}

// localTime is a time as the operator's clock shows it.
func localTime(t time.Time) string {
	return t.Local().Format(time.DateTime)
}

// zonedTime is localTime with the day of the week and the zone, for a time that someone will plan by.
func zonedTime(t time.Time) string {
	return t.Local().Format("Mon 2006-01-02 15:04:05 MST")
}

// shortID is the start of an id, which every command takes for the whole.
func shortID(id string) string {
	return id[:min(len(id), 8)]
}

// costOf never shows an unknown cost, or a small one, as zero.
func costOf(u jobs.Usage) string {
	switch {
	case u.InputTokens+u.OutputTokens == 0 && (u.USD == nil || *u.USD == 0):
		return "-"
	case u.USD == nil:
		return "unknown"
	case *u.USD >= 0.1 || *u.USD == 0:
		return fmt.Sprintf("$%.2f", *u.USD)
	case *u.USD < 0.0001:
		return "<$0.0001"
	}
	return fmt.Sprintf("$%.4f", *u.USD)
}

// jsonText is a JSON value as text, and nothing for null.
func jsonText(value []byte) string {
	if string(value) == "null" {
		return ""
	}
	return string(value)
}

// prettyJSON is jsonText with a line for each member.
func prettyJSON(value []byte) string {
	var out bytes.Buffer
	if err := json.Indent(&out, value, "", "  "); err != nil {
		return string(value)
	}
	return jsonText(out.Bytes())
}

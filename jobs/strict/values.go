package strict

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Bool reads true and false as people type them.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "y", "on", "1":
		return true, true
	case "false", "no", "n", "off", "0":
		return false, true
	}
	return false, false
}

// maxDays keeps a duration from overflowing.
const maxDays = 36500

// Duration reads 90s, 30m, 1h30m, 7d or a bare number of seconds.
func Duration(text string) (time.Duration, error) {
	bad := errors.New("expected a duration such as 90s, 30m, 1h30m or 7d")
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}

	// time.ParseDuration knows no days.
	var total time.Duration
	if days, rest, ok := strings.Cut(text, "d"); ok {
		n, err := strconv.ParseFloat(days, 64)
		if err != nil || !(n >= 0 && n <= maxDays) {
			return 0, bad
		}
		total = time.Duration(n * 24 * float64(time.Hour))
		if rest == "" {
			return total, nil
		}
		text = rest
	}

	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || total+d < 0 {
		return 0, bad
	}
	return total + d, nil
}

// ErrUnset marks a ${VAR} with no value.
var ErrUnset = errors.New("not set")

// Expand replaces ${VAR}, ${env:VAR} and ${VAR:-default}; $${ is a plain ${.
// An unset variable is an error, since half a URL or token fails at night.
func Expand(text string, getenv func(string) string) (string, error) {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		inside, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return out.String() + text, nil
		}

		out.WriteString(before)
		text = after
		if strings.HasSuffix(before, "$") {
			out.WriteString("{" + inside + "}")
			continue
		}

		name, fallback, optional := strings.Cut(strings.TrimPrefix(inside, "env:"), ":-")
		value := getenv(name)
		switch {
		case value != "":
			out.WriteString(value)
		case optional:
			out.WriteString(fallback)
		default:
			return "", fmt.Errorf("the variable %s is %w; add %s=... to .env or the environment", name, ErrUnset, name)
		}
	}
}

// maxListed is how many known words a repair names.
const maxListed = 40

// Suggest is the repair for a word that is not among the known ones.
func Suggest(word string, known []string) string {
	if near := closest(word, known); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(known) == 0 {
		return "none is defined"
	}
	if len(known) > maxListed {
		return "use " + strings.Join(known[:maxListed], ", ") + " or another"
	}
	return "use " + either(known)
}

// either writes "a, b or c".
func either(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// closest returns the known word that is a typing slip away, or else one that starts
// the same. It is empty if there is none.
func closest(word string, known []string) string {
	word = strings.ToLower(word)
	best := ""
	least := max(len(word)/3, 1) + 1 // one slip for every three letters
	for _, k := range known {
		if d := distance(word, strings.ToLower(k)); d < least {
			best, least = k, d
		}
	}

	for _, k := range known {
		if best == "" && len(word) >= 4 && len(k) >= 4 && (strings.HasPrefix(k, word) || strings.HasPrefix(word, k)) {
			best = k
		}
	}
	return best
}

// distance counts the letters added, dropped, changed or swapped.
func distance(a, b string) int {
	var twoAbove, above []int // earlier rows of the table of distances
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = above[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(twoAbove[j-2], above[j], row[j-1])
			default:
				row[j] = 1 + min(above[j-1], above[j], row[j-1])
			}
		}
		twoAbove, above = above, row
	}
	return above[len(b)]
}

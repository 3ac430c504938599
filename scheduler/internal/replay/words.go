package replay

import (
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// word is a word of a text, with the space before it.
type word struct{ space, text string }

// splitWords takes each character for a word in the scripts that put no spaces between them.
func splitWords(text string) []word {
	standsAlone := func(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) }
	var words []word
	for {
		start := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsSpace(r) })
		if start < 0 {
			return words
		}

		end := len(text)
		previous := ' '
		for i, r := range text[start:] {
			if i > 0 && (unicode.IsSpace(r) || standsAlone(r) || standsAlone(previous)) {
				end = start + i
				break
			}
			previous = r
		}
		words = append(words, word{text[:start], text[start:end]})
		text = text[end:]
	}
}

func diffWords(before, after []word) []lcs.Diff {
	texts := func(words []word) []string {
		all := make([]string, len(words))
		for i, w := range words {
			all[i] = w.text
		}
		return all
	}
	return lcs.DiffLines(texts(before), texts(after))
}

// distance is how many words must be removed or added to turn one text into another.
func distance(from, to string) int {
	n := 0
	for _, d := range diffWords(splitWords(from), splitWords(to)) {
		n += d.End - d.Start + d.ReplEnd - d.ReplStart
	}
	return n
}

// wordDiff is the new text, with [-what went-] and {+what came+}.
func wordDiff(from, to string) string {
	before := splitWords(from)
	after := splitWords(to)

	var out strings.Builder
	write := func(words []word, open, end string) {
		for i, w := range words {
			out.WriteString(w.space)
			if i == 0 {
				out.WriteString(open)
			}
			out.WriteString(w.text)
		}
		if len(words) > 0 {
			out.WriteString(end)
		}
	}

	done := 0
	for _, d := range diffWords(before, after) {
		write(after[done:d.ReplStart], "", "")
		write(before[d.Start:d.End], "[-", "-]")
		if d.End > d.Start && d.ReplEnd > d.ReplStart {
			after[d.ReplStart].space = "" // what came follows what went at once
		}
		write(after[d.ReplStart:d.ReplEnd], "{+", "+}")
		if d.ReplEnd == 0 && len(after) > 0 && d.End < len(before) {
			after[0].space = before[d.End].space // it was not the first word before
		}
		done = d.ReplEnd
	}
	write(after[done:], "", "")
	return strings.TrimSpace(out.String())
}

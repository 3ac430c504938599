package conversation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/nightjar-cron/nightjar/scheduler/internal/trace"
)

// givenValueSources is what can ground a value before any tool is called.
func (f *Factory) givenValueSources(t Task) []trace.Source {
	texts := []string{t.Context}
	if t.Item == nil {
		return sourcesOf(texts)
	}

	texts = append(texts, t.Text)
	texts = append(texts, earlierTexts(t.Item.Input)...)
	for _, message := range t.History.Wrote {
		texts = append(texts, inputText(message.Input))
	}
	earlier, _ := decodeObject(t.Item.Result) // none, the first time
	for _, name := range f.Job.Result.Grounded {
		texts = append(texts, leaves(earlier, strings.Split(name, "."))...)
	}
	return sourcesOf(texts)
}

// checkGrounded refuses a result with a value in result.grounded that was never seen.
func (c *Conversation) checkGrounded(values map[string]any) error {
	var problems []string
	for _, name := range c.Job.Result.Grounded {
		for _, value := range leaves(values, strings.Split(name, ".")) {
			if !grounded(value, c.valueSources) {
				problems = append(problems, fmt.Sprintf("%s: %q is not grounded", name, value))
			}
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("%s: it occurs neither in the item nor in a tool result; copy it exactly, or leave it empty if the schema allows that", strings.Join(problems, "; "))
}

// grounded reports whether a value came from outside before the model wrote it.
// That rules out `echo`, a file that it wrote and read back, and a server that
// repeats its question.
func grounded(value string, sources []trace.Source) bool {
	for _, s := range sources {
		if occurs(value, s.Text) {
			return !s.ByModel
		}
	}
	return false
}

// occurs finds a value as a whole, whatever its case, spacing or phone punctuation.
func occurs(value, text string) bool {
	value = folded(value)
	text = folded(text)
	if isPhone(value) {
		for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !phoneRune(r) }) {
			if hasDigits(strings.ReplaceAll(run, "(0)", " "), digits(strings.ReplaceAll(value, "(0)", ""))) || hasDigits(run, digits(value)) {
				return true
			}
		}
	}

	if !strings.ContainsRune(value, '@') { // an address without a space is another address
		value = strings.ReplaceAll(value, " ", "")
	}
	first, _ := utf8.DecodeRuneInString(value)
	for from := 0; ; from++ {
		i := strings.IndexRune(text[from:], first)
		if i < 0 {
			return false
		}
		from += i
		if after, ok := cutSpaced(text[from:], value); ok && whole(text[:from], value, after) {
			return true
		}
	}
}

// cutSpaced cuts a value from the start of text, where it may have spaces of its own.
func cutSpaced(text, value string) (after string, ok bool) {
	if strings.ContainsRune(value, '@') {
		return strings.CutPrefix(text, value)
	}
	for i := range len(value) {
		text = strings.TrimPrefix(text, " ")
		if text == "" || text[0] != value[i] {
			return "", false
		}
		text = text[1:]
	}
	return text, true
}

// whole tells ann@example.com from its part of jo.ann@example.com.au.
func whole(before, value, after string) bool {
	if strings.ContainsRune(value, '@') {
		before = strings.TrimRight(before, "._-+")
		after = strings.TrimLeft(after, "._-")
	}
	joined := func(left, right string) bool {
		a, _ := utf8.DecodeLastRuneInString(left)
		b, _ := utf8.DecodeRuneInString(right)
		return wordRune(a) && wordRune(b)
	}
	return !joined(before, value) && !joined(value, after)
}

// wordRune is false in scripts that put no spaces between words.
func wordRune(r rune) bool {
	return unicode.IsDigit(r) || unicode.IsLetter(r) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

func folded(text string) string {
	return strings.Join(strings.Fields(strings.Map(asTyped, norm.NFKC.String(text))), " ")
}

// asTyped is a character in lower case, and as a keyboard has it.
func asTyped(r rune) rune {
	switch r {
	case '‘', '’':
		return '\''
	case '“', '”', '„':
		return '"'
	case '\u2010', '–', '—':
		return '-'
	case '\u00ad', '\u200b', '\u200e', '\u200f', '\u202a', '\u202c': // unseen, and common in pasted phone numbers
		return -1
	}
	return unicode.ToLower(r)
}

func phoneRune(r rune) bool {
	return r >= '0' && r <= '9' || strings.ContainsRune(" +-./()", r)
}

func isPhone(value string) bool {
	return len(digits(value)) >= 6 && !strings.ContainsFunc(value, func(r rune) bool { return !phoneRune(r) })
}

func digitGroups(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func digits(text string) string { return strings.Join(digitGroups(text), "") }

// hasDigits looks for a number among whole, neighbouring groups of digits.
func hasDigits(run, number string) bool {
	groups := digitGroups(run)
	for i := range groups {
		rest := number
		for j := i; j < len(groups) && strings.HasPrefix(rest, groups[j]); j++ {
			rest = rest[len(groups[j]):]
			if rest == "" {
				return true
			}
		}
	}
	return false
}

// leaves lists the texts and numbers at a path in a JSON value, through any lists.
func leaves(value any, path []string) (texts []string) {
	switch value := value.(type) {
	case map[string]any:
		if len(path) > 0 {
			return leaves(value[path[0]], path[1:])
		}
		for _, member := range value {
			texts = append(texts, leaves(member, nil)...)
		}
	case []any:
		for _, member := range value {
			texts = append(texts, leaves(member, path)...)
		}
	case string, json.Number, float64:
		if text := strings.TrimSpace(fmt.Sprint(value)); text != "" {
			return []string{text}
		}
	}
	return texts
}

func decodeObject(data []byte) (object map[string]any, err error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	err = dec.Decode(&object)
	if object == nil {
		object = map[string]any{}
	}
	return object, err
}

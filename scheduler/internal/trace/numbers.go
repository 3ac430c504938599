package trace

import (
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	percent  = "percent"
	anyMoney = "money" // a source's amount whose currency is not given
	// nearby is how many bytes around a number are searched for its unit or label.
	nearby = 48
)

var (
	numberPattern = sync.OnceValue(func() *regexp.Regexp {
		words := strings.Join(slices.Sorted(maps.Keys(numberWords())), "|")
		return regexp.MustCompile(`(?i)\d{1,3}(?:[ '’\x{a0}\x{202f}\x{2009}]\d{3})+\b(?:[.,]\d+)?|\d+(?:[.,]\d+)*|\b(?:` + words + `)\b`)
	})
	unitBefore  = pattern(`(?i)(us\$|[€$£¥₹]|\b\pL{2,4})[ \x{a0}\x{202f}]?$`)
	wordAfter   = pattern(`(?i)^(?:[.,]-)?[ \x{a0}\x{202f}-]?(%|[€$£¥₹]|per ?cent\b|\pL+)`)
	rangeJoint  = pattern(`(?i)^ ?(?:-|–|to|bis|and|or) ?$`)
	fieldBefore = pattern(`([^\n:=,{]+)[:=]\s*"?$`)
	cellBefore  = pattern(`(?:^|[\n,;\t|])[ "]*$`)
	cellAfter   = pattern(`^[ "]*(?:$|[\r\n,;\t|}\]])`)
	ordinal     = pattern(`^(?:st|nd|rd|th|x)\b`)
	nameAfter   = pattern(`^[A-Z]{1,2}\b`)
	vagueCount  = pattern(`^(?:1|2) ?(?:-|–|or|to|oder) ?(?:2|3)\b`)
	plainNumber = pattern(`^\d+(?:\.\d+)?$`)
	thousands   = pattern(`^[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?$`)
	europeans   = pattern(`^[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?$|^\d+,\d+$`)
)

func numberKey(value string) string { return unitKey("number", value) }

// unitKey is the same for 4, 04 and 4.00.
func unitKey(unit, value string) string {
	if strings.Contains(value, ".") {
		value = strings.TrimSuffix(strings.TrimRight(value, "0"), ".")
	}
	return unit + " " + strings.TrimLeft(value, "0")
}

// quantity is a number with what stands around it.
type quantity struct {
	start, end int    // with its unit
	written    string // the number alone
	value      string // in plain digits; "" if it is no single number, such as 1.2.3
	unit       string // percent, a currency, or ""
	scaled     bool   // by a word such as million
}

// numbers finds amounts, percentages and other numbers. An amount or a percentage
// needs a source of its own kind: "20 minutes" does not vouch for "20% off".
func numbers(text string) []figure {
	var found []quantity
	for _, at := range numberPattern().FindAllStringIndex(text, -1) {
		q := readQuantity(text, at[0], at[1])
		inWords := onlyDigits(q.written) == ""
		inName := followsLetter(text, q.start) || nameAfter().MatchString(text[q.end:min(len(text), q.end+3)])
		if q.unit != "" || q.scaled || !inWords && !inName {
			found = append(found, q)
		}
	}

	var all []figure
	vagueUntil := 0
	for i, q := range found {
		f := q.figure(text)
		// In "10-20%" and "€4 to 6", the unit is meant for both.
		for _, other := range found[max(i-1, 0):min(i+2, len(found))] {
			from, to := min(q.end, other.end), max(q.start, other.start)
			if q.unit == "" && other.unit != "" && from <= to && to-from < nearby && rangeJoint().MatchString(text[from:to]) {
				f.gives = append(f.gives, unitKey(other.unit, q.value))
			}
		}
		if vague := vagueCount().FindString(text[q.start:min(len(text), q.start+nearby)]); vague != "" {
			vagueUntil = q.start + len(vague)
		}
		f.noClaim = q.unit == "" && (q.value == "0" || q.value == "1" || q.end <= vagueUntil)
		all = append(all, f)
	}
	return all
}

func readQuantity(text string, start, end int) quantity {
	q := quantity{start: start, end: end, written: text[start:end], value: valueOf(text[start:end])}

	from := max(0, start-nearby)
	if match := unitBefore().FindStringSubmatchIndex(text[from:start]); match != nil {
		sign := strings.ToLower(group(text[from:start], match, 1))
		// In "4 € 20 minutes" the sign belongs to the number before it.
		taken := strings.HasSuffix(text[from:start], " ") && endsInDigit(text[:from+match[0]])
		if currencies[sign] != "" && !taken {
			q.unit = currencies[sign]
			q.start = from + match[0]
		}
	}

	word, length := nextWord(text, q.end)
	// A bare "5 m" is more often metres or minutes than millions.
	if power := zeros[word]; power > 0 && q.value != "" && (word != "m" || q.unit != "" || text[q.end] == 'M') {
		q.value = scale(q.value, power)
		q.scaled = true
		q.end += length
		word, length = nextWord(text, q.end)
	}
	if unit := unitOf(word); unit != "" && q.unit == "" {
		q.unit = unit
		q.end += length
	}
	q.end += len(ordinal().FindString(text[q.end:min(len(text), q.end+3)]))
	return q
}

func endsInDigit(text string) bool {
	text = strings.TrimSuffix(text, " ")
	return text != "" && !notDigit(rune(text[len(text)-1]))
}

// nextWord returns the word or sign after a number, and how far on it ends.
func nextWord(text string, at int) (string, int) {
	match := wordAfter().FindStringSubmatch(text[at:min(len(text), at+nearby)])
	if match == nil {
		return "", 0
	}
	return strings.ToLower(match[1]), len(match[0])
}

func unitOf(word string) string {
	if slices.Contains([]string{"%", "percent", "per cent", "prozent"}, word) {
		return percent
	}
	return currencies[word]
}

// touchesUnit reports whether a run of digits has a currency or a percent sign beside it.
func touchesUnit(text string, start, end int) bool {
	return readQuantity(text, start, end).unit != ""
}

// valueOf reads 1,200, 1.200 and 1 200 as 1200, and 4,50 and 4.50 as 4.50.
func valueOf(written string) string {
	if value, ok := numberWords()[strings.ToLower(written)]; ok {
		return value
	}
	written = string(slices.DeleteFunc([]rune(written), func(r rune) bool { return notDigit(r) && r != '.' && r != ',' }))
	switch {
	case thousands().MatchString(written):
		return strings.ReplaceAll(written, ",", "")
	case europeans().MatchString(written):
		return strings.ReplaceAll(strings.ReplaceAll(written, ".", ""), ",", ".")
	case plainNumber().MatchString(written):
		return written
	}
	return ""
}

func scale(value string, power int) string {
	if len(value) > nearby {
		return value
	}
	number, _ := new(big.Rat).SetString(value + "e" + string(rune('0'+power))) // value is plain digits
	return number.FloatString(len(value))
}

func (q quantity) figure(text string) figure {
	f := figure{start: q.start, end: q.end}
	pieces := strings.FieldsFunc(q.written, func(r rune) bool { return r == ',' || r == ' ' })

	switch {
	case q.value == "":
		f.wants = []string{"text " + q.written}
		f.gives = f.wants
	case q.unit == percent:
		f.wants = []string{unitKey(percent, q.value)}
		f.gives = []string{f.wants[0], numberKey(q.value)}
	case q.unit != "":
		f.wants = []string{unitKey(q.unit, q.value), unitKey(anyMoney, q.value)}
		f.gives = []string{f.wants[0], numberKey(q.value)}
	default:
		f.wants = []string{numberKey(q.value)}
		f.gives = append(bareKeys(text, q, q.value), datePartKey(q.value))
		if len(q.value) >= shortestPhone && onlyDigits(q.value) == q.written {
			f.wants = append(f.wants, phone(q.value).wants...)
			f.gives = append(f.gives, phone(q.value).gives...)
		}
	}

	// "4,180" may be two cells of a table's row, and "3 200" two numbers.
	inRow := strings.HasSuffix(text[:q.start], ",") || strings.HasPrefix(text[q.end:], ",") && !strings.HasPrefix(text[q.end:], ", ")
	if len(pieces) > 1 && q.unit == "" && (inRow || q.value == "" || strings.Contains(q.written, " ")) {
		for _, piece := range pieces {
			f.parts = append(f.parts, numberKey(piece))
			f.gives = append(f.gives, bareKeys(text, q, piece)...)
		}
	}
	return f
}

// bareKeys is what a source's number with no unit vouches for. A field's name may
// give it one, as in "budget: 5000". A table's cell, whose header is out of sight,
// may have any.
func bareKeys(text string, q quantity, value string) []string {
	keys := []string{numberKey(value)}
	before := text[max(0, q.start-nearby):q.start]
	after := text[q.end:min(len(text), q.end+nearby)]

	label := ""
	if match := fieldBefore().FindStringSubmatch(before); match != nil {
		label = match[1]
	}
	cell := cellBefore().MatchString(before) && cellAfter().MatchString(after)
	if cell || moneyLabel().MatchString(label) {
		keys = append(keys, unitKey(anyMoney, value))
	}
	if cell || percentLabel().MatchString(label) {
		keys = append(keys, unitKey(percent, value))
	}
	return keys
}

// Package trace finds the figures in a text (amounts, percentages, other numbers,
// links, mail addresses and phone numbers), and looks for each in the text's sources.
package trace

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Source is text that a conversation met.
type Source struct {
	Text string
	// ByModel marks what the model itself wrote into a tool call. A figure that
	// first occurs there has no source, even if a tool echoes it afterwards.
	ByModel bool
}

// Index answers whether a figure has a source.
type Index struct {
	sources []Source
	keys    []map[string]bool // of each source; filled at its first use
}

// NewIndex takes the sources in the order that the conversation met them.
func NewIndex(sources []Source) *Index {
	return &Index{sources: sources, keys: make([]map[string]bool, len(sources))}
}

// Untraced lists the figures of the texts that have no source, as they are written
// there, each once.
func (x *Index) Untraced(texts ...string) []string {
	var untraced []string
	seen := map[string]bool{}
	for _, text := range texts {
		narrow := narrowNumbers(text)
		characters := []rune(text)
		for _, f := range figures(narrow) {
			if f.noClaim || x.traced(f) {
				continue
			}

			start := utf8.RuneCountInString(narrow[:f.start])
			written := string(characters[start:][:utf8.RuneCountInString(f.text)])
			if !seen[written] {
				seen[written] = true
				untraced = append(untraced, written)
			}
		}
	}
	return untraced
}

var fullWidthNumber = pattern(`[０-９]+(?:[，．：][０-９]+)*％?`)

// narrowNumbers puts ASCII, character for character, for numbers as East Asian keyboards type them.
func narrowNumbers(text string) string {
	return fullWidthNumber().ReplaceAllStringFunc(text, width.Narrow.String)
}

func (x *Index) traced(f figure) bool {
	if x.has(f.wants...) {
		return true
	}
	missing := slices.ContainsFunc(f.parts, func(key string) bool { return !x.has(key) })
	return len(f.parts) > 0 && !missing
}

// has reports whether the first source with any of the keys came from outside.
func (x *Index) has(keys ...string) bool {
	for i, source := range x.sources {
		if x.keys[i] == nil {
			x.keys[i] = keysOf(source.Text)
		}
		if slices.ContainsFunc(keys, func(key string) bool { return x.keys[i][key] }) {
			return !source.ByModel
		}
	}
	return false
}

// keysOf is everything that a source's text vouches for.
func keysOf(text string) map[string]bool {
	keys := map[string]bool{}
	for _, f := range figures(narrowNumbers(text)) {
		for _, key := range f.gives {
			keys[key] = true
		}
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), notLetter) {
		if value, ok := numberWords()[word]; ok {
			keys[numberKey(value)] = true
		}
		if value, ok := monthNumbers()[word]; ok {
			keys[datePartKey(value)] = true
		}
	}
	return keys
}

// figure is one number, link or address. Keys stand for its meaning, whatever its spelling.
type figure struct {
	text       string
	start, end int      // in the text that it was found in
	wants      []string // in a draft, any of these keys traces it
	parts      []string // or else all of these do
	gives      []string // in a source, it vouches for these keys
	noClaim    bool     // too slight to be worth a reviewer's check
}

// figures finds a text's figures, in their order. Each finder blanks what it takes, so
// that the digits of a link are not read again as a number.
func figures(text string) []figure {
	var all []figure
	rest := []byte(text)
	for _, find := range []func(string) []figure{webLinks, mailAddresses, bareLinks, listMarkers, dates, clockTimes, phoneNumbers, numbers} {
		for _, f := range find(string(rest)) {
			f.text = text[f.start:f.end]
			all = append(all, f)
			for i := f.start; i < f.end; i++ {
				rest[i] = blank
			}
		}
	}
	slices.SortFunc(all, func(a, b figure) int { return a.start - b.start })
	return all
}

// blank stands where a figure was taken. Unlike a space, it joins no digits around it.
const blank = 0

// Package input turns files, as people and their tools really save them, into
// the items of a batch: table rows, documents, mails, feed entries and voice
// notes. See docs/inputs.md.
package input

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/unicode/norm"
)

// Limits, well above real use. docs/inputs.md states them.
const (
	maxFile     = 1 << 30  // a file, or all that an archive unpacks to
	maxItem     = 8 << 20  // a row, JSON object, feed entry, document or mail text
	maxHeld     = 64 << 20 // what must be in memory at once: a mail, a feed or a packed workbook
	maxNesting  = 64       // JSON and MIME
	maxColumns  = 16384
	maxNames    = 1 << 20 // the field names of one JSON object, which nesting multiplies
	maxMembers  = 10000
	maxPacking  = 200 // unpacked over packed size, once past maxHeld
	maxWarnings = 20
)

// The types of an Item.
const (
	Row      = "row"
	Document = "document"
	Mail     = "mail"
	Feed     = "feed"
	Voice    = "voice"
)

// Item is one unit of a batch.
type Item struct {
	Type   string            `json:"type"`
	Path   string            `json:"path"` // the File's; inside an archive, followed by the member's name
	Line   int               `json:"line"` // where it starts; 0 when it is the whole file
	Fields map[string]string `json:"fields"`
	Names  []string          `json:"-"` // the fields in order; shared between items, so do not change it
}

// Detected is what Read made of a file.
type Detected struct {
	Format     string   `json:"format"`
	Encoding   string   `json:"encoding,omitempty"`
	Separator  string   `json:"separator,omitempty"`
	Sheet      string   `json:"sheet,omitempty"`
	HeaderLine int      `json:"header_line,omitempty"`
	Fields     []string `json:"fields"` // of all items, in the order first seen
	Items      int      `json:"items"`
	Warnings   []string `json:"warnings,omitempty"` // each starts with its file and line
}

// String is a summary on one line, then a line for each warning.
func (d Detected) String() string {
	parts := []string{d.Format}
	if d.Encoding != "" {
		parts = append(parts, d.Encoding)
	}
	if d.Separator != "" {
		parts = append(parts, fmt.Sprintf("separator %q", d.Separator))
	}
	if d.Sheet != "" {
		parts = append(parts, fmt.Sprintf("sheet %q", d.Sheet))
	}
	if d.HeaderLine > 0 {
		parts = append(parts, fmt.Sprintf("header on line %d", d.HeaderLine))
	}
	parts = append(parts, english.Plural(d.Items, "item", ""))

	text := strings.Join(parts, ", ")
	if len(d.Fields) > 0 {
		text += "; fields: " + strings.Join(d.Fields, ", ")
	}
	for _, warning := range d.Warnings {
		text += "\nwarning: " + warning
	}
	return text
}

func (d *Detected) warn(text string) {
	if len(d.Warnings) < maxWarnings && !slices.Contains(d.Warnings, text) {
		d.Warnings = append(d.Warnings, text)
	}
}

// add counts in one more sheet or member of an archive.
func (d *Detected) add(part Detected) {
	d.Items += part.Items
	if d.HeaderLine == 0 {
		d.HeaderLine = part.HeaderLine
	}
	known := d.Fields
	for _, name := range part.Fields {
		if len(d.Fields) < maxColumns && !slices.Contains(known, name) {
			d.Fields = append(d.Fields, name)
		}
	}
	for _, warning := range part.Warnings {
		d.warn(warning)
	}
}

// FieldName returns the name that a header gives its field: in lower case, with
// each run of other characters than letters and digits as one "_", and none at
// the ends. It is empty for a header without a letter or digit.
func FieldName(header string) string {
	var name strings.Builder
	gap := true
	for _, r := range norm.NFC.String(header) {
		// A mark belongs to the letter before it, as vowels do in Indic scripts.
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && (gap || !unicode.IsMark(r)) {
			gap = true
			continue
		}
		if gap && name.Len() > 0 {
			name.WriteByte('_')
		}
		gap = false
		name.WriteRune(unicode.ToLower(r))
	}
	return name.String()
}

// fieldNames names empty headers by their column, and numbers repeats.
func fieldNames(headers []string) []string {
	names := make([]string, len(headers))
	uses := make(map[string]int, len(headers))
	for i, header := range headers {
		base := FieldName(header)
		if base == "" {
			base = "column_" + strconv.Itoa(i+1)
		}
		name := base
		for uses[name] > 0 {
			uses[base]++
			name = base + "_" + strconv.Itoa(uses[base])
		}
		uses[name] = 1
		names[i] = name
	}
	return names
}

// trim removes outer spaces, the invisible ones of pasted text too.
func trim(s string) string {
	if s == "" || isVisibleASCII(s[0]) && isVisibleASCII(s[len(s)-1]) {
		return s // as most cells are
	}
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' })
}

func isVisibleASCII(b byte) bool { return b > ' ' && b < utf8.RuneSelf }

// Package input turns files, as people and their tools really save them, into
// the items of a batch: table rows, documents, mails, feed entries and voice
// notes. See docs/inputs.md.
package input

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Limits, well above real use. docs/inputs.md states them.
const (
	maxFile     = 1 << 30  // a file, or all that an archive unpacks to
	maxItem     = 8 << 20  // a row, JSON object, feed entry, document or mail text
	maxHeld     = 64 << 20 // what must be in memory at once: a workbook's shared texts
	maxNesting  = 64       // JSON, XML and MIME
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
	text := strings.Join(append(parts, plural(d.Items, "item")), ", ")
	if len(d.Fields) > 0 {
		text += "; fields: " + strings.Join(d.Fields, ", ")
	}
	for _, warning := range d.Warnings {
		text += "\nwarning: " + warning
	}
	return text
}

// stream passes a file's items to yield. Each call starts from the beginning.
type stream func(yield func(Item) error) error

// source is a file, or a member of an archive.
type source struct {
	path   string // for items and messages
	name   string // whose extension hints at the format
	size   int64
	open   func() (io.Reader, error)
	at     io.ReaderAt // nil inside an archive
	found  *Detected
	decode func(io.Reader) io.Reader // to UTF-8; set by findEncoding
}

// checked runs items once without a taker, to find any damage and to count.
func (s *source) checked(format string, items stream) (stream, error) {
	s.found.Format = format
	seen := map[string]bool{}
	ids := newSharedIDs()
	return items, items(func(item Item) error {
		s.found.Items++
		ids.check(s, item)
		for _, name := range item.Names {
			if !seen[name] && len(seen) < maxColumns {
				seen[name] = true
				s.found.Fields = append(s.found.Fields, name)
			}
		}
		return nil
	})
}

// item makes an item of names and values in turn.
func (s *source) item(kind string, line int, pairs ...string) Item {
	item := Item{Type: kind, Path: s.path, Line: line, Fields: make(map[string]string, len(pairs)/2)}
	for pair := range slices.Chunk(pairs, 2) {
		item.Names = append(item.Names, pair[0])
		item.Fields[pair[0]] = trim(pair[1])
	}
	return item
}

func (s *source) warn(line int, format string, args ...any) {
	s.found.warn(place(s.path, line) + fmt.Sprintf(format, args...))
}

func (d *Detected) warn(text string) {
	if len(d.Warnings) < maxWarnings && !slices.Contains(d.Warnings, text) {
		d.Warnings = append(d.Warnings, text)
	}
}

// fault is a file's damage. Its path is filled in on the way out.
type fault struct {
	path  string
	line  int
	cause error
}

func (f *fault) Error() string { return place(f.path, f.line) + f.cause.Error() }
func (f *fault) Unwrap() error { return f.cause }

func faultf(line int, format string, args ...any) error {
	return &fault{line: line, cause: fmt.Errorf(format, args...)}
}

func tooLarge(line int, what string, limit int) error {
	return faultf(line, "%s is larger than the limit of %d MiB; split it", what, limit>>20)
}

func tooDeep(line int) error {
	return faultf(line, "it is nested deeper than the limit of %d levels; flatten it", maxNesting)
}

func located(path string, err error) error {
	if err == nil {
		return nil
	}
	f, ok := errors.AsType[*fault](err)
	if !ok {
		return &fault{path: path, cause: err}
	}
	if f.path == "" {
		f.path = path
	}
	return f
}

func place(path string, line int) string {
	if line > 0 {
		return fmt.Sprintf("%s:%d: ", path, line)
	}
	return path + ": "
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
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
		uses[name], names[i] = 1, name
	}
	return names
}

// trim removes outer spaces, the invisible ones of pasted text too.
func trim(s string) string {
	if n := len(s); n == 0 || s[0] > ' ' && s[0] < 0x80 && s[n-1] > ' ' && s[n-1] < 0x80 {
		return s
	}
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' })
}

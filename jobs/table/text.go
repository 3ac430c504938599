package table

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// writeCSV starts with a byte-order mark, without which Excel garbles UTF-8.
// encoding/csv would rewrite the line ends inside cells.
func writeCSV(w *bufio.Writer, columns []string, rows Rows) (int, error) {
	if _, err := w.WriteString("\uFEFF" + csvLine(columns)); err != nil {
		return 0, err
	}

	cells := make([]string, len(columns))
	for row, err := range rows {
		if err != nil {
			return 0, err
		}
		for i, column := range columns {
			cells[i] = cellText(row[column])
		}
		if _, err := w.WriteString(csvLine(cells)); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func csvLine(cells []string) string {
	var line strings.Builder
	for i, cell := range cells {
		text := strings.ToValidUTF8(strings.ReplaceAll(cell, "\x00", ""), "\uFFFD")
		if isFormula(text) {
			text = "'" + text
		}

		// Where Excel splits at ; or tabs, an unquoted one could start a formula.
		// A lone empty cell needs quotes too, or its row would be an empty line.
		if strings.ContainsAny(text, ",\"\r\n;\t") || text == "" && len(cells) == 1 {
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}

		if i > 0 {
			line.WriteByte(',')
		}
		line.WriteString(text)
	}
	line.WriteString("\r\n")
	return line.String()
}

// harmless matches what starts like a formula and is none: a signed number, or a phone number with its extension.
var harmless = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[-+][\d.,]*\d(?:[eE][-+]?\d+| ?%)?|\+[ (]*\d[-\d ().\x{A0}/]*(?:(?i:x|ext\.?) ?\d+)?|-)$`)
})

// isFormula reports text that a spreadsheet would run.
func isFormula(text string) bool {
	if strings.HasPrefix(text, "\t") || strings.HasPrefix(text, "\r") {
		return true
	}
	text = strings.TrimFunc(text, unicode.IsSpace)
	first, _ := utf8.DecodeRuneInString(text)
	return strings.ContainsRune("=+-@＝＋－＠", first) && !harmless().MatchString(text)
}

// cellText writes a value for a person: a list as "a; b", an object as
// "key: value; key: value", and a list of longer things one to a line.
func cellText(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case []string:
		parts = value
	case []any:
		for _, member := range value {
			parts = append(parts, cellText(member))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			text := cellText(value[key])
			if _, nested := value[key].(map[string]any); nested || strings.Contains(text, "; ") {
				text = "(" + text + ")"
			}
			parts = append(parts, key+": "+text)
		}
		return strings.Join(parts, "; ")
	default:
		return fmt.Sprint(value)
	}

	if slices.ContainsFunc(parts, func(part string) bool { return len(part) > 60 || strings.ContainsAny(part, ";:\n") }) {
		return strings.Join(parts, "\n")
	}
	return strings.Join(parts, "; ")
}

// writeJSONL keeps the columns' order and the values' types.
func writeJSONL(w *bufio.Writer, columns []string, rows Rows) (int, error) {
	var line bytes.Buffer
	enc := json.NewEncoder(&line)
	enc.SetEscapeHTML(false)
	for row, err := range rows {
		if err != nil {
			return 0, err
		}

		line.WriteByte('{')
		for i, column := range columns {
			if i > 0 {
				line.WriteByte(',')
			}
			// Encode ends each value with a line end, which we take back.
			_ = enc.Encode(column) // a string always encodes
			line.Bytes()[line.Len()-1] = ':'
			if err := enc.Encode(row[column]); err != nil {
				return 0, fmt.Errorf("column %q: %w", column, err)
			}
			line.Truncate(line.Len() - 1)
		}
		line.WriteString("}\n")
		if _, err := line.WriteTo(w); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

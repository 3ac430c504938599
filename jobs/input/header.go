package input

import (
	"slices"
	"strings"
)

// maxPreamble is how many rows of titles and notes may come before the header.
const maxPreamble = 50

var (
	address = pattern(`^[^\s@,;]+@[^\s@,;]+\.\pL+$`)
	// An address, a link, or a number, phone number or date.
	dataCell = pattern(`\S@\S+\.\pL|://|^[-+(=$€£"]*\d[-\d\s.,:/()+%$€£"TZ]*$`)
	// Words that end the labels of many exports. They only settle doubts.
	labelWord = pattern(`(?:^|_)(?:(?:first|last|full|sur|user|vor|nach)?name|e?mail|address|(?:tele)?phone|mobile|company|id|url|website|title|` +
		`date|time|timestamp|status|notes?|comments?|message|city|country|source|number|telefon|firma|nom|prénom|société|téléphone|nombre|empresa|correo|teléfono)$`)
	noteStart = pattern(`(?i)^(?:(?:report |file |data )?(?:generated|exported|created|printed|downloaded|prepared|run)(?: (?:by|on|at|from|with)\b|:| \d|$)|` +
		`confidential\b|copyright\b|©|\(c\) |all rights reserved|end of |page \d|(?:source|notes?|filters?|disclaimer) ?:|filtered by|` +
		`(?:record|row) count|number of (?:rows|records)|\(?\d[\d,.]* (?:rows?|records?|results?|leads?|contacts?|entries|items?)\b|[-=*_]{3}|# |` +
		`erstellt (?:am|von)|exportiert|vertraulich|généré|generado)`)
	totalsStart = pattern(`(?i)^(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt(?:summe)?|totale|totaal|count)` +
		`(?: (?:of )?(?:records|rows|leads|contacts|count|entries|items|results))?\s*(?:$|[:(=\d])`)
)

// count is the number of cells that are not empty and pass a test.
func (r record) count(is func(cell string) bool) int {
	n := 0
	for _, cell := range r.cells {
		cell = trim(cell)
		if cell != "" && is(cell) {
			n++
		}
	}
	return n
}

// filled is the number of cells that are not empty.
func (r record) filled() int { return r.count(func(string) bool { return true }) }

// used is the number of cells up to the last that is not empty.
func (r record) used() int {
	n := len(r.cells)
	for n > 0 && trim(r.cells[n-1]) == "" {
		n--
	}
	return n
}

// indent is the number of empty cells before the first that is not.
func (r record) indent() int {
	return max(slices.IndexFunc(r.cells, func(cell string) bool { return trim(cell) != "" }), 0)
}

// first returns the first cell that is not empty.
func (r record) first() string {
	for _, cell := range r.cells {
		cell = trim(cell)
		if cell != "" {
			return cell
		}
	}
	return ""
}

func (r record) hasData() bool    { return r.count(dataCell().MatchString) > 0 }
func (r record) hasAddress() bool { return r.count(isAddress) > 0 }

func isAddress(cell string) bool { return strings.Contains(cell, "@") && address().MatchString(cell) }

// knownLabels counts the cells that read like the label of a column, such as "Work phone".
func (r record) knownLabels() int {
	return r.count(func(cell string) bool {
		if len(cell) > 30 || strings.ContainsAny(cell, ",;|\t@") {
			return false
		}
		name := FieldName(cell)
		return strings.Count(name, "_") < 3 && labelWord().MatchString(name)
	})
}

// isProse reports a sentence that was cut at its commas.
func (r record) isProse() bool {
	used := r.used()
	return used > 1 && !slices.ContainsFunc(r.cells[1:used], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
}

// isNote reports a row that reads like a report's totals or small print.
func (r record) isNote(columns int) bool {
	if r.hasAddress() && !strings.HasSuffix(r.first(), ":") {
		return false
	}
	if totalsStart().MatchString(r.first()) {
		return r.filled()-r.count(dataCell().MatchString) <= 1 && !r.hasAddress()
	}
	sparse := r.filled() <= max(columns/2, min(columns, 2)) || r.isProse()
	return sparse && noteStart().MatchString(r.first())
}

// findHeader returns the index of the header among a table's first rows, none of
// them empty. It is the first row, unless a later one is clearly better.
func findHeader(rows []record) int {
	usual := usualWidth(rows)
	best := 0
	for i := 1; i < min(len(rows), maxPreamble); i++ {
		header, rec := rows[best], rows[i]
		afterGap := rec.line > rows[i-1].line+1
		if outranks(rec, header, usual, afterGap) {
			best = i
		} else if header.filled() > 1 && header.used() >= usual && rec.used() >= usual && !header.isTitle() {
			break // the table has begun
		}
	}
	return best
}

// usualWidth is the commonest number of cells in rows that have several; of two, the larger.
func usualWidth(rows []record) int {
	counts := map[int]int{}
	usual := 0
	for _, rec := range rows {
		if rec.filled() <= 1 {
			continue
		}
		width := rec.used()
		counts[width]++
		if counts[width] > counts[usual] || counts[width] == counts[usual] && width > usual {
			usual = width
		}
	}
	return usual
}

// isTitle reports a row that reads like "Exported:, 1 March" or a sentence.
func (r record) isTitle() bool {
	return r.knownLabels() < 2 && (r.hasData() || r.isProse() || strings.HasSuffix(r.first(), ":") || noteStart().MatchString(r.first()))
}

// outranks reports whether rec is the header, and the earlier row a title above it.
func outranks(rec, earlier record, usual int, afterGap bool) bool {
	known, knownBefore := rec.knownLabels(), earlier.knownLabels()
	if rec.hasData() && (known == 0 || rec.hasAddress() || rec.filled() <= 2) {
		return false // though a header may hold years among its labels
	}

	switch {
	case rec.filled() == 1:
		return earlier.filled() == 1 && known > knownBefore && (afterGap || !strings.Contains(rec.first(), " "))
	case earlier.filled() == 1:
		// Not the one column "company" above "Acme, Inc.".
		return known > 0 || afterGap || !rec.isProse() && (knownBefore == 0 || len(earlier.cells) == 1)
	case known >= 2 && known > knownBefore:
		return rec.used() > earlier.used() || knownBefore < 2 && (afterGap || earlier.isTitle() || rec.filled() > earlier.filled())
	case knownBefore >= 2 || rec.hasData():
		return false
	case rec.used() > earlier.used() && rec.used() >= usual:
		return afterGap || earlier.isTitle() || known > knownBefore
	}
	return earlier.isProse() && !rec.isProse() && rec.used() >= usual && (afterGap || known > knownBefore || earlier.hasData())
}

// extraHeaderRows counts the rows right below the header, rows[0], that also describe
// the columns. Survey tools put the questions or their ids there.
func extraHeaderRows(rows []record) int {
	const most = 2

	extra := 0
	for i := 1; i < min(len(rows), most+1); i++ {
		if rows[i].hasAddress() {
			break
		}
		if rows[i].describesColumns(rows[0]) {
			extra = i
		}
	}
	return extra
}

func (r record) describesColumns(header record) bool {
	isImportID := func(cell string) bool { return strings.HasPrefix(cell, `{"ImportId":`) }               // Qualtrics
	isAnswerKind := func(cell string) bool { return cell == "Response" || cell == "Open-Ended Response" } // SurveyMonkey
	if r.count(isImportID) > 0 || r.indent() > 0 && r.count(isAnswerKind) > 0 {
		return true
	}

	// The same labels, spelt another way: "First Name" below "firstname".
	letters := func(cell string) string { return strings.ReplaceAll(FieldName(cell), "_", "") }
	same := 0
	for i, cell := range r.cells[:min(len(r.cells), len(header.cells))] {
		if letters(cell) != "" && letters(cell) == letters(header.cells[i]) {
			same++
		}
	}
	return same >= 2 && !r.hasData()
}

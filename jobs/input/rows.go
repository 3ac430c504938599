package input

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

var roundedNumber = pattern(`^\d[.,]\d{1,5}E\+\d\d$`)

// table is the rows under a header, from delimited text, a sheet or HTML.
type table struct {
	src    *source
	rows   records
	sep    string // empty where cells cannot slip into the next column
	header record
	// The line of the header's last row. Survey tools write two or three.
	headerEnd int

	// Set by check.
	names   []string
	columns []int // where in a row each name's value is
	footer  int   // the line it starts on; 0 if there is none
}

func (s *source) findTable(rows records) (*table, error) {
	first, err := sample(rows)
	t := &table{src: s, rows: rows}
	if len(first) > 0 {
		at := findHeader(first)
		t.header = first[at]
		t.headerEnd = first[at+extraHeaderRows(first[at:])].line
	}
	return t, err
}

// body passes on the rows below the header, without empty ones, rulers and repeats of the header.
func (t *table) body(yield func(record) error) error {
	labels := t.header.cells[:t.header.used()]
	return t.rows(func(rec record) error {
		if rec.line <= t.headerEnd {
			return nil
		}
		cells := rec.cells[:rec.used()]
		if isRuler(cells) || slices.EqualFunc(cells, labels, func(a, b string) bool { return trim(a) == trim(b) }) {
			return nil
		}
		return yield(rec)
	})
}

// isRuler reports a row that is empty or only draws a line, as ---|--- does.
func isRuler(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool {
		cell = trim(cell)
		return cell != "" && (len(cell) < 3 || strings.Trim(cell, "-=+:`") != "")
	})
}

// check reads every row, to find damage, the table's columns and its footer.
func (t *table) check() error {
	if t.header.hasAddress() {
		return faultf(t.header.line, "the first row holds an e-mail address, so it is data and not a header; add a line above it that names the columns")
	}

	end := footerFinder{columns: t.header.used(), margin: t.header.indent(), lastLine: t.headerEnd}
	var filled filledColumns
	filled.add(t.header)
	count := 0
	warned := false
	var cut cutShort

	err := t.body(func(rec record) error {
		count++
		cut.see(rec, len(t.header.cells))
		if end.add(rec, t.damage(rec)) {
			return nil
		}
		if end.damage != nil {
			return end.damage
		}
		filled.add(rec)
		if !warned {
			warned = t.warnOfRounding(rec)
		}
		return nil
	})
	if err != nil {
		return err
	}

	if end.isFooter {
		t.footer = end.start
		count -= end.rows
		t.src.warn(end.start, "left out %s as the report's footer, from %.40q on", english.Plural(end.rows, "row", ""), end.text)
	} else if end.damage != nil {
		return end.damage
	}
	if t.headerEnd > t.header.line {
		t.src.warn(t.headerEnd, "left out as more of the header, which starts on line %d", t.header.line)
	}
	if t.sep != "" && t.footer == 0 && cut.line > 0 {
		t.src.warn(cut.line, "the last row has fewer values than the header, so the file may be cut short; if it is, export it again")
	}
	if count == 0 {
		t.src.warn(t.header.line, "the table has no rows")
	}

	t.nameColumns(filled)
	t.src.found.add(Detected{HeaderLine: t.header.line, Fields: t.names, Items: count})
	return nil
}

// cutShort tells a last row that was cut off from one in a file whose rows are often short.
type cutShort struct {
	shortRows int
	line      int // of the latest row if it looks cut off, else 0
}

func (c *cutShort) see(rec record, columns int) {
	c.line = 0
	if len(rec.cells) >= columns {
		return
	}
	c.shortRows++
	if rec.unended || c.shortRows == 1 {
		c.line = rec.line
	}
}

// filledColumns says of each column whether any row has a value in it. The last one has.
type filledColumns []bool

func (f *filledColumns) add(rec record) {
	cells := rec.cells[:rec.used()]
	if missing := len(cells) - len(*f); missing > 0 {
		*f = append(*f, make([]bool, missing)...)
	}
	for i, cell := range cells {
		if !(*f)[i] && trim(cell) != "" {
			(*f)[i] = true
		}
	}
}

// nameColumns makes a field of each column from the first filled one to the last.
// In a very wide table, as one stray cell far to the right makes, it leaves out the empty ones.
func (t *table) nameColumns(filled filledColumns) {
	headers := make([]string, len(filled))
	for i, cell := range t.header.cells[:t.header.used()] {
		headers[i] = cellValue(cell)
	}

	first := slices.Index(filled, true)
	for i, name := range fieldNames(headers) {
		if filled[i] || i > first && len(filled) <= manyFields {
			t.names = append(t.names, name)
			t.columns = append(t.columns, i)
		}
	}
}

// warnOfRounding reports whether the row has a number such as 4.93E+11, and warns if so.
func (t *table) warnOfRounding(rec record) bool {
	for _, cell := range rec.cells {
		if len(cell) < 12 && strings.Contains(cell, "E+") && roundedNumber().MatchString(cell) {
			t.src.warn(rec.line, "a spreadsheet has rounded a long number to %s, and its digits are lost; export that column as text", cell)
			return true
		}
	}
	return false
}

// damage finds a row whose values cannot be matched to their columns.
func (t *table) damage(rec record) error {
	columns := len(t.header.cells)
	if t.sep == "" || len(rec.cells) == columns {
		return nil
	}
	if rec.used() > columns {
		return faultf(rec.line, "the row has %d values, but the header on line %d has %d; put quotes around a value that holds %q, or name the extra column",
			rec.used(), t.header.line, columns, t.sep)
	}
	// Two unrelated quotes have paired up around whole rows.
	for _, cell := range rec.cells {
		if len(rec.cells) < columns && strings.Contains(cell, "\n") && strings.Count(cell, t.sep) >= 2*columns-len(rec.cells)-1 {
			return unclosedQuote(rec.line)
		}
	}
	return nil
}

// footerFinder follows the latest rows that would be a footer if no data came after them.
type footerFinder struct {
	columns  int  // of the header
	margin   int  // empty columns to the left of the header
	lastLine int  // where the row before ended
	spaced   bool // an empty line came before the last data row too, so gaps mean nothing

	rows     int    // how many such rows there are
	start    int    // the line of the first
	text     string // its first cell
	isFooter bool   // one of them is more than a name, which could be a lead
	damage   error  // the first, should the rows be data after all
}

// add reports whether rec may belong to a footer.
func (f *footerFinder) add(rec record, damage error) bool {
	afterGap := rec.line > f.lastLine+1
	f.lastLine = rec.line
	for _, cell := range rec.cells {
		f.lastLine += strings.Count(cell, "\n")
	}
	if f.damage == nil {
		f.damage = damage
	}

	apart := f.rows > 0 || afterGap && !f.spaced
	isNote := f.isNote(rec, apart, afterGap)
	if !isNote && (!apart || !f.isLooseText(rec)) {
		f.rows = 0
		f.isFooter = false
		f.spaced = afterGap
		return false
	}

	f.rows++
	if f.rows == 1 {
		f.start = rec.line
		f.text = rec.first()
	}
	f.isFooter = f.isFooter || isNote || len(strings.Fields(strings.Join(rec.cells, " "))) > 3
	return true
}

// isNote reports totals or small print, in a place where a report puts them.
func (f *footerFinder) isNote(rec record, apart, afterGap bool) bool {
	if f.columns == 1 && !afterGap && f.rows == 0 {
		return false // in a single column, only a gap sets a note off
	}
	return mayBeNote(rec) && rec.isNote(f.columns) && (apart || rec.indent() <= f.margin || totalsStart().MatchString(rec.first()))
}

// isLooseText reports a row that is one cell or one sentence, and no address or link.
func (f *footerFinder) isLooseText(rec record) bool {
	isText := rec.used() == f.margin+1 || rec.isProse() && rec.used() != f.columns
	return f.columns > 1 && isText && !rec.hasAddress() && (f.rows > 0 || !strings.Contains(rec.first(), "://"))
}

// mayBeNote is a quick test before the slow patterns: a row with three texts is data.
func mayBeNote(rec record) bool {
	words := rec.count(func(cell string) bool { return cell[0] >= 'A' && cell[0] <= 'z' })
	return words <= 2 || rec.isProse()
}

func (t *table) items(yield func(Item) error) error {
	return t.body(func(rec record) error {
		if t.footer > 0 && rec.line >= t.footer {
			return nil
		}
		fields := make(map[string]string, len(t.names))
		for i, name := range t.names {
			if column := t.columns[i]; column < len(rec.cells) {
				fields[name] = cellValue(rec.cells[column])
			} else {
				fields[name] = ""
			}
		}
		return yield(Item{Type: Row, Path: t.src.path, Line: rec.line, Fields: fields, Names: t.names})
	})
}

// cellValue trims a cell, and unwraps the ="00123" that keeps zeros from Excel.
func cellValue(cell string) string {
	cell = trim(cell)
	if len(cell) >= 3 && cell[0] == '=' && cell[1] == '"' && cell[len(cell)-1] == '"' {
		if inner := cell[2 : len(cell)-1]; !strings.Contains(strings.ReplaceAll(inner, `""`, ""), `"`) {
			return trim(strings.ReplaceAll(inner, `""`, `"`))
		}
	}
	return cell
}

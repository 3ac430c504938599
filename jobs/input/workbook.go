package input

import (
	"bytes"
	"encoding/xml"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	// excelize unpacks a part that is larger than this to a file, and not into memory.
	maxPartInMemory = 1 << 20
	// To work out a formula, excelize loads the whole sheet, at many times its size.
	maxSheetToCalculate = 4 << 20

	workbookGCPercent = 40
)

// workbook reads an XLSX file through excelize's row stream.
type workbook struct {
	src        *source
	file       *excelize.File  // set while whileOpen runs
	uncomputed map[string]bool // cells such as "B2" whose formula has no stored result, in any sheet
	small      bool            // its formulas can be worked out
	emptyStyle bool            // some cell has s="", for which excelize would drop it
}

// checkWorkbook reads the sheet whose header looks most like an export's, and
// any other with the same header.
func (s *source) checkWorkbook(parts officeParts) (stream, error) {
	s.found.Format = "xlsx"
	w := &workbook{src: s, uncomputed: map[string]bool{}, small: true}
	if err := w.scanSheets(parts); err != nil {
		return nil, err
	}

	var tables []*table
	err := w.whileOpen(func() (err error) {
		tables, err = w.chooseTables()
		return err
	})
	if err != nil {
		return nil, err
	}

	return func(yield func(Item) error) error {
		return w.whileOpen(func() error {
			for _, t := range tables {
				if err := t.items(yield); err != nil {
					return err
				}
			}
			return nil
		})
	}, nil
}

// scanSheets finds what the row stream hides: XML that is damaged or cut short, where
// the stream just ends, and formulas without a result. Programs that write HYPERLINK
// store 0 as its result.
func (w *workbook) scanSheets(parts officeParts) error {
	for name, part := range parts {
		if !strings.HasPrefix(name, "xl/worksheets/") || !strings.HasSuffix(name, ".xml") {
			continue
		}
		w.small = w.small && part.UncompressedSize64 <= maxSheetToCalculate

		var cell, kind, formula, result string
		err := parts.walk(name, func(tag xmlTag) error {
			switch {
			case tag.name == "c" && tag.opens:
				cell, kind = tag.attribute("r"), tag.attribute("t")
				formula, result = "", ""
				w.emptyStyle = w.emptyStyle || slices.Contains(tag.attributes, xml.Attr{Name: xml.Name{Local: "s"}})
			case tag.opens:
			case tag.name == "f":
				formula = "=" + string(tag.textBefore)
			case tag.name == "v" && formula != "":
				result = string(tag.textBefore)
			case tag.name == "c" && formula != "" && len(w.uncomputed) < maxMembers:
				isLink := strings.Contains(strings.ToUpper(formula), "HYPERLINK(")
				if result == "" && (kind != "str" || isLink) || result == "0" && isLink {
					w.uncomputed[cell] = true
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// whileOpen keeps the workbook open only while it is used, since an archive may hold many.
func (w *workbook) whileOpen(use func() error) error {
	if w.src.size > maxHeld {
		return tooLarge(0, "the workbook", maxHeld)
	}
	r, err := w.src.open()
	if err != nil {
		return err
	}

	// excelize keeps an index of the shared texts. Collect garbage early, or a large workbook takes twice that.
	defer debug.SetGCPercent(debug.SetGCPercent(workbookGCPercent))

	// Without the folder, only a workbook with a large part is affected: it is unpacked in memory.
	_ = os.Mkdir(w.src.scratch, 0o700)
	options := excelize.Options{UnzipSizeLimit: maxFile, UnzipXMLSizeLimit: maxPartInMemory, TmpDir: w.src.scratch}
	if w.emptyStyle {
		options.UnzipXMLSizeLimit = maxFile // only a part in memory can be mended
	}
	w.file, err = excelize.OpenReader(r, options)
	if err != nil {
		return damagedArchive(err)
	}
	defer w.file.Close()

	if w.emptyStyle {
		dropEmptyStyles(w.file)
	}
	useNeutralFormats(w.file)
	return use()
}

func dropEmptyStyles(file *excelize.File) {
	for name, part := range file.Pkg.Range {
		if content, ok := part.([]byte); ok {
			file.Pkg.Store(name, bytes.ReplaceAll(content, []byte(` s=""`), nil))
		}
	}
}

func (w *workbook) chooseTables() ([]*table, error) {
	var sheets []string
	var tables []*table
	for _, sheet := range w.file.GetSheetList() {
		if visible, _ := w.file.GetSheetVisible(sheet); !visible {
			continue
		}
		t, err := w.src.findTable(w.rows(sheet))
		if err != nil {
			return nil, err
		}
		sheets = append(sheets, sheet)
		tables = append(tables, t)
	}
	if len(tables) == 0 {
		return nil, errors.New("the workbook has no visible sheet; unhide the one to read")
	}

	rank := func(t *table) int { return 3*min(t.header.knownLabels(), 2) + min(t.header.filled(), 2) }
	best := slices.MaxFunc(tables, func(a, b *table) int { return rank(a) - rank(b) })

	var chosen []*table
	var names []string
	for i, t := range tables {
		if !slices.Equal(fieldNames(t.header.cells), fieldNames(best.header.cells)) {
			if t.header.line > 0 {
				w.src.warn(0, "left out the sheet %q, which has other columns; to read it, save it as a file of its own", sheets[i])
			}
			continue
		}
		if err := t.check(); err != nil {
			return nil, err
		}
		chosen = append(chosen, t)
		names = append(names, sheets[i])
	}
	w.src.found.Sheet = strings.Join(names, ", ")
	return chosen, nil
}

func (w *workbook) rows(sheet string) records {
	return func(yield func(record) error) error {
		rows, err := w.file.Rows(sheet)
		if err != nil {
			return damagedArchive(err)
		}
		defer rows.Close()
		stored := &storedValues{file: w.file, sheet: sheet}
		defer stored.close()

		for line := 1; rows.Next(); line++ {
			cells, err := rows.Columns()
			if err != nil {
				return faultf(line, "the row is damaged (%w); export the workbook again", err)
			}
			if totalSize(cells) > maxItem {
				return tooLarge(line, "the row", maxItem)
			}

			for i, cell := range cells {
				if isShortenedNumber(cell) {
					cell = wholeNumber(stored.at(line, i), cell)
				}
				if len(w.uncomputed) > 0 && (cell == "" || cell == "0") {
					cell = w.calculate(sheet, line, i, cell)
				}
				cells[i] = unixLines(withoutPadding(cell))
			}
			if err := yield(record{line: line, cells: cells}); err != nil {
				return err
			}
		}
		if err := rows.Error(); err != nil {
			return damagedArchive(err)
		}
		return nil
	}
}

// calculate returns the result of a cell's formula if the file stores none, and otherwise shown.
func (w *workbook) calculate(sheet string, line, column int, shown string) string {
	cell, _ := excelize.CoordinatesToCellName(column+1, line) // they come from excelize
	if !w.uncomputed[cell] {
		return shown
	}

	if w.small {
		result, err := w.file.CalcCellValue(sheet, cell)
		if err == nil {
			return result
		}
	}
	w.src.warn(0, "some formulas have no stored result and read as empty; open the workbook and save it again")
	return ""
}

// storedValues is a second stream over a sheet, of values as the file stores them.
// It is opened only if one is asked for.
type storedValues struct {
	file  *excelize.File
	sheet string

	rows  *excelize.Rows
	line  int
	cells []string // of that line
}

// at returns "" for a value that cannot be read. Lines must be asked for in order.
func (s *storedValues) at(line, column int) string {
	if s.rows == nil {
		s.rows, _ = s.file.Rows(s.sheet) // the first stream has opened it
	}
	for s.rows != nil && s.line < line && s.rows.Next() {
		s.line++
		s.cells, _ = s.rows.Columns(excelize.Options{RawCellValue: true})
	}

	if s.line != line || column >= len(s.cells) {
		return ""
	}
	return s.cells[column]
}

func (s *storedValues) close() {
	if s.rows != nil {
		s.rows.Close()
	}
}

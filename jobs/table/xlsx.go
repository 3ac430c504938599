package table

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"
)

const (
	sheetName   = "Results"
	columnWidth = 24
	textFormat  = 49 // Excel's built-in number format "@"

	maxCell   = excelize.TotalCellChars // in UTF-16 units
	maxNumber = 1e15                    // Excel keeps 15 digits, so a long id is written as text
)

// writeXLSX writes a workbook of one sheet. The same rows give the same bytes,
// which Write relies on to leave an unchanged table alone.
func writeXLSX(w *bufio.Writer, columns []string, rows Rows) (int, error) {
	if len(columns) > excelize.MaxColumns {
		return 0, fmt.Errorf("a sheet holds %d columns; use .csv or .jsonl", excelize.MaxColumns)
	}

	book := excelize.NewFile()
	defer book.Close() // removes the temporary file that a large sheet goes through

	sheet, err := startSheet(book, columns)
	if err != nil {
		return 0, err
	}
	for row, err := range rows {
		if err != nil {
			return 0, err
		}
		if err := sheet.add(row); err != nil {
			return 0, err
		}
	}

	if err := sheet.stream.Flush(); err != nil {
		return 0, err
	}
	return sheet.cut, book.Write(w)
}

type sheet struct {
	stream    *excelize.StreamWriter
	columns   []string
	textStyle int // keeps a cell as text even when a person edits it
	rows      int // written so far, with the header
	cut       int // cells that were too long
}

// startSheet writes a bold header that stays in view.
func startSheet(book *excelize.File, columns []string) (*sheet, error) {
	headerStyle, headerErr := book.NewStyle(&excelize.Style{Font: &excelize.Font{Bold: true, Family: "Calibri", Size: 11}})
	textStyle, textErr := book.NewStyle(&excelize.Style{NumFmt: textFormat})
	nameErr := book.SetSheetName(book.GetSheetName(0), sheetName)
	widthErr := book.SetSheetProps(sheetName, &excelize.SheetPropsOptions{DefaultColWidth: new(float64(columnWidth))})
	if err := errors.Join(headerErr, textErr, nameErr, widthErr); err != nil {
		return nil, err
	}

	stream, err := book.NewStreamWriter(sheetName)
	if err != nil {
		return nil, err
	}
	err = stream.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"})
	if err != nil {
		return nil, err
	}

	header := make([]any, len(columns))
	for i, column := range columns {
		header[i] = excelize.Cell{StyleID: headerStyle, Value: column}
	}
	return &sheet{stream: stream, columns: columns, textStyle: textStyle, rows: 1}, stream.SetRow("A1", header)
}

func (s *sheet) add(row map[string]any) error {
	s.rows++
	if s.rows > excelize.TotalRows {
		return fmt.Errorf("a sheet holds %d rows; use .csv or .jsonl", excelize.TotalRows)
	}

	cells := make([]any, len(s.columns))
	for i, column := range s.columns {
		cells[i] = s.cell(row[column])
	}
	return s.stream.SetRow("A"+strconv.Itoa(s.rows), cells)
}

// cell returns a value as excelize takes it, or nil for an empty cell. excelize
// stores a string as text, never as a formula.
func (s *sheet) cell(value any) any {
	text := cellText(value)
	if text == "" {
		return nil
	}

	switch value.(type) {
	case bool:
		return value
	case json.Number, int, int64, float64:
		number, err := strconv.ParseFloat(text, 64)
		if err == nil && math.Abs(number) < maxNumber {
			return number
		}
	}

	if isFormula(text) {
		return excelize.Cell{StyleID: s.textStyle, Value: s.shorten(text)}
	}
	return s.shorten(text)
}

// shorten cuts a text that no cell can hold, and marks the cut. excelize would cut it silently.
func (s *sheet) shorten(text string) string {
	if len(text) <= maxCell {
		return text
	}

	units := 0
	keep := 0 // bytes that leave room for the mark
	for i, r := range text {
		if units < maxCell {
			keep = i
		}
		units += utf16.RuneLen(r)
		if units > maxCell {
			s.cut++
			return text[:keep] + "…"
		}
	}
	return text
}

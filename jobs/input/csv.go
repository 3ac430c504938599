package input

import (
	"bufio"
	"errors"
	"io"
	"strings"
)

// record is a row of any kind of table. Its cells are not trimmed.
type record struct {
	line    int
	cells   []string
	mended  bool // its quotes broke the rules
	unended bool // the file ends with it, and has no last line end
}

// records passes a table's rows to yield, which must not keep their slices of
// cells. Each call starts from the beginning.
type records func(yield func(record) error) error

// splitter reads delimited text. encoding/csv will not do: when strict it
// refuses stray quotes, and when lazy it lets an unclosed one swallow rows.
type splitter struct {
	in   *bufio.Reader
	sep  byte // 0 for a single column
	line int  // the last one read

	rec  record
	text string          // the record's lines so far, without the last line end
	long strings.Builder // holds text once it has several lines
}

// split passes each row of delimited text to yield.
func split(r io.Reader, sep byte, yield func(record) error) error {
	s := &splitter{in: bufio.NewReaderSize(r, 32<<10), sep: sep}
	for {
		s.rec = record{line: s.line + 1, cells: s.rec.cells[:0]}
		s.long.Reset()
		var err error
		s.text, err = s.readLine()
		if errors.Is(err, io.EOF) {
			return nil
		}

		for at := 0; err == nil && at <= len(s.text); at++ {
			var cell string
			cell, at, err = s.cell(at)
			s.rec.cells = append(s.rec.cells, cell)
			if len(s.rec.cells) > maxColumns {
				return faultf(s.rec.line, "the row has more than the limit of %d columns; remove some", maxColumns)
			}
		}
		if err == nil {
			err = yield(s.rec)
		}
		if err != nil {
			return err
		}
	}
}

func (s *splitter) readLine() (string, error) {
	var start []byte
	for {
		part, err := s.in.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			start = append(start, part...)
			if len(start) > maxItem {
				return "", tooLarge(s.line+1, "the row", maxItem)
			}
			continue
		}
		if err != nil && (!errors.Is(err, io.EOF) || len(start)+len(part) == 0) {
			return "", err
		}

		s.line++
		s.rec.unended = err != nil
		// Exports that were joined end to end each bring their own byte-order mark.
		return strings.TrimPrefix(strings.TrimSuffix(string(start)+string(part), "\n"), bom), nil
	}
}

// nextQuote finds a quote at or after from, and reads more lines if it must.
func (s *splitter) nextQuote(from, open int) (int, error) {
	for {
		if i := strings.IndexByte(s.text[from:], '"'); i >= 0 {
			return from + i, nil
		}
		line, err := s.readLine()
		if errors.Is(err, io.EOF) {
			return 0, s.unclosed(open)
		}
		if err != nil {
			return 0, err
		}

		from = len(s.text)
		if from > maxItem {
			return 0, faultf(s.rec.line, "the row runs past the limit of %d MiB; look for a quote here that is never closed", maxItem>>20)
		}
		if s.long.Len() == 0 {
			s.long.WriteString(s.text)
		}
		s.long.WriteString("\n" + line)
		s.text = s.long.String()
	}
}

func (s *splitter) unclosed(open int) error {
	return unclosedQuote(s.rec.line + strings.Count(s.text[:open], "\n"))
}

func unclosedQuote(line int) error {
	return faultf(line, `a quote opens here and is not closed, so the rows cannot be told apart; close it or remove it`)
}

func (s *splitter) skipSpaces(at int) int {
	for at < len(s.text) && s.text[at] == ' ' && s.sep != ' ' {
		at++
	}
	return at
}

// endsCell reports whether only spaces lie between at and the cell's end.
func (s *splitter) endsCell(at int) bool {
	at = s.skipSpaces(at)
	return at == len(s.text) || s.text[at] == s.sep
}

func (s *splitter) cellEnd(at int) int {
	if i := strings.IndexByte(s.text[at:], s.sep); i >= 0 {
		return at + i
	}
	return len(s.text)
}

// cell reads the cell that starts at start, and returns where it ends.
func (s *splitter) cell(start int) (string, int, error) {
	open := s.skipSpaces(start)
	if strings.HasPrefix(s.text[open:], `="`) { // ="1,5" may hold the separator
		if i := strings.IndexByte(s.text[open+2:], '"'); i >= 0 && s.endsCell(open+i+3) {
			return s.text[open : open+i+3], s.skipSpaces(open + i + 3), nil
		}
	}
	if !strings.HasPrefix(s.text[open:], `"`) {
		end := s.cellEnd(start)
		return s.text[start:end], end, nil
	}

	for at := open + 1; ; {
		quote, err := s.nextQuote(at, open)
		switch {
		case err != nil:
			return "", 0, err
		case strings.HasPrefix(s.text[quote:], `""`):
			at = quote + 2
		case s.endsCell(quote + 1):
			return strings.ReplaceAll(s.text[open+1:quote], `""`, `"`), s.skipSpaces(quote + 1), nil
		default:
			s.rec.mended = true
			return s.strayQuotes(open)
		}
	}
}

// strayQuotes reads a cell that starts with a quote and holds others that are
// not doubled.
func (s *splitter) strayQuotes(open int) (string, int, error) {
	var value []byte
	inner := false // within a quotation inside the cell
	for at := open + 1; ; {
		quote, err := s.nextQuote(at, open)
		if err != nil {
			return "", 0, err
		}

		value = append(value, s.text[at:quote]...)
		at = quote + 1
		before, after := s.text[quote-1], s.text[at:]
		switch {
		case before == '\\' && strings.Contains(after, `"`): // \" as databases write it
			value = value[:len(value)-1]
		case inner && (!s.endsCell(at) || strings.HasPrefix(after, string(s.sep)+" ")): // it closes the quotation
			inner = false
		case s.endsCell(at): // it closes the cell
			return string(value), s.skipSpaces(at), nil
		case before == '\n' || before == s.sep: // this one opens another cell
			return "", 0, s.unclosed(open)
		case after[0] == '"' && !s.endsCell(at+1): // it is doubled after all
			at++
		case before == ' ' || before == '(' || quote == open+1: // it opens a quotation
			inner = true
		case !s.closesLater(at):
			if strings.Contains(string(value), "\n") {
				return "", 0, s.unclosed(open)
			}
			end := s.cellEnd(at) // "Bo" Smith: the cell was never quoted
			return s.text[open:end], end, nil
		}
		value = append(value, '"')
	}
}

// closesLater reports whether a later quote on the line can end the current cell.
func (s *splitter) closesLater(at int) bool {
	i := strings.IndexByte(s.text[at:], '"')
	if i < 0 {
		return false
	}
	between := s.text[at : at+i]
	if strings.IndexByte(between, s.sep) < 0 {
		return true
	}
	return s.endsCell(at+i+1) && !strings.HasSuffix(strings.TrimRight(between, " "), string(s.sep))
}

package input

import (
	"errors"
	"io"
	"slices"
	"strings"
)

const (
	sampleRows  = 200
	sampleBytes = 256 << 10
)

var sepLine = pattern(`(?i)^"?sep=([ -~\t])"?[,;\t]*\n`)

// dialect is one way to read delimited text, and how well it fits.
type dialect struct {
	sep        byte
	skip       int // lines before the table: 1 for a sep= line
	score      int // rows that fit the header, less those that do not
	columns    int
	prose      bool // a space follows each separator, as it follows the commas of a sentence
	convincing bool // it is a table, whatever the file is called
	rival      byte // another separator that fits just as well
}

func (s *source) delimited(d dialect) records {
	return func(yield func(record) error) error {
		r, err := s.text()
		if err != nil {
			return err
		}
		return split(r, d.sep, func(rec record) error {
			if rec.line <= d.skip {
				return nil
			}
			return yield(rec)
		})
	}
}

// sample returns the first rows that are not empty, and the error that ended them early.
func sample(rows records) ([]record, error) {
	var first []record
	size := 0
	err := rows(func(rec record) error {
		if rec.filled() == 0 {
			return nil
		}

		rec.cells = slices.Clone(rec.cells)
		for _, cell := range rec.cells {
			size += len(cell) + 1
		}
		first = append(first, rec)

		if len(first) == sampleRows || size > sampleBytes && len(first) > 10 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return first, err
}

// findDialect tries each usual separator on the start of the file.
func (s *source) findDialect() (dialect, error) {
	r, err := s.text()
	if err != nil {
		return dialect{}, err
	}
	data, err := io.ReadAll(io.LimitReader(r, sampleBytes))
	if err != nil {
		return dialect{}, err
	}

	if m := sepLine().FindSubmatch(data); m != nil {
		return dialect{sep: m[1][0], skip: 1, convincing: true}, nil
	}
	text := string(data)
	if sep := s.options.separator(); sep != 0 {
		return fit(sep, text), nil
	}

	var best dialect
	for _, sep := range []byte("\t,;|") {
		if strings.IndexByte(text, sep) >= 0 {
			best = better(best, fit(sep, text))
		}
	}

	// One column may hold "Acme, Inc." unquoted. Any other comma shows a missing header.
	if best.columns == 0 && strings.Count(text, ",") > strings.Count(text, ", ") {
		best.sep = ','
	}
	return best, nil
}

// better picks between the best dialect so far and a later one. On an equal score a
// tab wins, then the one that does not read as prose, then the one with more columns.
func better(best, next dialect) dialect {
	switch {
	case next.columns < 2:
		return best
	case best.columns == 0, next.score > best.score:
		return next
	case next.score < best.score, best.sep == '\t', next.prose && !best.prose:
		return best
	case next.columns > best.columns, best.prose && !next.prose:
		return next
	case next.columns == best.columns:
		best.rival = next.sep
	}
	return best
}

// fit measures how well a separator splits the start of a file into a table.
func fit(sep byte, text string) dialect {
	d := dialect{sep: sep, prose: true}

	// Damage only cuts the sample short. The full pass reports it.
	rows, _ := sample(func(yield func(record) error) error { return split(strings.NewReader(text), sep, yield) })
	if len(rows) == 0 {
		return d
	}
	headerAt := findHeader(rows)
	table := rows[headerAt:]
	header := table[0]
	d.columns = len(header.cells)

	fullRows, notes := 0, 0
	for _, rec := range table {
		cells := len(rec.cells)
		d.prose = d.prose && (cells == 1 || rec.isProse())
		switch {
		case rec.mended && cells != d.columns, rec.used() > d.columns && !rec.isNote(d.columns):
			d.score--
		case cells >= d.columns:
			d.score += 2
			fullRows++
		case cells > 1:
			d.score++
		case rec.isNote(d.columns):
			notes++
		}
	}
	known := header.knownLabels()
	d.score += 2 * known

	// Four rows in five are full, or the header is plainly an export's.
	rowsFit := fullRows*5 >= (len(table)-notes)*4 || known >= 2 && d.score > len(table)

	// A list's lines start with a bullet, a number or a speaker's name.
	isList := strings.HasSuffix(header.first(), ":") || len(table) > 1 && header.first() == table[1].first()
	hasLabels := header.filled() >= 2 && (known >= 2 || !isList && (known > 0 || !header.hasData()))
	if sep != '\t' { // commas and semicolons also turn up in sentences and code
		hasLabels = hasLabels && (known >= 2 || !d.prose && fullRows >= 3 && header.filled() == d.columns)
	}

	onlyHeader := known >= 2 && len(rows) == 1 && !d.prose
	d.convincing = rowsFit && hasLabels && (fullRows >= 2 || onlyHeader) && headerAt <= 5
	return d
}

func (s *source) checkDelimited(d dialect) (stream, error) {
	s.found.Format = "csv"
	if d.sep == '\t' {
		s.found.Format = "tsv"
	}
	if d.sep != 0 {
		s.found.Separator = string(d.sep)
	}

	t, err := s.findTable(s.delimited(d))
	if err != nil {
		return nil, err
	}
	if d.rival != 0 {
		return nil, faultf(t.header.line, "both %q and %q could separate these columns; set input.separator, or add a first line such as sep=%c", d.sep, d.rival, d.sep)
	}
	t.sep = s.found.Separator
	return t.items, t.check()
}

package input

import (
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// A workbook shows 15 March as 3/15/26 or 15.03., and 1234.5 as "1.235 €". An item needs
// the value in one spelling, so each number format is replaced before excelize applies it.

const (
	// paddedMark ends a cell that a neutral format has padded with zeros, so that withoutPadding leaves typed text alone.
	paddedMark = "\uE000"
	// noFormat is an id that names no format, for which excelize returns the number itself.
	noFormat = 1 << 30
)

var (
	// Quoted text, escaped characters, padding, colours and locales.
	formatLiteral = pattern(`"[^"]*"|[\\_*].|\[[^\]hms][^\]]*\]|\[magenta\]|general|am/pm`)
	exponentForm  = pattern(`^-?\d(?:\.\d+)?E[-+]\d+$`)
)

// useNeutralFormats changes the styles of the open workbook, and not its file.
func useNeutralFormats(file *excelize.File) {
	styles := file.Styles
	if styles == nil || styles.CellXfs == nil {
		return
	}

	custom := map[int]string{}
	if styles.NumFmts != nil {
		for _, format := range styles.NumFmts.NumFmt {
			custom[format.NumFmtID] = format.FormatCode
		}
	}

	ids := map[string]int{"": noFormat}
	for i := range styles.CellXfs.Xf {
		old := styles.CellXfs.Xf[i].NumFmtID
		if old == nil {
			continue
		}
		code, isCustom := custom[*old]
		if !isCustom {
			code = builtInFormat(*old)
		}

		code = neutralFormat(code)
		if _, known := ids[code]; !known {
			ids[code] = addFormat(file, code)
		}
		styles.CellXfs.Xf[i].NumFmtID = new(ids[code])
	}
}

// addFormat returns the id of a new number format.
func addFormat(file *excelize.File, code string) int {
	style, err := file.NewStyle(&excelize.Style{CustomNumFmt: &code})
	if err != nil || file.Styles.CellXfs.Xf[style].NumFmtID == nil {
		return noFormat
	}
	return *file.Styles.CellXfs.Xf[style].NumFmtID
}

// builtInFormat returns a format of the same kind as one that a workbook names only by its id.
func builtInFormat(id int) string {
	switch {
	case id == 9, id == 10:
		return "0%"
	case id == 18, id == 20, id == 32:
		return "h:mm"
	case id == 19, id == 21, id == 33, id == 45, id == 47:
		return "h:mm:ss"
	case id == 46:
		return "[h]:mm:ss"
	case id >= 14 && id <= 22, id >= 27 && id <= 36, id >= 50 && id <= 58:
		return "yyyy-mm-dd"
	}
	return ""
}

// neutralFormat keeps as much of a format as changes what its number means, or returns "".
func neutralFormat(code string) string {
	code, _, _ = strings.Cut(formatLiteral().ReplaceAllString(strings.ToLower(code), ""), ";")
	hasClock := strings.ContainsAny(code, "hs")
	hasDate := strings.ContainsAny(code, "yd") || strings.Contains(code, "m") && !hasClock

	// A second mark says that the seconds stay, though they are zero.
	mark := `"` + paddedMark + `"`
	if strings.Contains(code, "s") {
		mark = `"` + paddedMark + paddedMark + `"`
	}

	switch {
	case strings.Contains(code, "[") && hasClock:
		return "[h]:mm:ss"
	case hasDate:
		return "yyyy-mm-dd hh:mm:ss" + mark
	case hasClock:
		return "hh:mm:ss" + mark
	case strings.Contains(code, "%"):
		return "0.0000000000%" + mark
	case len(code) > 1 && strings.Trim(code, "0") == "":
		return code // pads a postal code
	}
	return ""
}

// withoutPadding drops the zeros that a neutral format adds: midnight, a whole minute's
// seconds, and the last places of a percentage.
func withoutPadding(cell string) string {
	value, marked := strings.CutSuffix(cell, paddedMark)
	if !marked {
		return cell
	}
	value, keepSeconds := strings.CutSuffix(value, paddedMark)

	if number, isPercent := strings.CutSuffix(value, "%"); isPercent {
		return strings.TrimSuffix(strings.TrimRight(number, "0"), ".") + "%"
	}
	if day, isMidnight := strings.CutSuffix(value, " 00:00:00"); isMidnight {
		return day
	}
	if keepSeconds {
		return value
	}
	return strings.TrimSuffix(value, ":00")
}

// isShortenedNumber reports a number that excelize has rounded to 15 digits and an exponent.
func isShortenedNumber(cell string) bool {
	return len(cell) < 30 && strings.Contains(cell, "E") && exponentForm().MatchString(cell)
}

// wholeNumber writes such a number out. A long id keeps every stored digit.
func wholeNumber(stored, shown string) string {
	if stored == shown || stored == "" {
		return shown // it was typed as text
	}
	if !strings.ContainsAny(stored, ".eE") {
		return stored
	}

	number, err := strconv.ParseFloat(stored, 64)
	if err != nil {
		return shown
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

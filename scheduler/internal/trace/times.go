package trace

import (
	"fmt"
	"strconv"
	"strings"
)

var (
	// "1.", "2)", "(3)", "1/", "1/5" and "Step 2:" at the start of a line, "(1/5)" and "(2) word"
	// anywhere, "1/5" at the end of a line, and a digit on a key cap.
	listMarkerPattern = pattern(`(?im)^[ \t>*#_-]*(?:\d{1,2}[.)/:]|\(\d{1,2}\)|\d{1,2}/(?:\d{1,2}|n)[.):]?)(?:[\s*]|$)` +
		`|\b(?:step|tip|part|option|point|post|tweet|schritt|tipp|teil) #?\d{1,2}\b[:.)]?(?:\s|$)` +
		`|(?:[(\[]\d/\d[)\]]|\s\(\d\) \pL|\s\d/\d$|(?:^|[:;,.] |and |or )\(?\d\)|\d\x{fe0f}?\x{20e3})`)
	datePattern = pattern(`\b\d{4}-\d\d-\d\d|\b\d{1,2}[./]\d{1,2}[./](?:\d{4}|\d\d)\b`)
	timePattern = pattern(`(?i)(?:\b|T)(\d{1,2})(?::(\d\d)(?::\d\d)?(?: ?([ap])(?:m\b|\.m\.))?|(?:\.(\d\d))? ?([ap])(?:m\b|\.m\.))`)
)

// listMarkers finds numbering. It claims nothing, and in a source it vouches for nothing.
func listMarkers(text string) []figure {
	var all []figure
	for _, at := range listMarkerPattern().FindAllStringIndex(text, -1) {
		all = append(all, figure{start: at[0], end: at[1], noClaim: true})
	}
	return all
}

// dates finds dates that are written in digits. Day and month come in either order,
// and a source may name the month, so a date is traced if each of its parts is.
func dates(text string) []figure {
	var all []figure
	for _, at := range datePattern().FindAllStringIndex(text, -1) {
		f := figure{start: at[0], end: at[1]}
		for _, part := range strings.FieldsFunc(text[at[0]:at[1]], notDigit) {
			f.parts = append(f.parts, datePartKey(part))
			f.gives = append(f.gives, datePartKey(part), numberKey(part))
		}
		all = append(all, f)
	}
	return all
}

// datePartKey is the same for the years 2026 and 26.
func datePartKey(digits string) string {
	if len(digits) == 4 {
		digits = strings.TrimPrefix(digits, "20")
	}
	return "date " + strings.TrimLeft(digits, "0")
}

// clockTimes finds times of day. 3 pm, 3:00 and 15:00 are the same.
func clockTimes(text string) []figure {
	var all []figure
	for _, at := range timePattern().FindAllStringSubmatchIndex(text, -1) {
		hour, _ := strconv.Atoi(group(text, at, 1)) // the pattern allows only digits
		minute, _ := strconv.Atoi(group(text, at, 2) + group(text, at, 4))
		if hour > 24 || minute > 59 {
			continue
		}

		key := fmt.Sprintf("time %d:%d", hour%12, minute)
		f := figure{start: at[0], end: at[1], wants: []string{key}, gives: []string{key}}
		if minute == 0 {
			// As in "at 3" or "15 Uhr".
			hours := []string{numberKey(strconv.Itoa(hour % 12)), numberKey(strconv.Itoa(hour%12 + 12))}
			f.gives = append(f.gives, hours...)
		}
		all = append(all, f)
	}
	return all
}

// group is the text of a match's numbered group, or "" if that took no part.
func group(text string, match []int, n int) string {
	if match[2*n] < 0 {
		return ""
	}
	return text[match[2*n]:match[2*n+1]]
}

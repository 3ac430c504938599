package input

import (
	"net/mail"
	"strings"
	"time"
)

var zoneName = pattern(` ([A-Z]{3,4})(?: *\(.*\))?$`)

// zoneOffset knows the zones that mail's standard names, and common ones with a
// single meaning. Go would read any of them as UTC.
func zoneOffset(name string) string {
	return map[string]string{
		"EDT": "-0400", "EST": "-0500", "CDT": "-0500", "CST": "-0600", "MDT": "-0600", "MST": "-0700",
		"PDT": "-0700", "PST": "-0800", "AKDT": "-0800", "AKST": "-0900", "HST": "-1000",
		"WET": "+0000", "WEST": "+0100", "BST": "+0100", "CET": "+0100", "CEST": "+0200", "EET": "+0200", "EEST": "+0300",
		"MSK": "+0300", "JST": "+0900", "KST": "+0900", "AEST": "+1000", "AEDT": "+1100", "NZST": "+1200", "NZDT": "+1300",
	}[name]
}

// isoDate rewrites the dates of mail and RSS, and keeps any other text.
func isoDate(text string) string {
	date := trim(text)
	if m := zoneName().FindStringSubmatch(date); m != nil && zoneOffset(m[1]) != "" {
		date = strings.TrimSuffix(date, m[0]) + " " + zoneOffset(m[1])
	}

	t, err := mail.ParseDate(date)
	if err != nil {
		return text
	}
	return t.Format(time.RFC3339)
}

package trace

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// pattern compiles at its first use, so that a daemon with no drafts pays nothing.
func pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

const linkTail = `[^\s\x00<>"'“”„«»\[\]{}|\\` + "`" + `]*`

var (
	webLinkPattern  = pattern(`(?i)\bhttps?://` + linkTail)
	bareLinkPattern = pattern(`(?i)\b(?:[a-z0-9][a-z0-9-]*\.)+([a-z]{2,})\b(/` + linkTail + `)?`)
	mailPattern     = pattern(`[\pL\pN][\pL\pN._%+'-]*@((?:[\pL\pN-]+\.)+\pL{2,})`)
	phonePattern    = pattern(`\+?\(?\d+(?:(?:\)[ \x{a0}-]?|[ \x{a0}]?\(|[ \x{a0}\x{202f}./\x{2011}-]| / )\d+)*`)
	groupedPattern  = pattern(`^[1-9]\d{0,2}(?:[ .\x{a0}\x{202f}]\d{3})+$|^\d+\.\d+$|^[1-9]\d*$`)
)

// commonDomains are the endings by which a bare name reads as a web address. All
// endings would not do: voice.md and setup.py are files.
const commonDomains = " com org net io co ai app dev info biz eu de uk fr nl ch es ca au example test "

func webLinks(text string) []figure {
	var all []figure
	for _, at := range webLinkPattern().FindAllStringIndex(text, -1) {
		all = append(all, link(text, at[0], at[1]))
	}
	return all
}

func bareLinks(text string) []figure {
	var all []figure
	for _, at := range bareLinkPattern().FindAllStringSubmatchIndex(text, -1) {
		ending := text[at[2]:at[3]]
		hasPath := at[5]-at[4] > 1 && ending != "js"
		hasPrefix := strings.HasPrefix(strings.ToLower(text[at[0]:at[1]]), "www.")
		if hasPath || hasPrefix || strings.Contains(commonDomains, " "+ending+" ") {
			all = append(all, link(text, at[0], at[1]))
		}
	}
	return all
}

// link is the same whatever its scheme, www, fragment or last slash. A source's link
// also vouches for itself without its query, and for its bare host.
func link(text string, start, end int) figure {
	address := strings.TrimRight(text[start:end], ".,;:!?*_…")
	for strings.HasSuffix(address, ")") && strings.Count(address, ")") > strings.Count(address, "(") {
		address = strings.TrimRight(address[:len(address)-1], ".,;:!?*_…")
	}
	f := figure{start: start, end: start + len(address)}

	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	address, _, _ = strings.Cut(address, "#")
	address, query, _ := strings.Cut(address, "?")
	host, path, _ := strings.Cut(address, "/")
	host = strings.TrimPrefix(strings.ToLower(host), "www.")
	page := strings.TrimRight(host+"/"+path, "/")

	f.wants = []string{linkKey(strings.TrimSuffix(page+"?"+query, "?"))}
	f.gives = []string{f.wants[0], linkKey(page), linkKey(host)}
	return f
}

func linkKey(address string) string { return "link " + address }

func mailAddresses(text string) []figure {
	var all []figure
	for _, at := range mailPattern().FindAllStringSubmatchIndex(text, -1) {
		key := "mail " + strings.ToLower(text[at[0]:at[1]])
		domain := strings.ToLower(text[at[2]:at[3]])
		all = append(all, figure{start: at[0], end: at[1], wants: []string{key}, gives: []string{key, linkKey(domain)}})
	}
	return all
}

const (
	shortestPhone = 7
	longestPhone  = 15
)

// phoneNumbers finds runs of digits that are punctuated as a phone number is. A run
// that is only digits, or groups of thousands, is left to numbers.
func phoneNumbers(text string) []figure {
	var all []figure
	for _, at := range phonePattern().FindAllStringIndex(text, -1) {
		start, end := at[0], at[1]
		if text[start] == '(' && !strings.Contains(text[start:end], ")") {
			start++
		}
		run := text[start:end]
		digits := onlyDigits(strings.ReplaceAll(run, "(0)", ""))
		if len(digits) < shortestPhone || len(digits) > longestPhone || groupedPattern().MatchString(run) || followsLetter(text, start) {
			continue
		}

		f := phone(digits)
		f.start = start
		f.end = end
		if !strings.ContainsAny(run[:1], "+(0") {
			// It may as well be a range, such as 2020-2025.
			if touchesUnit(text, start, end) {
				continue
			}
			for _, group := range strings.FieldsFunc(run, notDigit) {
				f.parts = append(f.parts, numberKey(group))
			}
			f.gives = append(f.gives, f.parts...)
		}
		all = append(all, f)
	}
	return all
}

// phone matches a number with and without a country code, which has up to three digits.
func phone(digits string) figure {
	digits = strings.TrimLeft(digits, "0")
	f := figure{wants: []string{"phone " + digits, "national " + digits}, gives: []string{"phone " + digits}}
	for code := 1; code <= 3 && len(digits)-code >= shortestPhone; code++ {
		f.wants = append(f.wants, "phone "+digits[code:])
		f.gives = append(f.gives, "national "+digits[code:])
	}
	return f
}

func onlyDigits(text string) string {
	return string(slices.DeleteFunc([]rune(text), notDigit))
}

func notDigit(r rune) bool { return r < '0' || r > '9' }

func notLetter(r rune) bool { return !unicode.IsLetter(r) }

// followsLetter reports a digit that is part of a name, as in B2B or CO2. Scripts
// that put no spaces between words do not count.
func followsLetter(text string, at int) bool {
	r, _ := utf8.DecodeLastRuneInString(text[:at])
	return unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek)
}

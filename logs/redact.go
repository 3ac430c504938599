package logs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

const (
	mask      = "[REDACTED]"
	minSecret = 6
)

// masks is what a Logs hides, with a masker for each degree of certainty.
type masks struct {
	secrets, private []string
	sure, wide       *masker
}

func newMasks(secrets, private []string) *masks {
	return &masks{
		secrets: slices.Clone(secrets),
		private: slices.Clone(private),
		sure:    newMasker(secrets, onlySure),
		wide:    newMasker(slices.Concat(secrets, private), alsoDoubtful),
	}
}

// masker finds secrets in one pass, by the byte that they start with.
type masker struct {
	known     [256][]string // longest first
	shape     [256]bool     // a shape may be recognised at this byte
	certainty certainty
}

func newMasker(values []string, c certainty) *masker {
	m := &masker{certainty: c}
	for _, s := range prefixedTokens {
		m.shape[s.prefix[0]] = true
	}

	for _, mark := range []byte(":=-") { // as in a URL's password, KEY=value and a PEM block
		m.shape[mark] = true
	}
	for _, value := range values {
		value = strings.TrimSpace(value)
		if len(value) < minSecret {
			continue
		}
		for _, form := range forms(value) {
			if !slices.Contains(m.known[form[0]], form) {
				m.known[form[0]] = append(m.known[form[0]], form)
			}
		}
	}

	for _, list := range m.known {
		slices.SortFunc(list, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	}
	return m
}

// forms returns a value as common encoders write it in JSON and in URLs.
func forms(value string) []string {
	inner := func(raw []byte, _ error) string { return string(raw[1 : len(raw)-1]) }
	escaped := inner(plainjson.Marshal(value))
	query := url.QueryEscape(value)
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(escaped)) {
		if unit < 0x80 {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}

	percent := strings.ReplaceAll(query, "+", "%20")
	return []string{
		value,
		escaped,
		inner(json.Marshal(value)),             // with <, > and & escaped
		inner(plainjson.Marshal(escaped)),      // JSON inside a JSON string
		ascii.String(),                         // as Python writes it
		strings.ReplaceAll(escaped, "/", `\/`), // as PHP does
		query,
		percent,
		strings.ReplaceAll(percent, "%2F", "/"),
		url.PathEscape(value),
	}
}

// text masks s. Secrets that overlap become one mask.
func (m *masker) text(s string) string {
	var out []byte
	done := 0 // s[:done] has been copied or masked
	cover := func(start, end int) {
		if end <= done {
			return
		}
		if start >= done {
			out = append(append(out, s[done:start]...), mask...)
		}
		done = end
	}

	for i := 0; i < len(s); i++ {
		c := s[i]
		for _, secret := range m.known[c] {
			if strings.HasPrefix(s[i:], secret) {
				cover(i, i+len(secret))
				break
			}
		}

		if m.shape[c] && i >= done {
			if start, end := m.certainty.shapeAt(s, i); end > start {
				cover(start, end)
			}
		}
	}

	if out == nil {
		return s
	}
	return string(append(out, s[done:]...))
}

// json masks each string of a JSON value by itself, so that no mask can span a
// quote or half an escape. The keys of the top level are the program's own.
func (m *masker) json(value []byte) []byte {
	var out []byte
	s := string(value)
	done := 0 // s[:done] has been copied or masked
	depth := 0
	key := ""     // the latest one
	valueAt := -1 // where that key's value starts
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			start := i
			escaped := false
			for i++; i < len(s) && s[i] != '"'; i++ {
				if s[i] == '\\' {
					escaped = true
					i++
				}
			}

			if i >= len(s) {
				return []byte(m.text(s)) // not JSON after all
			}
			text := s[start+1 : i]
			if escaped {
				text = unquote(value[start : i+1])
			}

			masked := text
			isKey := strings.HasPrefix(s[i+1:], ":")
			switch {
			case len(text) < minSecret || (isKey && depth == 1):
			case start == valueAt && namesSecret(key):
				masked = mask
			default:
				masked = m.text(text)
			}

			if isKey {
				key = text
				valueAt = len(s) - len(bytes.TrimLeft(value[i+2:], " "))
			}

			if masked != text {
				raw, _ := plainjson.Marshal(masked) // a string always encodes
				out = append(append(out, s[done:start]...), raw...)
				done = i + 1
			}
		}
	}

	if out == nil {
		return value
	}
	return append(out, s[done:]...)
}

func unquote(literal []byte) (text string) {
	if json.Unmarshal(literal, &text) != nil {
		return string(literal)
	}
	return text
}

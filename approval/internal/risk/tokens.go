package risk

import "strings"

// token is a name, the content of a string, or one other character.
type token struct {
	text  string
	quote byte // what a string was quoted with; 0 for the rest
}

// tokens splits program text the way most languages do.
func tokens(text string, hashComments bool) []token {
	var out []token
	for i := 0; i < len(text); {
		c := text[i]
		start := i
		i++
		switch {
		case isWordByte(c):
			for i < len(text) && isWordByte(text[i]) {
				i++
			}
			out = append(out, token{text: text[start:i]})
		case c == '#' && hashComments:
			for i < len(text) && text[i] != '\n' {
				i++
			}
		case c == '"' || c == '\'' || c == '`':
			// With no end it is no string, but part of a regular expression, say.
			if content, length, ok := quoted(text[start:]); ok {
				out = append(out, token{text: escapes(content), quote: c})
				i = start + length
			}
		case c != ' ' && c != '\t':
			out = append(out, token{text: text[start:i]})
		}
	}
	return out
}

// quoted reads the string at the start of text, in single or tripled quotes. The length includes them.
func quoted(text string) (content string, length int, ok bool) {
	quote := text[:1]
	if tripled := strings.Repeat(quote, 3); strings.HasPrefix(text, tripled) {
		quote = tripled
	}

	for end := len(quote); end < len(text); end++ {
		if strings.HasPrefix(text[end:], quote) {
			return text[len(quote):end], end + len(quote), true
		}
		if text[end] == '\\' {
			end++
		}
	}
	return "", 0, false
}

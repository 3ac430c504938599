package approval

import (
	"strings"
	"unicode/utf8"
)

// match reports whether all of text matches glob. Unlike in path.Match, * and ?
// also match a slash: a command is not a path.
func match(glob, text string) bool {
	var g, t int // positions in glob and text
	// After a mismatch, the latest * takes one more character and matching resumes from these.
	resumeGlob := -1
	resumeText := 0
	for t < len(text) {
		if g < len(glob) && glob[g] == '*' {
			g++
			resumeGlob = g
			resumeText = t
			continue
		}

		r, size := utf8.DecodeRuneInString(text[t:])
		if n, ok := matchOne(glob[g:], r); ok {
			g = g + n
			t = t + size
			continue
		}

		if resumeGlob < 0 {
			return false
		}
		_, size = utf8.DecodeRuneInString(text[resumeText:])
		resumeText += size
		g = resumeGlob
		t = resumeText
	}
	return strings.Trim(glob[g:], "*") == ""
}

// matchOne matches r against the first element of glob, and returns that element's length.
func matchOne(glob string, r rune) (int, bool) {
	switch {
	case glob == "":
		return 0, false
	case glob[0] == '?':
		return 1, true
	case glob[0] == '\\' && len(glob) > 1 && strings.IndexByte(`*?[\`, glob[1]) >= 0:
		return 2, r == rune(glob[1])
	case glob[0] == '[':
		if end := classEnd(glob); end > 0 {
			return end + 1, inClass([]rune(glob[1:end]), r)
		}
	}
	want, size := utf8.DecodeRuneInString(glob)
	return size, want == r
}

// classEnd returns the index of the ] that closes the class at the start of glob, or -1.
func classEnd(glob string) int {
	if len(glob) > 2 {
		if i := strings.IndexByte(glob[2:], ']'); i >= 0 {
			return i + 2
		}
	}
	return -1
}

func inClass(class []rune, r rune) bool {
	negated := class[0] == '!' || class[0] == '^'
	if negated {
		class = class[1:]
	}

	for i := 0; i < len(class); i++ {
		low := class[i]
		high := class[i]
		if i+2 < len(class) && class[i+1] == '-' {
			high = class[i+2]
			i += 2
		}
		if low <= r && r <= high {
			return !negated
		}
	}
	return negated
}

// literal returns the glob that matches text and nothing else.
func literal(text string) string {
	if !strings.ContainsAny(text, "*?[") {
		return text
	}
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(text)
}

package config

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// parseDotEnv reads the text of .env. Its errors never quote a value, which may be a secret.
func parseDotEnv(data []byte) (map[string]string, error) {
	data, err := strict.Text(EnvName, data)
	if err != nil {
		return nil, err
	}

	values := map[string]string{}
	lines := strings.Split(string(data), "\n")
	for i := 0; i < len(lines); i++ {
		number := i + 1
		line := strings.TrimSpace(lines[i])
		if line == "" || line[0] == '#' {
			continue
		}

		name, value, found := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		name = strings.TrimSpace(name)
		if !found || name == "" || strings.ContainsAny(name, " \t\"':") {
			return nil, fmt.Errorf(".env:%d: not a variable; write NAME=value, or start a comment with #", number)
		}
		first, _ := utf8.DecodeRuneInString(strings.TrimSpace(value))
		if strings.ContainsRune("“”„‘’", first) {
			return nil, fmt.Errorf(".env:%d: the value of %s is in curly quotes, which would become part of it; use straight ones", number, name)
		}

		// A quoted value may span lines.
		value, closed := unquote(value)
		for !closed && i+1 < len(lines) {
			i++
			value, closed = unquote(value + "\n" + lines[i])
		}
		if !closed {
			return nil, fmt.Errorf(".env:%d: the value of %s has no closing quote; add it", number, name)
		}
		values[name] = value
	}
	return values, nil
}

// escapes are the characters that may follow a backslash in double quotes, and what they stand for.
var escapes = map[byte]string{'"': `"`, '\\': `\`, '$': "$", 'n': "\n"}

// unquote reads a value as a shell would, but expands nothing. It returns the text
// unchanged while its quote is open.
func unquote(text string) (value string, closed bool) {
	trimmed := strings.TrimLeft(text, " \t")
	if !strings.HasPrefix(trimmed, `"`) && !strings.HasPrefix(trimmed, "'") {
		beforeComment, _, _ := strings.Cut(strings.ReplaceAll(text, "\t#", " #"), " #")
		return strings.TrimSpace(beforeComment), true
	}

	quote := trimmed[0]
	var out strings.Builder
	for i := 1; i < len(trimmed); i++ {
		switch b := trimmed[i]; {
		case b == quote:
			return out.String(), true
		case b == '\\' && quote == '"' && i+1 < len(trimmed) && escapes[trimmed[i+1]] != "":
			i++
			out.WriteString(escapes[trimmed[i]])
		default:
			out.WriteByte(b)
		}
	}
	return text, false
}

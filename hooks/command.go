package hooks

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// splitWords splits as Python's shlex does, which is what Hermes hooks are written
// for. A shell parser would give $, | and > a meaning; here they are plain text.
func splitWords(line, userHome string) ([]string, error) {
	var (
		words []string
		word  []byte
		quote byte // the one that is open, if any
		open  bool // a word has begun, though it may be empty
		tilde bool // it starts with a ~ to expand
	)
	flush := func() {
		if open && tilde {
			words = append(words, expandTilde(string(word), userHome))
		} else if open {
			words = append(words, string(word))
		}
		word = nil
		open = false
		tilde = false
	}

	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			flush()
			continue
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case c == '\\' && quote != '\'':
			i++
			if i == len(line) {
				return nil, errors.New("it ends in a backslash; remove or double it")
			}
			if quote == '"' && line[i] != '"' && line[i] != '\\' {
				word = append(word, c)
			}
			word = append(word, line[i])
		default:
			// A quoted ~ is text, except in the program's name, where it could mean nothing else.
			tilde = tilde || c == '~' && (!open || len(words) == 0 && len(word) == 0)
			word = append(word, c)
		}
		open = true
	}

	if quote != 0 {
		return nil, fmt.Errorf("a %c is never closed; close it", quote)
	}
	flush()
	if len(words) == 0 || words[0] == "" {
		return nil, errors.New("it is empty; name a program")
	}
	return words, nil
}

func expandTilde(word, userHome string) string {
	name, _, _ := strings.Cut(word[1:], "/")
	if name != "" {
		u, err := user.Lookup(name)
		if err != nil {
			return word
		}
		userHome = u.HomeDir
	} else if userHome == "" {
		u, err := user.Current()
		if err != nil {
			return word
		}
		userHome = u.HomeDir
	}
	return userHome + word[1+len(name):]
}

// resolveCommand makes the program and its script absolute against the home. A hook runs in
// the job's workdir, where a relative name would find a file that the agent wrote.
// script is the file that consent is about; it is empty for a program on the PATH
// that is given none.
func resolveCommand(words []string, home string) (argv []string, script string) {
	argv = slices.Clone(words)
	abs := func(p string) string {
		if filepath.IsAbs(p) {
			return p
		}
		return filepath.Join(home, p)
	}

	if strings.Contains(argv[0], "/") {
		argv[0] = abs(argv[0])
		script = argv[0]
	}

	if !interpreter(argv[0]) {
		return argv, script
	}
	for i := 1; i < len(argv); i++ {
		word := argv[i]
		if slices.Contains([]string{"-c", "-lc", "-ec", "-m"}, word) { // inline code or a module follows
			break
		}
		if strings.HasPrefix(word, "-") || strings.Contains(word, "=") {
			continue
		}
		if interpreter(word) {
			if strings.Contains(word, "/") {
				argv[i] = abs(word)
			}
			continue
		}

		info, err := os.Stat(abs(word))
		if err == nil && info.Mode().IsRegular() || looksLikeScript(word) {
			argv[i] = abs(word)
			return argv, argv[i]
		}
	}
	return argv, ""
}

// interpreter reports whether program runs a file that a later word names.
func interpreter(program string) bool {
	return slices.Contains([]string{
		"sh", "bash", "dash", "zsh", "ksh", "fish", "python", "node", "deno", "bun", "ruby", "perl", "php",
		"lua", "pwsh", "tsx", "awk", "gawk", "jq", "env", "uv", "npx", "timeout", "nice",
	}, strings.TrimRight(filepath.Base(program), "0123456789."))
}

func looksLikeScript(word string) bool {
	if strings.ContainsAny(word, " \n(){};|\"'") { // a program for awk, jq or perl -e
		return false
	}
	return strings.Contains(word, "/") ||
		slices.Contains([]string{".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl"}, filepath.Ext(word))
}

// matcher picks tools by name. The zero value matches all.
type matcher struct {
	source   string
	all, not *regexp.Regexp // a tool must match the first, and must not match the second
}

func (m matcher) matches(tool string) bool {
	return (m.all == nil || m.all.MatchString(tool)) && (m.not == nil || !m.not.MatchString(tool))
}

// newMatcher compiles a full-match pattern. One that is no regex is literal, as in
// Hermes. One that Python takes and Go cannot is an error: as a literal it would
// quietly switch a guard off.
func newMatcher(source string) (m matcher, literal bool, err error) {
	m.source = strings.TrimSpace(source)
	if m.source == "" || m.source == "*" {
		return m, false, nil
	}

	pattern := m.source
	// "All but these", (?!a|b).*, is the one lookaround that matchers commonly use.
	if rest, ok := strings.CutPrefix(strings.TrimPrefix(pattern, "^"), "(?!"); ok {
		for i := 0; i < len(rest) && m.not == nil; i++ {
			if _, err := regexp.Compile(rest[:i]); err == nil && rest[i] == ')' {
				m.not, _ = regexp.Compile("^(?:" + rest[:i] + ")")
				pattern = rest[i+1:]
			}
		}
	}

	_, err = regexp.Compile(pattern)
	if err == nil {
		m.all, err = regexp.Compile("^(?:" + pattern + ")$")
		return m, false, err
	}

	for _, python := range []string{"(?!", "(?=", "(?<!", "(?<=", "(?P=", "(?>", "(?x", `\1`, `\Z`, "*+", "++"} {
		if strings.Contains(pattern, python) {
			return m, false, fmt.Errorf("%s is not supported; list the tools, as in terminal|write_file", python)
		}
	}

	m.not = nil
	m.all, err = regexp.Compile("^" + regexp.QuoteMeta(m.source) + "$")
	return m, true, err
}

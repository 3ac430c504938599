package risk

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// run judges one simple command that reads in, and returns what it prints.
func (w *walker) run(argv []string, in string) string {
	w.depth++
	defer func() { w.depth-- }()

	if len(argv) == 0 || !w.spend(8*len(argv)+len(argv[0])) {
		return ""
	}
	word := argv[0]
	c := call{name: programName(word), args: argv[1:], in: in}
	w.Commands = append(w.Commands, argv)
	if base := path.Base(word); base != word {
		w.Commands = append(w.Commands, append([]string{base}, c.args...))
	}

	switch {
	case strings.Contains(word, fetched):
		w.flag(remoteCode)
	case !known(word) || isGlob(word):
		w.flag(dynamicCommand)
	case strings.ContainsFunc(word, disguises):
		w.flag(hiddenCode)
	}

	if _, ok := w.funcs[word]; ok {
		// The program of that name is judged too: the definition may be in a branch not taken.
		out := w.function(word, c.args, in)
		return out + taint(w.program(c))
	}

	if strings.Contains(word, "/") {
		w.runFile(word, c, false)
	}
	return w.program(c)
}

func isGlob(word string) bool {
	return strings.ContainsAny(word, "*?") || strings.Contains(word, "[") && strings.Contains(word, "]")
}

// disguises reports whether a character is invisible, steers a terminal, or is a full-width copy of an ASCII one.
func disguises(r rune) bool {
	return unicode.Is(unicode.Cf, r) || r == '\x1b' || '\uff00' <= r && r <= '\uff5e'
}

// program judges a call that is no shell function, and returns what it prints.
func (w *walker) program(c call) string {
	if c.onlyShowsUsage() {
		return taint(c.in)
	}
	if out, ok := w.builtin(c); ok {
		return out
	}
	if out, ok := w.unwrap(c); ok {
		return out
	}
	if c.name == "git" {
		c = w.git(c)
	}

	out := taint(c.in, taint(c.args...), w.reads(c))
	w.writes(c)
	if w.network(c, out) {
		out += fetched
	}

	switch {
	case among(c.name, shells):
		return w.shell(c)
	case w.interpreter(c), w.fileTool(c):
		// That has judged it.
	case among(c.name, "redis-cli valkey-cli keydb-cli"):
		w.redis(c)
	default:
		w.database(c)
		w.embedded(c)
		w.byTable(c)
	}

	if c.name == "tee" || c.name == "cat" && len(c.operands("")) == 0 {
		return c.in
	}
	if operands := c.operands(""); c.name == "cat" && len(operands) == 1 && w.files[w.resolve(operands[0])] != "" {
		return w.files[w.resolve(operands[0])]
	}
	return out
}

// builtin follows the commands that print known text, or change the shell itself.
func (w *walker) builtin(c call) (string, bool) {
	switch c.name {
	case "echo":
		args := c.args
		for len(args) > 0 && among(args[0], "-n -e -E -ne -en") {
			args = args[1:]
		}
		text := strings.Join(args, " ")
		if len(args) < len(c.args) && c.hasOption("-e") {
			text = escapes(text)
		}
		return text + "\n", true
	case "printf":
		if len(c.args) > 1 && c.args[0] == "-v" {
			w.vars[c.args[1]] = taint(c.args...)
		}
		return w.printf(afterOptions(c.args, "-v")), true
	case "cd", "pushd":
		operands := c.operands("")
		switch {
		case len(operands) == 0:
			w.cwd = userHome
		case operands[0] == "-":
			w.cwd = w.at.Workdir
		case w.spend(len(w.cwd)):
			w.cwd = w.resolve(operands[0])
		}
		return "", true
	case "popd":
		w.cwd = w.at.Workdir
		return "", true
	case "pwd":
		return w.cwd, true
	case "mktemp":
		return tempEntry, true
	case "read", "mapfile", "readarray", "getopts", "unset":
		for _, name := range c.args {
			w.vars[name] = taint(c.in)
		}
		if c.name == "unset" && slices.Contains(c.args, "HISTFILE") {
			w.flag(eraseTraces)
		}
		return "", true
	case "set", "shift", "printenv":
		if c.name != "printenv" {
			w.bind(nil)
		}
		return secret, true
	case "eval":
		return w.script(strings.Join(afterOptions(c.args, ""), " "), c.in), true
	case "trap":
		if operands := c.operands(""); len(operands) > 1 {
			w.script(operands[0], "")
		}
		return "", true
	case "alias":
		for _, arg := range c.args {
			if _, body, ok := strings.Cut(arg, "="); ok {
				w.script(body, "")
			}
		}
		return "", true
	case "source", ".":
		if len(c.args) > 0 {
			w.runFile(c.args[0], c, true)
		}
		return unknown, true
	}
	return "", false
}

// printf fills in a format, as often as its arguments last.
func (w *walker) printf(args []string) string {
	if len(args) == 0 {
		return ""
	}
	pieces := strings.Split(escapes(args[0]), "%")
	var b strings.Builder
	for rest := args[1:]; w.spend(len(args[0])); {
		b.WriteString(pieces[0])
		for _, piece := range pieces[1:] {
			piece = strings.TrimLeft(piece, "-+#0123456789.")
			if piece == "" {
				continue
			}
			if len(rest) > 0 && piece[0] == 'b' {
				b.WriteString(escapes(rest[0]))
			} else if len(rest) > 0 {
				b.WriteString(rest[0])
			}
			rest = rest[min(1, len(rest)):]
			b.WriteString(piece[1:])
		}

		if len(rest) == 0 || len(rest) == len(args)-1 {
			break
		}
	}
	return b.String()
}

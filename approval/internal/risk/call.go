package risk

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// call is one program with its arguments.
type call struct {
	name string // in lower case, without folder or version
	args []string
	in   string // its standard input; empty if it has none, or a file that is not known
}

// flag reports whether any of the options is given. A one-letter option is also
// found among combined ones, and a long one when abbreviated or given a value.
func (c call) flag(options ...string) bool {
	for _, arg := range c.args {
		if arg == "--" {
			break
		}
		if slices.ContainsFunc(options, func(o string) bool { return isOption(arg, o) }) {
			return true
		}
	}
	return false
}

func isOption(arg, option string) bool {
	if len(arg) < 2 || arg[0] != '-' {
		return false
	}
	if len(option) == 2 {
		for i := 1; i < len(arg) && isWordByte(arg[i]); i++ {
			if arg[i] == option[1] {
				return true
			}
		}
		return false
	}
	name, _, _ := strings.Cut(arg, "=")
	if strings.ContainsAny(option, "=*") {
		return wild(option, arg)
	}
	rest, ok := strings.CutPrefix(option, name)
	return ok && (rest == "" || len(name) > 2 && name[1] == '-' && !strings.Contains(rest, "-"))
}

func isWordByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// wild matches text against a pattern in which * stands for anything.
func wild(pattern, text string) bool {
	head, tail, star := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, head)
	if !star || !ok {
		return ok && text == ""
	}
	if middle, ok := strings.CutSuffix(tail, "*"); ok {
		return strings.Contains(text, middle)
	}
	return strings.HasSuffix(text, tail)
}

// values returns what is given to the options: -o x, -ox, -so x, --output x or --output=x.
func (c call) values(options ...string) []string {
	var values []string
	for i, arg := range c.args {
		for _, option := range options {
			if !isOption(arg, option) {
				continue
			}
			_, value, attached := strings.Cut(arg, "=")
			if len(option) == 2 {
				value = arg[strings.IndexByte(arg, option[1])+1:]
				attached = value != ""
			}
			if attached {
				values = append(values, value)
			} else if i+1 < len(c.args) {
				values = append(values, c.args[i+1])
			}
		}
	}
	return values
}

// operands returns the arguments that are neither options nor values of the options in valued.
func (c call) operands(valued string) []string {
	var operands []string
	for i := 0; i < len(c.args); i++ {
		switch arg := c.args[i]; {
		case arg == "--":
			return append(operands, c.args[i+1:]...)
		case len(arg) < 2 || arg[0] != '-':
			operands = append(operands, arg)
		case takesValue(arg, valued):
			i++
		}
	}
	return operands
}

// takesValue reports whether the next argument is the value of the option arg.
func takesValue(arg, valued string) bool {
	return among(arg, valued) || valuedLetter(arg, valued) == len(arg)-1
}

// valuedLetter returns the index in combined short options of the first one that takes a value, or -1.
func valuedLetter(arg, valued string) int {
	for i := 1; arg[1] != '-' && i < len(arg); i++ {
		if among("-"+arg[i:i+1], valued) {
			return i
		}
	}
	return -1
}

// afterOptions returns the arguments from the first operand on.
func afterOptions(args []string, valued string) []string {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		if args[0] == "--" {
			return args[1:]
		}
		if takesValue(args[0], valued) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// before returns the call without rest, which is the end of its arguments.
func (c call) before(rest []string) call {
	c.args = c.args[:len(c.args)-len(rest)]
	return c
}

// withoutValues drops the values of the options in valued, so that -bfix is not read as -b -f -i -x.
func (c call) withoutValues(valued string) call {
	var args []string
	for i := 0; i < len(c.args); i++ {
		arg := c.args[i]
		if arg == "--" {
			args = append(args, c.args[i:]...)
			break
		}
		if len(arg) > 1 && arg[0] == '-' {
			if takesValue(arg, valued) {
				i++
			} else if end := valuedLetter(arg, valued); end > 0 {
				arg = arg[:end+1]
			}
		}
		args = append(args, arg)
	}
	c.args = args
	return c
}

// programName reduces /usr/bin/Python3.12 to python, and mkfs.ext4 to mkfs.
func programName(word string) string {
	name := strings.TrimSuffix(strings.ToLower(path.Base(word)), ".exe")
	if family, _, ok := strings.Cut(name, "."); ok && among(family, "mkfs fsck mount umount nc") {
		return family
	}
	if family := strings.TrimRight(name, "0123456789."); among(family, "python pypy pip perl ruby php lua node ksh sqlite gpg") {
		return family
	}
	if among(name, "grm gchmod gchown gdd gfind gxargs gsed gcp gmv gshred gtimeout genv gtar") {
		return name[1:] // GNU tools on macOS
	}
	return name
}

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
	case !known(word) || strings.ContainsAny(word, "*?") || strings.Contains(word, "[") && strings.Contains(word, "]"):
		w.flag(dynamicCommand)
	case strings.ContainsFunc(word, func(r rune) bool { return unicode.Is(unicode.Cf, r) || r == 0x1b || r >= 0xff00 && r <= 0xff5e }):
		w.flag(hiddenCode)
	}
	if _, ok := w.funcs[word]; ok {
		// The program of that name is judged too: the definition may be in a branch not taken.
		out := w.function(word, c.args, in)
		return out + taint(w.program(c))
	}
	if strings.Contains(word, "/") {
		w.written(word, c, false)
	}
	return w.program(c)
}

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
		if len(args) < len(c.args) && c.flag("-e") {
			text = escapes(text)
		}
		return text + "\n", true
	case "printf":
		if len(c.args) > 1 && c.args[0] == "-v" {
			w.vars[c.args[1]] = taint(c.args...)
		}
		return w.printf(afterOptions(c.args, "-v")), true
	case "cd", "pushd":
		switch operands := c.operands(""); {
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
			w.written(c.args[0], c, true)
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
			if piece = strings.TrimLeft(piece, "-+#0123456789."); piece == "" {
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

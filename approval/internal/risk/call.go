package risk

import (
	"path"
	"slices"
	"strings"
)

// call is one program with its arguments.
type call struct {
	name string // in lower case, without folder or version
	args []string
	in   string // its standard input; empty if it has none, or a file that is not known
}

// hasOption reports whether any of the options is given. A one-letter option is also
// found among combined ones, and a long one when abbreviated or given a value.
func (c call) hasOption(options ...string) bool {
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
		return matchStar(option, arg)
	}
	rest, ok := strings.CutPrefix(option, name)
	return ok && (rest == "" || len(name) > 2 && name[1] == '-' && !strings.Contains(rest, "-"))
}

func isWordByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// matchStar matches text against a pattern in which * stands for anything.
func matchStar(pattern, text string) bool {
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
		arg := c.args[i]
		switch {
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

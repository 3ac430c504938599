package risk

import (
	"slices"
	"strings"
)

// interpreter judges the program text given to python, node and their kin, and reports whether c is one.
func (w *walker) interpreter(c call) bool {
	var inline string // the options whose value is program text
	var valued string // all options that take a value
	switch c.name {
	case "python", "pypy", "ipython":
		inline = "-c"
		valued = "-c -m -W -X"
	case "node", "nodejs", "bun", "tsx", "ts-node":
		inline = "-e -p --eval --print"
		valued = "-e -p -r --eval --print --require --import"
	case "perl", "ruby", "lua", "luajit", "rscript", "julia", "osascript", "groovy", "elixir", "swift":
		inline = "-e -E"
		valued = "-e -E -I -r"
	case "php":
		inline = "-r"
		valued = "-r -d"
	case "deno":
		if len(c.args) > 1 && c.args[0] == "eval" {
			w.code(c.args[len(c.args)-1], c.name)
		} else if slices.ContainsFunc(c.args, func(a string) bool { return hasPrefix(a, "http:// https://") }) {
			w.flag(remoteCode)
		}
		return false
	case "awk", "gawk", "mawk", "nawk":
		if operands := c.operands("-F -v -f"); len(operands) > 0 && !c.hasOption("-f") {
			w.code(operands[0], "awk")
		}
		return true
	case "pwsh", "powershell", "cmd":
		w.windows(c)
		return true
	default:
		return false
	}

	rest := afterOptions(c.args, valued)
	own := call{args: c.args[:len(c.args)-len(rest)]}
	python := inline == "-c"
	for i, arg := range c.args[:len(own.args)] {
		// What follows a module's name belongs to the module.
		if python && isOption(arg, "-m") && !isOption(arg, "-c") {
			argv := c.args[i+1:]
			if name := arg[strings.IndexByte(arg, 'm')+1:]; name != "" {
				argv = append([]string{name}, argv...)
			}
			w.run(argv, c.in)
			return true
		}
	}

	texts := own.values(strings.Fields(inline)...)
	for _, text := range texts {
		w.code(text, c.name)
	}

	if c.name == "perl" || c.name == "node" { // in -pe and -ne the text is the next argument
		for _, text := range own.operands("") {
			w.code(text, c.name)
		}
	}

	switch {
	case len(texts) > 0:
	case len(rest) == 0 || among(rest[0], "- /dev/stdin"):
		if c.in != "" && strings.Trim(c.in, unknown+secret+"\n") == "" {
			w.flag(hiddenCode)
		}
		w.code(c.in, c.name)
	case strings.Contains(w.files[w.resolve(rest[0])], fetched):
		w.flag(remoteCode)
	case strings.HasPrefix(rest[0], "/dev/fd/"):
		w.code(w.files[rest[0]], c.name)
	case c.name == "bun":
		return false
	default:
		script := call{name: programName(rest[0]), args: rest[1:]}
		if script.isAdminTool() {
			w.byTable(script)
		} else {
			w.byPattern(script)
		}
	}
	return true
}

// windows judges PowerShell and cmd, whose syntax is not parsed, by their words.
func (w *walker) windows(c call) {
	text := strings.ToLower(strings.Join(c.args, " ") + " " + c.in)
	for _, word := range splitWords(text, " \n;|(){}&") {
		if among(word, "-e -ec -enc -encodedcommand iex invoke-expression") || !known(word) {
			w.flag(hiddenCode)
		} else if hasPrefix(word, "remove- stop- clear-disk format-volume restart-") || among(word, "del erase rd ri rm rmdir format diskpart") {
			w.flag(destructiveCode)
		}
	}
}

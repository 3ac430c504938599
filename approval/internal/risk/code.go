package risk

import (
	"slices"
	"strings"
)

// interpreter judges the program text given to python, node and their kin, and reports whether c is one.
func (w *walker) interpreter(c call) bool {
	var inline, valued string
	switch c.name {
	case "python", "pypy", "ipython":
		inline, valued = "-c", "-c -m -W -X"
	case "node", "nodejs", "bun", "tsx", "ts-node":
		inline, valued = "-e -p --eval --print", "-e -p -r --eval --print --require --import"
	case "perl", "ruby", "lua", "luajit", "rscript", "julia", "osascript", "groovy", "elixir", "swift":
		inline, valued = "-e -E", "-e -E -I -r"
	case "php":
		inline, valued = "-r", "-r -d"
	case "deno":
		if len(c.args) > 1 && c.args[0] == "eval" {
			w.code(c.args[len(c.args)-1], c.name)
		} else if slices.ContainsFunc(c.args, func(a string) bool { return hasPrefix(a, "http:// https://") }) {
			w.flag(remoteCode)
		}
		return false
	case "awk", "gawk", "mawk", "nawk":
		if operands := c.operands("-F -v -f"); len(operands) > 0 && !c.flag("-f") {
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
	for _, word := range strings.FieldsFunc(strings.ToLower(strings.Join(c.args, " ")+" "+c.in), func(r rune) bool { return strings.ContainsRune(" \n;|(){}&", r) }) {
		if among(word, "-e -ec -enc -encodedcommand iex invoke-expression") || !known(word) {
			w.flag(hiddenCode)
		} else if hasPrefix(word, "remove- stop- clear-disk format-volume restart-") || among(word, "del erase rd ri rm rmdir format diskpart") {
			w.flag(destructiveCode)
		}
	}
}

// token is a name, the content of a string, or one other character.
type token struct {
	text  string
	quote byte // what a string was quoted with; 0 for the rest
}

// tokens splits program text the way most languages do.
func tokens(text string, hashComments bool) []token {
	var out []token
	for i := 0; i < len(text); {
		c, start := text[i], i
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
			quote := text[start:i]
			if strings.HasPrefix(text[i:], quote+quote) {
				quote = text[start : start+3]
			}
			end := start + len(quote)
			for end < len(text) && !strings.HasPrefix(text[end:], quote) {
				if end++; text[end-1] == '\\' {
					end++
				}
			}
			if end < len(text) { // else it was no string, but part of a regular expression, say
				out, i = append(out, token{escapes(text[start+len(quote) : end]), c}), end+len(quote)
			}
		case c != ' ' && c != '\t':
			out = append(out, token{text: text[start:i]})
		}
	}
	return out
}

// code judges program text by the functions that it calls. Strings and comments are not calls.
func (w *walker) code(text, language string) {
	if strings.Contains(text, fetched) {
		w.flag(remoteCode)
	} else if text != "" && strings.Trim(text, marks) == "" {
		w.flag(hiddenCode)
	}
	w.depth++
	defer func() { w.depth-- }()
	if !w.spend(len(text)) {
		return
	}
	all := tokens(text, strings.Contains(language, "py"))
	at := func(i int) token {
		if i < 0 || i >= len(all) {
			return token{}
		}
		return all[i]
	}
	mentions := func(list string) bool {
		return w.spend(len(all)) && slices.ContainsFunc(all, func(t token) bool { return among(t.text, list) })
	}
	bare := among(language, "perl ruby php") // calls need no brackets, and backticks run a shell

	for i, t := range all {
		if t.quote == '`' && bare || t.quote != 0 && language == "awk" && (at(i-1).text == "|" || at(i+1).text == "|") && at(i-2).text != "|" && at(i+2).text != "|" {
			w.script(t.text, unknown)
		}
		name, owner := t.text, ""
		if at(i-1).text == "." {
			owner = at(i - 2).text
		}
		called := at(i+1).text == "(" || bare && !among(at(i-1).text, "$ @ % / {")
		switch {
		case t.quote != 0:
			// getattr(shutil, "rmtree"), fs["rmSync"]
			if among(name, "rmtree rmSync unlinkSync rmdirSync") && among(at(i-1).text, ", [") {
				w.flag(destructiveCode)
			}
		case !isWordByte(name[0]):
		case among(name, "rmtree remove_tree removedirs rm_rf rm_r rmSync rmdirSync removeSync emptyDirSync rimraf remove_dir remove_entry"):
			if args := w.arguments(all[i+1:]); len(args) > 0 && args[0].quote != 0 && w.vital(w.resolve(strings.Replace(args[0].text, "~", userHome, 1))) {
				w.flag(wipeRoot)
			}
			w.flag(destructiveCode)
		case language == "osascript" && name == "script" && at(i+1).quote != 0:
			w.script(at(i+1).text, "")
		case !called:
		case among(name, "unlink unlinkSync rmdir rm rm_f truncateSync killpg chown chownSync setuid dropDatabase drop_all drop_database") && language != "awk",
			among(name, "remove kill truncate chmod delete") && (among(owner, "os fs File FileUtils Dir Deno Process process file promises") ||
				among(owner, ")") && at(i-3).quote != 0 && among(at(i-3).text, "os fs") ||
				owner == "" && name != "delete" && (bare || mentions("os"))):
			w.flag(destructiveCode)
		case among(name, "post put patch delete") && (among(owner, "requests httpx axios session") || owner == ")" && mentions("requests axios")),
			among(name, "fetch request Request urlopen") && slices.ContainsFunc(w.arguments(all[i+1:]), func(a token) bool { return among(a.text, "POST PUT PATCH DELETE data") }):
			w.flag(httpWrite)
		case among(name, "sendmail send_message") && mentions("smtplib"):
			w.flag(sendMail)
		case among(name, "dup2 spawn") && mentions("socket"), name == "connect" && mentions("socket Socket") && mentions("exec subprocess pty"):
			w.flag(rawSocket)
		case among(name, "execute executescript executemany query") || name == "exec" && owner == "db":
			if slices.ContainsFunc(w.arguments(all[i+1:]), func(a token) bool { return a.quote != 0 && destructiveSQL(a.text) }) {
				w.flag(destructiveQuery)
			}
		case among(name, "open writeFileSync appendFileSync writeFile readFileSync file_put_contents"):
			if args := w.arguments(all[i+1:]); len(args) > 0 && args[0].quote != 0 {
				if name != "open" && name != "readFileSync" || len(args) > 2 && args[2].quote != 0 && hasPrefix(args[2].text, "w a x r+") {
					w.write(args[0].text)
				} else {
					w.read(args[0].text)
				}
			}
		case among(name, "rename renameSync replace move") && among(owner, "os shutil fs File FileUtils"):
			for _, arg := range w.arguments(all[i+1:]) {
				if arg.quote != 0 {
					w.write(arg.text)
				}
			}
		case among(name, "exec eval") && owner == "" && (!bare || name == "eval") && !mentions("child_process node:child_process"):
			if args := w.arguments(all[i+1:]); len(args) == 1 && args[0].quote != 0 {
				w.code(args[0].text, language)
			} else if mentions("b64decode base64 base64_decode decode_base64 atob fromhex decompress marshal codecs urlopen requests fetch stdin pack chr") {
				w.flag(hiddenCode)
			}
		case among(name, "system popen Popen execSync execFileSync spawnSync shell_exec passthru getoutput getstatusoutput check_output check_call execv execvp execl execlp") && owner != "platform",
			among(name, "run call exec execFile spawn") && (bare && name == "exec" || mentions("subprocess child_process node:child_process pty")):
			w.spawned(w.arguments(all[i+1:]))
		}
	}
}

// arguments returns the tokens of a call's arguments, given those after its name.
func (w *walker) arguments(rest []token) []token {
	depth := 0
	if len(rest) > 0 && rest[0] == (token{text: "("}) {
		rest = rest[1:]
	}
	for i, t := range rest {
		if t.quote == 0 && t.text == "(" {
			depth++
		} else if t.quote == 0 && t.text == ")" {
			depth--
		}
		if depth < 0 || t.quote == 0 && t.text == ";" || !w.spend(1) {
			return rest[:i]
		}
	}
	return rest
}

// spawned judges the command that a program starts: one string for a shell, or a list of them.
func (w *walker) spawned(args []token) {
	var argv []string
	joined := false
	for i, t := range args {
		word := unknown
		switch {
		case t.quote != 0:
			word = t.text
		case t.text == ",":
			joined = false
			continue
		case t.text == "{" || i+1 < len(args) && args[i+1] == token{text: "="}: // options follow
			w.spawn(argv)
			return
		case t.text == "executable" && i > 1 && args[i-2] == token{text: "sys"} && len(argv) > 0:
			argv[len(argv)-1] = "python"
			continue
		case !isWordByte(t.text[0]) || len(t.text) == 1 && i+1 < len(args) && args[i+1].quote != 0:
			continue
		}
		if joined {
			argv[len(argv)-1] += word
		} else {
			argv, joined = append(argv, word), true
		}
	}
	w.spawn(argv)
}

func (w *walker) spawn(argv []string) {
	if len(argv) == 1 || len(argv) > 1 && strings.Contains(argv[0], " ") {
		w.script(argv[0], "")
	} else {
		w.run(argv, "")
	}
}

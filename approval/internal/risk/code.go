package risk

import (
	"slices"
	"strings"
)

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

	r := codeReader{walker: w, language: language, all: tokens(text, strings.Contains(language, "py"))}
	for i, t := range r.all {
		r.position = i
		if t.quote != 0 {
			r.judgeString(t)
		} else if isWordByte(t.text[0]) {
			r.judgeName(t.text)
		}
	}
}

// codeReader stands at one token of a program.
type codeReader struct {
	*walker
	language string
	all      []token
	position int
}

// near returns the token at a distance from the present one, or none beyond the program's ends.
func (r codeReader) near(distance int) token {
	i := r.position + distance
	if i < 0 || i >= len(r.all) {
		return token{}
	}
	return r.all[i]
}

// mentions reports whether the program has any of the words, such as a module's name.
func (r codeReader) mentions(list string) bool {
	return r.spend(len(r.all)) && slices.ContainsFunc(r.all, func(t token) bool { return among(t.text, list) })
}

// likePerl reports whether calls need no brackets, and backticks run a shell.
func (r codeReader) likePerl() bool { return among(r.language, "perl ruby php") }

// owner returns what stands before the dot, as os does in os.remove.
func (r codeReader) owner() string {
	if r.near(-1).text == "." {
		return r.near(-2).text
	}
	return ""
}

func (r codeReader) callArguments() []token { return r.arguments(r.all[r.position+1:]) }

func (r codeReader) judgeString(t token) {
	besidePipe := r.near(-1).text == "|" || r.near(1).text == "|"
	besideOr := r.near(-2).text == "|" || r.near(2).text == "|"
	if t.quote == '`' && r.likePerl() || r.language == "awk" && besidePipe && !besideOr {
		r.script(t.text, unknown)
	}

	// As in getattr(shutil, "rmtree") or fs["rmSync"].
	if among(t.text, "rmtree rmSync unlinkSync rmdirSync") && among(r.near(-1).text, ", [") {
		r.flag(destructiveCode)
	}
}

func (r codeReader) judgeName(name string) {
	isVariable := among(r.near(-1).text, "$ @ % / {")
	switch {
	case among(name, "rmtree remove_tree removedirs rm_rf rm_r rmSync rmdirSync removeSync emptyDirSync rimraf remove_dir remove_entry"):
		args := r.callArguments()
		if len(args) > 0 && args[0].quote != 0 && r.isVital(r.resolve(strings.Replace(args[0].text, "~", userHome, 1))) {
			r.flag(wipeRoot)
		}
		r.flag(destructiveCode)
	case r.language == "osascript" && name == "script" && r.near(1).quote != 0:
		r.script(r.near(1).text, "")
	case r.near(1).text == "(" || r.likePerl() && !isVariable:
		r.judgeCall(name)
	}
}

func (r codeReader) judgeCall(name string) {
	owner := r.owner()
	switch {
	case r.callDestroys(name):
		r.flag(destructiveCode)
	case r.callPosts(name):
		r.flag(httpWrite)
	case among(name, "sendmail send_message") && r.mentions("smtplib"):
		r.flag(sendMail)
	case among(name, "dup2 spawn") && r.mentions("socket"),
		name == "connect" && r.mentions("socket Socket") && r.mentions("exec subprocess pty"):
		r.flag(rawSocket)
	case among(name, "execute executescript executemany query") || name == "exec" && owner == "db":
		if slices.ContainsFunc(r.callArguments(), func(a token) bool { return a.quote != 0 && destructiveSQL(a.text) }) {
			r.flag(destructiveQuery)
		}
	case among(name, "open writeFileSync appendFileSync writeFile readFileSync file_put_contents"):
		r.judgeOpen(name)
	case among(name, "rename renameSync replace move") && among(owner, "os shutil fs File FileUtils"):
		for _, arg := range r.callArguments() {
			if arg.quote != 0 {
				r.write(arg.text)
			}
		}
	case r.callEvaluates(name):
		r.judgeEval()
	case r.callStartsProgram(name):
		r.spawned(r.callArguments())
	}
}

func (r codeReader) callDestroys(name string) bool {
	if among(name, "unlink unlinkSync rmdir rm rm_f truncateSync killpg chown chownSync setuid dropDatabase drop_all drop_database") {
		return r.language != "awk"
	}
	if !among(name, "remove kill truncate chmod delete") {
		return false
	}

	// Lists and maps have methods of these names too.
	switch owner := r.owner(); owner {
	case "":
		return name != "delete" && (r.likePerl() || r.mentions("os"))
	case ")": // as in require("fs").chmod
		return r.near(-3).quote != 0 && among(r.near(-3).text, "os fs")
	default:
		return among(owner, "os fs File FileUtils Dir Deno Process process file promises")
	}
}

func (r codeReader) callPosts(name string) bool {
	if among(name, "post put patch delete") {
		return among(r.owner(), "requests httpx axios session") || r.owner() == ")" && r.mentions("requests axios")
	}
	writes := func(arg token) bool { return among(arg.text, "POST PUT PATCH DELETE data") }
	return among(name, "fetch request Request urlopen") && slices.ContainsFunc(r.callArguments(), writes)
}

// callEvaluates reports whether a call runs code of the same language. In some, exec starts a program.
func (r codeReader) callEvaluates(name string) bool {
	evaluates := name == "eval" || name == "exec" && !r.likePerl()
	return evaluates && r.owner() == "" && !r.mentions("child_process node:child_process")
}

func (r codeReader) callStartsProgram(name string) bool {
	if among(name, "run call exec execFile spawn") {
		return r.likePerl() && name == "exec" || r.mentions("subprocess child_process node:child_process pty")
	}
	return r.owner() != "platform" && among(name, `system popen Popen execSync execFileSync spawnSync shell_exec passthru
		getoutput getstatusoutput check_output check_call execv execvp execl execlp`)
}

func (r codeReader) judgeOpen(name string) {
	args := r.callArguments()
	if len(args) == 0 || args[0].quote == 0 {
		return
	}

	modeWrites := len(args) > 2 && args[2].quote != 0 && hasPrefix(args[2].text, "w a x r+")
	if modeWrites || !among(name, "open readFileSync") {
		r.write(args[0].text)
	} else {
		r.read(args[0].text)
	}
}

func (r codeReader) judgeEval() {
	args := r.callArguments()
	if len(args) == 1 && args[0].quote != 0 {
		r.code(args[0].text, r.language)
	} else if r.mentions("b64decode base64 base64_decode decode_base64 atob fromhex decompress marshal codecs urlopen requests fetch stdin pack chr") {
		r.flag(hiddenCode)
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
			argv = append(argv, word)
			joined = true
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

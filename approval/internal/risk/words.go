package risk

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Marks stand in text for what only the run would tell.
const (
	unknown = "\x01"
	fetched = "\x02" // came from the network
	secret  = "\x03" // came from a credential or the environment
	marks   = unknown + fetched + secret
)

const (
	stdinVar  = "<" // the key in walker.vars of the input of the command at hand
	maxBraces = 256 // words kept of one brace expansion
)

func known(text string) bool { return !strings.ContainsAny(text, marks) }

// taint returns unknown text that is derived from texts.
func taint(texts ...string) string {
	out := unknown
	for _, mark := range []string{fetched, secret} {
		if slices.ContainsFunc(texts, func(t string) bool { return strings.Contains(t, mark) }) {
			out += mark
		}
	}
	return out
}

// marksAsVariables lets text with marks be parsed as a script.
func marksAsVariables(text string) string {
	if known(text) {
		return text
	}
	return strings.NewReplacer(unknown, "${_}", fetched, "${_}", secret, "${_SECRET}").Replace(text)
}

// fields expands words into arguments: braces, quotes, escapes, variables and splitting.
func (w *walker) fields(words []*syntax.Word) []string {
	argv := make([]string, 0, len(words))
	for _, word := range words {
		braced := *word // SplitBraces writes to it, and a function's body is walked again
		if !slices.ContainsFunc(word.Parts, hasBrace) || !syntax.SplitBraces(&braced) {
			argv = w.split(argv, word)
			continue
		}

		n := 0
		for each, err := range expand.BracesSeq(&expand.Config{}, &braced) {
			n++
			if err != nil || n > maxBraces || !w.spend(len(each.Parts)+16) {
				argv = append(argv, unknown)
				break
			}
			argv = w.split(argv, each)
		}
	}
	return argv
}

func hasBrace(p syntax.WordPart) bool {
	lit, ok := p.(*syntax.Lit)
	return ok && strings.Contains(lit.Value, "{") && strings.Count(lit.Value, "{") <= maxDepth
}

// split appends the arguments that one word yields.
func (w *walker) split(argv []string, word *syntax.Word) []string {
	var field strings.Builder
	started := false
	for i, p := range word.Parts {
		value := w.value(p, i == 0, false)
		if !splits(p) {
			field.WriteString(value)
			started = started || value != "" || len(word.Parts) == 1
			continue
		}

		for _, c := range []byte(value) {
			if c != ' ' && c != '\t' && c != '\n' {
				field.WriteByte(c)
				started = true
			} else if started {
				argv = append(argv, field.String())
				started = false
				field.Reset()
			}
		}
	}

	if started {
		argv = append(argv, field.String())
	}
	return argv
}

func splits(p syntax.WordPart) bool {
	switch p := p.(type) {
	case *syntax.ParamExp, *syntax.CmdSubst:
		return true
	case *syntax.DblQuoted:
		if len(p.Parts) == 1 {
			param, ok := p.Parts[0].(*syntax.ParamExp)
			return ok && param.Param != nil && (param.Param.Value == "@" || param.Index != nil)
		}
	}
	return false
}

// text expands a word that is not split.
func (w *walker) text(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	var b strings.Builder
	for i, p := range word.Parts {
		b.WriteString(w.value(p, i == 0, false))
	}
	return b.String()
}

func (w *walker) heredoc(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return r.Hdoc.Lit()
	}
	return w.value(&syntax.DblQuoted{Parts: r.Hdoc.Parts}, false, true)
}

func (w *walker) value(p syntax.WordPart, first, quoted bool) string {
	switch p := p.(type) {
	case *syntax.Lit:
		if first && strings.HasPrefix(p.Value, "~") {
			user, _, _ := strings.Cut(p.Value, "/")
			return userHome + unescape(p.Value[len(user):], false)
		}
		return unescape(p.Value, quoted)
	case *syntax.SglQuoted:
		if p.Dollar {
			return escapes(p.Value)
		}
		return p.Value
	case *syntax.DblQuoted:
		var b strings.Builder
		for _, inner := range p.Parts {
			b.WriteString(w.value(inner, false, true))
		}
		return b.String()
	case *syntax.ParamExp:
		if value := w.param(p); w.spend(len(value)) {
			return value
		}
		return unknown
	case *syntax.CmdSubst:
		return strings.TrimRight(w.subshell(p.Stmts, w.vars[stdinVar]), "\n")
	case *syntax.ProcSubst:
		name := "/dev/fd/" + strconv.Itoa(100+len(w.files))
		in := w.vars[stdinVar]
		if p.Op == syntax.CmdOut {
			in = taint(in)
		}
		w.files[name] = w.subshell(p.Stmts, in)
		return name
	case *syntax.ExtGlob:
		if strings.ContainsAny(p.Pattern.Value, "`$") {
			w.flag(hiddenCode) // the parser keeps the pattern as plain text
		}
		return "*"
	case *syntax.BraceExp:
		return unknown
	}

	outer := w.part
	defer func() { w.part = outer }()
	return w.inside(p, "")
}

func (w *walker) param(p *syntax.ParamExp) string {
	if p.Param == nil {
		return unknown
	}
	value := w.variable(p.Param.Value)
	if p.Index == nil && p.Slice == nil && p.Repl == nil && p.Exp == nil && !p.Excl && !p.Length {
		return value
	}

	outer := w.part
	defer func() { w.part = outer }()

	if p.Exp != nil && p.Index == nil && !p.Excl {
		other := w.text(p.Exp.Word)
		switch p.Exp.Op {
		case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
			return value
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
			if known(value) && value != "" {
				return value
			}
		}
		return taint(value, other)
	}

	if p.Slice != nil { // Walk does not enter these
		for _, bound := range []syntax.ArithmExpr{p.Slice.Offset, p.Slice.Length} {
			if bound != nil {
				w.inside(bound, "")
			}
		}
	}
	return taint(value, w.inside(p, ""))
}

func (w *walker) variable(name string) string {
	if value, ok := w.vars[name]; ok {
		return value
	}
	switch name {
	case "HOME":
		return userHome
	case "PWD":
		return w.cwd
	case "TMPDIR":
		return tempFolder
	case "!":
		return ownJob
	case "IFS":
		return " "
	case "NIGHTJAR_HOME":
		return w.at.Home
	}

	for word := range strings.SplitSeq(name, "_") {
		if among(word, "KEY APIKEY TOKEN SECRET PASSWORD PASSWD PASS PGPASSWORD CREDENTIAL CREDENTIALS AUTH") {
			return secret
		}
	}
	return unknown
}

func (w *walker) assign(a *syntax.Assign) {
	if a.Index != nil {
		w.inside(a.Index, "")
	}
	value := w.text(a.Value)
	if a.Array != nil {
		value = w.inside(a.Array, "")
	}
	if a.Name != nil && !a.Naked {
		if a.Append {
			value = taint(value)
		}
		w.set(a.Name.Value, value)
	}
}

// set records an assignment. Branches are not followed, so a variable that gets
// a second value may hold either.
func (w *walker) set(name, value string) {
	if among(name, "PAGER GIT_PAGER MANPAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_SSH_COMMAND GIT_EXTERNAL_DIFF PROMPT_COMMAND") && known(value) {
		w.script(value, "")
	} else if among(name, "LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES BASH_ENV") && value != "" {
		w.flag(hiddenCode)
	} else if among(name, "HISTSIZE HISTFILESIZE") && value == "0" || name == "HISTFILE" && (value == "" || value == "/dev/null") {
		w.flag(eraseTraces)
	}

	if old, ok := w.vars[name]; ok && old != value {
		value = taint(old, value)
	}
	w.temp.noteAssignment(name, value)
	w.vars[name] = value
}

// bind sets the positional parameters, and returns what puts the old ones back.
func (w *walker) bind(args []string) (restore func()) {
	names := [...]string{"1", "2", "3", "4", "@", "*"}
	var old [len(names)]string
	for i, name := range names {
		old[i] = w.variable(name)
		w.vars[name] = unknown
		if i >= 4 && len(args) > 0 {
			w.vars[name] = strings.Join(args, " ")
		} else if i < len(args) {
			w.vars[name] = args[i]
		}
	}

	return func() {
		for i, name := range names {
			w.vars[name] = old[i]
		}
	}
}

// computed reports whether a word depends on a variable or a substitution.
func computed(parts []syntax.WordPart) bool {
	return slices.ContainsFunc(parts, func(p syntax.WordPart) bool {
		switch p := p.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			return false
		case *syntax.DblQuoted:
			return computed(p.Parts)
		case *syntax.ParamExp:
			return p.Param == nil || !among(p.Param.Value, "HOME PWD")
		}
		return true
	})
}

func unescape(text string, quoted bool) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("\"\\$`", text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// escapes undoes the backslash escapes of $'...', printf and echo -e.
func escapes(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	out, _, err := expand.Format(&expand.Config{}, text, nil)
	if err != nil {
		return unknown
	}
	out, _, _ = strings.Cut(out, "\x00")
	return strings.ToValidUTF8(out, "?")
}

// among reports whether word is in a list of words with a space or line break between them.
func among(word, list string) bool {
	if word == "" || strings.ContainsAny(word, " \n\t") {
		return false
	}
	for from := 0; ; {
		i := strings.Index(list[from:], word)
		if i < 0 {
			return false
		}
		start := from + i
		end := from + i + len(word)
		if (start == 0 || list[start-1] <= ' ') && (end == len(list) || list[end] <= ' ') {
			return true
		}
		from = end
	}
}

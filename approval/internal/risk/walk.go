package risk

import (
	"cmp"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Bounds on one judgement. A text that passes one is refused as too complex.
const (
	maxText   = 256 << 10
	maxDepth  = 32      // scripts, functions and wrappers inside one another
	maxFrames = 2000    // the parser's own recursion
	maxWork   = 4 << 20 // bytes parsed or expanded, plus stepCost for each statement
	stepCost  = 200
)

// part is the simple command being judged.
type part struct {
	text             string
	redirect, climbs bool
}

// walker follows a script as the shell would, without running it. What commands
// read and print is modelled as text, with a mark where it cannot be known.
type walker struct {
	Report
	at    Places
	src   string // the script that the nodes at hand came from
	part  part
	cwd   string
	bulk  bool // under find or xargs
	depth int
	work  int // so far, against maxWork
	temp  tempState

	vars    map[string]string
	files   map[string]string // what this script wrote, by absolute path
	funcs   map[string]function
	calling []*syntax.Stmt // the bodies of the functions being walked
	forked  bool           // in a pipeline or in the background, within the innermost function
}

type function struct {
	body *syntax.Stmt
	src  string
}

func newWalker(at Places) *walker {
	at = at.clean()
	return &walker{
		at:    at,
		cwd:   at.Workdir,
		temp:  tempState{values: map[string]string{"TMPDIR": tempFolder}},
		vars:  map[string]string{},
		files: map[string]string{},
		funcs: map[string]function{},
	}
}

// flag records that a rule matched the part at hand.
func (w *walker) flag(id string) {
	f := Finding{Rule: id, Reason: byID()[id].Reason, Part: w.part.text, Redirect: w.part.redirect, Climbs: w.part.climbs}
	if !slices.Contains(w.Findings[max(0, len(w.Findings)-8):], f) {
		w.Findings = append(w.Findings, f)
	}
}

// spend counts work, and reports whether the walk may go on.
func (w *walker) spend(n int) bool {
	if w.work > maxWork {
		return false
	}
	w.work += n
	if w.work > maxWork || w.depth > maxDepth {
		w.work = maxWork + 1
		w.flag(tooComplex)
		return false
	}
	return true
}

var errNested = errors.New("nested too deeply")

// shallowReader fails once its caller has recursed too far. The parser has no
// bound of its own, and a stack overflow would end the process.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errNested
	}
	return r.Reader.Read(p)
}

// parse returns the statements that precede the first error, if there is one.
func parse(text string) (stmts []*syntax.Stmt, failure error) {
	var r io.Reader = strings.NewReader(text)
	if len(text) > maxFrames {
		r = shallowReader{r}
	}

	for stmt, err := range syntax.NewParser().StmtsSeq(r) {
		if err != nil {
			failure = err
		} else if failure == nil {
			stmts = append(stmts, stmt)
		}
	}
	return stmts, failure
}

// script judges shell text that reads in, and returns what it prints.
func (w *walker) script(text, in string) string {
	if strings.Contains(text, fetched) {
		w.flag(remoteCode)
	}
	if strings.ContainsAny(text, "\u202a\u202b\u202d\u202e\u2066\u2067\u2068") {
		w.flag(hiddenCode) // these reorder what a reader sees
	}

	w.depth++
	src := w.src
	outer := w.part
	defer func() {
		w.depth--
		w.src = src
		w.part = outer
	}()

	if !w.spend(len(text) + stepCost) {
		return unknown
	}
	w.src = marksAsVariables(text)
	stmts, err := parse(w.src)
	out := w.branch(func() string { return w.list(stmts, in) })
	if errors.Is(err, errNested) {
		w.flag(tooComplex)
	} else if err != nil {
		w.judgeUnparsed(text)
		w.part = outer
		w.flag(unparsed)
	}
	return out
}

// judgeUnparsed reads unparsed text word by word. A shell may still run some of it,
// and a syntax error must not turn a hardline command into a merely risky one.
func (w *walker) judgeUnparsed(text string) {
	first := len(w.Findings)
	text = strings.NewReplacer(`"`, "", `'`, "", `\`, "", "${HOME}", userHome, "$HOME", userHome, " ~", " "+userHome).Replace(text)
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\n;&|(){}`", r) }) {
		argv := strings.Fields(line)
		for len(argv) > 0 && among(argv[0], "if then else elif do while until !") {
			argv = argv[1:]
		}
		w.run(argv, "")
	}
	w.keepHardline(first)
}

// keepHardline drops the findings from first on that something could lift.
func (w *walker) keepHardline(first int) {
	kept := slices.DeleteFunc(w.Findings[first:], func(f Finding) bool { return !Hardline(f.Rule) })
	w.Findings = w.Findings[:first+len(kept)]
}

func (w *walker) list(stmts []*syntax.Stmt, in string) string {
	var out strings.Builder
	for i, s := range stmts {
		if i > 0 {
			w.endChain()
		}
		if s.Background {
			out.WriteString(w.branch(func() string { return w.stmt(s, in) }))
		} else {
			out.WriteString(w.stmt(s, in))
		}
	}
	return out.String()
}

// subshell is list for statements whose cd does not outlast them.
func (w *walker) subshell(stmts []*syntax.Stmt, in string) string {
	cwd := w.cwd
	outer := w.part
	defer func() { w.cwd, w.part = cwd, outer }()
	return w.branch(func() string { return w.list(stmts, in) })
}

func (w *walker) stmt(s *syntax.Stmt, in string) string {
	if s == nil || !w.spend(stepCost+len(in)) {
		return ""
	}
	if s.Background && !w.forked {
		w.forked = true
		defer func() { w.forked = false }()
	}

	var outputs []string
	for _, r := range s.Redirs {
		w.part = part{text: strings.TrimSpace(w.source(s.Cmd) + " " + r.Op.String() + " " + w.source(r.Word)), redirect: true}
		target := w.text(r.Word)
		w.part.climbs = climbs(target)
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			in = w.heredoc(r)
		case syntax.WordHdoc:
			in = target + "\n"
		case syntax.RdrIn, syntax.DplIn:
			in = w.read(target)
		default:
			if r.Op == syntax.DplOut && strings.Trim(target, "0123456789-") == "" {
				continue
			}
			w.write(target)
			if r.Op != syntax.AppOut && r.Op != syntax.AppAll && among(cmp.Or(w.source(s.Cmd), ":"), ": true") {
				w.empty(target)
			}
			if r.N == nil || r.N.Value == "1" {
				outputs = append(outputs, w.resolve(target))
			}
		}
	}

	out := w.command(s.Cmd, in)
	for _, file := range outputs {
		if file != "/dev/null" && w.spend(len(w.files[file])/64+len(out)) {
			w.files[file] += out
		}
	}
	return out
}

func (w *walker) command(cmd syntax.Command, in string) string {
	switch c := cmd.(type) {
	case nil:
		return taint(in) // $(<file)
	case *syntax.CallExpr:
		return w.callExpr(c, in)
	case *syntax.BinaryCmd:
		return w.binary(c, in)
	case *syntax.Subshell:
		return w.subshell(c.Stmts, in)
	case *syntax.Block:
		return w.list(c.Stmts, in)
	case *syntax.FuncDecl:
		if c.Name != nil {
			w.funcs[c.Name.Value] = function{c.Body, w.src}
			w.function(c.Name.Value, nil, "")
		}
		return ""
	case *syntax.DeclClause:
		w.part = part{text: w.source(c)}
		for _, a := range c.Args {
			w.assign(a)
		}
		return ""
	case *syntax.ForClause:
		if each, ok := c.Loop.(*syntax.WordIter); ok {
			items := w.fields(each.Items)
			w.vars[each.Name.Value] = taint(items...)
			if len(items) == 1 {
				w.vars[each.Name.Value] = items[0]
			}
			return taint(w.branch(func() string { return w.list(c.Do, in) }))
		}
	}
	return w.inside(cmd, in)
}

// binary judges a pipe, an && or an ||.
func (w *walker) binary(c *syntax.BinaryCmd, in string) string {
	switch c.Op {
	case syntax.AndStmt:
		out := w.stmt(c.X, in)
		return out + w.afterAnd(func() string { return w.stmt(c.Y, in) })
	case syntax.OrStmt:
		out := w.stmt(c.X, in)
		w.endChain()
		return out + w.branch(func() string { return w.stmt(c.Y, in) })
	}

	forked := w.forked
	w.forked = true
	defer func() { w.forked = forked }()
	piped := w.branch(func() string { return w.stmt(c.X, in) })
	return w.branch(func() string { return w.stmt(c.Y, piped) })
}

// inside judges every statement under a node that has no meaning of its own here.
func (w *walker) inside(node syntax.Node, in string) string {
	out := unknown
	syntax.Walk(node, func(n syntax.Node) bool {
		s, ok := n.(*syntax.Stmt)
		if ok {
			out = taint(out, w.branch(func() string { return w.stmt(s, in) }))
		}
		return !ok
	})
	return out
}

func (w *walker) callExpr(c *syntax.CallExpr, in string) string {
	here := part{text: w.source(c)}
	w.part = here
	assignments := w.temp.assignments
	for _, a := range c.Assigns {
		w.assign(a)
	}

	if len(c.Args) == 0 {
		return ""
	}
	if w.temp.assignments != assignments {
		w.temp.doubted = true // in "d=x rm $d", the shell expands $d first
	}

	// What <(...) and >(...) hold may read this command's input.
	w.vars[stdinVar] = in
	argv := w.fields(c.Args)
	here.climbs = slices.ContainsFunc(argv, climbs)
	w.part = here
	w.Commands = append(w.Commands, []string{here.text})
	out := w.run(argv, in)

	// Even a variable that the script has set may hold something else by now.
	w.part = here
	if computed(c.Args[0].Parts) {
		w.flag(dynamicCommand)
	}
	return out
}

// function walks a function's body, with its arguments if it is being called.
func (w *walker) function(name string, args []string, in string) string {
	f := w.funcs[name]
	if slices.Contains(w.calling, f.body) {
		if w.forked {
			w.flag(forkBomb)
		}
		return unknown
	}

	src := w.src
	outer := w.part
	forked := w.forked
	cwd := w.cwd
	w.src = f.src
	w.forked = false
	w.calling = append(w.calling, f.body)
	w.depth++
	restore := w.bind(args)
	out := w.branch(func() string { return w.stmt(f.body, in) })
	restore()
	w.depth--
	w.src = src
	w.part = outer
	w.forked = forked
	w.cwd = cwd
	w.calling = w.calling[:len(w.calling)-1]
	return out
}

// source returns a node as it was written.
func (w *walker) source(n syntax.Node) string {
	if n == nil {
		return ""
	}
	from := int(n.Pos().Offset())
	to := int(n.End().Offset())
	if from > to || to > len(w.src) {
		return ""
	}
	return w.src[from:to]
}

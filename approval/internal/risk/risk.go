// Package risk finds what is dangerous in a shell command, a piece of code or
// a file path. It reads text only: it runs nothing and opens no file.
package risk

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Finding is one rule that matched.
type Finding struct {
	Rule, Reason string
	Part         string // the simple command that it is about, as written
	Redirect     bool   // it is about a redirection of that command
	Climbs       bool   // an argument of that command leads up through ..
}

// Report is all that was found in one text.
type Report struct {
	Findings []Finding
	Commands [][]string // every simple command: as written, unquoted, and without its wrappers
}

// Shell judges a command line.
func Shell(text string, at Places) Report {
	w := newWalker(at)
	if len(text) > maxText {
		w.flag(tooComplex)
		return w.Report
	}
	w.script(text, "")
	w.checkTempVariables()
	return w.Report
}

// Routine reports whether no rule matches a command line.
func Routine(text string) bool { return len(Shell(text, Places{}).Findings) == 0 }

// Unreadable is the report on a command that is not text.
func Unreadable() Report {
	w := newWalker(Places{})
	w.flag(unparsed)
	return w.Report
}

// Python judges the code of execute_code. That is risky as a whole, so of what
// it contains only the findings that nothing lifts are kept.
func Python(code string, at Places) Report {
	w := newWalker(at)
	if len(code) > maxText {
		w.flag(tooComplex)
		return w.Report
	}
	w.code(code, "python")
	w.keepHardline(0)
	w.part = part{}
	w.flag(ExecuteCode)
	return w.Report
}

// File judges a file tool's access to a path. Allowlist globs are matched against label.
func File(label, path string, write bool, at Places) Report {
	w := newWalker(at)
	w.part = part{text: label, climbs: climbs(path)}
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = userHome + path[1:]
	}
	if write {
		w.write(path)
	} else {
		w.read(path)
	}
	return w.Report
}

// StripComments returns a command line without its comments, or false if it cannot be parsed.
func StripComments(text string) (string, bool) {
	if len(text) > maxText {
		return "", false
	}
	stmts, err := parse(text)
	if err != nil {
		return "", false
	}
	var out strings.Builder
	err = syntax.NewPrinter().Print(&out, &syntax.File{Stmts: stmts})
	return strings.TrimSpace(out.String()), err == nil
}

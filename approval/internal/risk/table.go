package risk

import (
	"slices"
	"strings"
	"sync"
)

// pattern is one line of the tables in patterns.go, which explains their notation.
type pattern struct {
	rule  string
	terms []term
}

// term is one condition of a pattern.
type term struct {
	negated      bool
	kind         byte
	alternatives []string
}

// The kinds of term, by the sign that starts them.
const (
	subcommandTerm    = 0
	optionTerm        = '-'
	hasOperandTerm    = '+'
	firstOperandTerm  = '^'
	lastOperandTerm   = '$'
	firstArgumentTerm = '='
	anyArgumentTerm   = '~'
)

// index holds the tables by the name of the tool.
type index struct {
	patterns map[string][]pattern
	harmless map[string][]pattern
	family   map[string]string // the rule that the tool's verbs fall under
}

var tables = sync.OnceValue(func() index {
	t := index{patterns: map[string][]pattern{}, harmless: map[string][]pattern{}, family: map[string]string{}}
	for _, table := range patternTables() {
		addPatterns(t.patterns, table)
	}
	addPatterns(t.harmless, table{lines: harmlessCalls})

	for _, family := range families() {
		for tool := range strings.FieldsSeq(family.lines) {
			t.family[tool] = family.rule
		}
	}
	return t
})

func addPatterns(byTool map[string][]pattern, table table) {
	for line := range strings.Lines(strings.TrimSpace(table.lines)) {
		tools, terms, _ := strings.Cut(line, ":")
		p := pattern{rule: table.rule}
		for text := range strings.FieldsSeq(terms) {
			p.terms = append(p.terms, parseTerm(text))
		}
		for tool := range strings.FieldsSeq(tools) {
			byTool[tool] = append(byTool[tool], p)
		}
	}
}

func parseTerm(text string) term {
	var t term
	text, t.negated = strings.CutPrefix(text, "!")
	switch text[0] {
	case optionTerm: // the dash is also part of the option
		t.kind = optionTerm
	case hasOperandTerm, firstOperandTerm, lastOperandTerm, firstArgumentTerm, anyArgumentTerm:
		t.kind = text[0]
		text = text[1:]
	}
	t.alternatives = strings.Split(text, "|")
	return t
}

func (t term) accepts(word string) bool {
	return slices.ContainsFunc(t.alternatives, func(alternative string) bool { return matchStar(alternative, word) })
}

func (p pattern) matches(c call) bool {
	operands := c.operands("")
	subcommands := c.subcommands()
	for _, t := range p.terms {
		var holds bool
		switch t.kind {
		case optionTerm:
			holds = c.hasOption(t.alternatives...)
		case hasOperandTerm:
			holds = len(operands) > 0
		case firstOperandTerm:
			holds = len(operands) > 0 && t.accepts(operands[0])
		case lastOperandTerm:
			holds = len(operands) > 0 && t.accepts(operands[len(operands)-1])
		case firstArgumentTerm:
			holds = len(c.args) > 0 && t.accepts(c.args[0])
		case anyArgumentTerm:
			holds = slices.ContainsFunc(c.args, t.accepts)
		case subcommandTerm:
			i := slices.IndexFunc(subcommands, func(word string) bool { return t.accepts(strings.ToLower(word)) })
			holds = i >= 0
			if holds && !t.negated {
				subcommands = subcommands[i+1:]
			}
		}

		if holds == t.negated {
			return false
		}
	}
	return true
}

// byTable judges a tool by its patterns, and then by its verbs.
func (w *walker) byTable(c call) {
	if among(c.name, plainTools) || c.asksForHelp() || c.isHarmless() {
		return
	}

	first := len(w.Findings)
	if c.overwritesFiles() {
		w.flag(gitDiscard)
	}
	if c.revealsSecret() {
		w.flag(credentialFile)
	}

	matched := w.byPattern(c)
	if !matched && !strings.HasPrefix(c.name, "git-") {
		w.byVerb(c)
	}
	if c.isDryRun() {
		w.keepHardline(first)
	}
}

// byPattern reports whether any of the tool's patterns matched.
func (w *walker) byPattern(c call) (matched bool) {
	for _, p := range tables().patterns[c.name] {
		if p.matches(c) {
			w.flag(p.rule)
			matched = true
		}
	}
	return matched
}

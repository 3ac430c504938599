package fill

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
)

// Text is a template in Go's syntax, over JSON values.
type Text struct {
	template *template.Template
	nodes    []parse.Node // the top level of the parse tree
}

// Parse reads a template. check judges each field of the scope that it names.
func Parse(source string, check func(path []string) error) (*Text, error) {
	tree := parse.New("")
	tree.Mode = parse.SkipFuncCheck // the parser takes a bare field name for a function
	trees := map[string]*parse.Tree{}

	_, err := tree.Parse(source, "", "", trees)
	if err != nil {
		cause := strings.TrimPrefix(err.Error(), "template: :")
		return nil, fmt.Errorf("%s; write a field as {{name}}, and close each if and range with {{end}}", cause)
	}
	if len(trees) > 1 {
		return nil, errors.New("define and block cannot be used; write the template out")
	}

	if err := (rewriter{check}).list(tree.Root); err != nil {
		return nil, err
	}

	compiled, err := template.New("").Funcs(funcMap()).AddParseTree("", tree)
	if err != nil {
		return nil, err
	}
	return &Text{template: compiled, nodes: tree.Root.Nodes}, nil
}

// Lone reports whether the template is one action and nothing else.
func (t *Text) Lone() bool {
	return len(t.nodes) == 1 && t.nodes[0].Type() == parse.NodeAction
}

// Branches reports whether the template has an if, a range or a with.
func (t *Text) Branches() bool {
	return slices.ContainsFunc(t.nodes, func(node parse.Node) bool {
		return node.Type() != parse.NodeText && node.Type() != parse.NodeAction
	})
}

// Fill writes the template. Each action's value passes through show, so that none
// can go out unescaped; a missing field is nil. Only w and show can make it fail.
func (t *Text) Fill(w io.Writer, scope map[string]any, show func(any) (string, error)) error {
	if len(t.nodes) == 0 {
		return nil
	}

	// Each call binds its own show, and calls may run at the same time.
	bound, err := t.template.Clone()
	if err != nil {
		return err
	}
	var showErr error
	bound.Funcs(template.FuncMap{showFunc: func(value any) (shown string, _ error) {
		shown, showErr = show(value)
		return shown, showErr
	}})

	err = bound.Execute(w, scope)
	if showErr != nil {
		return showErr // text/template's wrapping would quote the rewritten tree
	}
	return err
}

package fill

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"text/template/parse"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// rewriter changes a parse tree so that text/template gives it our meaning, and
// reports the faults that show without any values:
//
//	{{a.b}}        {{_name $ . "a" "b" | _show}}
//	{{.a.b}}       {{_field . "a" "b" | _show}}
//	{{if 0}}       {{if _present (_number "0")}}
//	{{range .a}}   {{range _members (_field . "a")}}
type rewriter struct {
	check func(path []string) error // nil where the dot is no longer the scope
}

func (r rewriter) list(list *parse.ListNode) error {
	if list == nil {
		return nil
	}
	for _, node := range list.Nodes {
		if err := r.statement(node); err != nil {
			return err
		}
	}
	return nil
}

func (r rewriter) statement(node parse.Node) error {
	switch node := node.(type) {
	case *parse.TextNode:
		return nil
	case *parse.ActionNode:
		err := r.pipeline(node.Pipe)
		if len(node.Pipe.Decl) == 0 { // a declaration prints nothing
			node.Pipe.Cmds = append(node.Pipe.Cmds, command(showFunc))
		}
		return err
	case *parse.IfNode:
		return r.branch(&node.BranchNode, r)
	case *parse.WithNode:
		return r.branch(&node.BranchNode, rewriter{})
	case *parse.RangeNode:
		return r.branch(&node.BranchNode, rewriter{})
	}
	return fmt.Errorf("%s cannot be used; if, range and with can", node)
}

// branch rewrites an if, a with or a range. inner rewrites its body.
func (r rewriter) branch(node *parse.BranchNode, inner rewriter) error {
	if err := r.pipeline(node.Pipe); err != nil {
		return err
	}
	if err := errors.Join(inner.list(node.List), r.list(node.ElseList)); err != nil {
		return err
	}

	if node.NodeType == parse.NodeRange {
		rangeOverMembers(node)
		return nil
	}
	// The pipeline becomes an argument, so that a variable which it declares keeps an empty value.
	node.Pipe = call(presentFunc, node.Pipe)
	return nil
}

// rangeOverMembers lets a range take any value. In its else, the member's variable
// holds the empty value itself, as it does in Go.
func rangeOverMembers(node *parse.BranchNode) {
	const whole = "$ whole" // a name that no author can write

	declared := node.Pipe.Decl
	node.Pipe.Decl = []*parse.VariableNode{variable(whole)}
	node.Pipe = call(membersFunc, node.Pipe)
	node.Pipe.Decl = declared

	if len(declared) > 0 && node.ElseList != nil {
		restore := &parse.ActionNode{NodeType: parse.NodeAction, Pipe: call(fieldFunc, variable(whole))}
		restore.Pipe.Decl = declared[len(declared)-1:]
		node.ElseList.Nodes = slices.Insert(node.ElseList.Nodes, 0, parse.Node(restore))
	}
}

func (r rewriter) pipeline(pipe *parse.PipeNode) error {
	if pipe.IsAssign {
		return fmt.Errorf("%s changes a variable, which cannot be done; declare one with :=", pipe)
	}

	for i, cmd := range pipe.Cmds {
		operands := cmd.Args
		given := len(operands) - 1
		if i > 0 {
			given++ // the value from the command before
		}

		// A name with no arguments is a field, even if a function has that name.
		if given > 0 {
			if err := checkCall(operands[0].String(), given); err != nil {
				return err
			}
			operands = operands[1:]
		}

		for j, operand := range operands {
			rewritten, err := r.operand(operand)
			if err != nil {
				return err
			}
			operands[j] = rewritten
		}
	}
	return nil
}

func checkCall(name string, given int) error {
	called, known := functions[name]
	if !known {
		return fmt.Errorf("%s is no function; %s", name, strict.Suggest(name, slices.Sorted(maps.Keys(functions))))
	}
	if given < called.takes || given > called.takes && !called.variadic {
		return fmt.Errorf("%s takes %d values, not %d; group a call with ( )", name, called.takes, given)
	}
	return nil
}

// operand returns the node that takes an operand's place.
func (r rewriter) operand(node parse.Node) (parse.Node, error) {
	dot := &parse.DotNode{NodeType: parse.NodeDot}

	switch node := node.(type) {
	case *parse.PipeNode:
		return node, r.pipeline(node)
	case *parse.NilNode:
		return call(fieldFunc, node), nil // text/template takes nil only as an argument
	case *parse.NumberNode:
		return call(numberFunc, stringNode(node.Text)), nil
	case *parse.VariableNode:
		return lookUpCall(fieldFunc, node.Ident[1:], variable(node.Ident[0])), nil
	case *parse.FieldNode:
		return lookUpCall(fieldFunc, node.Ident, dot), r.checkPath(node.Ident)
	case *parse.IdentifierNode:
		path := []string{node.Ident}
		return lookUpCall(nameFunc, path, variable("$"), dot), r.checkPath(path)
	case *parse.ChainNode:
		head, bare := node.Node.(*parse.IdentifierNode)
		if !bare {
			return nil, fmt.Errorf("%s cannot be read; write it with index", node)
		}
		path := append([]string{head.Ident}, node.Field...)
		return lookUpCall(nameFunc, path, variable("$"), dot), r.checkPath(path)
	}
	return node, nil
}

func (r rewriter) checkPath(path []string) error {
	if r.check == nil {
		return nil
	}
	return r.check(path)
}

// lookUpCall is a call whose last arguments are the names along a path.
func lookUpCall(function string, path []string, args ...parse.Node) *parse.PipeNode {
	for _, name := range path {
		args = append(args, stringNode(name))
	}
	return call(function, args...)
}

func call(function string, args ...parse.Node) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{command(function, args...)}}
}

func command(function string, args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: append([]parse.Node{parse.NewIdentifier(function)}, args...)}
}

func variable(name string) *parse.VariableNode {
	return &parse.VariableNode{NodeType: parse.NodeVariable, Ident: []string{name}}
}

func stringNode(text string) parse.Node {
	return &parse.StringNode{NodeType: parse.NodeString, Quoted: strconv.Quote(text), Text: text}
}

package fill

import (
	"encoding/json"
	"html"
	"slices"
	"text/template"
)

// The functions that only the rewriter puts into a template.
const (
	showFunc    = "_show"
	fieldFunc   = "_field"
	nameFunc    = "_name"
	numberFunc  = "_number"
	presentFunc = "_present"
	membersFunc = "_members"
)

// function is one that a template's author can call. None can fail.
type function struct {
	takes    int  // arguments
	variadic bool // it also takes more than that
	call     func(args ...any) any
}

// functions replace text/template's own, which fail on a missing value and
// compare a JSON number as text.
var functions = map[string]function{
	"and":     {takes: 2, variadic: true, call: firstOrLast(isEmpty)},
	"or":      {takes: 2, variadic: true, call: firstOrLast(func(value any) bool { return !isEmpty(value) })},
	"not":     {takes: 1, call: func(args ...any) any { return isEmpty(args[0]) }},
	"eq":      {takes: 2, variadic: true, call: comparison("==")},
	"ne":      {takes: 2, call: comparison("!=")},
	"lt":      {takes: 2, call: comparison("<")},
	"le":      {takes: 2, call: comparison("<=")},
	"gt":      {takes: 2, call: comparison(">")},
	"ge":      {takes: 2, call: comparison(">=")},
	"default": {takes: 2, call: withDefault},
	"index":   {takes: 2, variadic: true, call: func(args ...any) any { return lookUp(args[0], texts(args[1:])...) }},
	"len":     {takes: 1, call: func(args ...any) any { return size(args[0]) }},
	"join":    {takes: 2, call: func(args ...any) any { return join(args[1], text(args[0])) }},
	"html":    {takes: 1, call: func(args ...any) any { return html.EscapeString(text(args[0])) }},
	"json":    {takes: 1, call: func(args ...any) any { return encode(args[0]) }},
}

func funcMap() template.FuncMap {
	all := template.FuncMap{
		fieldFunc:   lookUp,
		nameFunc:    lookUpBareName,
		numberFunc:  func(digits string) any { return json.Number(digits) },
		presentFunc: present,
		membersFunc: members,
	}
	for name, f := range functions {
		all[name] = f.call
	}
	return all
}

// firstOrLast makes and and or, which give the first value that decides them, as in Go.
func firstOrLast(decides func(any) bool) func(...any) any {
	return func(args ...any) any {
		if i := slices.IndexFunc(args, decides); i >= 0 {
			return args[i]
		}
		return args[len(args)-1]
	}
}

// comparison makes a test that holds if it does between the first argument and any other.
func comparison(operator string) func(...any) any {
	return func(args ...any) any {
		return slices.ContainsFunc(args[1:], func(other any) bool { return compare(args[0], operator, other) })
	}
}

func withDefault(args ...any) any {
	fallback, value := args[0], args[1]
	if value == nil || value == "" {
		return fallback
	}
	return value
}

// lookUpBareName reads a name without a leading dot. Inside range and with, it is
// the member's field or else the scope's.
func lookUpBareName(scope, dot any, path ...string) any {
	if value := lookUp(dot, path...); value != nil {
		return value
	}
	return lookUp(scope, path...)
}

// present turns an empty value into nil. text/template would take the JSON number 0 for true.
func present(value any) any {
	if isEmpty(value) {
		return nil
	}
	return value
}

// members is what range goes through. A single value counts as a list of one.
func members(value any) any {
	switch present(value).(type) {
	case nil:
		return nil
	case map[string]any, []any:
		return value
	}
	return []any{value}
}

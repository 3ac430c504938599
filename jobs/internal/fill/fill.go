// Package fill compiles the templates of result.send and of webhooks. They have Go's
// syntax, but {{score}} may stand for {{.score}} and numbers compare as numbers.
package fill

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// Template gives a value for the fields in scope.
type Template func(scope map[string]any) (any, error)

// Texts compiles several texts into a Template that gives a []string.
func Texts(known []string, sources ...string) (Template, error) {
	compiled := make([]*Text, len(sources))
	for i, source := range sources {
		parsed, err := Parse(source, func(path []string) error { return check(path, known) })
		if err != nil {
			return nil, err
		}
		compiled[i] = parsed
	}

	return func(scope map[string]any) (any, error) {
		texts := make([]string, len(compiled))
		for i, t := range compiled {
			var out strings.Builder
			if err := t.Fill(&out, scope, func(value any) (string, error) { return text(value), nil }); err != nil {
				return nil, err
			}
			texts[i] = out.String()
		}
		return texts, nil
	}, nil
}

// Data compiles every string in a tree of maps and lists. A string that is one
// field and nothing else gives that field's value with its type.
func Data(source any, known []string) (Template, error) {
	switch source := source.(type) {
	case string:
		return dataString(source, known)
	case map[string]any:
		return dataMap(source, known)
	case []any:
		return dataList(source, known)
	}
	return constant(source), nil
}

func dataString(source string, known []string) (Template, error) {
	inner, opened := strings.CutPrefix(strings.TrimSpace(source), "{{")
	inner, closed := strings.CutSuffix(inner, "}}")
	inner = strings.TrimSpace(inner)
	if opened && closed && (inner == "." || isPath(inner)) {
		return field(inner, known)
	}

	texts, err := Texts(known, source)
	return func(scope map[string]any) (any, error) {
		filled, err := texts(scope)
		if err != nil {
			return nil, err
		}
		return filled.([]string)[0], nil
	}, err
}

func dataMap(source map[string]any, known []string) (Template, error) {
	parts := map[string]Template{}
	for key, value := range source {
		part, err := Data(value, known)
		if err != nil {
			return nil, err
		}
		parts[key] = part
	}

	return func(scope map[string]any) (any, error) {
		filled := map[string]any{}
		for key, part := range parts {
			value, err := part(scope)
			if err != nil {
				return nil, err
			}
			filled[key] = value
		}
		return filled, nil
	}, nil
}

func dataList(source []any, known []string) (Template, error) {
	parts := make([]Template, len(source))
	for i, value := range source {
		part, err := Data(value, known)
		if err != nil {
			return nil, err
		}
		parts[i] = part
	}

	return func(scope map[string]any) (any, error) {
		filled := make([]any, len(parts))
		for i, part := range parts {
			value, err := part(scope)
			if err != nil {
				return nil, err
			}
			filled[i] = value
		}
		return filled, nil
	}, nil
}

func constant(value any) Template { return func(map[string]any) (any, error) { return value, nil } }

// field gives the value at a dotted path, or nil.
func field(path string, known []string) (Template, error) {
	if path == "." {
		path = "result"
	}
	names := strings.Split(strings.TrimPrefix(path, "."), ".")
	return func(scope map[string]any) (any, error) { return lookUp(scope, names...), nil }, check(names, known)
}

// check reports a path that does not start with a known name.
func check(names, known []string) error {
	if names[0] == "result" && len(names) > 1 {
		names = names[1:]
	}
	if slices.Contains(known, names[0]) {
		return nil
	}
	return fmt.Errorf("%q is not a property of the schema (the input's fields are item.NAME); %s", names[0], strict.Suggest(names[0], known))
}

// isPath tells "a.b" from a call, a number or a keyword.
func isPath(text string) bool {
	text = strings.TrimPrefix(text, ".")
	odd := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.' }
	return text != "" && !unicode.IsDigit(rune(text[0])) && !strings.ContainsFunc(text, odd) &&
		!slices.Contains([]string{"end", "else", "break", "continue", "true", "false", "nil"}, text)
}

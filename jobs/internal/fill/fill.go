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
		var err error
		if compiled[i], err = Parse(source, func(path []string) error { return check(path, known) }); err != nil {
			return nil, err
		}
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
		inner, opened := strings.CutPrefix(strings.TrimSpace(source), "{{")
		inner, closed := strings.CutSuffix(inner, "}}")
		if inner = strings.TrimSpace(inner); opened && closed && (inner == "." || isPath(inner)) {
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
	case map[string]any:
		parts := map[string]Template{}
		for key, value := range source {
			var err error
			if parts[key], err = Data(value, known); err != nil {
				return nil, err
			}
		}
		return func(scope map[string]any) (_ any, err error) {
			filled := map[string]any{}
			for key, part := range parts {
				if filled[key], err = part(scope); err != nil {
					return nil, err
				}
			}
			return filled, nil
		}, nil
	case []any:
		parts := make([]Template, len(source))
		for i, value := range source {
			var err error
			if parts[i], err = Data(value, known); err != nil {
				return nil, err
			}
		}
		return func(scope map[string]any) (_ any, err error) {
			filled := make([]any, len(parts))
			for i, part := range parts {
				if filled[i], err = part(scope); err != nil {
					return nil, err
				}
			}
			return filled, nil
		}, nil
	}
	return constant(source), nil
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

func check(names, known []string) error {
	if names[0] == "result" && len(names) > 1 {
		names = names[1:]
	}
	if slices.Contains(known, names[0]) {
		return nil
	}
	return fmt.Errorf("%q is not a property of the schema (the input's fields are item.NAME); %s", names[0], strict.Suggest(names[0], known))
}

func isPath(text string) bool {
	text = strings.TrimPrefix(text, ".")
	odd := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.' }
	return text != "" && !unicode.IsDigit(rune(text[0])) && !strings.ContainsFunc(text, odd) &&
		!slices.Contains([]string{"end", "else", "break", "continue", "true", "false", "nil"}, text)
}

package fill

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// tokens splits a condition into quoted texts, operators and words.
var tokens = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"[^"]*"|'[^']*'|[=!<>]=?|&&|\|\||[^\s=!<>&|"']+|\S`)
})

// compared finds a comparison whose right side is a field.
var compared = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[=<>]\s*["']?\{\{`) })

// Condition compiles a `when` into a Template that gives a bool. It is a
// template whose text is tested, or tests such as `score >= 70`, `email` and
// `not spam`, joined by and and or.
func Condition(source string, known []string) (Template, error) {
	if strings.TrimSpace(source) == "" {
		return constant(true), nil
	}
	if strings.Contains(source, "{{") {
		if !oneTemplate(source) {
			// `{{score}} >= 70` would be text, and so always true.
			if compared().MatchString(source) {
				return nil, fmt.Errorf("when %q: to compare two fields, write {{ge .score .least}} or the like", source)
			}
			return Condition(withoutBraces(source), known)
		}
		value, err := Data(source, known)
		return func(scope map[string]any) (any, error) {
			v, err := value(scope)
			return truth(v), err
		}, err
	}

	test, err := anyOf(tokens().FindAllString(source, -1), known)
	if err != nil {
		return nil, fmt.Errorf("when %q: %w", source, err)
	}
	return func(scope map[string]any) (any, error) { return test(scope), nil }, nil
}

// Equality is a test of whether a field has, or has not, a certain value.
type Equality struct{ Field, Value string }

// Equalities lists a condition's tests such as `tier == hot` and `tier != "spam"`.
func Equalities(source string) (found []Equality) {
	words := tokens().FindAllString(withoutBraces(source), -1)
	for i := 1; i+1 < len(words); i++ {
		if slices.Contains([]string{"=", "==", "!="}, words[i]) {
			found = append(found, Equality{strings.TrimPrefix(words[i-1], "."), strings.Trim(words[i+1], `"'`)})
		}
	}
	return found
}

func withoutBraces(source string) string {
	return strings.NewReplacer("{{", "", "}}", "").Replace(source)
}

// oneTemplate reports whether source is one action, or one block such as {{if}}...{{end}}.
func oneTemplate(source string) bool {
	source = strings.TrimSpace(source)
	last := strings.LastIndex(source, "{{")
	return strings.HasPrefix(source, "{{") && strings.HasSuffix(source, "}}") && (last == 0 || strings.Trim(source[last:], "{}- ") == "end")
}

type test func(scope map[string]any) bool

// anyOf splits at the loosest operator first, so that and binds before or.
func anyOf(words, known []string) (test, error) {
	for _, op := range [][]string{{"or", "||"}, {"and", "&&"}} {
		i := slices.IndexFunc(words, func(w string) bool { return slices.Contains(op, w) })
		if i < 0 {
			continue
		}
		left, err := anyOf(words[:i], known)
		if err != nil {
			return nil, err
		}
		right, err := anyOf(words[i+1:], known)
		if op[0] == "or" {
			return func(s map[string]any) bool { return left(s) || right(s) }, err
		}
		return func(s map[string]any) bool { return left(s) && right(s) }, err
	}

	if len(words) > 1 && (words[0] == "not" || words[0] == "!") {
		inner, err := anyOf(words[1:], known)
		return func(s map[string]any) bool { return !inner(s) }, err
	}
	if len(words) == 1 && (words[0] == "true" || words[0] == "false") {
		return func(map[string]any) bool { return words[0] == "true" }, nil
	}

	compares := len(words) == 3 && slices.Contains([]string{"=", "==", "!=", "<", "<=", ">", ">="}, words[1])
	if len(words) != 1 && !compares || !isPath(words[0]) {
		return nil, fmt.Errorf(`cannot read %q; write tests such as score >= 70 and tier != "spam"`, strings.Join(words, " "))
	}
	value, err := field(words[0], known)
	return func(s map[string]any) bool {
		v, _ := value(s) // a field's look-up cannot fail
		if compares {
			return compare(v, words[1], strings.Trim(words[2], `"'`))
		}
		return truth(v)
	}, err
}

// truth is false for a value that is empty or says no.
func truth(value any) bool {
	return !slices.Contains([]string{"", "false", "no", "0", "null", "{}"}, strings.ToLower(strings.TrimSpace(text(value))))
}

// compare orders two numbers as numbers, and anything else as text, ignoring
// case. A number and a text, or a missing value, are only ever unequal.
func compare(a any, op string, b any) bool {
	left, right := strings.ToLower(text(a)), strings.ToLower(text(b))
	x, errX := strconv.ParseFloat(left, 64)
	y, errY := strconv.ParseFloat(right, 64)
	order := strings.Compare(left, right)
	switch {
	case errX == nil && errY == nil:
		order = cmp.Compare(x, y)
	case errX == nil || errY == nil:
		return op == "!="
	}

	switch op {
	case "!=":
		return order != 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	}
	return order == 0
}

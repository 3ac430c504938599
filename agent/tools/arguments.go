package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// arguments reads a call's values as models really send them, and keeps the first fault.
type arguments struct {
	values map[string]any
	err    error
}

func (a *arguments) fail(format string, args ...any) {
	if a.err == nil {
		a.err = fmt.Errorf(format, args...)
	}
}

// text is a string that must be there, though it may be empty.
func (a *arguments) text(name string) string {
	if a.values[name] == nil {
		a.fail("the argument %q is missing", name)
	}
	return a.optional(name)
}

// filled is a string that must not be blank.
func (a *arguments) filled(name string) string {
	value := a.text(name)
	if strings.TrimSpace(value) == "" {
		a.fail("the argument %q is empty", name)
	}
	return value
}

// optional takes only a string: the gate judged nothing else as a command or path.
func (a *arguments) optional(name string) string {
	value, ok := a.values[name].(string)
	if !ok && a.values[name] != nil {
		a.fail("the argument %q must be a string", name)
	}
	return value
}

// scalar is a value of any type as text, and empty if it is absent.
func (a *arguments) scalar(name string) string {
	if a.values[name] == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(a.values[name]))
}

// count is a whole number above zero. Absent or zero gives the fallback.
func (a *arguments) count(name string, fallback int) int {
	text := a.scalar(name)
	if text == "" {
		return fallback
	}

	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 0 || math.IsNaN(n) {
		a.fail("the argument %q must be a positive number", name)
		return fallback
	}
	return cmp.Or(int(min(math.Ceil(n), math.MaxInt32)), fallback)
}

func (a *arguments) flag(name string) bool {
	text := a.scalar(name)
	on, err := strconv.ParseBool(text)
	if text != "" && err != nil {
		a.fail("the argument %q must be true or false", name)
	}
	return on
}

// list also takes one string, or a JSON array inside a string.
func (a *arguments) list(name string) (items []string) {
	raw, _ := json.Marshal(a.values[name])
	text, isText := a.values[name].(string)
	if isText {
		raw = []byte(text)
	}

	err := json.Unmarshal(raw, &items)
	if err != nil && isText {
		return []string{text}
	}
	if err != nil || len(items) == 0 {
		a.fail("the argument %q must be a list of strings", name)
	}
	return items
}

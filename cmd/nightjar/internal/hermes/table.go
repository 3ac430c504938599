package hermes

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// table is a mapping from Hermes's loosely typed files. Converting takes keys out
// of it, so that whatever is left can be listed as not carried over.
type table map[string]any

func asTable(v any) table {
	if t, ok := v.(table); ok {
		return t
	}
	m, _ := v.(map[string]any)
	return m
}

// take removes the keys, and returns the first value that is not empty.
func (t table) take(keys ...string) (found any) {
	for _, key := range keys {
		if found == nil && !empty(t[key]) {
			found = t[key]
		}
		delete(t, key)
	}
	return found
}

// text and number take their keys out, as take does.
func (t table) text(keys ...string) string { return text(t.take(keys...)) }

func (t table) number(key string) int { return number(t.take(key)) }

// sub returns the mapping at key, or nil, and leaves it in place.
func (t table) sub(key string) table { return asTable(t[key]) }

// set stores a value unless it is empty.
func (t table) set(key string, v any) {
	if !empty(v) {
		t[key] = v
	}
}

// section returns the mapping at key, which it adds if need be.
func (t table) section(key string) table {
	if t.sub(key) == nil {
		t[key] = table{}
	}
	return t.sub(key)
}

// rest lists the keys that still hold something.
func (t table) rest() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(key string) bool { return empty(t[key]) })
}

func empty(v any) bool {
	switch v := v.(type) {
	case nil:
		return true
	case string:
		return strings.TrimSpace(v) == ""
	case []string:
		return len(v) == 0
	case []any:
		return len(v) == 0
	case table, map[string]any:
		return len(asTable(v).rest()) == 0
	}
	return false
}

func text(v any) string {
	if v == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(v))
}

// number is zero for anything that is no number.
func number(v any) int {
	n, _ := strconv.ParseFloat(text(v), 64)
	return int(n)
}

// items reads a list, or one value in its place.
func items(v any) []any {
	if list, ok := v.([]any); ok || v == nil {
		return list
	}
	return []any{v}
}

func texts(v any) (list []string) {
	for _, item := range items(v) {
		list = appendNew(list, text(item))
	}
	return list
}

// appendNew appends the texts that are neither empty nor in the list yet.
func appendNew(list []string, more ...string) []string {
	for _, s := range more {
		if s != "" && !slices.Contains(list, s) {
			list = append(list, s)
		}
	}
	return list
}

// parseYAML reads a file as PyYAML does.
func parseYAML(name string, data []byte) (table, error) {
	data, err := strict.Text(name, data)
	if err != nil {
		return nil, err
	}

	var top yaml.Node
	found := map[string]any{}
	err = yaml.Unmarshal(data, &top)
	if err == nil && !top.IsZero() {
		likePython(&top)
		err = top.Decode(&found)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return found, nil
}

// likePython makes bare yes and off booleans, and lets the last of two equal keys stand.
func likePython(n *yaml.Node) {
	if n.Kind == yaml.ScalarNode && n.Style == 0 {
		switch strings.ToLower(n.Value) {
		case "yes", "on":
			n.Tag, n.Value = "!!bool", "true"
		case "no", "off":
			n.Tag, n.Value = "!!bool", "false"
		}
	}
	if n.Kind != yaml.MappingNode {
		for _, child := range n.Content {
			likePython(child)
		}
		return
	}

	var pairs []*yaml.Node
	seen := map[string]bool{}
	for i := len(n.Content) - 2; i >= 0; i -= 2 {
		key, value := n.Content[i], n.Content[i+1]
		if seen[key.Value] {
			continue
		}
		seen[key.Value] = true

		if key.Tag != "!!merge" {
			key.Tag = "!!str"
		}
		likePython(value)
		pairs = append(pairs, key, value)
	}
	n.Content = pairs
}

// node prepares a value for the package that will have to accept it.
func node(v any) *yaml.Node {
	var n yaml.Node
	_ = n.Encode(v) // what was decoded from YAML or JSON encodes
	return &n
}

// cause drops the place from a fault that was found in a node of our own making.
func cause(fault any) string {
	first, _, _ := strings.Cut(fmt.Sprint(fault), "\n")
	if _, rest, ok := strings.Cut(first, ": "); ok {
		return rest
	}
	return first
}

// document writes t as YAML under a comment, with the named keys first.
func document(comment string, t table, first ...string) []byte {
	var out bytes.Buffer
	if comment != "" {
		out.WriteString("# " + comment + "\n")
	}
	for _, key := range appendNew(first, slices.Sorted(maps.Keys(t))...) {
		if v, ok := t[key]; ok {
			enc := yaml.NewEncoder(&out)
			enc.SetIndent(2)
			_ = enc.Encode(table{key: v}) // as in node
			_ = enc.Close()
		}
	}
	return out.Bytes()
}

// slug makes a name that will do for a job, a channel or a provider.
func slug(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_'
	})

	const longest = 60 // bytes
	letters := []rune(strings.Join(words, "-"))
	for len(string(letters)) > longest {
		letters = letters[:len(letters)-1]
	}
	return strings.TrimRight(string(letters), "-")
}

// freeName returns name, or name with a number, whichever is first not taken.
func freeName(name string, taken func(string) bool) string {
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = name + "-" + strconv.Itoa(n)
	}
	return candidate
}

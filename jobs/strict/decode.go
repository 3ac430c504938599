package strict

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Decoder lays YAML over a value that already holds the defaults. Beside
// `yaml`, it honours these struct tags:
//
//	enum:"a,b"      the only values; hint:"..." says why there are no others
//	min:"1" max:"5" bounds of a number, or of a duration in seconds
//	expand:"true"   ${VAR} is replaced, here and below
//	short:"true"    a lone value in place of the mapping goes to this field
type Decoder struct {
	File   string
	Getenv func(string) string // nil leaves ${VAR} as written
}

// Decode is Decoder.Decode without ${VAR}.
func Decode(file string, node *yaml.Node, into any) error {
	return Decoder{File: file}.Decode(node, into)
}

// Decode fills the value that into points to, and reports every fault. Maps and
// pointers are copied before they change, so defaults can be shared.
func (d Decoder) Decode(node *yaml.Node, into any) error {
	if node == nil {
		return nil
	}
	w := decoding{Decoder: d}
	w.value(node, reflect.ValueOf(into).Elem(), place{})
	return errors.Join(w.errs...)
}

// maxNodes stops aliases that multiply.
const maxNodes = 200_000

// maxFaults keeps a file of the wrong kind from filling the screen.
const maxFaults = 20

// decoding is the state of one call of Decode.
type decoding struct {
	Decoder
	errs  []error
	nodes int
}

// place is where a value stands, and what its field's tags ask of it.
type place struct {
	path   string
	tag    reflect.StructTag
	expand bool
	depth  int
}

func (p place) below(key string, tag reflect.StructTag) place {
	if p.path != "" && key != "" {
		key = "." + key
	}
	return place{path: p.path + key, tag: tag, expand: p.expand || tag.Get("expand") == "true", depth: p.depth + 1}
}

// fail records a fault, and names the key and value that it is about.
func (w *decoding) fail(node *yaml.Node, at place, format string, args ...any) {
	what := at.path
	if node.Kind == yaml.ScalarNode {
		what = strings.TrimSpace(fmt.Sprintf("%s %.60q", what, node.Value))
	}
	if what != "" {
		what += ": "
	}
	if len(w.errs) < maxFaults {
		w.errs = append(w.errs, Errorf(w.File, node, "%s%w", what, fmt.Errorf(format, args...)))
	}
}

// value decodes a node by the type of v.
func (w *decoding) value(node *yaml.Node, v reflect.Value, at place) {
	if node.Kind == yaml.DocumentNode && len(node.Content) > 0 {
		node = node.Content[0]
	}
	node = resolve(node)

	w.nodes++
	if at.depth > maxDepth || w.nodes > maxNodes {
		w.fail(node, place{}, "nested or repeated too deeply; write it out without aliases")
		return
	}

	switch {
	case v.Type() == reflect.TypeFor[yaml.Node]():
		v.Set(reflect.ValueOf(*node))
	case v.Kind() == reflect.Interface:
		w.anything(node, v, at)
	case isNull(node): // "key:" alone keeps the default
	case v.Kind() == reflect.Pointer:
		fresh := reflect.New(v.Type().Elem())
		if !v.IsNil() {
			fresh.Elem().Set(v.Elem())
		}
		w.value(node, fresh.Elem(), at)
		v.Set(fresh)
	case v.Kind() == reflect.Struct:
		w.object(node, v, at)
	case v.Kind() == reflect.Map:
		w.mapping(node, v, at)
	case v.Kind() == reflect.Slice:
		w.list(node, v, at)
	case node.Kind == yaml.MappingNode:
		w.fail(node, at, `expected one value, found keys; if it is text that holds ": " or starts with "{", put it in quotes`)
	case node.Kind == yaml.SequenceNode:
		w.fail(node, at, `expected one value, found a list; if it is text that starts with "[", put it in quotes`)
	default:
		if err := w.scalar(node.Value, v, at); err != nil {
			w.fail(node, at, "%w", err)
		}
	}
}

// entries returns a mapping's pairs, and refuses a key that is written twice.
func (w *decoding) entries(node *yaml.Node, at place) []pair {
	if node.Kind != yaml.MappingNode {
		w.fail(node, at, `expected "key: value" lines; check the colon, the space after it and the indentation`)
	}

	all := pairs(node, 0)
	lines := map[string]int{}
	for _, p := range all {
		if line, set := lines[p.key.Value]; set {
			w.fail(p.key, place{path: "key"}, "already set on line %d; keep one of the two", line)
		} else if !p.merged {
			lines[p.key.Value] = p.key.Line
		}
	}
	return all
}

func (w *decoding) object(node *yaml.Node, v reflect.Value, at place) {
	known := fieldsOf(v.Type())
	short := slices.IndexFunc(known, func(f field) bool { return f.tag.Get("short") == "true" })
	if short >= 0 && node.Kind != yaml.MappingNode {
		w.value(node, v.FieldByIndex(known[short].index), at.below("", known[short].tag))
		return
	}

	if node.Kind == yaml.ScalarNode && at.path != "" && len(known) > 0 {
		w.fail(node, at, `expected "key: value" lines below it, such as "%s: ..."; check the colon, the space after it and the indentation`, known[0].name)
		return
	}

	for _, p := range w.entries(node, at) {
		i := slices.IndexFunc(known, func(f field) bool { return f.name == p.key.Value })
		if i < 0 {
			w.failUnknownKey(p.key, known, at)
			continue
		}
		w.value(p.value, v.FieldByIndex(known[i].index), at.below(known[i].name, known[i].tag))
	}
}

func (w *decoding) failUnknownKey(key *yaml.Node, known []field, at place) {
	if len(w.errs) >= maxFaults {
		return
	}

	names := make([]string, len(known))
	for i, f := range known {
		names[i] = f.name
	}
	where := ""
	if at.path != "" {
		where = " in " + at.path
	}
	w.errs = append(w.errs, Errorf(w.File, key, "unknown key %q%s; %s", key.Value, where, Suggest(key.Value, names)))
}

func (w *decoding) mapping(node *yaml.Node, v reflect.Value, at place) {
	fresh := reflect.MakeMap(v.Type())
	for key, value := range v.Seq2() {
		fresh.SetMapIndex(key, value)
	}

	for _, p := range w.entries(node, at) {
		key := reflect.ValueOf(p.key.Value).Convert(v.Type().Key())
		elem := reflect.New(v.Type().Elem()).Elem()
		if old := fresh.MapIndex(key); old.IsValid() {
			elem.Set(old)
		}
		w.value(p.value, elem, at.below(p.key.Value, ""))
		fresh.SetMapIndex(key, elem)
	}
	v.Set(fresh)
}

func (w *decoding) list(node *yaml.Node, v reflect.Value, at place) {
	members := node.Content
	if node.Kind != yaml.SequenceNode {
		members = []*yaml.Node{node}
	}

	fresh := reflect.MakeSlice(v.Type(), len(members), len(members))
	for i, member := range members {
		w.value(member, fresh.Index(i), at.below("", at.tag))
	}
	v.Set(fresh)
}

// anything decodes free-form data into values that JSON can hold.
func (w *decoding) anything(node *yaml.Node, v reflect.Value, at place) {
	var data any
	switch {
	case isNull(node):
		v.SetZero()
		return
	case node.Kind == yaml.MappingNode:
		m := map[string]any{}
		w.mapping(node, reflect.ValueOf(&m).Elem(), at)
		data = m
	case node.Kind == yaml.SequenceNode:
		var s []any
		w.list(node, reflect.ValueOf(&s).Elem(), at)
		data = s
	default:
		isTyped := node.Tag == "!!int" || node.Tag == "!!float" || node.Tag == "!!bool"
		if isTyped && node.Decode(&data) == nil {
			break
		}
		var s string
		w.value(node, reflect.ValueOf(&s).Elem(), at)
		data = s
	}
	v.Set(reflect.ValueOf(data))
}

type field struct {
	name  string
	index []int
	tag   reflect.StructTag
	typ   reflect.Type
}

var fieldCache sync.Map // reflect.Type -> []field

// fieldsOf lists the fields that YAML can set, with those of inline structs.
func fieldsOf(t reflect.Type) []field {
	if known, ok := fieldCache.Load(t); ok {
		return known.([]field)
	}

	var known []field
	for i := range t.NumField() {
		f := t.Field(i)
		name, option, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case option == "inline":
			for _, inner := range fieldsOf(f.Type) {
				inner.index = append([]int{i}, inner.index...)
				known = append(known, inner)
			}
		case name != "" && name != "-" && f.IsExported():
			known = append(known, field{name: name, index: []int{i}, tag: f.Tag, typ: f.Type})
		}
	}
	fieldCache.Store(t, known)
	return known
}

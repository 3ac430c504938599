package jobs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/internal/conform"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// Schema is the JSON Schema of a tool's arguments, as an operator wrote it in YAML.
type Schema struct {
	json       json.RawMessage
	properties []string
	resolved   *jsonschema.Resolved
}

// ParseSchema reads a Schema. key is its place in the file, for errors.
func ParseSchema(file, key string, node *yaml.Node) (*Schema, error) {
	var probe any // bounds aliases, and finds keys written twice
	if err := strict.Decode(file, node, &probe); err != nil {
		return nil, err
	}
	w := &schemaWriter{file: file, key: key}
	if err := w.write(node, "schema"); err != nil {
		return nil, err
	}

	s := &Schema{json: w.out.Bytes(), properties: strict.Keys(strict.Lookup(node, "properties"))}
	var parsed jsonschema.Schema
	err := json.Unmarshal(s.json, &parsed)
	if err == nil {
		parsed.Schema = "" // the standard's versions differ in nothing that we need
		s.resolved, err = parsed.Resolve(nil)
	}
	if err != nil {
		return nil, strict.Errorf(file, node, "%s is not a JSON Schema (%v); mend that keyword", key, err)
	}
	if parsed.Type != "object" {
		return nil, strict.Errorf(file, strict.Find(node, "type"), "%s describes a tool's arguments; give it type: object", key)
	}
	return s, nil
}

// JSON returns the schema, in the order written.
func (s *Schema) JSON() json.RawMessage { return s.json }

// Properties lists the schema's properties in the order written.
func (s *Schema) Properties() []string { return s.properties }

// maxProblems bounds what a model is told of one faulty value.
const maxProblems = 10

// Validate holds a value to the schema.
func (s *Schema) Validate(given json.RawMessage) error {
	var value any
	if err := json.Unmarshal(given, &value); err != nil {
		return err
	}
	refusal := s.resolved.Validate(value)
	if refusal == nil {
		return nil
	}

	written, _ := conform.Decode(given) // it parsed above
	problems := conform.Explain(s.resolved.Schema(), written)
	if len(problems) > 0 {
		return errors.New(strings.Join(problems[:min(len(problems), maxProblems)], "; "))
	}
	// A rarer keyword was broken, and the validator's words must do.
	plainer := strings.NewReplacer("validating root: ", "", "validating /properties/", "", "/properties/", ".", "<invalid reflect.Value>", "null")
	return errors.New(plainer.Replace(refusal.Error()))
}

// Mend returns JSON in which each value that has one lossless reading under the
// schema, such as "80" for an integer, has that form. It may still be invalid.
func (s *Schema) Mend(given json.RawMessage) json.RawMessage {
	value, err := conform.Decode(given)
	if err != nil {
		return given
	}
	plain, _ := plainjson.Marshal(value) // it came from JSON
	mended, _ := plainjson.Marshal(conform.Mend(s.resolved.Schema(), value))

	// What fits already keeps its values. Only an integer's spelling may change, as from 80.0 to 80.
	if s.Validate(given) == nil && !sameValues(plain, mended) {
		return plain
	}
	return mended
}

// sameValues reports whether two JSON texts differ at most in how they are spelt.
func sameValues(a, b []byte) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

// keywords maps each JSON Schema keyword to what its value holds. The standard
// ignores unknown ones, which would let a mistyped maxLength enforce nothing.
func keywords() map[string]string {
	kinds := map[string]string{}
	for kind, names := range map[string]string{
		"schema":  "items additionalItems additionalProperties unevaluatedItems unevaluatedProperties contains propertyNames not if then else allOf anyOf oneOf prefixItems contentSchema",
		"schemas": "properties patternProperties dependentSchemas $defs definitions",
		"bool":    "uniqueItems deprecated readOnly writeOnly",
		"type":    "type",
		"data": "$schema $id $ref $anchor $comment title description default examples enum const format pattern required dependentRequired " +
			"minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems minContains maxContains " +
			"minProperties maxProperties contentEncoding contentMediaType",
	} {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = kind
		}
	}
	return kinds
}

// schemaWriter writes YAML as JSON, keeping the order of keys: models fill in
// properties, and tables show them, in the author's order.
type schemaWriter struct {
	out       bytes.Buffer
	file, key string // where the schema stands, for errors
}

// write writes a node. kind is what it holds, as keywords has it.
func (w *schemaWriter) write(node *yaml.Node, kind string) (err error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch node.Kind {
	case yaml.SequenceNode:
		w.out.WriteByte('[')
		for i, member := range node.Content {
			if i > 0 {
				w.out.WriteByte(',')
			}
			err = errors.Join(err, w.write(member, kind))
		}
		w.out.WriteByte(']')
		return err
	case yaml.MappingNode:
		return w.writeObject(node, kind)
	}
	var value any
	types := []string{"string", "number", "integer", "boolean", "array", "object", "null"}
	b, isBool := strict.Bool(node.Value)
	switch {
	case kind == "type" && !slices.Contains(types, node.Value):
		return strict.Errorf(w.file, node, "%s has no type %q; %s", w.key, node.Value, strict.Suggest(node.Value, types))
	case kind == "type":
		value = node.Value
	case (kind == "schema" || kind == "bool") && isBool:
		value = b
	case kind == "schema":
		return strict.Errorf(w.file, node, "%s: %q is not a schema; write {type: string} or the like", w.key, node.Value)
	default:
		err = strict.Decode(w.file, node, &value)
	}
	text, fault := json.Marshal(value)
	w.out.Write(text)
	if fault != nil {
		return strict.Errorf(w.file, node, "%s: JSON has no %s; use a plain number", w.key, node.Value)
	}
	return err
}

func (w *schemaWriter) writeObject(node *yaml.Node, kind string) (err error) {
	known := keywords()
	w.out.WriteByte('{')
	for i, key := range strict.Keys(node) {
		if i > 0 {
			w.out.WriteByte(',')
		}
		value := strict.Lookup(node, key)
		inner := "data"
		switch {
		case kind == "schemas":
			inner = "schema"
		case kind == "schema" && known[key] != "":
			inner = known[key]
		case kind == "schema" && !strings.HasPrefix(key, "x-"):
			names := slices.Sorted(maps.Keys(known))
			err = errors.Join(err, strict.Errorf(w.file, value, "%s has no keyword %q; %s", w.key, key, strict.Suggest(key, names)))
		}
		name, _ := json.Marshal(key)
		fmt.Fprintf(&w.out, "%s:", name)
		err = errors.Join(err, w.write(value, inner))
	}
	w.out.WriteByte('}')
	return err
}

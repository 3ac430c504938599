package jobs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// Result describes what a conversation must hand in, and what is made of it.
type Result struct {
	Schema   yaml.Node    `yaml:"schema" doc:"The JSON Schema of submit_result's arguments."`
	Grounded []string     `yaml:"grounded" doc:"Properties whose values must occur in the item or in a tool result."`
	Traced   []string     `yaml:"traced" doc:"Texts whose figures, links and addresses must have a source, or their drafts are held."`
	Table    string       `yaml:"table" doc:"A .csv, .jsonl or .xlsx file with a row for each item."`
	Send     []ResultSend `yaml:"send" doc:"Drafts made from the accepted result."`
	Suppress Suppress     `yaml:"suppress" doc:"Puts an item's sender on the list of those who are never written to."`

	json     json.RawMessage
	columns  []string
	resolved *jsonschema.Resolved
}

// Wanted reports whether the job asks for a result.
func (r *Result) Wanted() bool { return r.resolved != nil }

// Parameters is the schema as JSON, in the order written.
func (r *Result) Parameters() json.RawMessage { return r.json }

// Columns lists the schema's properties in the order written.
func (r *Result) Columns() []string { return r.columns }

func (r *Result) compile(j *Job) error {
	at := func(path ...string) []string { return append([]string{"result"}, path...) }
	if len(r.Schema.Content) == 0 {
		if r.Table != "" || len(r.Grounded) > 0 || len(r.Traced) > 0 || len(r.Send) > 0 || r.Suppress.When != "" || r.Schema.Value != "" {
			return j.Errorf(at("schema"), "result needs a schema; add schema: {type: object, properties: {...}}")
		}
		return nil
	}
	var probe any // bounds aliases, and finds keys written twice
	if err := strict.Decode(j.File, &r.Schema, &probe); err != nil {
		return err
	}
	var out bytes.Buffer
	if err := writeSchema(&out, j.File, &r.Schema, "schema"); err != nil {
		return err
	}
	var schema jsonschema.Schema
	err := json.Unmarshal(out.Bytes(), &schema)
	schema.Schema = "" // the standard's editions differ in nothing that a result needs
	if err == nil {
		r.resolved, err = schema.Resolve(nil)
	}
	if err != nil {
		return j.Errorf(at("schema"), "result.schema is not a JSON Schema (%v); mend that keyword", err)
	}
	if schema.Type != "object" {
		return j.Errorf(at("schema", "type"), "result.schema describes a tool's arguments; give it type: object")
	}

	r.json = out.Bytes()
	r.columns = strict.Keys(strict.Lookup(&r.Schema, "properties"))
	r.Schema = yaml.Node{}
	if err := errors.Join(r.checkNames(j, "grounded", r.Grounded), r.checkNames(j, "traced", r.Traced)); err != nil {
		return err
	}
	if ext := strings.ToLower(filepath.Ext(r.Table)); r.Table != "" && ext != ".csv" && ext != ".jsonl" && ext != ".xlsx" {
		return j.Errorf(at("table"), "result.table %q is of no known kind; end it in .csv, .jsonl or .xlsx", r.Table)
	}
	r.Send = slices.Clone(r.Send) // it may be the defaults'
	for i := range r.Send {
		if err := r.Send[i].compile(r.columns); err != nil {
			return j.Errorf(at("send"), "result.send, entry %d: %w", i+1, err)
		}
		if r.Send[i].Remind.After > 0 && !j.Batch() {
			return j.Errorf(at("send"), "result.send, entry %d: remind needs items, since a reply comes as one; add input, or remove remind", i+1)
		}
	}
	if r.Suppress.When != "" && !j.Batch() {
		return j.Errorf(at("suppress"), "result.suppress names an item's sender, and this job has no items; add input, or remove suppress")
	}
	if err := r.Suppress.compile(r.columns); err != nil {
		return j.Errorf(at("suppress"), "result.suppress: %w", err)
	}
	return nil
}

// checkNames refuses a name in one of the result's lists that is not in its schema.
func (r *Result) checkNames(j *Job, key string, names []string) error {
	for _, name := range names {
		first, _, _ := strings.Cut(name, ".")
		if !slices.Contains(r.columns, first) {
			return j.Errorf([]string{"result", key}, "result.%s %q is not a property of the schema; %s", key, name, strict.Suggest(first, r.columns))
		}
	}
	return nil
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

// writeSchema writes YAML as JSON, keeping the order of keys: models fill in
// properties, and tables show them, in the author's order.
func writeSchema(out *bytes.Buffer, file string, node *yaml.Node, kind string) (err error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch node.Kind {
	case yaml.SequenceNode:
		out.WriteByte('[')
		for i, member := range node.Content {
			if i > 0 {
				out.WriteByte(',')
			}
			err = errors.Join(err, writeSchema(out, file, member, kind))
		}
		out.WriteByte(']')
		return err
	case yaml.MappingNode:
		return writeSchemaObject(out, file, node, kind)
	}
	var value any
	types := []string{"string", "number", "integer", "boolean", "array", "object", "null"}
	b, isBool := strict.Bool(node.Value)
	switch {
	case kind == "type" && !slices.Contains(types, node.Value):
		return strict.Errorf(file, node, "result.schema has no type %q; %s", node.Value, strict.Suggest(node.Value, types))
	case kind == "type":
		value = node.Value
	case (kind == "schema" || kind == "bool") && isBool:
		value = b
	case kind == "schema":
		return strict.Errorf(file, node, "result.schema: %q is not a schema; write {type: string} or the like", node.Value)
	default:
		err = strict.Decode(file, node, &value)
	}
	text, fault := json.Marshal(value)
	out.Write(text)
	if fault != nil {
		return strict.Errorf(file, node, "result.schema: JSON has no %s; use a plain number", node.Value)
	}
	return err
}

func writeSchemaObject(out *bytes.Buffer, file string, node *yaml.Node, kind string) (err error) {
	known := keywords()
	out.WriteByte('{')
	for i, key := range strict.Keys(node) {
		if i > 0 {
			out.WriteByte(',')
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
			err = errors.Join(err, strict.Errorf(file, value, "result.schema has no keyword %q; %s", key, strict.Suggest(key, names)))
		}
		name, _ := json.Marshal(key)
		fmt.Fprintf(out, "%s:", name)
		err = errors.Join(err, writeSchema(out, file, value, inner))
	}
	out.WriteByte('}')
	return err
}

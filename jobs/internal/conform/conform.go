// Package conform holds a model's result to its JSON Schema. It mends the values
// that have one lossless reading, and says in plain words what is wrong with the rest.
//
// Values are as encoding/json decodes them with UseNumber.
package conform

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// maxDepth ends the walk through a schema that refers to itself.
const maxDepth = 32

// Decode reads one JSON value, and keeps each number as it was written.
func Decode(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()

	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); err != io.EOF {
		return nil, errors.New("more text follows the JSON value")
	}
	return value, nil
}

// alternatives lists the plain schemas of which a value must fit one. It follows
// references and opens anyOf and oneOf.
func alternatives(root, schema *jsonschema.Schema, depth int) []*jsonschema.Schema {
	if schema == nil || depth > maxDepth {
		return nil
	}
	if schema.Ref != "" {
		return alternatives(root, definition(root, schema.Ref), depth+1)
	}

	members := slices.Concat(schema.AnyOf, schema.OneOf)
	if len(members) == 0 || len(typesOf(schema)) > 0 {
		return []*jsonschema.Schema{schema}
	}
	var all []*jsonschema.Schema
	for _, member := range members {
		all = append(all, alternatives(root, member, depth+1)...)
	}
	return all
}

func definition(root *jsonschema.Schema, ref string) *jsonschema.Schema {
	if name, ok := strings.CutPrefix(ref, "#/$defs/"); ok {
		return root.Defs[name]
	}
	if name, ok := strings.CutPrefix(ref, "#/definitions/"); ok {
		return root.Definitions[name]
	}
	if ref == "#" {
		return root
	}
	return nil
}

func typesOf(schema *jsonschema.Schema) []string {
	if schema.Type != "" {
		return []string{schema.Type}
	}
	return schema.Types
}

// accepting returns the alternatives that allow the value's type.
func accepting(all []*jsonschema.Schema, value any) []*jsonschema.Schema {
	kind := typeOf(value)
	return slices.DeleteFunc(slices.Clone(all), func(schema *jsonschema.Schema) bool {
		types := typesOf(schema)
		allowed := len(types) == 0 || slices.Contains(types, kind) || kind == "integer" && slices.Contains(types, "number")
		return !allowed
	})
}

func typeOf(value any) string {
	switch value := value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	case json.Number:
		if _, whole := wholeNumber(value); whole {
			return "integer"
		}
		return "number"
	}
	return "null"
}

// wholeNumber spells a number such as 80.0 or 8e1 as plain digits.
func wholeNumber(number json.Number) (json.Number, bool) {
	// A huge exponent would take long to expand, and no result needs one.
	approximate, err := number.Float64()
	if err != nil || len(number) > 100 || approximate == 0 && strings.ContainsAny(string(number), "eE") {
		return number, false
	}
	exact, ok := new(big.Rat).SetString(string(number))
	if !ok || !exact.IsInt() {
		return number, false
	}
	return json.Number(exact.Num().String()), true
}

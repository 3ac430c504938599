package conform

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

// Mend returns the value with each part that has one lossless reading under the
// schema put into that form. All other parts stay as they are.
func Mend(schema *jsonschema.Schema, value any) any {
	return mend(schema, schema, unwrap(schema, value))
}

// unwrap takes a result out of a wrapper such as {"result": {...}}.
func unwrap(schema *jsonschema.Schema, value any) any {
	object, _ := value.(map[string]any)
	var inner []map[string]any
	for name, member := range object {
		if member == "submit_result" {
			continue // the name in a call that was written out, even if the schema has a "name" too
		}
		candidate, isObject := member.(map[string]any)
		if !isObject || schema.Properties[name] != nil {
			return value // unwrapping would lose this member
		}
		inner = append(inner, candidate)
	}
	if len(inner) != 1 || len(schema.Required) == 0 {
		return value
	}
	return inner[0]
}

func mend(root, schema *jsonschema.Schema, value any) any {
	all := alternatives(root, schema, 0)
	if len(accepting(all, value)) == 0 {
		value = convert(all, value)
	}
	fitting := accepting(all, value)
	if len(fitting) != 1 {
		return value
	}
	schema = fitting[0]

	switch value := value.(type) {
	case map[string]any:
		return mendObject(root, schema, value)
	case []any:
		mended := make([]any, len(value))
		for i, member := range value {
			mended[i] = mend(root, schema.Items, member)
		}
		return mended
	case string:
		return spellAs(schema.Enum, value)
	case json.Number:
		if schema.Type == "integer" {
			value, _ = wholeNumber(value)
		}
		return value
	}
	return value
}

func mendObject(root, schema *jsonschema.Schema, object map[string]any) map[string]any {
	var properties []any
	for name := range schema.Properties {
		properties = append(properties, name)
	}

	mended := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		value := object[name]
		proper := spellAs(properties, name)
		_, given := object[proper]
		_, taken := mended[proper]
		if !given && !taken {
			name = proper
		}

		property := schema.Properties[name]
		refusesNull := property != nil && len(accepting(alternatives(root, property, 0), nil)) == 0
		if value == nil && refusesNull && !slices.Contains(schema.Required, name) {
			continue // null for an optional property means that there is none
		}
		mended[name] = mend(root, property, value)
	}
	return mended
}

// spellAs returns the one allowed word that differs from text only in case or outer spaces.
func spellAs(allowed []any, text string) string {
	var found []string
	for _, member := range allowed {
		if word, ok := member.(string); ok && strings.EqualFold(word, strings.TrimSpace(text)) {
			found = append(found, word)
		}
	}
	if len(found) != 1 {
		return text
	}
	return found[0]
}

// convert gives a value of the wrong type an allowed one, if it reads as exactly one.
func convert(all []*jsonschema.Schema, value any) any {
	readings := map[string]any{}
	for _, schema := range all {
		for _, wanted := range typesOf(schema) {
			if reading, ok := readAs(wanted, value); ok {
				readings[typeOf(reading)] = reading
			}
		}
	}
	if len(readings) != 1 {
		return value
	}
	return slices.Collect(maps.Values(readings))[0]
}

func readAs(wanted string, value any) (any, bool) {
	switch value := value.(type) {
	case nil:
		// Models write null for "there is none".
		empty, ok := map[string]any{"string": "", "array": []any{}}[wanted]
		return empty, ok
	case string:
		return readText(wanted, value)
	case json.Number:
		// A fraction or an exponent could be spelt in several ways.
		if wanted == "string" && !strings.ContainsAny(string(value), ".eE") {
			return string(value), true
		}
	case []any:
		if len(value) == 1 && typeOf(value[0]) == wanted {
			return value[0], true
		}
		return nil, false
	}
	return []any{value}, wanted == "array"
}

// thousandsOrFraction matches 1.200, which is 1200 in German and 1.2 in English.
var thousandsOrFraction = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^-?[1-9]\d{0,2}\.\d{3}$`) })

func readText(wanted, text string) (any, bool) {
	trimmed := strings.TrimSpace(text)
	if wanted == "boolean" {
		truth, err := strconv.ParseBool(strings.ToLower(trimmed))
		return truth, err == nil && len(trimmed) > 1 // not 1, 0, t or f
	}

	inner, err := Decode([]byte(trimmed))
	if err == nil && inner != nil && !thousandsOrFraction().MatchString(trimmed) {
		kind := typeOf(inner)
		if kind == wanted || kind == "integer" && wanted == "number" {
			return inner, true
		}
	}
	// With a separator in it, a text may be one entry or several.
	single := trimmed != "" && !strings.ContainsAny(trimmed, ",;\n[")
	return []any{text}, wanted == "array" && single
}

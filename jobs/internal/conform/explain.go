package conform

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// Explain lists what is wrong with a value, so that a model can mend all of it at
// once. It knows the common keywords. The validator, not this list, decides whether
// a value fits.
func Explain(schema *jsonschema.Schema, value any) []string {
	e := explainer{root: schema}
	e.value("", schema, value)
	return e.problems
}

type explainer struct {
	root     *jsonschema.Schema
	problems []string
}

func (e *explainer) add(path, format string, args ...any) {
	if path == "" {
		path = "the result"
	}
	e.problems = append(e.problems, path+" "+fmt.Sprintf(format, args...))
}

func (e *explainer) value(path string, schema *jsonschema.Schema, value any) {
	all := alternatives(e.root, schema, 0)
	fitting := accepting(all, value)
	if len(all) > 0 && len(fitting) == 0 {
		e.add(path, "is %s, but must be %s", describe(value), wantedTypes(all))
	}
	if len(fitting) != 1 {
		return
	}
	schema = fitting[0]

	if len(schema.Enum) > 0 && !slices.ContainsFunc(schema.Enum, func(allowed any) bool { return show(allowed) == show(value) }) {
		e.add(path, "is %s, but must be one of %s", describe(value), show(schema.Enum))
	}
	if schema.Const != nil && show(*schema.Const) != show(value) {
		e.add(path, "is %s, but must be %s", describe(value), show(*schema.Const))
	}
	switch value := value.(type) {
	case map[string]any:
		e.object(path, schema, value)
	case []any:
		e.size(path, len(value), "entry", "Items", schema.MinItems, schema.MaxItems)
		for i, member := range value {
			e.value(fmt.Sprintf("%s[%d]", path, i), schema.Items, member)
		}
	case string:
		e.text(path, schema, value)
	case json.Number:
		e.number(path, schema, value)
	}
}

func (e *explainer) object(path string, schema *jsonschema.Schema, object map[string]any) {
	at := func(name string) string { return strings.TrimPrefix(path+"."+name, ".") }
	for _, name := range schema.Required {
		if _, given := object[name]; !given {
			e.add(at(name), "is missing, but is required")
		}
	}

	// The library reads `additionalProperties: false` as {not: {}}.
	closed := schema.AdditionalProperties != nil && schema.AdditionalProperties.Not != nil && len(schema.PatternProperties) == 0
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if property := schema.Properties[name]; property != nil {
			e.value(at(name), property, object[name])
		} else if closed {
			e.add(at(name), "is not a property of the schema, so leave it out")
		}
	}
}

func (e *explainer) text(path string, schema *jsonschema.Schema, text string) {
	e.size(path, utf8.RuneCountInString(text), "character", "Length", schema.MinLength, schema.MaxLength)
	if schema.Pattern == "" {
		return
	}
	if matched, err := regexp.MatchString(schema.Pattern, text); err == nil && !matched {
		e.add(path, "is %s, but must match the pattern %s", describe(text), schema.Pattern)
	}
}

func (e *explainer) size(path string, size int, unit, keyword string, least, most *int) {
	has := english.Plural(size, unit, "")
	if least != nil && size < *least {
		e.add(path, "has %s, but needs at least %d (min%s)", has, *least, keyword)
	}
	if most != nil && size > *most {
		e.add(path, "has %s, but may have at most %d (max%s)", has, *most, keyword)
	}
}

func (e *explainer) number(path string, schema *jsonschema.Schema, number json.Number) {
	n, _ := number.Float64() // too large reads as infinite, which the bounds refuse
	for _, bound := range []struct {
		limit *float64
		words string
		holds func(limit float64) bool
	}{
		{schema.Minimum, "at least", func(limit float64) bool { return n >= limit }},
		{schema.Maximum, "at most", func(limit float64) bool { return n <= limit }},
		{schema.ExclusiveMinimum, "more than", func(limit float64) bool { return n > limit }},
		{schema.ExclusiveMaximum, "less than", func(limit float64) bool { return n < limit }},
	} {
		if bound.limit != nil && !bound.holds(*bound.limit) {
			e.add(path, "is %s, but must be %s %s", number, bound.words, strconv.FormatFloat(*bound.limit, 'f', -1, 64))
		}
	}
}

var typeWords = map[string]string{
	"string":  "a string",
	"integer": "an integer",
	"number":  "a number",
	"boolean": "true or false",
	"array":   "a list",
	"object":  "an object",
	"null":    "null",
}

func wantedTypes(all []*jsonschema.Schema) string {
	var words []string
	for _, schema := range all {
		for _, kind := range typesOf(schema) {
			words = append(words, typeWords[kind])
		}
	}
	return english.WordSeries(slices.Compact(words), "or")
}

func describe(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("the text %.80q", value)
	case json.Number:
		return fmt.Sprintf("the number %.80s", value)
	case bool:
		return strconv.FormatBool(value)
	}
	return typeWords[typeOf(value)]
}

func show(value any) string {
	text, _ := plainjson.Marshal(value) // it came from JSON
	return string(text)
}

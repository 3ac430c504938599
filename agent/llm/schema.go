package llm

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Schemas are edited as text, because a model writes properties in the order
// in which it is given them. Every edit only loosens a schema: whoever runs the
// tool or takes the result checks it against the original.

const (
	// llama.cpp refuses a grammar in which a repetition makes 2,000 rules. A
	// character is one rule, and a list's entry several.
	maxGrammarLength = 1999
	maxGrammarItems  = 200

	maxSchemaDepth = 64
)

// toolSchema returns a tool's parameters as servers take them. A schema that
// needs no mending is sent as it is.
func (x *exchange) toolSchema(t Tool) json.RawMessage {
	if len(t.Parameters) == 0 || string(t.Parameters) == "null" {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	if !gjson.ValidBytes(t.Parameters) {
		return t.Parameters // writing the request reports it
	}

	schema := editSchemas(plainObject(string(t.Parameters)), 0, withItems)
	if x.quirks.has(noToolBounds) {
		schema = editSchemas(schema, 0, withinGrammar)
	}
	return json.RawMessage(schema)
}

// replySchema returns Request.Schema as this API takes it.
func (x *exchange) replySchema() json.RawMessage {
	schema := string(x.req.Schema)
	if !gjson.Valid(schema) {
		return x.req.Schema
	}
	if gjson.Get(schema, "type").Str == "object" {
		schema = plainObject(schema)
	}

	schema = editSchemas(schema, 0, withItems)
	schema = editSchemas(schema, 0, withinGrammar)
	if x.mode() == modeAnthropic {
		schema = editSchemas(schema, 0, forAnthropic)
	}
	return json.RawMessage(schema)
}

// editSchemas applies edit to a schema and to every schema inside it.
func editSchemas(schema string, depth int, edit func(string) string) string {
	parsed := gjson.Parse(schema)
	if !parsed.IsObject() || depth > maxSchemaDepth {
		return schema
	}

	editAt := func(path string, inner gjson.Result) {
		edited := editSchemas(inner.Raw, depth+1, edit)
		if edited != inner.Raw {
			schema = setRaw(schema, path, edited)
		}
	}
	for keyword, value := range parsed.ForEach {
		path := escapeKey(keyword.Str)
		switch keyword.Str {
		case "properties", "patternProperties", "$defs", "definitions":
			for name, inner := range value.ForEach {
				editAt(path+"."+escapeKey(name.Str), inner)
			}
		case "anyOf", "oneOf", "allOf", "prefixItems":
			for i, inner := range value.ForEach {
				editAt(path+"."+i.String(), inner)
			}
		case "items", "additionalProperties":
			editAt(path, value)
		}
	}
	return edit(schema)
}

// withItems gives an array the items that OpenAI insists on.
func withItems(schema string) string {
	isArray := slices.ContainsFunc(gjson.Get(schema, "type").Array(), func(t gjson.Result) bool { return t.Str == "array" })
	if isArray && !gjson.Get(schema, "items").Exists() {
		return setRaw(schema, "items", "{}")
	}
	return schema
}

// withinGrammar drops what llama.cpp cannot turn into a grammar. Small bounds
// stay, since they help a weak model to stop.
func withinGrammar(schema string) string {
	for _, keyword := range []string{"minLength", "maxLength"} {
		if gjson.Get(schema, keyword).Num > maxGrammarLength {
			schema = without(schema, keyword)
		}
	}
	for _, keyword := range []string{"minItems", "maxItems"} {
		if gjson.Get(schema, keyword).Num > maxGrammarItems {
			schema = without(schema, keyword)
		}
	}
	return without(schema, "pattern")
}

// forAnthropic keeps to what its structured outputs take: no bounds, and
// objects that are closed. Closing one only rules out properties that nobody asked for.
func forAnthropic(schema string) string {
	schema = without(schema, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minLength", "maxLength", "maxItems", "uniqueItems", "minProperties", "maxProperties")
	if gjson.Get(schema, "minItems").Num > 1 {
		schema = without(schema, "minItems")
	}
	if gjson.Get(schema, "properties").Exists() {
		schema = setRaw(schema, "additionalProperties", "false")
	}
	return schema
}

// plainObject makes the top of a schema an object with properties and no
// alternatives, as OpenAI and Anthropic demand. It has the properties of them all.
func plainObject(schema string) string {
	root := gjson.Parse(schema)
	if !root.IsObject() {
		return schema
	}

	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		for _, branch := range root.Get(keyword).Array() {
			if ref, local := strings.CutPrefix(branch.Get("$ref").Str, "#/"); local {
				branch = root.Get(strings.ReplaceAll(ref, "/", "."))
			}
			schema = withProperties(schema, root, branch)
		}
	}
	schema = without(schema, "anyOf", "oneOf", "allOf", "enum", "not")

	if root.Get("type").Str != "object" {
		schema = setRaw(schema, "type", `"object"`)
	}
	if !gjson.Get(schema, "properties").Exists() && !root.Get("$ref").Exists() {
		schema = setRaw(schema, "properties", "{}")
	}
	return schema
}

// withProperties adds those of a branch's properties that root does not
// describe itself. One that branches describe differently may take either form.
func withProperties(schema string, root, branch gjson.Result) string {
	for name, property := range branch.Get("properties").ForEach {
		path := "properties." + gjson.Escape(name.Str)
		if root.Get(path).Exists() {
			continue
		}

		merged := property.Raw
		earlier := gjson.Get(schema, path)
		if earlier.Exists() && earlier.Raw != property.Raw {
			merged = `{"anyOf":[` + earlier.Raw + "," + property.Raw + "]}"
		}
		schema = setRaw(schema, "properties."+escapeKey(name.Str), merged)
	}
	return schema
}

// setRaw leaves an object as it is if the path cannot be set.
func setRaw(object, path, raw string) string {
	edited, err := sjson.SetRaw(object, path, raw)
	if err != nil {
		return object
	}
	return edited
}

func without(object string, keys ...string) string {
	for _, key := range keys {
		if !gjson.Get(object, key).Exists() {
			continue // sjson would copy the object all the same
		}
		if edited, err := sjson.Delete(object, key); err == nil {
			object = edited
		}
	}
	return object
}

package config

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/verifier"
)

const root = "../../../../"

var update = flag.Bool("update", false, "write the schemas in docs/schemas from the decoders' struct tags")

type object = map[string]any

// schemaOf describes what package strict takes for a type.
func schemaOf(t reflect.Type, tag reflect.StructTag) object {
	either := func(forms ...object) object { return object{"anyOf": forms} }
	ref := func(name string) object { return object{"$ref": "#/$defs/" + name} }
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Duration]():
		return ref("duration")
	case t == reflect.TypeFor[yaml.Node]() || kind == reflect.Interface:
		return object{}
	case kind == reflect.Pointer:
		return schemaOf(t.Elem(), tag)
	case kind == reflect.Struct:
		return structSchema(t)
	case kind == reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": schemaOf(t.Elem(), "")}
	case t == reflect.TypeFor[[]string]() && tag.Get("enum") == "":
		return ref("texts")
	case kind == reflect.Slice:
		return either(object{"type": "array", "items": schemaOf(t.Elem(), tag)}, schemaOf(t.Elem(), tag))
	case kind == reflect.Bool:
		return ref("switch")
	case tag.Get("enum") != "":
		var values []any
		for word := range strings.SplitSeq(tag.Get("enum"), ",") {
			if n, err := strconv.Atoi(word); err == nil {
				values = append(values, n)
			} else if word == "off" {
				values = append(values, false) // as YAML 1.1 reads it
			}
			values = append(values, word)
		}
		return object{"enum": values}
	case kind == reflect.String:
		return ref("text")
	}
	number := object{"type": "integer"}
	if t.Kind() == reflect.Float64 {
		number["type"] = "number"
	}
	for keyword, name := range map[string]string{"minimum": "min", "maximum": "max"} {
		if tag.Get(name) != "" {
			number[keyword] = json.Number(tag.Get(name))
		}
	}
	if tag.Get("expand") != "" {
		return either(number, object{"type": "string", "pattern": `\$\{`})
	}
	return number
}

func structSchema(t reflect.Type) object {
	properties, types := object{}, []string{"object", "null"}
	for f := range t.Fields() {
		if key := f.Tag.Get("yaml"); key != "" && key != "-" {
			s := schemaOf(f.Type, f.Tag)
			if f.Type == reflect.TypeFor[yaml.Node]() {
				s = sectionSchema(key)
			}
			if s["description"], properties[key] = f.Tag.Get("doc"), s; f.Tag.Get("short") != "" {
				types = append(types, "string")
			}
		}
	}
	return object{"type": types, "properties": properties, "additionalProperties": false}
}

// sectionSchema is for the sections that their owners decode.
func sectionSchema(key string) object {
	switch key {
	case "defaults":
		return schemaOf(reflect.TypeFor[jobs.Job](), "")
	case "verifier":
		return schemaOf(reflect.TypeFor[verifier.Settings](), "")
	case "plugins":
		return schemaOf(reflect.TypeFor[hooks.PluginsSection](), "")
	case "http_tools":
		return schemaOf(reflect.TypeFor[map[string]channel.Tool](), "")
	case "channels":
		return schemaOf(reflect.TypeFor[map[string]channel.Config](), "")
	case "hooks":
		s := schemaOf(reflect.TypeFor[map[string][]hooks.ShellEntry](), "")
		s["properties"] = object{"outbound": schemaOf(reflect.TypeFor[[]hooks.OutboundEntry](), "")}
		s["propertyNames"] = object{"enum": append(hooks.Events(), "outbound")}
		return s
	}
	return object{"type": []string{"object", "null"}}
}

// published holds a schema's file to the type that the decoder fills.
func published[T any](t *testing.T, name, title string) *jsonschema.Resolved {
	s := schemaOf(reflect.TypeFor[T](), "")
	s["$schema"], s["title"], s["$defs"] = "https://json-schema.org/draft/2020-12/schema", title, object{
		"text":     object{"type": []string{"string", "number", "boolean", "null"}},
		"texts":    object{"type": []string{"array", "string", "number", "null"}, "items": object{"$ref": "#/$defs/text"}},
		"switch":   object{"enum": []any{true, false, "yes", "no", "on", "off"}},
		"duration": object{"type": []string{"string", "number"}, "minimum": 0, "pattern": `^([0-9.]+ ?(ms|s|m|h|d)? ?)+$`},
	}
	var want bytes.Buffer
	enc := json.NewEncoder(&want)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(s); err != nil {
		t.Fatal(err)
	}
	text := regexp.MustCompile(`\[\n[^\[\]{}]*\]`).ReplaceAllFunc(want.Bytes(), func(list []byte) []byte { return bytes.Join(bytes.Fields(list), []byte(" ")) })
	path := root + "docs/schemas/" + name
	if *update {
		if err := os.WriteFile(path, text, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); !bytes.Equal(got, text) {
		t.Fatalf("docs/schemas/%s is out of date; run go test ./cmd/nightjar/internal/config -update", name)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

func conforms(schema *jsonschema.Resolved, text string) error {
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	return schema.Validate(value)
}

func checkSchema(t *testing.T, schema *jsonschema.Resolved, glob string, good, bad []string) {
	files, _ := filepath.Glob(root + glob)
	if len(files) == 0 {
		t.Fatal("no files match", glob)
	}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		good = append(good, string(text))
	}
	for _, text := range good {
		if err := conforms(schema, text); err != nil {
			t.Errorf("%v in:\n%s", err, text)
		}
	}
	for _, text := range bad {
		if conforms(schema, text) == nil {
			t.Errorf("the schema takes %q", text)
		}
	}
}

// checkPage wants each key in a manual's page. One in elsewhere stands for all below it.
func checkPage(t *testing.T, page string, schema *jsonschema.Schema, prefix, elsewhere string) {
	text, _ := os.ReadFile(root + "docs/" + page)
	for key, below := range schema.Properties {
		if len(below.Properties) > 0 && !strings.Contains(elsewhere, key) {
			checkPage(t, page, below, prefix+key+".", elsewhere)
		} else if !bytes.Contains(text, fmt.Appendf(nil, "`%s%s`", prefix, key)) {
			t.Errorf("docs/%s lacks `%s%s`", page, prefix, key)
		}
	}
}

func TestJobSchema(t *testing.T) {
	schema := published[jobs.Job](t, "job.json", "A Nightjar job")
	checkSchema(t, schema, "examples/*/jobs/*.yaml",
		[]string{"{enabled: no, tools: terminal, limits: {timeout: 90}, sandbox: {mode: off}, verifier: {sync_backlog: 2}}"},
		[]string{"promt: x", "cron_mode: escalate", "limits: {timeout: soon}", "input: {max: 0}", "verifier: {enabeld: true}", "result: {send: [{chanel: x}]}"})
	checkPage(t, "jobs.md", schema.Schema(), "", "verifier imap http")
}

func TestSettingsSchema(t *testing.T) {
	schema := published[File](t, "config.json", "Nightjar's config.yaml")
	checkSchema(t, schema, "examples/*/config.yaml",
		[]string{"hooks: {pre_tool_call: [guard.sh, {command: x, timeout: 5}], outbound: [{url: x, events: on_run_end}]}\ndefaults: {on_failure: [ops]}"},
		[]string{"modek: {}", "hooks: {pre_tool: x}", "channels: {a: {type: pigeon}}", "defaults: {overlap: never}", "plugins: {enable: [x]}"})
	checkPage(t, "settings.md", schema.Schema(), "", "defaults hooks plugins verifier")
}

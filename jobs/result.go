package jobs

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/internal/fill"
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

	schema Schema // Schema, once it is read
}

// Wanted reports whether the job asks for a result.
func (r *Result) Wanted() bool { return r.schema.resolved != nil }

// Parameters is the schema as JSON, in the order written.
func (r *Result) Parameters() json.RawMessage { return r.schema.json }

// Columns lists the schema's properties in the order written.
func (r *Result) Columns() []string { return r.schema.properties }

func (r *Result) compile(j *Job) error {
	at := func(path ...string) []string { return append([]string{"result"}, path...) }
	if len(r.Schema.Content) == 0 {
		if r.Table != "" || len(r.Grounded) > 0 || len(r.Traced) > 0 || len(r.Send) > 0 || r.Suppress.When != "" || r.Schema.Value != "" {
			return j.Errorf(at("schema"), "result needs a schema; add schema: {type: object, properties: {...}}")
		}
		return nil
	}

	schema, err := ParseSchema(r.schemaFile(j), "result.schema", &r.Schema)
	if err != nil {
		return err
	}
	r.schema = *schema
	r.Schema = yaml.Node{}
	if err := errors.Join(r.checkNames(j, "grounded", r.Grounded), r.checkNames(j, "traced", r.Traced)); err != nil {
		return err
	}
	if ext := strings.ToLower(filepath.Ext(r.Table)); r.Table != "" && ext != ".csv" && ext != ".jsonl" && ext != ".xlsx" {
		return j.Errorf(at("table"), "result.table %q is of no known kind; end it in .csv, .jsonl or .xlsx", r.Table)
	}
	r.Send = slices.Clone(r.Send) // it may be the defaults'
	for i := range r.Send {
		if err := r.Send[i].compile(r.schema.properties); err != nil {
			return j.Errorf(at("send"), "result.send, entry %d: %w", i+1, err)
		}
		if r.Send[i].Remind.After > 0 && !j.Batch() {
			return j.Errorf(at("send"), "result.send, entry %d: remind needs items, since a reply comes as one; add input, or remove remind", i+1)
		}
	}
	if r.Suppress.When != "" && !j.Batch() {
		return j.Errorf(at("suppress"), "result.suppress names an item's sender, and this job has no items; add input, or remove suppress")
	}
	if err := r.Suppress.compile(r.schema.properties); err != nil {
		return j.Errorf(at("suppress"), "result.suppress: %w", err)
	}
	return nil
}

// schemaFile is the file in which the schema is written, which may be that of the defaults.
func (r *Result) schemaFile(j *Job) string {
	inDefaults := strict.Lookup(j.defaults.node, "result", "schema")
	if inDefaults != nil && slices.Equal(inDefaults.Content, r.Schema.Content) {
		return j.defaults.file
	}
	return j.File
}

// checkNames refuses a name in one of the result's lists that is not in its schema.
func (r *Result) checkNames(j *Job, key string, names []string) error {
	for _, name := range names {
		first, _, _ := strings.Cut(name, ".")
		if !slices.Contains(r.schema.properties, first) {
			return j.Errorf([]string{"result", key}, "result.%s %q is not a property of the schema; %s", key, name, strict.Suggest(first, r.schema.properties))
		}
	}
	return nil
}

// impossibleValues warns of each condition that asks for a value which the schema's enum
// rules out. With a slip such as `tier != clod`, every lead would get the draft.
func (r *Result) impossibleValues(j *Job) (warnings []error) {
	check := func(key, when string) {
		for _, test := range fill.Equalities(when) {
			values := r.enumOf(strings.TrimPrefix(test.Field, "result."))
			possible := slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, test.Value) })
			if len(values) > 0 && test.Value != "" && !possible {
				warnings = append(warnings, j.Errorf([]string{"result", key}, "result.%s: when %q: the schema never lets %s be %q; %s",
					key, when, test.Field, test.Value, strict.Suggest(test.Value, values)))
			}
		}
	}

	for _, send := range r.Send {
		check("send", send.When)
	}
	check("suppress", r.Suppress.When)
	return warnings
}

// enumOf lists the values that a property may have, if they are all texts.
func (r *Result) enumOf(property string) (values []string) {
	if !slices.Contains(r.schema.properties, property) {
		return nil
	}
	for _, value := range r.schema.resolved.Schema().Properties[property].Enum {
		text, isText := value.(string)
		if !isText {
			return nil
		}
		values = append(values, text)
	}
	return values
}

package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs/internal/conform"
	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

// maxProblems bounds what a model is told of one faulty result.
const maxProblems = 10

// Validate holds a submitted result to the schema.
func (r *Result) Validate(result json.RawMessage) error {
	var value any
	if err := json.Unmarshal(result, &value); err != nil {
		return err
	}
	refusal := r.resolved.Validate(value)
	if refusal == nil {
		return nil
	}

	written, _ := conform.Decode(result) // it parsed above
	problems := conform.Explain(r.resolved.Schema(), written)
	if len(problems) > 0 {
		return errors.New(strings.Join(problems[:min(len(problems), maxProblems)], "; "))
	}
	// A rarer keyword was broken, and the validator's words must do.
	plainer := strings.NewReplacer("validating root: ", "", "validating /properties/", "", "/properties/", ".", "<invalid reflect.Value>", "null")
	return errors.New(plainer.Replace(refusal.Error()))
}

// Mend returns a result in which each value that has one lossless reading under the
// schema, such as "80" for an integer, has that form. It may still be invalid.
func (r *Result) Mend(result json.RawMessage) json.RawMessage {
	value, err := conform.Decode(result)
	if err != nil {
		return result
	}
	if r.Validate(result) != nil {
		value = conform.Mend(r.resolved.Schema(), value)
	}
	mended, _ := plainjson.Marshal(value) // it came from JSON
	return mended
}

// Recognizes reports whether a JSON object from a model's text is a result: once
// mended, it fits the schema and has at least one of its properties.
func (r *Result) Recognizes(object json.RawMessage) bool {
	mended := r.Mend(object)
	var members map[string]json.RawMessage
	if r.Validate(mended) != nil || json.Unmarshal(mended, &members) != nil {
		return false
	}
	given := func(name string) bool { return members[name] != nil }
	return len(r.columns) == 0 && len(members) > 0 || slices.ContainsFunc(r.columns, given)
}

// Ratings lists a result's numbers that the schema bounds on both sides, such as a
// score from 0 to 100.
func (r *Result) Ratings(values map[string]any) []string {
	var ratings []string
	for _, name := range r.columns {
		property := r.resolved.Schema().Properties[name]
		number, isNumber := values[name].(json.Number)
		if isNumber && property.Minimum != nil && property.Maximum != nil {
			ratings = append(ratings, number.String())
		}
	}
	return ratings
}

// FixedTexts lists the templates of result.send as the operator wrote them.
func (r *Result) FixedTexts() []string {
	var texts []string
	for _, send := range r.Send {
		texts = append(texts, send.To, send.Subject, send.Message, fmt.Sprint(send.Data))
	}
	return texts
}

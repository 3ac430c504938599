package jobs

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Validate holds a submitted result to the schema.
func (r *Result) Validate(result json.RawMessage) error { return r.schema.Validate(result) }

// Mend is Schema.Mend for a submitted result.
func (r *Result) Mend(result json.RawMessage) json.RawMessage { return r.schema.Mend(result) }

// Recognizes reports whether a JSON object from a model's text is a result: once
// mended, it fits the schema and has at least one of its properties.
func (r *Result) Recognizes(object json.RawMessage) bool {
	mended := r.Mend(object)
	var members map[string]json.RawMessage
	if r.Validate(mended) != nil || json.Unmarshal(mended, &members) != nil {
		return false
	}
	given := func(name string) bool { return members[name] != nil }
	return len(r.schema.properties) == 0 && len(members) > 0 || slices.ContainsFunc(r.schema.properties, given)
}

// Ratings lists a result's numbers that the schema bounds on both sides, such as a
// score from 0 to 100.
func (r *Result) Ratings(values map[string]any) []string {
	var ratings []string
	for _, name := range r.schema.properties {
		property := r.schema.resolved.Schema().Properties[name]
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

package conform

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

const leadSchema = `{
  "type": "object", "additionalProperties": false, "required": ["email"],
  "$defs": {"count": {"type": "integer", "minimum": 0}},
  "properties": {
    "email": {"type": "string", "pattern": "^$|@"},
    "phone": {"type": "string", "maxLength": 10},
    "score": {"type": "integer", "maximum": 100},
    "price": {"type": "number"},
    "hot": {"type": "boolean"},
    "tier": {"type": "string", "enum": ["hot", "cold"]},
    "tags": {"type": "array", "maxItems": 2, "items": {"type": "string"}},
    "staff": {"anyOf": [{"$ref": "#/$defs/count"}, {"type": "null"}]}
  }}`

func parse(t *testing.T, text string) (*jsonschema.Schema, any) {
	t.Helper()
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(leadSchema), &schema); err != nil {
		t.Fatal(err)
	}
	value, err := Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return &schema, value
}

func TestAValueWithOneLosslessReadingIsMended(t *testing.T) {
	for given, want := range map[string]string{
		`{"score":"80"}`:                  `{"score":80}`,
		`{"score":" 80.0 "}`:              `{"score":80}`,
		`{"score":8e1}`:                   `{"score":80}`,
		`{"price":"3.20"}`:                `{"price":3.20}`,
		`{"phone":5550100}`:               `{"phone":"5550100"}`,
		`{"phone":491701234567890123}`:    `{"phone":"491701234567890123"}`,
		`{"hot":"True"}`:                  `{"hot":true}`,
		`{"tier":"Hot "}`:                 `{"tier":"hot"}`,
		`{"tier":["hot"]}`:                `{"tier":"hot"}`,
		`{"tags":"[\"a\", 2]"}`:           `{"tags":["a","2"]}`,
		`{"tags":"clinic"}`:               `{"tags":["clinic"]}`,
		`{"staff":"12"}`:                  `{"staff":12}`,
		`{"email":null,"score":null}`:     `{"email":""}`,
		`{"Email":"a@example.com"}`:       `{"email":"a@example.com"}`,
		`{"result":{"email":"a@b.test"}}`: `{"email":"a@b.test"}`,
		`{"name":"submit_result","arguments":{"score":"1"}}`: `{"score":1}`,
	} {
		if got := show(Mend(parse(t, given))); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

func TestAValueWithNoneOrSeveralReadingsStays(t *testing.T) {
	for _, given := range []string{
		`{"score":"80.5"}`, `{"score":80.5}`, `{"score":"1,200"}`, `{"score":"1.000"}`, `{"price":"1.200"}`,
		`{"score":"007"}`, `{"score":"80 points"}`, `{"score":""}`, `{"score":true}`, `{"score":1e999999999}`,
		`{"phone":5.5501e6}`, `{"phone":false}`, `{"hot":"1"}`, `{"hot":"maybe"}`, `{"tier":"warm"}`,
		`{"tags":"a, b"}`, `{"staff":null}`, `{"Email":"a","email":"b"}`, `{"note":"x","result":{"email":"a"}}`,
	} {
		if got := show(Mend(parse(t, given))); got != given {
			t.Errorf("%s became %s", given, got)
		}
	}
}

func TestEachProblemIsNamedInPlainWords(t *testing.T) {
	for given, want := range map[string]string{
		`{}`:                                  `email is missing, but is required`,
		`[]`:                                  `the result is a list, but must be an object`,
		`{"email":null}`:                      `email is null, but must be a string`,
		`{"email":5550100}`:                   `email is the number 5550100, but must be a string`,
		`{"email":"N/A"}`:                     `email is the text "N/A", but must match the pattern ^$|@`,
		`{"email":"","score":5550100}`:        `score is 5550100, but must be at most 100`,
		`{"email":"","staff":"many"}`:         `staff is the text "many", but must be an integer or null`,
		`{"email":"","phone":"+49 30 12345"}`: `phone has 12 characters, but may have at most 10 (maxLength)`,
		`{"email":"","tags":["a",{},"c"]}`:    `tags has 3 entries, but may have at most 2 (maxItems); tags[1] is an object, but must be a string`,
		`{"email":"","tier":"warm","x":1}`:    `tier is the text "warm", but must be one of ["hot","cold"]; x is not a property of the schema, so leave it out`,
		`{"email":"a@example.com"}`:           ``,
	} {
		if got := strings.Join(Explain(parse(t, given)), "; "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", given, got, want)
		}
	}
}

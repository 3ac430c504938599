package jobs

import (
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestMendingAResult(t *testing.T) {
	const text = `{"type": "object", "required": ["score"], "properties": {"name": {"type": "string"}, "score": {"type": "integer"}}}`
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	schema, err := ParseSchema("job.yaml", "result.schema", document.Content[0])
	if err != nil {
		t.Fatal(err)
	}

	for given, want := range map[string]string{
		`{"score":80.0}`:            `{"score":80}`,
		`{"Name":"Ann","score":80}`: `{"Name":"Ann","score":80}`,
		`{"name":"submit_result","arguments":{"name":"Ann","score":80}}`: `{"name":"Ann","score":80}`,
	} {
		got := string(schema.Mend([]byte(given)))
		if got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

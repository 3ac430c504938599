package web

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// The answers are held to the document in e2e/web, where a daemon gives them.
func TestTheDocumentMatchesTheRoutes(t *testing.T) {
	var document struct {
		Paths      map[string]map[string]yaml.Node
		Components struct {
			Schemas map[string]struct{ Enum []string }
		}
	}
	data, err := files.ReadFile("openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &document)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range routes() {
		method, path, _ := strings.Cut(r.pattern, " ")
		node, found := document.Paths[path][strings.ToLower(method)]
		delete(document.Paths[path], strings.ToLower(method))
		var operation struct {
			Parameters []struct{ Name string }
			Security   any
		}
		if err := node.Decode(&operation); err != nil || !found {
			t.Errorf("%s is not in the document (%v)", r.pattern, err)
			continue
		}
		var names []string
		for _, parameter := range operation.Parameters {
			names = append(names, parameter.Name)
		}
		if !slices.Equal(names, strings.Fields(r.query)) {
			t.Errorf("%s takes %q, but the document says %q", r.pattern, r.query, names)
		}
		security, _ := json.Marshal(operation.Security)
		want := map[role]string{
			anyone:   "[]",
			form:     `[{"operator":[]},{"intake":[]}]`,
			reviewer: `[{"operator":[]},{"reviewer":[]}]`,
			operator: "null",
		}[r.needs]
		if string(security) != want {
			t.Errorf("%s has the security %s in the document; want %s", r.pattern, security, want)
		}
	}
	for path, left := range document.Paths {
		if delete(left, "parameters"); len(left) > 0 {
			t.Errorf("the document has %v %s, which is no route", slices.Collect(maps.Keys(left)), path)
		}
	}
	for name, words := range map[string]string{"RunStatus": runStatuses, "ItemStatus": itemStatuses, "DraftStatus": draftStatuses, "Severity": severities} {
		if got := strings.Join(document.Components.Schemas[name].Enum, " "); got != words {
			t.Errorf("%s is %q in the document; want %q", name, got, words)
		}
	}
}

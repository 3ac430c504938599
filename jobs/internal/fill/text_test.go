package fill

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"text/template"
)

func scope(t testing.TB) (values map[string]any, known []string) {
	decoder := json.NewDecoder(strings.NewReader(`{"name": "Ada", "none": "", "yes": true, "score": 9, "zero": 0.0, "len": "long",
		"tags": ["x", "y"], "firm": {"size": "big", "city": "Oslo"}, "people": [{"name": "Bo"}, {"role": "cook"}]}`))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil {
		t.Fatal(err)
	}
	known = []string{"missing"}
	for name := range values {
		known = append(known, name)
	}
	return values, known
}

func filled(t *testing.T, source string) string {
	t.Helper()
	values, known := scope(t)
	compiled, err := Texts(known, source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	out, _ := compiled(values)
	return out.([]string)[0]
}

func TestItAgreesWithGo(t *testing.T) {
	values, _ := scope(t)
	for _, source := range []string{
		``, ` `, `a {{- .name -}} b{{/* c */}}`, `{{.firm.city}} {{index .tags 1}} {{index . "firm" "size"}} {{len .tags}}`,
		`{{if .none}}a{{else if .yes}}b{{else}}c{{end}}`, `{{with .firm}}{{.city}} {{$.name}}{{end}}{{with .none}}a{{else}}b{{end}}`,
		`{{range $i, $tag := .tags}}{{if $i}}, {{end}}{{$tag}}{{.}}{{end}}`, `{{range $key, $value := .firm}}{{$key}}={{$value}} {{end}}`,
		`{{range $tag := .tags}}{{$tag}}{{end}}`, `{{$a := .name}}{{if .yes}}{{$a := "inner"}}{{$a}}{{end}}{{$a}}`,
		`{{or .none .name}} {{and .yes .name}} {{not .none}} {{if and .yes (eq .name "Bo" "Ada")}}!{{end}} {{.name | ne "Ada"}}`,
	} {
		var want strings.Builder
		if err := template.Must(template.New("").Parse(source)).Execute(&want, values); err != nil {
			t.Fatal(err)
		}
		if got := filled(t, source); got != want.String() {
			t.Errorf("%s gives %q; Go gives %q", source, got, &want)
		}
	}
}

func TestWhatItAdds(t *testing.T) {
	for source, want := range map[string]string{
		`{{name}} of {{firm.city}}, {{len}}{{missing}}{{missing.more}}{{index tags 7}}`:      "Ada of Oslo, long",
		`{{if gt score 10}}a{{else}}b{{end}}{{if zero}}c{{end}}{{if eq name "ADA"}}d{{end}}`: "bd",
		`{{range people}}{{name}} {{end}}{{range name}}{{.}}{{end}}`:                         "Bo Ada Ada",
		`{{tags | join ", "}} {{json tags}} {{none | default "-"}} {{tags}}`:                 "x, y [\"x\",\"y\"] - x\n\ny",
	} {
		if got := filled(t, source); got != want {
			t.Errorf("%s gives %q; want %q", source, got, want)
		}
	}
}

func TestEmptyAndMissingValues(t *testing.T) {
	for source, want := range map[string]string{
		`{{nil}}{{.name.first}}{{$.missing.more}}`:               "",
		`{{range $n := zero}}a{{else}}{{$n}}{{end}}`:             "0.0",
		`{{if $n := zero}}a{{else}}{{$n}}{{end}}`:                "0.0",
		`{{range zero}}a{{else}}b{{end}}{{range 3}}{{.}}{{end}}`: "b3",
		`{{1.50}} {{or missing zero}} {{missing | json}}`:        "1.50 0.0 null",
	} {
		if got := filled(t, source); got != want {
			t.Errorf("%s gives %q; want %q", source, got, want)
		}
	}
}

func TestTheErrorOfShowComesBackAsItIs(t *testing.T) {
	refused := errors.New("not in a path")
	compiled, err := Parse("{{name}}", nil)
	if err != nil {
		t.Fatal(err)
	}
	err = compiled.Fill(io.Discard, nil, func(any) (string, error) { return "", refused })
	if err == nil || err.Error() != refused.Error() {
		t.Errorf("got %v", err)
	}
}

func TestFaultsShowBeforeAnyValue(t *testing.T) {
	_, known := scope(t)
	for source, want := range map[string]string{
		`{{tagz}}`: `did you mean "tags"`, `{{if gt .scor 1}}{{end}}`: `"score"`, `{{jion "," tags}}`: `did you mean "join"`, `{{join tags}}`: "takes 2 values, not 1",
		`{{.name "x"}}`: "no function", `{{if yes}}`: "{{end}}", `{{define "a"}}b{{end}}`: "cannot be used", `{{template "a"}}`: "cannot be used",
		`{{range tags}}{{break}}{{end}}`: "cannot be used", `{{$a := 1}}{{$a = 2}}`: "changes a variable", `{{(firm).city}}`: "with index",
		`{{_show name}}`: "no function", `{{printf "%s" name}}`: "no function",
	} {
		if _, err := Texts(known, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func FuzzWhatParsesFills(f *testing.F) {
	f.Add(`{{range $i, $t := tags}}{{$t | default nil | json}}{{else}}{{index firm "a" 1}}{{end}}{{with $x := len .}}{{eq $x 1 2}}{{end}}`)
	values, known := scope(f)
	f.Fuzz(func(t *testing.T, source string) {
		if compiled, err := Texts(known, source); err == nil {
			if _, err := compiled(values); err != nil {
				t.Error(err)
			}
		}
	})
}

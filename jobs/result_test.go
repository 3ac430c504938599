package jobs

import (
	"fmt"
	"strings"
	"testing"
)

func TestAConditionOnAValueThatTheSchemaRulesOutDrawsAWarning(t *testing.T) {
	const job = `prompt: P
result:
  schema: {type: object, properties: {tier: {enum: [hot, cold]}, score: {enum: [1, 2]}, name: {type: string}, any: true}}
  send: [{channel: crm, message: M, when: %q}]
`
	for when, want := range map[string]string{
		`tier != clod`:                    `never lets tier be "clod"; did you mean "cold"?`,
		`name and {{result.tier}} = "ht"`: `never lets result.tier be "ht"`,
		`tier == HOT or tier != 'cold'`:   "",
		`tier != ""`:                      "",
		`score == 2.0 and name == Ann`:    "",
		`item.tier == gold or any == 1`:   "",
	} {
		_, warnings, err := parseJob(t, fmt.Sprintf(job, when))
		if err != nil {
			t.Fatalf("%s: %v", when, err)
		}
		if got := fmt.Sprint(warnings); !strings.Contains(got, want) || want == "" && len(warnings) > 0 {
			t.Errorf("%s: got %s, want %q", when, got, want)
		}
	}
}

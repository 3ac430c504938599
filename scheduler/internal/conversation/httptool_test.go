package conversation

import (
	"strings"
	"testing"
)

func TestWhatALookUpGivesTheModel(t *testing.T) {
	long := strings.Repeat("x", maxLookUp)
	for name, tc := range map[string]struct {
		status           int
		body, text, data string
	}{
		"JSON":          {200, "[ \"Zo\\u00eb\",\n 12345678901234567890 ]", `{"status":200,"body":["Zo\u00eb",12345678901234567890]}`, "Zoë\n12345678901234567890"},
		"text":          {200, "known", `{"status":200,"body":"known"}`, "known"},
		"nothing found": {404, `{"error":"no ada"}`, `{"status":404,"body":{"error":"no ada"}}`, ""},
		"too long":      {200, long + "y", `{"status":200,"body":"` + long + `","truncated":true}`, long},
	} {
		got := lookUpResult(tc.status, tc.body)
		if got.Text != tc.text {
			t.Errorf("%s: the text is %.100s", name, got.Text)
		}
		if got.Data != tc.data {
			t.Errorf("%s: what can ground a value is %.100q", name, got.Data)
		}
	}
}

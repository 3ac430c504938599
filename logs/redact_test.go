package logs

import (
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	const secret = `p@ss "wörd"/<1>`
	l := Open(Config{})
	l.SetSecrets([]string{secret, "abcdefgh", "efghijkl", "on", ""})
	filler := strings.Repeat("x1", 20)
	for text, want := range map[string]string{
		"a " + secret + " b":                             "a # b",
		"?p=" + url.QueryEscape(secret):                  "?p=#",
		"/" + url.PathEscape(secret):                     "/#",
		`"p@ss \"w\u00f6rd\"/<1>"`:                       `"#"`,
		`"p@ss \"wörd\"/\u003c1\u003e"`:                  `"#"`,
		"abcdefghijkl on":                                "# on",
		"key sk-" + filler + ".":                         "key #.",
		`one\nghp_` + filler:                             `one\n#`,
		"AKIA" + "EXAMPLEEXAMPLE00":                      "#",
		"eyJ" + filler + "." + filler + ".sig rest":      "# rest",
		"Authorization: Bearer " + filler:                "Authorization: Bearer #",
		"/bot12345678:AA" + filler + "/sendMessage":      "/bot12345678:#/sendMessage",
		"https://hooks.slack.com/services/T/B/" + filler: "https://hooks.slack.com/services/#",
		"postgres://app:p@ss@db.example.com/x":           "postgres://app:#@db.example.com/x",
		"CRM_API_KEY=synthetic run":                      "CRM_API_KEY=# run",
		`{"password": "synthetic", "n": 1}`:              `{"password": "#", "n": 1}`,
		"X-Api-Key: " + filler:                           "X-Api-Key: #",
		"a -----BEGIN RSA PRIVATE" + " KEY-----\nxx\n-----END RSA PRIVATE KEY----- b": "a # b",
	} {
		if got := strings.ReplaceAll(l.Redact(text), mask, "#"); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
	for _, text := range []string{
		"a task-management-platform-for-teams", "token: expired", "ASIA-PACIFIC-REGIONAL-SALES", "Bearer authentication", "TOKEN=$CRM_TOKEN", "input_tokens=1234567", "max_tokens: 1000000",
		"https://example.com:8080/a@b", "mail sales@example.com at 12:30", "the bearer of bad news", "password=", "key=lead@example.com",
		"550e8400-e29b-41d4-a716-446655440000", "-----BEGIN CERTIFICATE-----",
	} {
		if got := l.Redact(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	in := `{"abcdefgh":{"abcdefgh":1,"token":"synthetic"},"key":"synthetic","token":12345678}`
	if got := strings.ReplaceAll(string(l.RedactJSON([]byte(in))), mask, "#"); got != `{"abcdefgh":{"#":1,"token":"#"},"key":"synthetic","token":12345678}` {
		t.Errorf("got %s", got)
	}
}

func TestMaskedJSONStaysValidAndHoldsNoSecret(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`"`, `\`, "\n", `","`, "n", "u00", "é", "<", "{", ":", "=", "token", "sk-", "Bearer ", "://", "@", "abc123", " "}
	text := func(n int) (s string) {
		for range n {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for range 5000 {
		secret := "z" + text(5) + "z"
		m := newMasker([]string{secret}, alsoDoubtful)
		masked := m.json(encode(map[string]any{"a": text(6) + secret + text(6), "b": []any{map[string]string{text(9): text(9)}}}))
		var back struct{ A string }
		if err := json.Unmarshal(masked, &back); err != nil || strings.Contains(back.A, secret) {
			t.Fatalf("secret %q gave %s: %v", secret, masked, err)
		}
	}
}

func BenchmarkRedact(b *testing.B) {
	l := Open(Config{})
	l.SetSecrets([]string{"synthetic-secret", "another-synthetic-secret"})
	text := strings.Repeat("The lead asks about pricing for 40 seats: see example.com/plans. ", 100)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		l.Redact(text)
	}
}

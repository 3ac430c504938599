package llm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func noEnv(string) string { return "" }

func TestNamesResolve(t *testing.T) {
	providers := map[string]Provider{"router": {BaseURL: "https://router.example.com/v1"}, "demo": {Script: "s.yaml"}}
	for _, tc := range []struct{ base, name, want string }{
		{"http://a.example.com", "", "router vendor/big"},
		{"http://a.example.com", "small", "default small"},
		{"http://a.example.com", "vendor/small", "default vendor/small"},
		{"http://a.example.com", "demo", "demo demo"},
		{"", "small", "router small"},
		{"", "ruoter/small", "there are: demo, router"},
		{"", "router/", "write router/MODEL"},
	} {
		c, err := New(Config{Model: Model{Default: "router/vendor/big", BaseURL: tc.base}, Providers: providers, Getenv: noEnv})
		if err != nil {
			t.Fatal(err)
		}
		var got string
		if target, err := c.resolve(tc.name); err != nil {
			got = err.Error()
		} else {
			got = target.name + " " + target.model
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%q: got %q, want %q", tc.name, got, tc.want)
		}
	}
	c, err := New(Config{Getenv: noEnv})
	if err != nil || c.Check("") == nil || !strings.Contains(c.Check("m").Error(), "OPENAI_API_KEY") {
		t.Errorf("with no settings, New must work and Check must not: %v", err)
	}
}

func TestBadSettingsNameTheirPlace(t *testing.T) {
	const url = "http://a.example.com"
	for want, cfg := range map[string]Config{
		"model.base_url":            {Model: Model{BaseURL: "localhost:8080"}},
		"providers.p.base_url":      {Providers: map[string]Provider{"p": {}}},
		"providers.p.script":        {Providers: map[string]Provider{"p": {Script: "s", BaseURL: url}}},
		"providers.p.key_env":       {Providers: map[string]Provider{"p": {BaseURL: url, KeyEnv: testKey}}},
		"providers.p.extra_body":    {Providers: map[string]Provider{"p": {BaseURL: url, ExtraBody: map[string]any{"stream": true}}}},
		"providers.p.extra_headers": {Providers: map[string]Provider{"p": {BaseURL: url, ExtraHeaders: map[string]string{"A": "b\nc"}}}},
		"fallback_providers":        {Fallbacks: []Fallback{{Provider: "gone"}}},
	} {
		cfg.Getenv = noEnv
		_, err := New(cfg)
		if e, ok := errors.AsType[*SettingError](err); !ok || strings.Join(e.Path, ".") != want || strings.Contains(err.Error(), testKey) {
			t.Errorf("got %v, want a fault at %s", err, want)
		}
	}
}

func scripted(t *testing.T, text string) *Client {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "s.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := New(Config{Model: Model{Default: "demo/agent"}, Providers: map[string]Provider{"demo": {Script: "s.yaml"}}, Dir: dir, Getenv: noEnv})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestScript(t *testing.T) {
	c := scripted(t, `
rules:
  - {model: reviewer, system: brief, replies: [{text: fine}]}
  - {last: denied, replies: [{text: sorry}]}
  - when: [lead, example.com]
    replies:
      - calls: [{name: look, args: {day: 2026-01-02, n: 3}}, {name: list}]
      - text: done
`)
	req := ask("a lead at example.com")
	reply := complete(t, c, req)
	calls := reply.Message.ToolCalls
	if len(calls) != 2 {
		t.Fatalf("got the calls %+v, want two", calls)
	}
	equal(t, "the first call's arguments", calls[0].Arguments, `{"day":"2026-01-02","n":3}`)
	equal(t, "the second call's arguments", calls[1].Arguments, "{}")
	equal(t, "the ids differ", calls[0].ID != calls[1].ID, true)
	equal(t, "usage is estimated", reply.Usage.Estimated, true)
	equal(t, "scripted", c.Scripted(""), true)

	for _, step := range [][3]string{{"", "ok", "done"}, {"", "ok", "done"}, {"", "denied", "sorry"}, {"demo/reviewer", "ok", "fine"}} {
		req.Model, req.Messages = step[0], append(req.Messages, reply.Message, Message{Role: RoleTool, Content: step[1]})
		if got := complete(t, c, req).Message.Content; got != step[2] {
			t.Errorf("got %q, want %q", got, step[2])
		}
	}
	if _, err := c.Complete(t.Context(), ask("a lead")); err == nil || !strings.Contains(err.Error(), "no rule in") || errors.Is(err, ErrUnavailable) {
		t.Errorf("with no match: %v", err)
	}
	for text, want := range map[string]string{"": "no rules", "- when: a": "no replies", "- when: a\n  reply: b": "line 2", "- replies: [{calls: [{}]}]": "no name"} {
		if err := scripted(t, text).Check(""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

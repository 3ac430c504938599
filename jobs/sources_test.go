package jobs

import (
	"strings"
	"testing"
)

func parseInput(t *testing.T, input string) (*Job, []error, error) {
	t.Helper()
	return parseJob(t, "prompt: P\ninput: "+input)
}

func parseJob(t *testing.T, text string) (*Job, []error, error) {
	t.Helper()
	defaults, err := NewDefaults(t.TempDir(), "UTC", "", nil, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	return defaults.Parse("jobs/a.yaml", []byte(text))
}

func TestAMailboxsPortAndTLSFollowEachOther(t *testing.T) {
	for keys, want := range map[string]Mailbox{
		"host: mail.example.com":                {Port: 993, TLS: "tls"},
		"host: mail.example.com, port: 143":     {Port: 143, TLS: "starttls"},
		"host: mail.example.com, tls: STARTTLS": {Port: 143, TLS: "starttls"},
		"host: 'mail.example.com:1993'":         {Port: 1993, TLS: "tls"},
		"host: localhost, tls: no":              {Port: 143, TLS: "none"},
	} {
		job, _, err := parseInput(t, "{imap: {username: a, password_env: P, "+keys+"}}")
		if err != nil {
			t.Errorf("%s: %v", keys, err)
		} else if got := job.Input.IMAP; got.Port != want.Port || got.TLS != want.TLS {
			t.Errorf("%s: got port %d and tls %s", keys, got.Port, got.TLS)
		}
	}
}

func TestASourceThatCannotWorkIsNamed(t *testing.T) {
	const box = "{imap: {host: mail.example.com, username: a, "
	for input, want := range map[string]string{
		"{key: id}":             "no other source",
		"{imap: {username: a}}": "it has no host",
		"{imap: {host: 'imaps://mail.example.com'}}": "only the server's name",
		box + "}}":                                       "no way to sign in",
		box + "password_env: P, oauth: o}}":              "keep one",
		box + "password_env: 'my secret'}}":              "a variable's name",
		box + "password_env: P, tls: none}}":             "unencrypted",
		"{feeds: [blog.example.com/feed]}":               "entry 1 is not an address",
		"{http: {items: results}}":                       "url is not an address",
		"{http: {url: 'https://a.test', next_param: p}}": "next_param needs next",
		"{files: a, encoding: klingon}":                  `input.encoding "klingon" is not known`,
		"{files: a, separator: ';;'}":                    "input.separator must be one",
	} {
		_, _, err := parseInput(t, input)
		if err == nil || !strings.HasPrefix(err.Error(), "jobs/a.yaml:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

func TestWebAllowHasAUseWithAFeed(t *testing.T) {
	_, warnings, err := parseInput(t, "{feeds: 'https://example.com/feed'}\nweb_allow: [cdn.internal]")
	if err != nil || len(warnings) > 0 {
		t.Errorf("got %v, %v", warnings, err)
	}
}

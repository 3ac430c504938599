package logs

import "strings"

// certainty says how much a masker takes for a secret.
type certainty bool

const (
	// onlySure leaves what reads as ordinary words. It is for text that people and models get.
	onlySure certainty = true
	// alsoDoubtful masks whatever has a token's shape. It is for the logs, where that costs little.
	alsoDoubtful certainty = false
)

// prefixedToken is a kind of token that is known by how it starts.
type prefixedToken struct {
	prefix string
	least  int    // characters after the prefix
	also   string // allowed there, beside letters, digits, - and _
	solid  bool   // no - or _ there, which tells it from a name that starts the same
	label  bool   // the prefix is no part of the secret, and stays
	common bool   // ordinary text can start the same way
}

var prefixedTokens = [...]prefixedToken{
	{prefix: "sk-", least: 16, common: true},
	{prefix: "sk_live_", least: 10},
	{prefix: "sk_test_", least: 10},
	{prefix: "rk_live_", least: 10},
	{prefix: "whsec_", least: 16},
	{prefix: "gsk_", least: 20, common: true},
	{prefix: "xai-", least: 30, common: true},
	{prefix: "pplx-", least: 30, common: true},
	{prefix: "hf_", least: 30, solid: true},
	{prefix: "ghp_", least: 20},
	{prefix: "gho_", least: 20},
	{prefix: "ghs_", least: 20, common: true},
	{prefix: "ghu_", least: 20},
	{prefix: "ghr_", least: 20},
	{prefix: "github_pat_", least: 20},
	{prefix: "glpat-", least: 20, also: "."},
	{prefix: "npm_", least: 36, solid: true},
	{prefix: "pypi-", least: 50, common: true},
	{prefix: "xoxb-", least: 10},
	{prefix: "xoxp-", least: 10},
	{prefix: "xoxa-", least: 10},
	{prefix: "xoxr-", least: 10},
	{prefix: "xoxs-", least: 10},
	{prefix: "xapp-", least: 10, common: true},
	{prefix: "AKIA", least: 16, solid: true},
	{prefix: "ASIA", least: 16, solid: true, common: true},
	{prefix: "AIza", least: 30},
	{prefix: "ya29.", least: 20, also: "."},
	{prefix: "SG.", least: 30, also: ".", common: true},
	{prefix: "pat-na", least: 30, common: true},
	{prefix: "pat-eu", least: 30, common: true},
	{prefix: "eyJ", least: 30, also: "."},
	{prefix: "Authorization: Bearer ", least: 15, also: ".~+/=", label: true},
	{prefix: "Bearer ", least: 15, also: ".~+/=", label: true, common: true},
	{prefix: "bearer ", least: 16, also: ".~+/=", label: true, common: true},
	{prefix: "Authorization: Basic ", least: 8, also: "+/=", label: true},
	{prefix: "Authorization: token ", least: 8, label: true},
	{prefix: "hooks.slack.com/services/", least: 16, also: "/", label: true},
	{prefix: "discord.com/api/webhooks/", least: 16, also: "/", label: true},
}

// shapeAt returns the span of a secret that is recognised at s[i]. It is empty if there is none.
func (c certainty) shapeAt(s string, i int) (start, end int) {
	switch {
	case s[i] == '-':
		return privateKey(s, i)
	case strings.HasPrefix(s[i:], "://"):
		return urlPassword(s, i+len("://"))
	case s[i] == ':' && isTelegramToken(s, i):
		return i + 1, tokenEnd(s, i+1, "")
	case s[i] == ':' || s[i] == '=':
		return c.assignedValue(s, i)
	case startsWord(s, i):
		return c.prefixedAt(s, i)
	}
	return 0, 0
}

// isTelegramToken reports whether s[colon] stands between a bot's number and its secret.
func isTelegramToken(s string, colon int) bool {
	afterNumber := colon >= 6 && strings.Trim(s[colon-6:colon], "0123456789") == ""
	return afterNumber && strings.HasPrefix(s[colon:], ":AA") && tokenEnd(s, colon+1, "")-colon > 30
}

func (c certainty) prefixedAt(s string, i int) (start, end int) {
	for k := range prefixedTokens {
		token := &prefixedTokens[k]
		if token.prefix[0] != s[i] || !strings.HasPrefix(s[i:], token.prefix) {
			continue
		}

		start = i + len(token.prefix)
		end = tokenEnd(s, start, token.also)
		body := s[start:end]
		if len(body) < token.least || token.solid && strings.ContainsAny(body[:token.least], "-_") {
			continue
		}
		if c == onlySure && token.common && token.isOrdinary(body, i > 0 && s[i-1] == '/') {
			continue
		}

		if token.label {
			return start, end
		}
		return i, end
	}
	return 0, 0
}

// isOrdinary reports whether what follows the prefix is ordinary text after all.
func (t *prefixedToken) isOrdinary(body string, inPath bool) bool {
	if t.solid { // such a key has exactly this length
		return len(body) != t.least
	}
	if readsAsWords(body) {
		return true
	}
	if t.label { // "bearer responsibilities."
		word := strings.TrimRight(body, ".")
		return len(word) <= 20 && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") == ""
	}

	// The address of an article often ends in an id.
	title := body[:max(strings.LastIndexByte(body, '-'), 0)]
	return inPath && body == strings.ToLower(body) && len(parts(title)) >= 3 && readsAsWords(title)
}

func alphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// startsWord also holds after an escape such as \n or %20.
func startsWord(s string, i int) bool {
	return i == 0 || !alphanumeric(s[i-1]) || (i >= 2 && s[i-2] == '\\') || (i >= 3 && s[i-3] == '%')
}

func tokenEnd(s string, i int, also string) int {
	for i < len(s) && (alphanumeric(s[i]) || s[i] == '-' || s[i] == '_' || strings.IndexByte(also, s[i]) >= 0) {
		i++
	}
	return i
}

// privateKey covers a PEM block, or all that is left of one that was cut off.
func privateKey(s string, i int) (start, end int) {
	const closing = "PRIVATE KEY-----"
	if !strings.HasPrefix(s[i:], "-----BEGIN ") || !strings.Contains(s[i:min(i+48, len(s))], "PRIVATE KEY") {
		return 0, 0
	}

	_, footer, _ := strings.Cut(s[i:], "-----END ")
	_, after, _ := strings.Cut(footer, closing)
	return i, len(s) - len(after)
}

// urlPassword covers the password in the authority that starts at s[i].
func urlPassword(s string, i int) (start, end int) {
	authority := before(s[i:], "/ \t\r\n\"'\\")
	colon := strings.IndexByte(authority, ':')
	at := strings.LastIndexByte(authority, '@')
	if colon < 0 || at < colon {
		return 0, 0
	}
	return i + colon + 1, i + at
}

// assignedValue covers the value in API_KEY=value, "password": "value" and the like.
func (c certainty) assignedValue(s string, i int) (start, end int) {
	const (
		padding = `"'\ `
		stops   = " \t\r\n\"'\\&,;()<>{}[]`"
	)
	name := strings.TrimRight(s[max(i-20, 0):i], padding)
	if !namesSecret(name) {
		return 0, 0
	}

	// Judged by its beginning, so that a long text costs little.
	near := s[i+1 : min(i+80, len(s))]
	value := strings.TrimLeft(near, padding)
	start = i + 1 + len(near) - len(value)
	value = before(value, stops)

	// "$TOKEN" names a secret without giving it, and "token: expired" is prose.
	prose := s[start-1] == ' ' || s[start-1] == ':'
	if len(value) < minSecret || value[0] == '$' || (prose && !strings.ContainsAny(value, "0123456789")) {
		return 0, 0
	}

	// So are "our secret: 24-hour support" and "price per token: 0.00002".
	if c == onlySure && prose && readsAsWords(value) && endsInOrdinaryWord(name) {
		return 0, 0
	}
	return start, start + len(before(s[start:], stops))
}

func endsInOrdinaryWord(text string) bool {
	word := strings.ToLower(text[strings.LastIndexAny(text, " \n")+1:])
	return word == "secret" || word == "token"
}

// before returns s up to the first of the stops.
func before(s, stops string) string {
	if n := strings.IndexAny(s, stops); n >= 0 {
		return s[:n]
	}
	return s
}

// namesSecret reports whether a value under this key is a secret.
func namesSecret(key string) bool {
	for _, end := range [...]string{"password", "passwd", "secret", "token", "api_key", "api-key", "apikey", "access_key", "secret_key", "private_key"} {
		if len(key) >= len(end) && strings.EqualFold(key[len(key)-len(end):], end) {
			return true
		}
	}
	return false
}

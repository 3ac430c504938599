package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"
)

// provider is a server or a stand-in, with what has been learned about it.
type provider struct {
	Provider
	name     string
	setting  string // where it is set, for repairs
	key      string
	base     string // BaseURL without its query
	query    string
	shownURL string // without credentials
	secrets  []string
	extra    gjson.Result // extra_body
	script   *script
	slots    chan struct{} // nil means no limit

	mu     sync.Mutex
	models map[string]modelState
}

// modelState is what earlier requests taught us about one model.
type modelState struct {
	quirks      quirks
	downUntil   time.Time // its fallbacks go first until then
	lastAnswer  time.Time
	pausedUntil time.Time // no request goes before then
	pausedBy    *failure  // the throttle that asked for the pause
}

func newProvider(cfg Config, name string, set Provider, path ...string) (*provider, error) {
	p := &provider{Provider: set, name: name, setting: strings.Join(path, "."), models: map[string]modelState{}}
	fault := func(key, format string, args ...any) (*provider, error) {
		return nil, settingErrorf(append(path, key), format, args...)
	}
	p.Timeout = cmp.Or(set.Timeout, cfg.Model.Timeout, defaultTimeout)
	p.MaxTokens = cmp.Or(set.MaxTokens, cfg.Model.MaxTokens)
	if set.MaxConcurrency > 0 {
		p.slots = make(chan struct{}, set.MaxConcurrency)
	}
	if set.Script != "" {
		if !reflect.DeepEqual(set, Provider{Script: set.Script, MaxConcurrency: set.MaxConcurrency, ToolCalls: set.ToolCalls}) {
			return fault("script", "the stand-in calls no server; keep only script, max_concurrency and tool_calls")
		}
		p.script = &script{path: set.Script}
		if !filepath.IsAbs(set.Script) {
			p.script.path = filepath.Join(cfg.Dir, set.Script)
		}
		return p, nil
	}
	if p.Timeout < 0 {
		return fault("timeout", "it is negative; use a duration such as 5m")
	}
	if set.APIMode != "" && set.APIMode != modeChat && set.APIMode != modeResponses && set.APIMode != modeAnthropic {
		return fault("api_mode", "%q is unknown; use %s, %s or %s", set.APIMode, modeChat, modeResponses, modeAnthropic)
	}
	u, err := url.Parse(strings.TrimSpace(set.BaseURL))
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		if p.setting == "model" && cfg.Model.BaseURL == "" {
			return fault("base_url", "OPENAI_BASE_URL is not an http or https address; mend it, or set base_url")
		}
		return fault("base_url", "it needs an http or https address, such as http://127.0.0.1:8080/v1")
	}
	if strings.ContainsFunc(set.KeyEnv, func(r rune) bool { return r == '-' || r == '$' || r == ' ' }) {
		return fault("key_env", "it takes a variable's name, such as %s; put the key itself in .env", defaultKeyEnv)
	}
	if set.KeyEnv != "" {
		p.key = strings.TrimSpace(cfg.Getenv(set.KeyEnv))
	}
	p.setAddress(u)
	for name, value := range set.ExtraHeaders {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fault("extra_headers", "%q is not a valid header; remove line breaks, and spaces in its name", name)
		}
		if words := strings.Fields(value); len(words) > 0 && secretName(name) {
			p.secrets = append(p.secrets, words[len(words)-1])
		}
	}
	p.secrets = slices.DeleteFunc(append(p.secrets, p.key), func(s string) bool { return s == "" })
	for _, key := range slices.Sorted(maps.Keys(set.ExtraBody)) {
		if slices.Contains([]string{"messages", "input", "tools", "stream"}, key) {
			return fault("extra_body", "%s is Nightjar's to set; remove it", key)
		}
		if _, err := json.Marshal(set.ExtraBody[key]); err != nil {
			return fault("extra_body", "%s cannot be written as JSON; use plain values and quoted keys", key)
		}
	}
	if len(set.ExtraBody) > 0 {
		p.extra = gjson.ParseBytes(marshal(set.ExtraBody))
	}
	return p, nil
}

func (p *provider) setAddress(u *url.URL) {
	for name, values := range u.Query() {
		if secretName(name) {
			p.secrets = append(p.secrets, values...)
		}
	}
	password, _ := u.User.Password()
	p.secrets = append(p.secrets, password)
	p.query, u.RawQuery, u.Fragment = u.RawQuery, "", ""
	// People paste the whole endpoint from a provider's page.
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions")
	if p.APIMode == modeAnthropic {
		u.Path = strings.TrimSuffix(u.Path, "/messages")
	}
	p.base = u.String()
	u.User = nil
	p.shownURL = u.String()
}

func (p *provider) callsTools() bool { return p.ToolCalls == nil || *p.ToolCalls }

func secretName(name string) bool {
	return containsAny(strings.ToLower(name), "auth", "key", "token", "secret", "cookie", "sig")
}

func (p *provider) inherit(old *provider) {
	if p != nil && old != nil && cap(p.slots) == cap(old.slots) {
		p.slots = old.slots
	}
}

// scrub removes credentials from text that a server or net/http wrote.
func (p *provider) scrub(text string) string {
	for _, s := range p.secrets {
		// A placeholder key such as "x" would shred the message.
		if len(s) >= 4 {
			text = strings.ReplaceAll(strings.ReplaceAll(text, s, "[REDACTED]"), url.QueryEscape(s), "[REDACTED]")
		}
	}
	return text
}

// acquire waits for a concurrency slot.
func (p *provider) acquire(ctx context.Context) (release func(), err error) {
	if p.slots == nil || ctx.Err() != nil {
		return func() {}, ctx.Err()
	}
	select {
	case p.slots <- struct{}{}:
		return func() { <-p.slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t target) state() modelState {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, ok := t.models[t.model]
	if !ok {
		if t.APIMode == modeResponses {
			s.quirks |= useResponses
		}
		if t.MaxTokensField == "max_completion_tokens" {
			s.quirks |= useMaxCompletionTokens
		}
		t.models[t.model] = s
	}
	return s
}

// update changes a state that an earlier call of state has set up.
func (t target) update(change func(*modelState)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.models[t.model]
	change(&s)
	t.models[t.model] = s
}

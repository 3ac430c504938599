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
	path     []string // the keys that lead to it in config.yaml
	setting  string   // the same with dots, for repairs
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

// newProvider checks one server's settings. path is their place in config.yaml.
func newProvider(cfg Config, name string, set Provider, path ...string) (*provider, error) {
	p := &provider{Provider: set, name: name, path: path, setting: strings.Join(path, "."), models: map[string]modelState{}}
	p.Timeout = cmp.Or(set.Timeout, cfg.Model.Timeout, defaultTimeout)
	p.MaxTokens = cmp.Or(set.MaxTokens, cfg.Model.MaxTokens)
	if set.MaxConcurrency > 0 {
		p.slots = make(chan struct{}, set.MaxConcurrency)
	}

	var err error
	if set.Script != "" {
		err = p.setScript(cfg.Dir, set)
	} else {
		err = p.setServer(cfg)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// fault is an error in one of the provider's keys.
func (p *provider) fault(key, format string, args ...any) error {
	return settingErrorf(append(slices.Clip(p.path), key), format, args...)
}

func (p *provider) setScript(dir string, written Provider) error {
	allowed := Provider{Script: written.Script, MaxConcurrency: written.MaxConcurrency, ToolCalls: written.ToolCalls}
	if !reflect.DeepEqual(written, allowed) {
		return p.fault("script", "the stand-in calls no server; keep only script, max_concurrency and tool_calls")
	}

	p.script = &script{path: p.Script}
	if !filepath.IsAbs(p.Script) {
		p.script.path = filepath.Join(dir, p.Script)
	}
	return nil
}

func (p *provider) setServer(cfg Config) error {
	if p.Timeout < 0 {
		return p.fault("timeout", "it is negative; use a duration such as 5m")
	}
	if !slices.Contains([]string{"", modeChat, modeResponses, modeAnthropic}, p.APIMode) {
		return p.fault("api_mode", "%q is unknown; use %s, %s or %s", p.APIMode, modeChat, modeResponses, modeAnthropic)
	}

	u, err := url.Parse(strings.TrimSpace(p.BaseURL))
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		if p.setting == "model" && cfg.Model.BaseURL == "" {
			return p.fault("base_url", "OPENAI_BASE_URL is not an http or https address; mend it, or set base_url")
		}
		return p.fault("base_url", "it needs an http or https address, such as http://127.0.0.1:8080/v1")
	}
	p.setAddress(u)

	if strings.ContainsAny(p.KeyEnv, "-$ ") {
		return p.fault("key_env", "it takes a variable's name, such as %s; put the key itself in .env", defaultKeyEnv)
	}
	if p.KeyEnv != "" {
		p.key = strings.TrimSpace(cfg.Getenv(p.KeyEnv))
	}

	if err := p.setExtraHeaders(); err != nil {
		return err
	}
	p.secrets = append(p.secrets, p.key)
	p.secrets = slices.DeleteFunc(p.secrets, func(s string) bool { return s == "" })
	return p.setExtraBody()
}

func (p *provider) setExtraHeaders() error {
	for name, value := range p.ExtraHeaders {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return p.fault("extra_headers", "%q is not a valid header; remove line breaks, and spaces in its name", name)
		}
		// The credential is the last word, as in "Bearer TOKEN".
		if words := strings.Fields(value); len(words) > 0 && secretName(name) {
			p.secrets = append(p.secrets, words[len(words)-1])
		}
	}
	return nil
}

func (p *provider) setExtraBody() error {
	for _, key := range slices.Sorted(maps.Keys(p.ExtraBody)) {
		if slices.Contains([]string{"messages", "input", "tools", "stream"}, key) {
			return p.fault("extra_body", "%s is Nightjar's to set; remove it", key)
		}
		if _, err := json.Marshal(p.ExtraBody[key]); err != nil {
			return p.fault("extra_body", "%s cannot be written as JSON; use plain values and quoted keys", key)
		}
	}

	if len(p.ExtraBody) > 0 {
		p.extra = gjson.ParseBytes(marshal(p.ExtraBody))
	}
	return nil
}

// setAddress takes base_url apart, and notes the credentials in it.
func (p *provider) setAddress(u *url.URL) {
	for name, values := range u.Query() {
		if secretName(name) {
			p.secrets = append(p.secrets, values...)
		}
	}
	password, _ := u.User.Password()
	p.secrets = append(p.secrets, password)

	p.query = u.RawQuery
	u.RawQuery = ""
	u.Fragment = ""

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

// shareSlots keeps max_concurrency in force across a reload.
func (p *provider) shareSlots(old *provider) {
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

// state returns what is known of the model, which at first is what the settings say.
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

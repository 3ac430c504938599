package llm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

// mainProvider names the server of the setting `model` in replies and errors.
const mainProvider = "default"

// Client calls models. It is safe for concurrent use, and is meant to be
// shared: max_concurrency holds within one Client.
type Client struct {
	cfg       Config
	main      *provider // nil if no address is known for it
	providers map[string]*provider
	http      *http.Client
	backoff   time.Duration // before the first retry
	patience  time.Duration // with a throttle that lets nothing through
}

// target is one model at one provider.
type target struct {
	*provider
	model string
}

func (t target) String() string {
	if t.script != nil {
		return "scripted model " + t.name
	}
	return fmt.Sprintf("model %s at %s", t.model, t.shownURL)
}

// New checks the settings and returns a client. It does no I/O. Its errors are
// of type *SettingError. Settings that name no model at all are valid.
func New(cfg Config) (*Client, error) {
	if cfg.Getenv == nil {
		cfg.Getenv = os.Getenv
	}
	previous := cfg.Previous
	cfg.Previous = nil // or each reload would keep all earlier clients alive

	c := &Client{cfg: cfg, providers: map[string]*provider{}, backoff: 500 * time.Millisecond, patience: throttlePatience}
	if err := c.addMainProvider(); err != nil {
		return nil, err
	}
	if err := c.addProviders(); err != nil {
		return nil, err
	}
	if err := c.checkFallbacks(); err != nil {
		return nil, err
	}

	if previous == nil {
		c.http = newHTTPClient()
		return c, nil
	}
	c.http = previous.http
	c.main.shareSlots(previous.main)
	for name, p := range c.providers {
		p.shareSlots(previous.providers[name])
	}
	return c, nil
}

// addMainProvider sets up the server of the setting `model`, if it has an address.
func (c *Client) addMainProvider() (err error) {
	m := c.cfg.Model
	main := Provider{
		BaseURL:        cmp.Or(m.BaseURL, c.cfg.Getenv("OPENAI_BASE_URL")),
		KeyEnv:         cmp.Or(m.KeyEnv, defaultKeyEnv),
		MaxTokensField: m.MaxTokensField,
		APIMode:        m.APIMode,
		MaxConcurrency: m.MaxConcurrency,
		ExtraHeaders:   m.ExtraHeaders,
		ExtraBody:      m.ExtraBody,
		ToolCalls:      m.ToolCalls,
	}

	switch {
	case main.BaseURL != "":
	case m.APIMode == modeAnthropic:
		// The default address is OpenAI's, which must not get another provider's key.
		return settingErrorf([]string{"model", "api_mode"}, "%s needs an address; set model.base_url, such as https://api.anthropic.com/v1", modeAnthropic)
	case c.cfg.Getenv(main.KeyEnv) != "":
		main.BaseURL = "https://api.openai.com/v1"
	default:
		return nil
	}

	c.main, err = newProvider(c.cfg, mainProvider, main, "model")
	return err
}

func (c *Client) addProviders() error {
	for _, name := range slices.Sorted(maps.Keys(c.cfg.Providers)) {
		if name == "" || strings.Contains(name, "/") {
			return settingErrorf([]string{"providers", name}, "a provider's name cannot be empty or hold a slash; rename it")
		}

		p, err := newProvider(c.cfg, name, c.cfg.Providers[name], "providers", name)
		if err != nil {
			return err
		}
		c.providers[name] = p
	}
	return nil
}

func (c *Client) checkFallbacks() error {
	path := []string{"fallback_providers"}
	for _, f := range c.cfg.Fallbacks {
		if f == (Fallback{}) {
			return settingErrorf(path, "an entry is empty; give it a provider, a model or both")
		}
		if f.Provider != "" && f.Provider != mainProvider && c.providers[f.Provider] == nil {
			return settingErrorf(path, "no provider %q; add it under providers%s", f.Provider, c.providerList())
		}
	}
	return nil
}

func newHTTPClient() *http.Client {
	return &http.Client{
		// A redirect would carry extra_headers, and so keys, to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			// Without pings, every retry would reuse a dead HTTP/2 connection.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     30 * time.Second,
		},
	}
}

// Close drops idle connections. The client stays usable.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func settingErrorf(path []string, format string, args ...any) error {
	return &SettingError{Path: path, text: strings.Join(path, ".") + ": " + fmt.Sprintf(format, args...)}
}

// providerList names the providers, for the end of an error.
func (c *Client) providerList() string {
	if len(c.providers) == 0 {
		return ""
	}
	return " (there are: " + strings.Join(slices.Sorted(maps.Keys(c.providers)), ", ") + ")"
}

// resolve finds where a model's name leads.
func (c *Client) resolve(name string) (target, error) {
	name = cmp.Or(name, c.cfg.Model.Default)
	if name == "" {
		return target{}, errors.New("no model is set; set model.default in config.yaml, or model in the job")
	}

	prefix, rest, slash := strings.Cut(name, "/")
	p := c.providers[prefix]
	switch {
	case p != nil && rest != "":
		return target{p, rest}, nil
	case p != nil && p.script != nil:
		return target{p, prefix}, nil
	case p != nil && slash:
		return target{}, fmt.Errorf("model %q names only a provider; write %s/MODEL", name, prefix)
	case c.main != nil:
		return target{c.main, name}, nil
	}

	// With no main server, a bare name can only mean the default's provider.
	prefix, _, _ = strings.Cut(c.cfg.Model.Default, "/")
	if p := c.providers[prefix]; p != nil && !slash {
		return target{p, name}, nil
	}
	return target{}, fmt.Errorf("model %q has no server; set model.base_url in config.yaml, put %s in .env, or write PROVIDER/MODEL for an entry of providers%s",
		name, cmp.Or(c.cfg.Model.KeyEnv, defaultKeyEnv), c.providerList())
}

// chain returns the model's own target, then its fallbacks.
func (c *Client) chain(name string) ([]target, error) {
	first, err := c.resolve(name)
	if err != nil {
		return nil, err
	}

	chain := []target{first}
	for _, f := range c.cfg.Fallbacks {
		t := target{c.providers[f.Provider], cmp.Or(f.Model, first.model)}
		if t.provider == nil {
			t, err = c.resolve(t.model)
			if err != nil {
				return nil, fmt.Errorf("fallback_providers: %w", err)
			}
		}
		if !slices.Contains(chain, t) {
			chain = append(chain, t)
		}
	}
	return chain, nil
}

// Check reports why a model's name ("" for the default) cannot be used, with
// the repair. It reads a stand-in's script, but calls no server.
func (c *Client) Check(model string) error {
	chain, err := c.chain(model)
	if err != nil {
		return err
	}
	for _, t := range chain {
		if t.script != nil {
			if _, err := t.script.load(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Scripted reports whether the model is the scripted stand-in.
func (c *Client) Scripted(model string) bool {
	t, err := c.resolve(model)
	return err == nil && t.script != nil
}

// CallsTools reports whether the model may be sent tools, by the setting tool_calls.
func (c *Client) CallsTools(model string) bool {
	t, err := c.resolve(model)
	return err != nil || t.callsTools()
}

// Limit returns the max_concurrency of the model's provider, or 0 for none.
func (c *Client) Limit(model string) int {
	t, err := c.resolve(model)
	if err != nil {
		return 0
	}
	return cap(t.slots)
}

// Priced reports whether the model and all its fallbacks have a price.
func (c *Client) Priced(model string) bool {
	chain, err := c.chain(model)
	unpriced := func(t target) bool {
		_, ok := c.price(t)
		return !ok
	}
	return err == nil && !slices.ContainsFunc(chain, unpriced)
}

// Secrets returns the keys and other credentials that the client sends.
func (c *Client) Secrets() []string {
	var all []string
	if c.main != nil {
		all = append(all, c.main.secrets...)
	}
	for _, p := range c.providers {
		all = append(all, p.secrets...)
	}
	return all
}

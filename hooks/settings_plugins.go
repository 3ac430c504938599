package hooks

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// builtinVerifier is the Hermes plugin whose work Nightjar does itself.
const builtinVerifier = "hermes-verifier"

const maxCallbackTimeout = 600 * time.Second

// PluginsSection is the plugins section of config.yaml.
type PluginsSection struct {
	Enabled  []string               `yaml:"enabled" doc:"The plugins to load, in the order that their hooks run."`
	Disabled []string               `yaml:"disabled" doc:"Plugins that stay off even when enabled names them."`
	Timeout  time.Duration          `yaml:"hook_callback_timeout" doc:"How long one callback may take: 30 s by default, 0 for no limit, 600 s at most."`
	Python   string                 `yaml:"python" doc:"The Python that runs plugins and gateway hooks; by default python3 on the PATH."`
	Entries  map[string]PluginEntry `yaml:"entries" doc:"Settings for each plugin, by its name."`
}

// PluginEntry is one entry of plugins.entries.
type PluginEntry struct {
	Settings        yaml.Node `yaml:"settings" doc:"What the plugin reads with ctx.get_config."`
	FailClosed      bool      `yaml:"fail_closed" doc:"Block when the plugin raises, crashes or does not load, on pre_tool_call and pre_send."`
	FailClosedCamel bool      `yaml:"failClosed" doc:"Another spelling of fail_closed."`
}

func (e PluginEntry) failsClosed() bool { return e.FailClosed || e.FailClosedCamel }

type pluginSettings struct {
	PluginsSection
	values map[string]map[string]any // the entries' settings, as plugins get them
}

// PluginSettings returns plugins.entries.NAME.settings as written, or nil.
func (s Settings) PluginSettings(name string) *yaml.Node {
	node := s.plugins.Entries[name].Settings
	return resolve(&node)
}

func (d *decoder) plugins(n *yaml.Node) {
	p := &d.settings.plugins
	p.Timeout = 30 * time.Second
	if n == nil || !d.decode(n, &p.PluginsSection) {
		return
	}

	at := strict.Find(n, "hook_callback_timeout")
	if p.Timeout < 0 {
		d.fail(at, "hook_callback_timeout is below zero; use 0 for no limit")
	} else if p.Timeout > maxCallbackTimeout {
		d.warn(at, "hook_callback_timeout of %gs is above the limit; clamped to 600s", p.Timeout.Seconds())
		p.Timeout = maxCallbackTimeout
	}

	if strings.HasPrefix(p.Python, "~") {
		p.Python = expandTilde(p.Python, d.getenv("HOME"))
	}
	var enabled []string
	for _, name := range p.Enabled {
		if !filepath.IsLocal(name) || name == "." {
			d.fail(strict.Find(n, "enabled"), "%q is not a plugin's name; name a folder in plugins/", name)
		} else if !slices.Contains(enabled, name) && !slices.Contains(p.Disabled, name) {
			enabled = append(enabled, name)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(p.Entries)) {
		if p.Entries[name].failsClosed() && !slices.Contains(p.Enabled, name) && !slices.Contains(p.Disabled, name) {
			d.warn(strict.Find(n, "entries"), "%s is fail_closed, but is not in plugins.enabled, so it guards nothing; enable it, or mend its name", name)
		}
	}

	p.Enabled = enabled
	p.values = map[string]map[string]any{}
	for _, name := range enabled {
		node := d.settings.PluginSettings(name)
		if node == nil || name == builtinVerifier {
			continue
		}
		var check map[string]any // the library refuses a loop of aliases, which value would follow for ever
		if node.Kind != yaml.MappingNode || node.Decode(&check) != nil {
			d.fail(node, "the settings of %s must map each name to one value, as in chat_id: \"42\"", name)
			continue
		}
		p.values[name], _ = d.value("", node).(map[string]any)
	}
}

func secretName(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "-", "_")
	return slices.ContainsFunc([]string{"token", "secret", "password", "api_key", "apikey", "authorization"}, func(end string) bool {
		return strings.HasSuffix(name, end)
	})
}

// value turns a plugin's setting into JSON's types, reading yes and no as Hermes's YAML does.
func (d *decoder) value(key string, n *yaml.Node) any {
	n = resolve(n)
	if n == nil {
		return nil
	}

	switch n.Kind {
	case yaml.MappingNode:
		var fields map[string]yaml.Node // decoding applies << merges
		_ = n.Decode(&fields)           // the whole of it has been decoded once
		m := map[string]any{}
		for name, field := range fields {
			m[name] = d.value(name, &field)
		}
		return m
	case yaml.SequenceNode:
		list := []any{}
		for _, member := range n.Content {
			list = append(list, d.value(key, member))
		}
		return list
	}

	var v any
	if tag := n.ShortTag(); tag != "!!str" && tag != "!!timestamp" && n.Decode(&v) == nil {
		return v
	}
	if word := strings.ToLower(n.Value); n.Style == 0 && slices.Contains([]string{"yes", "no", "on", "off"}, word) {
		return word == "yes" || word == "on"
	}

	text, err := strict.Expand(n.Value, func(name string) string {
		if secretName(name) || secretName(key) {
			d.settings.SecretEnv = append(d.settings.SecretEnv, name)
		}
		return d.getenv(name)
	})

	if err != nil {
		d.fail(n, "%s: %v", key, err)
	}
	if base, ok := strings.CutSuffix(key, "_env"); ok && (secretName(base) || strings.HasSuffix(base, "key")) {
		d.settings.SecretEnv = append(d.settings.SecretEnv, text)
	} else if secretName(key) && text != "" {
		d.settings.Secrets = append(d.settings.Secrets, text)
	}
	return text
}

// AnyPlugin reports whether plugins.enabled names a plugin.
func (s Settings) AnyPlugin() bool { return len(s.plugins.Enabled) > 0 }

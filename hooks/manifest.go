package hooks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// manifest is the part of plugin.yaml that Nightjar uses. It is written for Hermes,
// so other keys pass unread.
type manifest struct {
	Name          string `yaml:"name"`
	Version       string `yaml:"version"`
	Description   string `yaml:"description"`
	RequiresEnv   []any  `yaml:"requires_env"` // names, or mappings with a name
	ProvidesHooks any    `yaml:"provides_hooks"`
	ConfigSchema  map[string]struct {
		Default  any  `yaml:"default"`
		Required bool `yaml:"required"`
	} `yaml:"config_schema"`

	dir, folder string // folder is dir within plugins/
	err         error
}

// mayGuard reports whether the plugin may judge calls or drafts. Only a list of
// its hooks can say that it does not.
func (m manifest) mayGuard() bool {
	events, isListed := m.ProvidesHooks.([]any)
	return !isListed || slices.ContainsFunc(events, func(event any) bool { return guards(fmt.Sprint(event)) })
}

// readYAML decodes a file that was written for Hermes, ignoring unknown keys.
func readYAML(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}

	var node *yaml.Node
	node, err = strict.Parse(path, data)
	if err != nil {
		return err
	}
	if err := node.Decode(into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// manifests finds the plugins in plugins/, and one level down in Hermes's category folders.
func manifests(home string) []manifest {
	var found []manifest
	var scan func(folder string, depth int)
	scan = func(folder string, depth int) {
		entries, _ := os.ReadDir(filepath.Join(home, "plugins", folder)) // no folder, no plugins
		for _, entry := range entries {
			m := manifest{folder: filepath.Join(folder, entry.Name())}
			m.dir = filepath.Join(home, "plugins", m.folder)
			switch {
			case exists(m.dir, "plugin.yaml"):
				m.err = readYAML(filepath.Join(m.dir, "plugin.yaml"), &m)
			case exists(m.dir, "plugin.yml"):
				m.err = readYAML(filepath.Join(m.dir, "plugin.yml"), &m)
			case exists(m.dir, "__init__.py"):
				m.err = fmt.Errorf("%s has no plugin.yaml; add one that says name: %s", m.dir, entry.Name())
			default:
				if depth == 0 {
					scan(m.folder, 1)
				}
				continue
			}

			if m.err == nil && !exists(m.dir, "__init__.py") {
				m.err = fmt.Errorf("%s has no __init__.py; add one with register(ctx)", m.dir)
			}
			m.Name = cmp.Or(m.Name, m.folder)
			found = append(found, m)
		}
	}
	scan("", 0)
	return found
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// findManifest takes a plugin's folder or, as Hermes does, the name in its manifest.
func findManifest(home, name string) (manifest, error) {
	all := manifests(home)
	i := slices.IndexFunc(all, func(m manifest) bool { return m.folder == name })
	if i < 0 {
		i = slices.IndexFunc(all, func(m manifest) bool { return m.Name == name })
	}
	if i >= 0 {
		return all[i], all[i].err
	}

	repair := "copy it there, or take it out of plugins.enabled"
	var folders []string
	for _, m := range all {
		folders = append(folders, m.folder)
	}

	if len(folders) > 0 {
		if hint := strict.Suggest(name, folders); strings.HasPrefix(hint, "did") {
			repair = hint
		}
	}
	return manifest{}, fmt.Errorf("the plugin %s is not found in %s; %s", name, filepath.Join(home, "plugins"), repair)
}

// settings lays the operator's values over the manifest's defaults, and checks what it requires.
func (m manifest) settings(name string, given map[string]any, getenv func(string) string) (map[string]any, error) {
	for _, need := range m.RequiresEnv {
		if fields, ok := need.(map[string]any); ok {
			need = fields["name"]
		}
		if variable, ok := need.(string); ok && getenv(variable) == "" {
			return nil, fmt.Errorf("it requires %s; set it in .env", variable)
		}
	}

	settings := map[string]any{}
	maps.Copy(settings, given)
	for _, key := range slices.Sorted(maps.Keys(m.ConfigSchema)) {
		field := m.ConfigSchema[key]
		switch {
		case settings[key] != nil:
		case field.Default != nil:
			settings[key] = field.Default
		case field.Required:
			return nil, fmt.Errorf("it requires the setting %s; add it under plugins.entries.%s.settings", key, name)
		}
	}
	return settings, nil
}

// Plugin is a line of `plugins list`.
type Plugin struct {
	Name        string   `json:"name"`
	State       string   `json:"state"` // loaded, error, disabled or built-in
	Enabled     bool     `json:"enabled"`
	Version     string   `json:"version"`
	Description string   `json:"description"`
	Path        string   `json:"path"`
	Hooks       []string `json:"hooks"`
	Tools       []string `json:"tools"`
	Error       string   `json:"error,omitempty"`
	Warnings    []string `json:"warnings,omitempty"`
}

// Plugins lists the enabled plugins, which it loads, and then the others, which it does not.
func (d *Dispatcher) Plugins(ctx context.Context) []Plugin {
	line := func(name, state string, m manifest) Plugin {
		return Plugin{
			Name:        name,
			State:       state,
			Enabled:     state != "disabled",
			Version:     m.Version,
			Description: strings.TrimSpace(m.Description),
			Path:        m.dir,
			Hooks:       []string{},
			Tools:       []string{},
		}
	}

	d.preloadPlugins()
	var list []Plugin
	owners := map[string]string{}
	for _, p := range d.plugins {
		m, _ := findManifest(d.cfg.Home, p.name) // the load gives the same error
		l := line(p.name, "loaded", m)
		info, err := p.host.Info(ctx)
		if err != nil {
			l.State = "error"
			l.Error = err.Error()
		}

		l.Warnings = p.loadWarnings(info)
		l.Hooks = slices.DeleteFunc(Events(), func(event string) bool { return info.Hooks[event] == 0 })
		for _, t := range info.Tools {
			if owner, taken := owners[t.Name]; taken {
				l.Warnings = append(l.Warnings, fmt.Sprintf("the tool %s is left out: %s has one of that name", t.Name, owner))
				continue
			}
			owners[t.Name] = p.name
			l.Tools = append(l.Tools, t.Name)
		}
		list = append(list, l)
	}

	builtin := slices.Contains(d.cfg.Settings.plugins.Enabled, builtinVerifier)
	if builtin {
		list = append(list, line(builtinVerifier, "built-in", manifest{Description: "Nightjar's own verifier reads this plugin's settings."}))
	}

	for _, m := range manifests(d.cfg.Home) {
		listed := slices.ContainsFunc(list, func(l Plugin) bool { return l.Path == m.dir }) || builtin && m.folder == builtinVerifier
		if !listed {
			list = append(list, line(m.folder, "disabled", m))
		}
	}
	return list
}

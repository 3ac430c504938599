package hermes

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/hooks"
)

func (p *Plan) convertPlugins() {
	folders := p.copyPlugins()
	old := p.old.sub("plugins")
	ours := table{}

	disabled := texts(old.take("disabled"))
	var enabled []string
	for _, name := range texts(old.take("enabled")) {
		switch {
		case name == verifierPlugin || slices.Contains(disabled, name):
		case folders[name] == "":
			p.note(LeftOut, "plugin "+name, "is not in plugins/, so it came with Hermes or with pip")
		default:
			enabled = append(enabled, name)
			p.checkPlugin(name, folders[name])
		}
	}
	ours.set("enabled", enabled)
	ours.set("hook_callback_timeout", old.take("hook_callback_timeout"))

	entries := asTable(old.take("entries"))
	for _, name := range entries.rest() {
		settings := entries.sub(name).take("settings")
		switch {
		case settings == nil:
		case folders[name] == "":
			p.note(LeftOut, "plugins.entries."+name, "there is no such plugin here")
		default:
			ours.section("entries")[name] = table{"settings": settings}
		}
		p.noteUnknownKeys("plugins.entries."+name, entries.sub(name))
	}

	if _, _, err := hooks.DecodeSettings("plugins", nil, node(ours), p.getenv); err != nil {
		p.note(LeftOut, "plugins", "their files are copied, but none is enabled: %s", cause(err))
		return
	}
	p.settings.set("plugins", ours)
}

// copyPlugins returns each plugin's folder, by that folder's name and by its manifest's.
func (p *Plan) copyPlugins() map[string]string {
	p.each("plugins", nil, func(name string, _ []string) {
		if name != verifierPlugin {
			p.copyTree("plugins/"+name, "plugins/"+name)
		}
	})

	folders := map[string]string{}
	for name, f := range p.files {
		isManifest := path.Base(name) == "plugin.yaml" || path.Base(name) == "plugin.yml"
		if !strings.HasPrefix(name, "plugins/") || !isManifest {
			continue
		}
		manifest, _ := parseYAML(name, f.data) // `nightjar plugins list` reports a broken one
		dir := path.Dir(name)
		folders[strings.TrimPrefix(dir, "plugins/")] = dir
		folders[manifest.text("name")] = dir
	}
	return folders
}

// checkPlugin reads a plugin's code for what Hermes has and Nightjar's host lacks.
func (p *Plan) checkPlugin(name, dir string) {
	imports := regexp.MustCompile(`(?m)^\s*(?:from|import)\s+(hermes_\w+|run_agent|model_tools|agent|tools|gateway|cron)\b`)
	members := regexp.MustCompile(`\bctx\.(\w+)`)
	supported := strings.Fields("register_hook register_tool get_config settings state plugin_id manifest profile_name")

	var lacking []string
	for file, f := range p.files {
		if !strings.HasPrefix(file, dir+"/") || path.Ext(file) != ".py" || strings.Contains(file, "/tests/") {
			continue
		}
		for _, m := range imports.FindAllSubmatch(f.data, -1) {
			lacking = appendNew(lacking, string(m[1]))
		}
		for _, m := range members.FindAllSubmatch(f.data, -1) {
			if !slices.Contains(supported, string(m[1])) {
				lacking = appendNew(lacking, string(m[0]))
			}
		}
	}
	slices.Sort(lacking)

	detail := "runs with the system's python3, and its tools go only to jobs that list them"
	if len(lacking) > 0 {
		detail = fmt.Sprintf("seems to use %s, which Nightjar lacks, and may not load", strings.Join(lacking, ", "))
	}
	p.note(Differs, "plugin "+name, "%s; see `nightjar plugins list`", detail)
}

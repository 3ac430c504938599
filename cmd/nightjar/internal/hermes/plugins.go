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
	folders := map[string]string{} // by folder and by the manifest's name
	p.each("plugins", nil, func(name string, _ []string) {
		if name != verifierPlugin {
			p.copyTree("plugins/"+name, "plugins/"+name)
		}
	})
	for name, f := range p.files {
		if strings.HasPrefix(name, "plugins/") && (path.Base(name) == "plugin.yaml" || path.Base(name) == "plugin.yml") {
			manifest, _ := parseYAML(name, f.data)
			dir := path.Dir(name)
			folders[strings.TrimPrefix(dir, "plugins/")], folders[manifest.text("name")] = dir, dir
		}
	}
	old, ours := p.old.sub("plugins"), table{}
	disabled := texts(old.take("disabled"))
	var enabled []string
	for _, name := range texts(old.take("enabled")) {
		switch dir := folders[name]; {
		case name == verifierPlugin || slices.Contains(disabled, name):
		case dir == "":
			p.note(LeftOut, "plugin "+name, "is not in plugins/, so it came with Hermes or with pip")
		default:
			enabled = append(enabled, name)
			p.checkPlugin(name, dir)
		}
	}
	ours.set("enabled", enabled)
	ours.set("hook_callback_timeout", old.take("hook_callback_timeout"))
	entries := asTable(old.take("entries"))
	for _, name := range entries.rest() {
		if settings := entries.sub(name).take("settings"); folders[name] != "" && settings != nil {
			ours.section("entries")[name] = table{"settings": settings}
		} else if settings != nil {
			p.note(LeftOut, "plugins.entries."+name, "there is no such plugin here")
		}
		p.noteUnknownKeys("plugins.entries."+name, entries.sub(name))
	}
	if _, _, err := hooks.DecodeSettings("plugins", nil, node(ours), p.getenv); err != nil {
		p.note(LeftOut, "plugins", "their files are copied, but none is enabled: %s", cause(err))
		return
	}
	p.settings.set("plugins", ours)
}

// checkPlugin reads a plugin's code for what Hermes has and Nightjar's host lacks.
func (p *Plan) checkPlugin(name, dir string) {
	imports := regexp.MustCompile(`(?m)^\s*(?:from|import)\s+(hermes_\w+|run_agent|model_tools|agent|tools|gateway|cron)\b`)
	members := regexp.MustCompile(`\bctx\.(\w+)`)
	var lacking []string
	for file, f := range p.files {
		if !strings.HasPrefix(file, dir+"/") || path.Ext(file) != ".py" || strings.Contains(file, "/tests/") {
			continue
		}
		for _, m := range imports.FindAllSubmatch(f.data, -1) {
			lacking = appendNew(lacking, string(m[1]))
		}
		for _, m := range members.FindAllSubmatch(f.data, -1) {
			if !slices.Contains(strings.Fields("register_hook register_tool get_config settings state plugin_id manifest profile_name"), string(m[1])) {
				lacking = appendNew(lacking, string(m[0]))
			}
		}
	}
	detail := "runs with the system's python3, and its tools go only to jobs that list them"
	if slices.Sort(lacking); len(lacking) > 0 {
		detail = fmt.Sprintf("seems to use %s, which Nightjar lacks, and may not load", strings.Join(lacking, ", "))
	}
	p.note(Differs, "plugin "+name, "%s; see `nightjar plugins list`", detail)
}

package hermes

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/verifier"
)

const verifierPlugin = "hermes-verifier"

// convertVerifier turns the plugin's settings into the verifier section, and copies its files.
func (p *Plan) convertVerifier() {
	plugins := p.old.sub("plugins")
	ours := table{}
	old := asTable(plugins.sub("entries").sub(verifierPlugin).take("settings"))

	on := slices.Contains(texts(plugins["enabled"]), verifierPlugin) && !slices.Contains(texts(plugins["disabled"]), verifierPlugin)
	if old.take("enabled") != false && on {
		ours["enabled"] = true
		p.note(Differs, "plugin "+verifierPlugin, "Nightjar's own verifier takes its place, and a blocker left unresolved ends a run as flagged")
	}
	if model := old.text("verifier_model"); model != "" {
		ours.set("verifier_model", p.verifierModel(verifierPlugin, model))
	}

	// Keys are tried one by one, and agreement_min is valid only after agreement_reviews.
	for _, key := range appendNew([]string{"agreement_reviews"}, old.rest()...) {
		if empty(old[key]) {
			continue
		}
		ours[key] = old[key]
		if _, err := verifier.DefaultSettings().Overlay("verifier", node(ours)); err != nil {
			p.note(LeftOut, verifierPlugin+" "+key, "%s", cause(err))
			delete(ours, key)
		}
	}
	p.settings.set("verifier", ours)

	for _, name := range []string{"VERIFIER.md", "VERIFIER.yml", "VERIFIER.yaml"} {
		p.copyBrief(name)
		if f, ok := p.files[name]; ok && name != "VERIFIER.md" {
			p.convertRoster(name, f)
		}
	}
}

// verifierModel converts the plugin's PROVIDER/MODEL.
func (p *Plan) verifierModel(subject, name string) string {
	old := table{"model": name}
	if provider, model, ok := strings.Cut(name, "/"); ok {
		old = table{"provider": provider, "model": model}
	}
	return p.modelName(subject, old)
}

// copyBrief copies a file, and those that its @path lines import.
func (p *Plan) copyBrief(name string) {
	if _, done := p.files[name]; done {
		return
	}
	p.copyTree(name, name)

	for line := range strings.Lines(string(p.files[name].data)) {
		imported, ok := strings.CutPrefix(strings.TrimSpace(line), "@")
		if !ok || imported == "" || strings.ContainsAny(imported, " \t") {
			continue
		}

		// Only prose: an import must not plant a job, or copy a secret.
		target := path.Join(path.Dir(name), imported)
		inside := filepath.IsLocal(target) && imported[0] != '/' && imported[0] != '~'
		prose := path.Ext(target) == ".md" || path.Ext(target) == ".txt"
		if inside && prose && p.exists(target) {
			p.copyBrief(target)
		} else {
			p.note(LeftOut, name, "its import @%s is no .md or .txt file inside Hermes's home; copy it and mend the line", imported)
		}
	}
}

// convertRoster writes a roster anew only if something in it has to change.
func (p *Plan) convertRoster(name string, f file) {
	old, err := parseYAML(name, f.data)
	if err != nil {
		p.note(LeftOut, name, "%s", cause(err))
		delete(p.files, name)
		return
	}
	before := string(document("", old))

	ours := table{}
	ours.set("instructions", old.take("instructions"))
	var members []any
	for _, entry := range items(old.take("verifiers")) {
		if empty(asTable(entry)["name"]) {
			p.note(LeftOut, name, "a verifier with no name")
			continue
		}
		members = append(members, p.rosterMember(name, asTable(entry)))
	}
	ours.set("verifiers", members)
	p.noteUnknownKeys(name, old)

	if string(document("", ours)) != before {
		f.data = document("Imported from Hermes Agent.", ours)
		p.files[name] = f
	}
}

func (p *Plan) rosterMember(roster string, old table) table {
	subject := roster + ": " + text(old["name"])
	member := table{}
	for _, key := range []string{"name", "enabled", "instructions"} {
		member.set(key, old.take(key))
	}
	if title := slug(text(member["name"])); title == verifier.DefaultName || title == verifier.RulesName {
		member["name"] = "hermes-" + title
		p.note(Differs, subject, "is hermes-%s, since a built-in verifier has its name", title)
	}
	if model := old.text("model"); model != "" {
		member.set("model", p.verifierModel(subject, model))
	}

	var readers []string
	for _, tool := range texts(old.take("tools")) {
		if tool == "read_file" || tool == "search_files" {
			readers = append(readers, tool)
		} else {
			p.note(LeftOut, subject, "the tool %s, since a verifier may only read files", tool)
		}
	}
	member.set("tools", readers)

	p.noteUnknownKeys(subject, old)
	return member
}

package hermes

import (
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/hooks"
)

const allowlist = "shell-hooks-allowlist.json"

// convertHooks carries over shell hooks, webhooks and gateway hooks. given is the
// source as the operator spelled it.
func (p *Plan) convertHooks(given string) {
	if p.old.take("hooks_auto_accept") == true {
		p.settings["hooks_auto_accept"] = true
	}
	p.copyTree("agent-hooks", "agent-hooks")
	p.copyTree("hooks", "hooks")
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if gateway, _ := path.Match("hooks/*/HOOK.yaml", name); gateway {
			p.note(Differs, path.Dir(name), "a gateway hook needs consent here, and sees jobs, not chats; run `nightjar hooks approve %s`", path.Base(path.Dir(name)))
		}
	}
	given, _ = filepath.Abs(given)
	// The home may have been copied from another host, so any .hermes counts as this one.
	inSource := regexp.MustCompile(`(?:` + regexp.QuoteMeta(p.source) + `|` + regexp.QuoteMeta(given) + `|[^\s"'=]*/\.hermes)/([^\s"';|&<>)]+)`)
	consents, carried := p.readConsents(), []any{}
	events := asTable(p.old.take("hooks"))
	for _, event := range events.rest() {
		var list []any
		for _, entry := range items(events[event]) {
			old := asTable(entry)
			if old == nil {
				old = table{"command": entry}
			}
			before := text(old["command"])
			subject := strings.TrimSpace("hooks." + event + " " + before)
			command, intact := p.relocate(subject, before, inSource)
			old.set("command", command)
			ours := p.hook(subject, event, old)
			if ours == nil {
				continue
			}
			if list = append(list, ours); event == "outbound" {
				continue
			}
			i := slices.IndexFunc(consents, func(c table) bool { return text(c["event"]) == event && text(c["command"]) == before })
			if i >= 0 && intact {
				consent := maps.Clone(consents[i])
				consent["command"] = command
				carried = append(carried, consent)
			} else if p.settings["hooks_auto_accept"] == nil {
				p.note(Differs, subject, "has no consent, so it is skipped, or with fail_closed it blocks; read it and run `nightjar hooks approve`")
			}
			p.note(Differs, "shell hooks", "they run in the job's workdir, and what they leave in the background ends with them")
		}
		if len(list) > 0 {
			p.settings.section("hooks")[event] = list
		}
	}
	if len(carried) > 0 {
		data, _ := json.MarshalIndent(table{"approvals": carried}, "", "  ") // it was JSON
		p.addBeside(allowlist, "shell-hooks-allowlist.hermes.json", append(data, '\n'))
	}
}

func (p *Plan) readConsents() []table {
	var stored struct{ Approvals []table }
	data, err := p.readOptional(allowlist)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil {
		p.note(LeftOut, allowlist, "%v; give consent again with `nightjar hooks approve`", err)
		return nil
	}
	return stored.Approvals
}

// relocate points a command at our copies of the scripts that it names in Hermes's
// home. It is not intact if one of those names holds another script here.
func (p *Plan) relocate(subject, command string, inSource *regexp.Regexp) (moved string, intact bool) {
	intact = true
	moved = inSource.ReplaceAllStringFunc(command, func(word string) string {
		name := path.Clean(inSource.FindStringSubmatch(word)[1])
		folder, _, nested := strings.Cut(name, "/")
		if folder == "bin" || !nested && slices.Contains([]string{".sh", ".bash", ".py", ".js"}, path.Ext(name)) {
			p.copyTree(name, name)
		}
		f, copied := p.files[name]
		if !copied {
			p.note(Differs, subject, "still uses %s; move that before you remove Hermes's home", word)
			return word
		}
		intact = intact && !p.clashes(name, f.data)
		switch {
		case strings.HasPrefix(command, word) && nested:
			return name
		case strings.ContainsAny(command, `"'`):
			return filepath.Join(p.home, name)
		}
		return quote(filepath.Join(p.home, name))
	})
	return moved, intact
}

// hook returns an entry as package hooks accepts it, or nil.
func (p *Plan) hook(subject, event string, old table) table {
	ours := table{}
	keys := "command matcher timeout fail_closed failClosed"
	if event == "outbound" {
		keys = "url events name secret_env matcher timeout"
		if secret := old.text("secret"); secret != "" && empty(old["secret_env"]) {
			old["secret_env"] = p.keyVariable("webhook", secret)
		}
	}
	for key := range strings.FieldsSeq(keys) {
		ours.set(key, old.take(key))
	}
	if event != "outbound" && !slices.Contains(hooks.Events(), event) {
		p.note(LeftOut, subject, "Nightjar never fires %s", event)
		return nil
	}
	_, warnings, err := hooks.DecodeSettings("hooks", node(table{event: []any{ours}}), nil, p.getenv)
	if err != nil {
		p.note(LeftOut, subject, "this hook will not run: %s", cause(err))
		return nil
	}
	for _, warning := range warnings {
		p.note(Differs, subject, "%s", cause(warning))
	}
	p.noteUnknownKeys(subject, old)
	return ours
}

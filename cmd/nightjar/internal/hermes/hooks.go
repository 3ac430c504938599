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

// hookConverter converts the entries of `hooks`, and their consents with them.
type hookConverter struct {
	*Plan
	inSource *regexp.Regexp // matches a path in Hermes's home
	consents []table        // Hermes's
	carried  []table        // those that still hold
}

// convertHooks carries over shell hooks, webhooks and gateway hooks. given is the
// source as the operator spelled it.
func (p *Plan) convertHooks(given string) {
	if p.old.take("hooks_auto_accept") == true {
		p.settings["hooks_auto_accept"] = true
	}
	p.copyTree("agent-hooks", "agent-hooks")
	p.copyTree("hooks", "hooks")
	p.noteGatewayHooks()

	given, _ = filepath.Abs(given)
	// The home may have been copied from another host, so any .hermes counts as this one.
	inSource := regexp.MustCompile(`(?:` + regexp.QuoteMeta(p.source) + `|` + regexp.QuoteMeta(given) + `|[^\s"'=]*/\.hermes)/([^\s"';|&<>)]+)`)
	c := hookConverter{Plan: p, inSource: inSource, consents: p.readConsents()}

	events := asTable(p.old.take("hooks"))
	for _, event := range events.rest() {
		var list []any
		for _, entry := range items(events[event]) {
			if ours := c.convert(event, entry); ours != nil {
				list = append(list, ours)
			}
		}
		if len(list) > 0 {
			p.settings.section("hooks")[event] = list
		}
	}

	if len(c.carried) > 0 {
		data, _ := json.MarshalIndent(table{"approvals": c.carried}, "", "  ") // it was JSON
		p.addBeside(allowlist, "shell-hooks-allowlist.hermes.json", append(data, '\n'))
	}
}

func (p *Plan) noteGatewayHooks() {
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if isManifest, _ := path.Match("hooks/*/HOOK.yaml", name); isManifest {
			dir := path.Dir(name)
			p.note(Differs, dir, "a gateway hook needs consent here, and sees jobs, not chats; run `nightjar hooks approve %s`", path.Base(dir))
		}
	}
}

// convert returns one entry of `hooks` as it is written here, or nil.
func (c *hookConverter) convert(event string, entry any) table {
	old := asTable(entry)
	if old == nil {
		old = table{"command": entry}
	}
	before := text(old["command"])
	subject := strings.TrimSpace("hooks." + event + " " + before)

	command, intact := c.relocate(subject, before, c.inSource)
	old.set("command", command)
	ours := c.hook(subject, event, old)
	if ours == nil || event == "outbound" {
		return ours
	}

	// Consent was given to a script, so it does not pass to another of the same name.
	i := slices.IndexFunc(c.consents, func(t table) bool { return text(t["event"]) == event && text(t["command"]) == before })
	if i >= 0 && intact {
		consent := maps.Clone(c.consents[i])
		consent["command"] = command
		c.carried = append(c.carried, consent)
	} else if c.settings["hooks_auto_accept"] == nil {
		c.note(Differs, subject, "has no consent, so it is skipped, or with fail_closed it blocks; read it and run `nightjar hooks approve`")
	}
	c.note(Differs, "shell hooks", "they run in the job's workdir, and what they leave in the background ends with them")
	return ours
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
		if folder == "bin" || (!nested && isScript(name)) {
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

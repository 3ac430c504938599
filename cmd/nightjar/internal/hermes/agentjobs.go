package hermes

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// agentKeys converts the keys that only a job with an agent has.
func (p *Plan) agentKeys(j *job, subject string, old table, names map[string]string) {
	p.note(Differs, "every agent job", "commands run in a sandbox, with only the workdir, no network and no secrets; grant more under sandbox")
	p.note(Differs, "every agent job", "a conversation ends after 30 minutes, 50 turns or 1,000,000 tokens, unless limits says otherwise")
	p.note(Differs, "every agent job", "a denied call makes the run blocked, and a reply of [CRON_FAILURE] does not fail it; use checks")
	p.promptKeys(j, subject, old)

	if empty(old["model"]) && empty(old["provider"]) && empty(old["base_url"]) {
		old["model"] = p.models.cronModel
		old["provider"] = p.models.cronProvider
	}
	j.linked.set("model", p.modelName(subject, old))
	j.keys.set("context_from", p.contextFrom(subject, old, names))

	builtIn, mcp := p.jobTools(subject, texts(old.take("enabled_toolsets")))
	j.keys["tools"] = builtIn
	if len(mcp) > 0 {
		j.linked["tools"] = slices.Concat(builtIn, mcp)
	}
	if p.shared.turns > 0 {
		j.keys["limits"] = table{"turns": p.shared.turns}
	}
	j.keys.set("sandbox", table{"env": p.shared.env})

	if j.keys["script"] != nil {
		p.note(Differs, subject, "a script that fails ends the run, where Hermes showed the error to the agent")
	}
	if workdir := text(j.keys["workdir"]); workdir != "" {
		p.noteContextFiles(subject, workdir)
	}
}

func (p *Plan) promptKeys(j *job, subject string, old table) {
	prompt := old.text("prompt")
	if prompt == "" {
		prompt = "Do what your skills and the script's output call for."
		p.note(Differs, subject, "had no prompt, and needs one here; check the one that it was given")
	}
	if p.namesSource(prompt) {
		p.note(Differs, subject, "its prompt names Hermes's home, which the sandbox closes; move those files into the workdir")
	}
	j.keys["prompt"] = prompt

	skills := p.jobSkills(subject, old)
	j.keys.set("skills", skills)
	p.noteSilence(subject, prompt, skills)
}

func (p *Plan) contextFrom(subject string, old table, names map[string]string) (sources []string) {
	for _, ref := range texts(old.take("context_from")) {
		name := cmp.Or(names[ref], names[strings.ToLower(ref)])
		if name == "" {
			p.note(LeftOut, subject, "context_from %s, which is no job", ref)
		}
		sources = appendNew(sources, name)
	}
	return sources
}

// noteContextFiles names the files that Hermes added to the prompt by itself.
func (p *Plan) noteContextFiles(subject, workdir string) {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", ".cursorrules"} {
		if _, err := os.Stat(filepath.Join(workdir, name)); err == nil {
			p.note(Differs, subject, "%s in its workdir is not loaded; tell the agent in the prompt to read it", name)
		}
	}
}

// noteSilence warns of the answers that keep Hermes from delivering, and not Nightjar.
func (p *Plan) noteSilence(subject, prompt string, skills []string) {
	p.note(Differs, "every agent job", "only a reply of [SILENT] alone is not delivered; NO_REPLY, and [SILENT] beside other words, are")

	instructions := prompt
	for _, name := range skills {
		instructions += "\n" + string(p.files["skills/"+name+"/SKILL.md"].data)
	}
	asked := regexp.MustCompile(`NO[_ ]REPLY|\[SILENT\][ :-]+[A-Z]\w*`).FindString(instructions)
	if asked != "" {
		p.note(Differs, subject, "its prompt or a skill asks for %q, which would be delivered here; ask for [SILENT] and nothing else", asked)
	}
}

func (p *Plan) jobTools(subject string, sets []string) (builtIn, mcp []string) {
	if len(sets) == 0 {
		sets = p.shared.toolsets
	}
	if len(sets) == 0 {
		sets = []string{"all"}
	}

	builtIn = []string{} // not nil, which would mean the default tools
	var servers []string
	for _, set := range sets {
		server := strings.TrimPrefix(set, "mcp-")
		names := toolset(set)
		switch {
		case p.shared.mcp[server] != nil:
			servers = appendNew(servers, server)
		case len(names) == 0 && set != "no_mcp":
			p.note(LeftOut, subject, "the toolset %s; an MCP server or a plugin can supply such tools", set)
		case slices.Contains(names, "web_extract"):
			p.note(LeftOut, "tools", "web_search, the browser, vision, memory and Hermes's other tools; an MCP server or a plugin can supply them")
		}
		builtIn = appendNew(builtIn, names...)
	}
	// In Hermes, a job that names no server gets them all.
	if len(servers) == 0 && !slices.Contains(sets, "no_mcp") {
		servers = slices.Sorted(maps.Keys(p.shared.mcp))
	}

	for _, set := range p.shared.disabled {
		builtIn = slices.DeleteFunc(builtIn, func(tool string) bool { return slices.Contains(toolset(set), tool) })
		servers = slices.DeleteFunc(servers, func(server string) bool { return server == strings.TrimPrefix(set, "mcp-") })
	}
	for _, server := range servers {
		mcp = append(mcp, p.shared.mcp[server]...)
	}
	return builtIn, mcp
}

// toolset returns the built-in tools that stand for one of Hermes's toolsets.
func toolset(name string) []string {
	files := []string{"read_file", "write_file", "patch", "search_files"}
	switch name {
	case "terminal":
		return []string{"terminal"}
	case "file":
		return files
	case "web", "safe":
		return []string{"web_extract"}
	case "code_execution":
		return []string{"execute_code"}
	case "delegation":
		return []string{"delegate_task"}
	case "debugging":
		return slices.Concat([]string{"terminal", "web_extract"}, files)
	case "coding", "hermes-cron", "hermes-cli", "all":
		return slices.Concat([]string{"terminal"}, files, []string{"web_extract", "execute_code", "delegate_task"})
	}
	return nil
}

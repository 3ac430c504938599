package hermes

import (
	"path"
	"strings"
)

// copySkills lifts each skill out of its category, since skills/ is flat here.
func (p *Plan) copySkills() {
	p.skills = map[string]string{}
	p.findSkills("skills", nil)
}

// findSkills copies the skills below dir. above is as for each.
func (p *Plan) findSkills(dir string, above []string) {
	p.each(dir, above, func(name string, above []string) {
		switch {
		case name[0] == '.':
		case p.exists(dir + "/" + name + "/SKILL.md"):
			p.copySkill(dir + "/" + name)
		default:
			p.findSkills(dir+"/"+name, above)
		}
	})
}

func (p *Plan) copySkill(dir string) {
	name := freeName(path.Base(dir), func(name string) bool { return p.files["skills/"+name+"/SKILL.md"].data != nil })
	p.copyTree(dir, "skills/"+name)
	manifest, copied := p.files["skills/"+name+"/SKILL.md"]
	if !copied {
		return
	}
	if name != path.Base(dir) {
		p.note(Differs, dir, "is skills/%s, since another skill has its name", name)
	}

	p.skills[strings.TrimPrefix(dir, "skills/")] = name
	for _, alias := range []string{path.Base(dir), frontMatter(manifest.data).text("name")} {
		if p.skills[alias] == "" {
			p.skills[alias] = name
		}
	}
}

func frontMatter(data []byte) table {
	head, _, _ := strings.Cut(strings.TrimPrefix(string(data), "---"), "\n---")
	t, _ := parseYAML("SKILL.md", []byte(head))
	return t
}

func (p *Plan) jobSkills(subject string, old table) (found []string) {
	for _, asked := range texts(old.take("skills", "skill")) {
		name := p.skills[asked]
		if name == "" {
			p.note(LeftOut, subject, "its skill %s is not in Hermes's skills/; add skills/NAME/SKILL.md and list it", asked)
			continue
		}
		found = appendNew(found, name)

		for file := range p.files {
			if rest, ok := strings.CutPrefix(file, "skills/"+name+"/"); ok && rest != "SKILL.md" {
				p.note(Differs, "skills/"+name, "only SKILL.md reaches the agent; copy the skill's other files into the workdir of a job that needs them")
			}
		}
		if !empty(frontMatter(p.files["skills/"+name+"/SKILL.md"].data)["required_environment_variables"]) {
			p.note(Differs, subject, "commands do not get the variables that the skill %s requires; name them in sandbox.env", name)
		}
	}
	return found
}

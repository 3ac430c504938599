package hermes

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// readEnv reads .env as python-dotenv does, which passes over a line that it cannot read.
func (p *Plan) readEnv() error {
	data, err := p.readOptional(".env")
	p.env = map[string]string{}

	assignment := regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))`)
	comment := regexp.MustCompile(`\s+#.*`)
	reference := regexp.MustCompile(`\$\{\w+\}`)
	unescape := strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\\`, `\`)

	for _, m := range assignment.FindAllStringSubmatch(strings.ReplaceAll(string(data), "\r\n", "\n"), -1) {
		name, doubleQuoted, singleQuoted, bare := m[1], m[2], m[3], m[4]
		value := unescape.Replace(doubleQuoted) + singleQuoted + strings.TrimSpace(comment.ReplaceAllString(bare, ""))
		p.env[name] = reference.ReplaceAllStringFunc(value, func(ref string) string { return p.getenv(ref[2 : len(ref)-1]) })
	}
	return err
}

// keyVariable moves a secret from config.yaml into .env, and returns its variable.
func (p *Plan) keyVariable(owner, secret string) string {
	reference := regexp.MustCompile(`^\$\{(?:env:)?(\w+)\}$`).FindStringSubmatch(secret)
	if reference != nil {
		return reference[1]
	}

	holdsAnother := func(name string) bool {
		value, isSet := p.env[variableName(name)]
		return isSet && value != secret
	}
	name := variableName(freeName("imported-"+owner+"-key", holdsAnother))
	p.env[name] = secret
	return name
}

// variableName spells a name as a variable: new-lab is NEW_LAB.
func variableName(name string) string {
	return regexp.MustCompile(`\W`).ReplaceAllString(strings.ToUpper(name), "_")
}

// addEnv plans our .env. Hermes's own switches stay behind: two of them would turn guards off.
func (p *Plan) addEnv() {
	var out strings.Builder
	var switches []string
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		value := p.env[name]
		switch {
		case name == "HERMES_TIMEZONE" || name == "HERMES_CRON_SCRIPT_TIMEOUT" || value == "":
		case slices.Contains([]string{"HERMES_YOLO_MODE", "HERMES_ACCEPT_HOOKS", "HERMES_SAFE_MODE", "HERMES_HOME", "HERMES_CRON_TIMEOUT", "HERMES_WRITE_SAFE_ROOT"}, name):
			switches = append(switches, name)
		case !strings.ContainsAny(value, " \t\n#'\"\\$"):
			out.WriteString(name + "=" + value + "\n")
		case !strings.ContainsAny(value, "'\n"):
			out.WriteString(name + "='" + value + "'\n")
		default:
			out.WriteString(name + `="` + strings.NewReplacer("\n", `\n`, `"`, `\"`, `\`, `\\`).Replace(value) + "\"\n")
		}
	}

	if len(switches) > 0 {
		p.note(LeftOut, ".env", "Hermes's own switches: %s", strings.Join(switches, ", "))
	}
	if out.Len() > 0 {
		p.addBeside(".env", ".env.hermes", []byte(out.String()))
	}
}

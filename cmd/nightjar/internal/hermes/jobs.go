package hermes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
)

// job is a converted job. Its linked keys name things in the imported config.yaml.
type job struct {
	name, id     string
	keys, linked table
}

func (p *Plan) readJobs() (list []table, err error) {
	data, err := p.readOptional("cron/jobs.json")
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return nil, err
	}
	var all any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // a chat's id must not become a float
	err = decoder.Decode(&all)
	if inner, wrapped := asTable(all)["jobs"]; wrapped {
		all = inner
	}
	entries, isList := all.([]any)
	for _, id := range slices.Sorted(maps.Keys(asTable(all))) {
		if entry := asTable(all).sub(id); entry != nil {
			entry["id"] = cmp.Or(text(entry["id"]), id)
			entries = append(entries, entry)
		}
	}
	if err == nil && !isList && asTable(all) == nil {
		err = errors.New("it holds no list of jobs")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; mend it, or move it away to import the rest", filepath.Join(p.source, "cron/jobs.json"), err)
	}
	for i, entry := range entries {
		if old := asTable(entry); empty(old["prompt"]) && empty(old["script"]) && empty(old["skills"]) && empty(old["skill"]) {
			p.note(LeftOut, fmt.Sprintf("cron/jobs.json: job %d %s", i+1, text(old["name"])), "has no prompt, script or skill")
		} else {
			list = append(list, old)
		}
	}
	return list, nil
}

func header(id string) string { return fmt.Sprintf("Imported from Hermes Agent's job %q.", id) }

func (p *Plan) convertJobs(list []table) (all []job) {
	names := map[string]string{"self": "self"} // by id and by Hermes's name
	for _, old := range list {
		title := old.text("name")
		j := job{id: cmp.Or(old.text("id"), title)}
		wanted := cmp.Or(slug(title), slug(j.id), "job")
		j.name = freeName(wanted, func(name string) bool {
			return jobs.CheckName(name) != nil || slices.ContainsFunc(all, func(other job) bool { return other.name == name }) || p.othersJob(name, j.id)
		})
		if j.name != wanted {
			p.note(Differs, "job "+j.name, "was %q; the name %s is in use", title, wanted)
		}
		names[j.id], names[strings.ToLower(title)] = j.name, cmp.Or(names[strings.ToLower(title)], j.name)
		all = append(all, j)
	}
	for i, old := range list {
		p.convertJob(&all[i], old, names)
	}
	return all
}

// othersJob reports whether the home has a job by that name, other than an earlier import of id.
func (p *Plan) othersJob(name, id string) bool {
	yml, _ := p.present("jobs/"+name+".yml", nil)
	data, err := os.ReadFile(filepath.Join(p.home, "jobs", name+".yaml"))
	return yml || err == nil && !bytes.Contains(data, []byte(header(id)))
}

func (p *Plan) convertJob(j *job, old table, names map[string]string) {
	subject := "job " + j.name
	j.keys, j.linked = table{"enabled": false}, table{}
	zone := cmp.Or(old.text("timezone"), p.shared.zone)
	if _, err := schedule.LoadZone(zone); err != nil {
		p.note(LeftOut, subject, "%v", err)
		zone = p.shared.zone
	}
	j.keys.set("timezone", zone)
	once := text(old.sub("schedule")["kind"]) == "once"
	j.keys.set("schedule", p.jobSchedule(subject, zone, old.take("schedule", "schedule_display")))
	if j.keys.set("catch_up", p.shared.catchUp); old.take("catch_up") == false {
		j.keys["catch_up"] = "none"
	}
	if repeat := asTable(old.take("repeat")); !once {
		if times := repeat.number("times"); times > 0 {
			p.note(LeftOut, subject, "its limit of %d runs, %d of them done: here it repeats until you disable it", times, repeat.number("completed"))
		}
	}
	if state, enabled := old.text("state"), old.take("enabled"); enabled == false || state == "paused" || state == "completed" {
		p.note(Differs, subject, "was not running in Hermes either (%s)", cmp.Or(state, "disabled"))
	}
	j.keys.set("workdir", p.workdir(subject, old.text("workdir")))
	j.keys.set("script", p.script(subject, old, j.keys["workdir"] != nil))

	origin, targets := asTable(old.take("origin")), old.take("deliver")
	j.linked.set("deliver", p.channels(subject, targets, origin))
	if failures := old.take("failure_deliver"); failures != nil {
		targets = failures
	}
	j.linked.set("on_failure", p.channels(subject, targets, origin))

	if old.take("no_agent") == true {
		j.keys["no_agent"], j.keys["limits"] = true, table{"timeout": fmt.Sprintf("%ds", max(p.shared.scriptTimeout, 1))}
		old.take("prompt", "skills", "skill", "model", "provider", "base_url", "context_from", "enabled_toolsets") // Hermes ignores them too
	} else {
		p.agentKeys(j, subject, old, names)
	}
	// What Hermes recorded of earlier runs is no setting.
	maps.DeleteFunc(old, func(key string, v any) bool {
		return v == false || slices.ContainsFunc(strings.Fields("last_ paused_ manual_run_ _at _snapshot _claim _state _streak _slot _alerted"), func(part string) bool {
			return strings.HasPrefix(key, part) || strings.HasSuffix(key, part)
		})
	})
	p.noteUnknownKeys(subject, old)
}

func (p *Plan) agentKeys(j *job, subject string, old table, names map[string]string) {
	p.note(Differs, "every agent job", "commands run in a sandbox, with only the workdir, no network and no secrets; grant more under sandbox")
	p.note(Differs, "every agent job", "a conversation ends after 30 minutes, 50 turns or 1,000,000 tokens, unless limits says otherwise")
	p.note(Differs, "every agent job", "a denied call makes the run blocked, and a reply of [CRON_FAILURE] does not fail it; use checks")
	if j.keys.set("prompt", old.text("prompt")); j.keys["prompt"] == nil {
		j.keys["prompt"] = "Do what your skills and the script's output call for."
		p.note(Differs, subject, "had no prompt, and needs one here; check the one that it was given")
	}
	if p.namesSource(text(j.keys["prompt"])) {
		p.note(Differs, subject, "its prompt names Hermes's home, which the sandbox closes; move those files into the workdir")
	}
	skills := p.jobSkills(subject, old)
	j.keys.set("skills", skills)
	p.noteSilence(subject, text(j.keys["prompt"]), skills)
	if empty(old["model"]) && empty(old["provider"]) && empty(old["base_url"]) {
		old["model"], old["provider"] = p.models.cronModel, p.models.cronProvider
	}
	j.linked.set("model", p.modelName(subject, old))
	var sources []string
	for _, ref := range texts(old.take("context_from")) {
		if name := cmp.Or(names[ref], names[strings.ToLower(ref)]); name == "" {
			p.note(LeftOut, subject, "context_from %s, which is no job", ref)
		} else {
			sources = appendNew(sources, name)
		}
	}
	j.keys.set("context_from", sources)
	builtIn, mcp := p.jobTools(subject, texts(old.take("enabled_toolsets")))
	if j.keys["tools"] = builtIn; len(mcp) > 0 {
		j.linked["tools"] = slices.Concat(builtIn, mcp)
	}
	if p.shared.turns > 0 {
		j.keys["limits"] = table{"turns": p.shared.turns}
	}
	j.keys.set("sandbox", table{"env": p.shared.env})
	if j.keys["script"] != nil {
		p.note(Differs, subject, "a script that fails ends the run, where Hermes showed the error to the agent")
	}
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", ".cursorrules"} {
		if _, err := os.Stat(filepath.Join(text(j.keys["workdir"]), name)); err == nil && j.keys["workdir"] != nil {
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
	const files, all = "read_file write_file patch search_files", "terminal read_file write_file patch search_files web_extract execute_code delegate_task"
	ours := map[string]string{
		"terminal": "terminal", "file": files, "web": "web_extract", "safe": "web_extract", "code_execution": "execute_code",
		"delegation": "delegate_task", "debugging": "terminal web_extract " + files, "coding": all, "hermes-cron": all, "hermes-cli": all, "all": all,
	}
	if len(sets) == 0 {
		sets = p.shared.toolsets
	}
	if len(sets) == 0 {
		sets = []string{"all"}
	}
	builtIn = []string{}
	var servers []string
	for _, set := range sets {
		if server := strings.TrimPrefix(set, "mcp-"); p.shared.mcp[server] != nil {
			servers = appendNew(servers, server)
		} else if ours[set] == "" && set != "no_mcp" {
			p.note(LeftOut, subject, "the toolset %s; an MCP server or a plugin can supply such tools", set)
		} else if strings.Contains(ours[set], "web_extract") {
			p.note(LeftOut, "tools", "web_search, the browser, vision, memory and Hermes's other tools; an MCP server or a plugin can supply them")
		}
		builtIn = appendNew(builtIn, strings.Fields(ours[set])...)
	}
	if len(servers) == 0 && !slices.Contains(sets, "no_mcp") {
		servers = slices.Sorted(maps.Keys(p.shared.mcp))
	}
	for _, set := range p.shared.disabled {
		builtIn = slices.DeleteFunc(builtIn, func(tool string) bool { return slices.Contains(strings.Fields(ours[set]), tool) })
		servers = slices.DeleteFunc(servers, func(server string) bool { return server == strings.TrimPrefix(set, "mcp-") })
	}
	for _, server := range servers {
		mcp = append(mcp, p.shared.mcp[server]...)
	}
	return builtIn, mcp
}

func (p *Plan) workdir(subject, dir string) string {
	if dir == "" {
		return ""
	}
	err := process.Policy{Workdir: dir, Home: p.home}.Check()
	if real := process.RealPath(dir); process.Within(real, p.source) || process.Within(p.source, real) {
		err = errors.New("it overlaps Hermes's home")
	} else if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() {
		p.note(Differs, subject, "its workdir %s is not a folder on this host; make it, or remove the key", dir)
	}
	if err != nil {
		p.note(LeftOut, subject, "its workdir %s, so it gets one under work/: %v", dir, err)
		return ""
	}
	return dir
}

// script returns the shell line that runs a job's script as Hermes did: by its
// ending, whatever its first line says, and in its own folder unless there is a workdir.
func (p *Plan) script(subject string, old table, hasWorkdir bool) string {
	name := old.text("script")
	if monitor := old.text("monitor_script", "monitor_url"); monitor != "" {
		p.note(LeftOut, subject, `its monitor, so it would run at every slot; have a script compare, and print {"wakeAgent": false} when nothing changed`)
		if name == "" && !strings.Contains(monitor, "://") {
			name = monitor
		}
	}
	if name == "" {
		return ""
	}
	if _, inside, ok := strings.Cut(name, "/scripts/"); ok && (name[0] == '/' || name[0] == '~') {
		name = inside
	}
	if name = filepath.Clean(name); !filepath.IsLocal(name) {
		p.note(LeftOut, subject, "its script %s is outside scripts/, where Hermes refuses it too; write the line that should run", name)
		return "exit 1"
	} else if _, ok := p.files["scripts/"+name]; !ok {
		p.note(LeftOut, subject, "its script, since scripts/%s is missing; put it there", name)
	}
	program := "bash"
	if ext := strings.ToLower(filepath.Ext(name)); ext != ".sh" && ext != ".bash" {
		if program = cmp.Or(old.text("interpreter"), "python3"); program == "python3" {
			p.note(Differs, "scripts/"+name, "runs with the system's python3, which lacks the libraries of Hermes's own")
		}
	}
	path := filepath.Join(p.home, "scripts", name)
	if hasWorkdir {
		return quote(program) + " " + quote(path)
	}
	return "cd " + quote(filepath.Dir(path)) + " && " + quote(program) + " " + quote("./"+filepath.Base(path))
}

func quote(word string) string {
	quoted, err := syntax.Quote(word, syntax.LangPOSIX)
	if err != nil { // a control character, which is plain text between single quotes
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return quoted
}

// addJob plans a job's file. While the imported settings wait to be merged, the keys
// that need them are comments.
func (p *Plan) addJob(j job, waiting bool) {
	if !waiting {
		maps.Copy(j.keys, j.linked)
	}
	name := "jobs/" + j.name + ".yaml"
	data := document(header(j.id), j.keys, "enabled", "schedule", "timezone", "catch_up", "prompt", "script", "no_agent", "model", "skills", "tools", "workdir")
	if waiting && len(j.linked) > 0 {
		data = append(data, "# Once config.hermes.yaml is merged into config.yaml, set these:\n"...)
		for line := range bytes.Lines(document("", j.linked)) {
			data = append(append(data, "# "...), line...)
		}
		p.note(Differs, "job "+j.name, "%s wait in comments until config.hermes.yaml is merged", strings.Join(j.linked.rest(), ", "))
	}
	defaults, err := jobs.NewDefaults(p.home, "", "", nil, nil)
	if err == nil {
		_, _, err = defaults.Parse(name, data)
	}
	if err != nil {
		p.note(LeftOut, "job "+j.name, "is saved as %s.txt, to be mended and renamed: %v", name, err)
		name += ".txt"
	}
	p.files[name] = file{data: data, mode: 0o600}
}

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
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
)

// job is a converted job.
type job struct {
	name, id string
	keys     table
	linked   table // the keys that name things in the imported config.yaml
}

func (p *Plan) readJobs() ([]table, error) {
	data, err := p.readOptional("cron/jobs.json")
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return nil, err
	}
	entries, err := parseJobs(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; mend it, or move it away to import the rest", filepath.Join(p.source, "cron/jobs.json"), err)
	}

	var list []table
	for i, entry := range entries {
		old := asTable(entry)
		if empty(old["prompt"]) && empty(old["script"]) && empty(old["skills"]) && empty(old["skill"]) {
			p.note(LeftOut, fmt.Sprintf("cron/jobs.json: job %d %s", i+1, text(old["name"])), "has no prompt, script or skill")
			continue
		}
		list = append(list, old)
	}
	return list, nil
}

// parseJobs takes a list of jobs or a mapping by id, each bare or under the key jobs.
func parseJobs(data []byte) ([]any, error) {
	var all any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // a chat's id must not become a float
	if err := decoder.Decode(&all); err != nil {
		return nil, err
	}
	if inner, wrapped := asTable(all)["jobs"]; wrapped {
		all = inner
	}
	if list, isList := all.([]any); isList {
		return list, nil
	}

	byID := asTable(all)
	if byID == nil {
		return nil, errors.New("it holds no list of jobs")
	}
	var list []any
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if entry := byID.sub(id); entry != nil {
			entry["id"] = cmp.Or(text(entry["id"]), id)
			list = append(list, entry)
		}
	}
	return list, nil
}

// header is a job file's first comment, by which a later import knows the file.
func header(id string) string { return fmt.Sprintf("Imported from Hermes Agent's job %q.", id) }

// convertJobs names all jobs first, since context_from may refer to a later one.
func (p *Plan) convertJobs(list []table) (all []job) {
	names := map[string]string{"self": "self"} // by id and by Hermes's name
	for _, old := range list {
		title := old.text("name")
		j := job{id: cmp.Or(old.text("id"), title)}

		wanted := cmp.Or(slug(title), slug(j.id), "job")
		j.name = freeName(wanted, func(name string) bool {
			imported := slices.ContainsFunc(all, func(other job) bool { return other.name == name })
			return jobs.CheckName(name) != nil || imported || p.othersJob(name, j.id)
		})
		if j.name != wanted {
			p.note(Differs, "job "+j.name, "was %q; the name %s is in use", title, wanted)
		}

		byTitle := cmp.Or(names[strings.ToLower(title)], j.name)
		names[j.id] = j.name
		names[strings.ToLower(title)] = byTitle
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
	return yml || (err == nil && !bytes.Contains(data, []byte(header(id))))
}

func (p *Plan) convertJob(j *job, old table, names map[string]string) {
	subject := "job " + j.name
	j.keys = table{"enabled": false}
	j.linked = table{}

	p.timeKeys(j, subject, old)
	j.keys.set("workdir", p.workdir(subject, old.text("workdir")))
	j.keys.set("script", p.script(subject, old, j.keys["workdir"] != nil))

	origin := asTable(old.take("origin"))
	targets := old.take("deliver")
	j.linked.set("deliver", p.channels(subject, targets, origin))
	if failures := old.take("failure_deliver"); failures != nil {
		targets = failures
	}
	j.linked.set("on_failure", p.channels(subject, targets, origin))

	if old.take("no_agent") == true {
		j.keys["no_agent"] = true
		j.keys["limits"] = table{"timeout": fmt.Sprintf("%ds", max(p.shared.scriptTimeout, 1))}
		old.take("prompt", "skills", "skill", "model", "provider", "base_url", "context_from", "enabled_toolsets") // Hermes ignores them too
	} else {
		p.agentKeys(j, subject, old, names)
	}

	maps.DeleteFunc(old, func(key string, value any) bool { return value == false || isRunRecord(key) })
	p.noteUnknownKeys(subject, old)
}

// isRunRecord reports whether a job's key is Hermes's record of earlier runs, and so no setting.
func isRunRecord(key string) bool {
	parts := strings.Fields("last_ paused_ manual_run_ _at _snapshot _claim _state _streak _slot _alerted")
	return slices.ContainsFunc(parts, func(part string) bool { return strings.HasPrefix(key, part) || strings.HasSuffix(key, part) })
}

// timeKeys converts what says when a job runs.
func (p *Plan) timeKeys(j *job, subject string, old table) {
	zone := cmp.Or(old.text("timezone"), p.shared.zone)
	if _, err := schedule.LoadZone(zone); err != nil {
		p.note(LeftOut, subject, "%v", err)
		zone = p.shared.zone
	}
	j.keys.set("timezone", zone)

	once := text(old.sub("schedule")["kind"]) == "once"
	j.keys.set("schedule", p.jobSchedule(subject, zone, old.take("schedule", "schedule_display")))
	j.keys.set("catch_up", p.shared.catchUp)
	if old.take("catch_up") == false {
		j.keys["catch_up"] = "none"
	}

	repeat := asTable(old.take("repeat"))
	if times := repeat.number("times"); times > 0 && !once {
		p.note(LeftOut, subject, "its limit of %d runs, %d of them done: here it repeats until you disable it", times, repeat.number("completed"))
	}

	state := old.text("state")
	enabled := old.take("enabled")
	if enabled == false || state == "paused" || state == "completed" {
		p.note(Differs, subject, "was not running in Hermes either (%s)", cmp.Or(state, "disabled"))
	}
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
	name = filepath.Clean(name)
	if !filepath.IsLocal(name) {
		p.note(LeftOut, subject, "its script %s is outside scripts/, where Hermes refuses it too; write the line that should run", name)
		return "exit 1"
	}
	if _, ok := p.files["scripts/"+name]; !ok {
		p.note(LeftOut, subject, "its script, since scripts/%s is missing; put it there", name)
	}

	program := "bash"
	if ext := strings.ToLower(filepath.Ext(name)); ext != ".sh" && ext != ".bash" {
		program = cmp.Or(old.text("interpreter"), "python3")
		if program == "python3" {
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

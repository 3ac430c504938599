package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// Defaults is what every job of a home starts from.
type Defaults struct {
	home   string
	getenv func(string) string
	base   Job
	file   string
	node   *yaml.Node
}

// NewDefaults lays the `defaults` section of a settings file, which may be nil,
// over the built-in values. With a nil getenv, ${VAR} stays as written.
func NewDefaults(home, timezone, file string, node *yaml.Node, getenv func(string) string) (*Defaults, error) {
	d := &Defaults{home: home, getenv: getenv, base: builtIn(), file: file, node: node}
	d.base.Timezone = timezone
	return d, strict.Decoder{File: file, Getenv: getenv}.Decode(node, &d.base)
}

// NameOf returns the job that a file in jobs/ defines, if it is a job file.
// Editors' lock and backup files are not.
func NameOf(file string) (name string, ok bool) {
	base := filepath.Base(file)
	ext := filepath.Ext(file)
	if lower := strings.ToLower(ext); lower != ".yaml" && lower != ".yml" || strings.ContainsRune(".#~", rune(base[0])) {
		return "", false
	}
	return strings.TrimSuffix(base, ext), true
}

// CheckName refuses a name that would not do in a path, a URL or a command.
func CheckName(name string) error {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
	}
	if name == "" || name == "self" || len(name) > 100 || strings.ContainsFunc(name, odd) || name[0] == '-' || name[0] == '.' {
		return fmt.Errorf("%q cannot name a job; use up to 100 letters, digits, - and _, starting with a letter or digit", name)
	}
	return nil
}

// Parse reads one job file, named relative to the home. It checks all that the
// file alone can show; warnings name keys and tests that would have no effect.
func (d *Defaults) Parse(file string, data []byte) (job *Job, warnings []error, err error) {
	name, _ := NameOf(file)
	if err := CheckName(name); err != nil {
		return nil, nil, strict.Errorf(file, nil, "%w", err)
	}
	top, err := strict.Parse(file, data)
	if err != nil {
		return nil, nil, err
	}
	j := d.base
	j.Name = name
	j.File = file
	j.source = data
	j.defaults = d
	j.Verifier = yaml.Node{} // the verifier's owner lays the defaults' section and this one over each other
	if err := (strict.Decoder{File: file, Getenv: d.getenv}).Decode(top, &j); err != nil {
		return nil, nil, err
	}
	j.Workdir = absolute(d.home, cmp.Or(j.Workdir, filepath.Join("work", name)))
	j.Input.Key = fieldNames(j.Input.Key)
	j.Input.Watch = fieldNames(j.Input.Watch)
	j.Input.Contact = fieldNames(j.Input.Contact)
	if j.NoAgent {
		j.dropAgentKeys()
	}
	if err := errors.Join(j.parseSchedule(), cmp.Or(j.checkSources(top), j.checkKeys(top)), j.Result.compile(&j)); err != nil {
		return nil, nil, err
	}
	return &j, append(j.idleKeys(top), j.Result.impossibleValues(&j)...), nil
}

// dropAgentKeys clears what a job with no agent may have inherited from the defaults.
func (j *Job) dropAgentKeys() {
	j.Tools = nil
	j.Send = nil
	j.Hold = nil
	j.Skills = nil
	j.ContextFrom = nil
	j.Result = Result{}
}

func (j *Job) parseSchedule() (err error) {
	j.Zone, err = schedule.LoadZone(j.Timezone)
	if err != nil {
		return j.Errorf([]string{"timezone"}, "%w", err)
	}
	if strings.TrimSpace(j.Schedule) == "" {
		return nil
	}

	j.Times, err = schedule.Parse(j.Schedule, j.Zone)
	if err != nil {
		return j.Errorf([]string{"schedule"}, "%w", err)
	}
	j.Zone = j.Times.Zone()
	return nil
}

// checkKeys checks that the keys add up to something to do.
func (j *Job) checkKeys(top *yaml.Node) error {
	sets := func(path ...string) bool { return len(strict.Keys(strict.Lookup(top, path...))) > 0 }
	switch {
	case j.NoAgent && strings.TrimSpace(j.Script) == "":
		return j.Errorf([]string{"no_agent"}, "no_agent needs a script; add script: COMMAND")
	case j.NoAgent && (sets("input") || sets("result")):
		return j.Errorf([]string{"no_agent"}, "input and result need the agent; remove them, or no_agent")
	case !j.NoAgent && strings.TrimSpace(j.Prompt) == "":
		return j.Errorf([]string{"prompt"}, "the job has no prompt; add prompt: TASK, or a script with no_agent: true")
	case sets("input") && !j.Input.hasSource():
		return j.Errorf([]string{"input"}, "input names no files and no other source; add files: inbox/*, or imap, feeds, http or wake")
	case len(j.Input.Watch) > 0 && len(j.Input.Key) == 0:
		return j.Errorf([]string{"input", "watch"}, "watch needs a key to know an item by; add key: [FIELD]")
	case slices.Contains(j.After, j.Name):
		return j.Errorf([]string{"after"}, "after names the job itself, a cycle; remove %s from the list", j.Name)
	}
	for _, glob := range j.Input.Files {
		if _, err := filepath.Match(glob, ""); err != nil || glob == "" {
			return j.Errorf([]string{"input", "files"}, "input.files %q is not a glob; write one such as inbox/*.csv", glob)
		}
	}
	for _, name := range j.Sandbox.Env {
		if name == "" || strings.ContainsAny(name, "= ") {
			return j.Errorf([]string{"sandbox", "env"}, "sandbox.env %q is not a variable's name; list names here, and put values in .env", name)
		}
	}
	if j.Heartbeat != "" && !strings.Contains(j.Heartbeat, "${") {
		if u, err := url.Parse(j.Heartbeat); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return j.Errorf([]string{"heartbeat"}, "heartbeat is not a URL; write one that starts with https://")
		}
	}
	return nil
}

// idleKeys finds keys that the rest of the file leaves with nothing to do.
func (j *Job) idleKeys(top *yaml.Node) (warnings []error) {
	idle := func(why string, keys ...string) {
		for _, key := range keys {
			if node := strict.Lookup(top, key); node != nil && (node.Value != "" || len(node.Content) > 0) {
				warnings = append(warnings, strict.Errorf(j.File, node, "%s has no effect %s; remove it", key, why))
			}
		}
	}
	if j.NoAgent {
		idle("with no_agent", "prompt", "model", "skills", "tools", "context_from", "cron_mode", "allow", "web_allow", "send", "hold", "budget", "verifier")
	}
	if j.Script == "" {
		idle("without a script (the agent's variables are sandbox.env)", "env")
	}
	if !j.NoAgent && !slices.Contains(j.Tools, "web_extract") && !j.Input.followsLinks() {
		idle("without the tool web_extract, input.feeds or input.http", "web_allow")
	}
	return warnings
}

func fieldNames(headers []string) (names []string) {
	for _, header := range headers {
		names = append(names, input.FieldName(header))
	}
	return names
}

func expandHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if dir, err := os.UserHomeDir(); err == nil {
			return dir + path[1:]
		}
	}
	return path
}

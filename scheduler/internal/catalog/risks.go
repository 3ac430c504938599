package catalog

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// Risks lists what is valid but defeats the sandbox: a script, check or hook that
// runs a file which an agent can write, and commands that this host cannot confine.
func (c *Catalog) Risks() (risks []string) {
	set, writers, anyWorkdir := c.rules.Set, map[string]string{}, ""
	for _, name := range c.Names() {
		job := c.Jobs[name]
		if !job.has("terminal", "execute_code", "write_file", "patch") {
			continue
		}
		own := job.Path("out")
		if !job.Batch() {
			own, anyWorkdir = job.Workdir, job.Workdir
		}
		for _, dir := range append(job.Policy(set).Writable, own) {
			writers[dir], writers[process.RealPath(dir)] = name, name
		}
	}
	exposed := func(files []string) (faults []string) {
		for _, file := range files {
			if name := writerOf(file, writers); name != "" {
				faults = append(faults, fmt.Sprintf("runs %s, which the agent of the job %s can write", file, name))
			}
		}
		return slices.Compact(faults)
	}
	for _, name := range c.Names() {
		job := c.Jobs[name]
		warn := func(key, format string, args ...any) {
			risks = append(risks, job.Errorf([]string{key}, format, args...).Error())
		}
		env := append(slices.Clip(set.Environ), "NIGHTJAR_WORKDIR="+job.Workdir)
		for _, fault := range exposed(filesRun(job.Script, job.Workdir, env)) {
			warn("script", "script %s, and it runs outside the sandbox; move the file to scripts/ in the home", fault)
		}
		start := job.Workdir
		if job.Batch() {
			start = job.Path("out/ID")
		}
		for _, check := range job.Checks {
			for _, fault := range exposed(filesRun(check, start, env)) {
				warn("checks", "a check %s, so the agent can make it pass; move the file to a folder in sandbox.read", fault)
			}
		}
		if job.Sandbox.Mode != "off" && (len(job.Checks) > 0 || job.has("terminal", "execute_code")) && !process.Probe().OK {
			warn("sandbox", "this host cannot confine the job's commands, so each will be refused: %s", process.Probe().Detail)
		}
	}
	shared := c.SharedTables()
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		risks = append(risks, shared[name])
	}
	for _, hook := range set.Hooks.List() {
		files := []string{hook.Script}
		if hook.Script == "" && hook.Kind == "shell" {
			files = filesRun(hook.Command, anyWorkdir, set.Environ) // inline code starts in a job's workdir
		}
		for _, fault := range exposed(files) {
			place := hook.Command
			if hook.Line > 0 {
				place = fmt.Sprint("config.yaml:", hook.Line)
			}
			risks = append(risks, fmt.Sprintf("%s: the %s hook %s, and it runs outside the sandbox; move the file to hooks/ in the home", place, hook.Event, fault))
		}
	}
	return risks
}

func (j *Job) has(tools ...string) bool {
	return !j.NoAgent && slices.ContainsFunc(tools, func(name string) bool { return slices.Contains(j.Tools, name) })
}

// writerOf names a job whose agent can write a file, or a link on the way to it.
func writerOf(file string, writers map[string]string) string {
	if !filepath.IsAbs(file) {
		return ""
	}
	for _, path := range []string{file, process.RealPath(file)} {
		for ; path != "/"; path = filepath.Dir(path) {
			if name := writers[path]; name != "" {
				return name
			}
		}
	}
	return ""
}

// filesRun lists the files that a shell line plainly runs, when it starts in dir.
func filesRun(line, dir string, env []string) (files []string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || line == "" {
		return nil
	}
	cfg := &expand.Config{Env: expand.ListEnviron(append(slices.Clip(env), "PWD="+dir)...)}
	at := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	}
	for node := range syntax.Preorder(parsed) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		var words []string
		for _, arg := range call.Args {
			word, _ := expand.Literal(cfg, arg) // what only a run can know names no file
			words = append(words, word)
		}
		for len(words) > 0 && leadsIn(words[0]) {
			words = words[1:]
		}
		if len(words) == 0 {
			continue
		}
		if strings.Contains(words[0], "/") {
			files = append(files, at(words[0]))
		}
		switch program := strings.TrimRight(filepath.Base(words[0]), "0123456789."); program {
		case "cd":
			dir = at(words[len(words)-1])
		case "make":
			files = append(files, at("Makefile"))
		case "npm", "yarn", "pnpm":
			files = append(files, at("package.json"))
		case "", "source", "sh", "bash", "dash", "zsh", "python", "node", "ruby", "perl", "php", "Rscript": // "" was the command "."
			script, inline := operand(words[1:], strings.HasSuffix(program, "sh"))
			if files = append(files, filesRun(inline, dir, env)...); script != "" {
				files = append(files, at(script))
			}
		case "awk", "jq", "sed":
			if i := slices.Index(words[:len(words)-1], "-f"); i > 0 {
				files = append(files, at(words[i+1]))
			}
		}
	}
	return slices.DeleteFunc(files, func(file string) bool {
		info, err := os.Stat(file)
		return err == nil && info.IsDir()
	})
}

// leadsIn reports whether a word is a wrapper, or one of its options or settings.
func leadsIn(word string) bool {
	return slices.Contains([]string{"env", "exec", "command", "sudo", "nice", "nohup", "timeout", "uv", "run"}, filepath.Base(word)) ||
		word == "" || strings.Contains(word, "=") || strings.ContainsAny(word[:1], "-0123456789")
}

// operand returns the script among an interpreter's arguments, or a shell's inline code.
func operand(args []string, shell bool) (script, inline string) {
	for i, arg := range args {
		switch {
		case shell && strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, "c") && i+1 < len(args):
			return "", args[i+1]
		case !shell && slices.Contains([]string{"-", "-c", "-e", "-m", "-r", "-pe", "-ne"}, arg):
			return "", ""
		case !strings.HasPrefix(arg, "-") && arg != "pipefail":
			return arg, ""
		}
	}
	return "", ""
}

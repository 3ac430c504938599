package catalog

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// LibraryPaths are the variables that list the folders from which programs load code.
var LibraryPaths = []string{"PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "CLASSPATH", "LD_LIBRARY_PATH"}

// Risks lists what is valid but unsafe: a script, check or hook that runs or loads
// a file which an agent can write, commands that this host cannot confine, and jobs
// that share a result table.
func (c *Catalog) Risks() (risks []string) {
	for _, name := range c.Names() {
		job := c.Jobs[name]
		risks = append(risks, c.scriptRisks(job)...)
		risks = append(risks, c.checkRisks(job)...)
		risks = append(risks, sandboxRisks(job)...)
	}

	sharedTables := c.SharedTables()
	for _, name := range slices.Sorted(maps.Keys(sharedTables)) {
		risks = append(risks, sharedTables[name])
	}
	return append(risks, c.hookRisks()...)
}

func (j *Job) warning(key, format string, args ...any) string {
	return j.Errorf([]string{key}, format, args...).Error()
}

// exposure is a file that a command uses, and a job whose agent can write it.
type exposure struct {
	use
	writer string
}

func (c *Catalog) exposures(uses []use) (exposed []exposure) {
	for _, u := range uses {
		e := exposure{u, c.writerOf(u.path)}
		if e.writer != "" && !slices.Contains(exposed, e) {
			exposed = append(exposed, e)
		}
	}
	return exposed
}

func (e exposure) String() string {
	if e.loader != "" {
		return fmt.Sprintf("lets %s load %s, which the agent of the job %s can write", e.loader, e.path, e.writer)
	}
	return fmt.Sprintf("runs %s, which the agent of the job %s can write", e.path, e.writer)
}

// repair is the advice for a command whose files belong in a folder of the home.
func (e exposure) repair(folder string) string {
	if e.loader != "" {
		return "use a folder that no agent can write, or take the tools that write from that job"
	}
	return "move the file to " + folder + " in the home"
}

// lineEnv is the environment in which a job's command lines are read.
func (c *Catalog) lineEnv(job *Job) []string {
	return append(slices.Clip(c.rules.Set.Environ), "NIGHTJAR_WORKDIR="+job.Workdir)
}

func (c *Catalog) scriptRisks(job *Job) (risks []string) {
	if job.Script == "" || len(c.writers()) == 0 {
		return nil
	}

	env := c.lineEnv(job)
	for name, value := range job.Env {
		env = append(env, name+"="+value)
	}
	uses := filesUsed(job.Script, job.Workdir, env)
	for _, name := range slices.Concat(LibraryPaths, []string{"PATH", "BASH_ENV"}) {
		value, set := job.Env[name]
		if !set {
			value = c.rules.Set.Getenv(name)
		}
		for _, entry := range filepath.SplitList(value) {
			if entry != "" { // a script's environment is rid of those
				uses = append(uses, use{path: resolve(job.Workdir, entry), loader: name})
			}
		}
	}

	for _, e := range c.exposures(uses) {
		risks = append(risks, job.warning("script", "script %s, and it runs outside the sandbox; %s", e, e.repair("scripts/")))
	}
	return risks
}

func (c *Catalog) checkRisks(job *Job) (risks []string) {
	dir := job.Workdir
	if job.Batch() {
		dir = job.Path("out/ID")
	}

	for _, check := range job.Checks {
		for _, e := range c.exposures(filesUsed(check, dir, c.lineEnv(job))) {
			// A check is confined, and is meant to look at what the agent wrote.
			if e.loader == "" {
				risks = append(risks, job.warning("checks", "a check %s, so the agent can make it pass; move the file to a folder in sandbox.read", e))
			}
		}
	}
	return risks
}

func sandboxRisks(job *Job) []string {
	needsSandbox := job.Sandbox.Mode != "off" && (len(job.Checks) > 0 || job.runsCommands())
	if !needsSandbox || process.Probe().OK {
		return nil
	}
	return []string{job.warning("sandbox", "this host cannot confine the job's commands, so each will be refused: %s", process.Probe().Detail)}
}

func (c *Catalog) hookRisks() (risks []string) {
	// A shell hook starts in the workdir of whichever job it is called for.
	workdir := ""
	for _, name := range c.Names() {
		if job := c.Jobs[name]; job.writesFiles() && !job.Batch() {
			workdir = job.Workdir
		}
	}

	for _, hook := range c.rules.Set.Hooks.List() {
		uses := []use{{path: hook.Script}}
		if hook.Script == "" && hook.Kind == "shell" {
			uses = filesUsed(hook.Command, workdir, c.rules.Set.Environ)
		}

		place := hook.Command
		if hook.Line > 0 {
			place = fmt.Sprint("config.yaml:", hook.Line)
		}
		for _, e := range c.exposures(uses) {
			risks = append(risks, fmt.Sprintf("%s: the %s hook %s, and it runs outside the sandbox; %s", place, hook.Event, e, e.repair("hooks/")))
		}
	}
	return risks
}

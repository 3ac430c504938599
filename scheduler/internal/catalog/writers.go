package catalog

import (
	"path/filepath"
	"slices"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// AgentCanWrite reports whether the agent of any job can write at an absolute path.
func (c *Catalog) AgentCanWrite(path string) bool { return c.writerOf(path) != "" }

// AgentWritable lists the folders that the agent of any job can write, or could in an earlier version.
func (c *Catalog) AgentWritable() []string {
	var folders []string
	for _, job := range c.Jobs {
		if !job.NoAgent {
			folders = append(folders, job.Workdir)
			folders = append(folders, job.Policy(c.rules.Set).Writable...)
		}
	}
	return folders
}

// SharingWorkdir names the other batch jobs that have a job's workdir.
func (c *Catalog) SharingWorkdir(job *Job) []string {
	var names []string
	for _, name := range c.batchesByWorkdir()[process.RealPath(job.Workdir)] {
		if name != job.Name {
			names = append(names, name)
		}
	}
	return names
}

func (c *Catalog) groupBatches() map[string][]string {
	groups := map[string][]string{}
	for name, job := range c.Jobs {
		if job.Batch() {
			workdir := process.RealPath(job.Workdir)
			groups[workdir] = append(groups[workdir], name)
		}
	}
	return groups
}

// writerOf names a job whose agent can write at a path, or a link on the way to it.
func (c *Catalog) writerOf(path string) string {
	writers := c.writers()
	if len(writers) == 0 || !filepath.IsAbs(path) {
		return ""
	}

	for _, start := range []string{filepath.Clean(path), process.RealPath(path)} {
		for dir := start; dir != "/"; dir = filepath.Dir(dir) {
			if name := writers[dir]; name != "" {
				return name
			}
		}
	}
	return ""
}

// findWriters maps each folder that an agent can write to the name of its job.
func (c *Catalog) findWriters() map[string]string {
	writers := map[string]string{}
	for _, name := range c.Names() {
		job := c.Jobs[name]
		if !job.writesFiles() {
			continue
		}

		own := job.Workdir
		if job.Batch() {
			own = job.Path("out")
		}
		for _, dir := range append(job.Policy(c.rules.Set).Writable, own) {
			writers[dir] = name
			writers[process.RealPath(dir)] = name
		}
	}
	return writers
}

func (j *Job) writesFiles() bool {
	return j.runsCommands() || j.hasTool("write_file") || j.hasTool("patch")
}

func (j *Job) runsCommands() bool { return j.hasTool("terminal") || j.hasTool("execute_code") }

func (j *Job) hasTool(name string) bool { return !j.NoAgent && slices.Contains(j.Tools, name) }

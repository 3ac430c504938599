package catalog

import "github.com/nightjar-cron/nightjar/agent/process"

// SharedTables returns a warning for each job whose result table is also an earlier job's.
func (c *Catalog) SharedTables() map[string]string {
	warnings := map[string]string{}
	firstJob := map[string]string{} // by the table's real path

	for _, name := range c.Names() {
		job := c.Jobs[name]
		if job.Result.Table == "" {
			continue
		}

		path := process.RealPath(job.Path(job.Result.Table))
		other, shared := firstJob[path]
		if !shared {
			firstJob[path] = name
			continue
		}
		warnings[name] = job.Errorf([]string{"result", "table"},
			"result.table: the jobs %s and %s share the table %s; give each a table of its own", other, name, path).Error()
	}
	return warnings
}

package scheduler

// Risks lists what is valid but unsafe: a script, check or hook that runs or loads
// a file which an agent can write, jobs that this host cannot confine, and jobs that
// share a result table.
func (h Jobs) Risks() []string { return h.s.catalog().Risks() }

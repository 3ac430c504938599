package catalog

import (
	"fmt"
	"slices"
	"strings"
)

// maxCycleShown is the most jobs among which an error traces a cycle. Each of them
// gets that error, so with no bound one long cycle would cost its length squared.
const maxCycleShown = 50

// cycleFinder finds the groups of jobs that all run after each other, in one walk
// (Tarjan's strongly connected components).
type cycleFinder struct {
	jobs    map[string]*Job
	order   map[string]int // when the walk first met a job, from 1
	stack   []string       // jobs whose group is not known yet
	onStack map[string]bool
	groups  map[string][]string
}

// findCycles returns, for each job that is on a cycle of `after`, all jobs that
// share a cycle with it.
func findCycles(jobs map[string]*Job) map[string][]string {
	f := cycleFinder{
		jobs:    jobs,
		order:   map[string]int{},
		onStack: map[string]bool{},
		groups:  map[string][]string{},
	}
	for name, job := range jobs {
		if len(job.After) > 0 && f.order[name] == 0 {
			f.visit(name)
		}
	}
	return f.groups
}

// visit returns the order of the earliest job on the stack that name leads to.
func (f *cycleFinder) visit(name string) (earliest int) {
	f.order[name] = len(f.order) + 1
	earliest = f.order[name]
	position := len(f.stack)
	f.stack = append(f.stack, name)
	f.onStack[name] = true

	for _, leader := range f.jobs[name].After {
		if f.onStack[leader] {
			earliest = min(earliest, f.order[leader])
		} else if f.jobs[leader] != nil && f.order[leader] == 0 {
			earliest = min(earliest, f.visit(leader))
		}
	}
	if earliest < f.order[name] {
		return earliest // its group begins further down the stack
	}

	group := slices.Clone(f.stack[position:])
	f.stack = f.stack[:position]
	isCycle := len(group) > 1 || slices.Contains(f.jobs[name].After, name)
	for _, member := range group {
		delete(f.onStack, member)
		if isCycle {
			f.groups[member] = group
		}
	}
	return earliest
}

// cycleError describes a cycle through job, whose group is from findCycles.
func cycleError(job *Job, group []string, jobs map[string]*Job) error {
	description := fmt.Sprintf("among %d jobs", len(group))
	if len(group) <= maxCycleShown {
		unvisited := map[string]*Job{}
		for _, name := range group {
			unvisited[name] = jobs[name]
		}
		description = strings.Join(pathBack([]string{job.Name}, job, unvisited), " after ")
	}
	return job.Errorf([]string{"after"}, "after makes a cycle (%s); remove one of its links", description)
}

// pathBack extends path, which ends at from, until it is back at its first job.
func pathBack(path []string, from *Job, unvisited map[string]*Job) []string {
	for _, name := range from.After {
		if name == path[0] {
			return append(path, name)
		}
		next := unvisited[name]
		if next == nil {
			continue
		}
		delete(unvisited, name)
		if found := pathBack(append(path, name), next, unvisited); found != nil {
			return found
		}
	}
	return nil
}

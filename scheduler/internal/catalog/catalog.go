// Package catalog loads a home's job files, and holds them to the settings and to
// each other. A broken file is named and set aside, and the rest still load.
package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/verifier"
)

// maxFile bounds a job file.
const maxFile = 1 << 20

// Job is a job that can run.
type Job struct {
	*jobs.Job
	Review   *verifier.Settings
	Warnings []error
	// Written is when a one-time job's file was last changed or moved here.
	Written time.Time
}

// Catalog is the jobs as of one moment. It does not change.
type Catalog struct {
	Jobs map[string]*Job
	// Broken says what is wrong with a job's file. The job is in Jobs too while
	// its last good version stands.
	Broken map[string]error

	rules            *Rules
	followers        map[string][]string
	writers          func() map[string]string   // findWriters, when first needed
	batchesByWorkdir func() map[string][]string // groupBatches, likewise
}

// Load reads the folder jobs/. What previous had of a file that is now broken stays.
func Load(rules *Rules, previous *Catalog) *Catalog {
	c := &Catalog{Jobs: map[string]*Job{}, Broken: map[string]error{}, rules: rules}
	c.writers = sync.OnceValue(c.findWriters)
	c.batchesByWorkdir = sync.OnceValue(c.groupBatches)
	if previous == nil {
		previous = &Catalog{}
	}

	c.readFolder(previous)
	maps.Copy(c.Broken, c.linkFaults())
	for name := range c.Broken {
		delete(c.Jobs, name)
		if lastGood := previous.Jobs[name]; lastGood != nil {
			c.Jobs[name] = lastGood
		}
	}
	c.findFollowers()
	return c
}

func (c *Catalog) readFolder(previous *Catalog) {
	entries, err := os.ReadDir(filepath.Join(c.rules.Set.Home, "jobs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		maps.Copy(c.Jobs, previous.Jobs)
		c.Broken["jobs/"] = fmt.Errorf("%w; make it a folder that this user can read", err)
	}

	files := map[string]string{} // by job
	for _, entry := range entries {
		name, ok := jobs.NameOf(entry.Name())
		if !ok {
			continue
		}
		file := "jobs/" + entry.Name()
		if other := files[name]; other != "" {
			c.Broken[name] = fmt.Errorf("%s: %s is the job %s too; remove or rename one of them", file, other, name)
			continue
		}
		files[name] = file

		job, err := c.read(file, previous.Jobs[name], previous.rules == c.rules)
		if err != nil {
			c.Broken[name] = err
		} else {
			c.Jobs[name] = job
		}
	}
}

// linkFaults finds the jobs that name a missing job, or are on a cycle.
func (c *Catalog) linkFaults() map[string]error {
	cycles := findCycles(c.Jobs)
	faults := map[string]error{}
	for name, job := range c.Jobs {
		if err := c.checkLinks(job); err != nil {
			faults[name] = err
		} else if cycles[name] != nil {
			faults[name] = cycleError(job, cycles[name], c.Jobs)
		}
	}
	return faults
}

func (c *Catalog) findFollowers() {
	c.followers = map[string][]string{}
	cycles := findCycles(c.Jobs) // last good versions can close one that no set of files had
	for _, name := range c.Names() {
		if cycles[name] != nil {
			continue
		}
		for _, leader := range c.Jobs[name].After {
			c.followers[leader] = append(c.followers[leader], name)
		}
	}
}

func (c *Catalog) read(file string, old *Job, sameRules bool) (*Job, error) {
	path := filepath.Join(c.rules.Set.Home, file)
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxFile) {
		return nil, fmt.Errorf("%s: not a plain file of at most 1 MiB; move it out of jobs/", file)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; make it a file that this user can read", file, errors.Unwrap(err))
	}
	if old != nil && sameRules && old.File == file && bytes.Equal(old.Source(), data) {
		return old, nil
	}

	job, err := c.rules.Parse(file, bytes.Clone(data)) // the job keeps it, and ReadFile leaves much room to spare
	if err != nil {
		return nil, err
	}
	if job.Times != nil && job.Times.Once() {
		job.Written = changeTime(path)
	}
	return job, nil
}

// changeTime is when a file, or the link to it, last changed. The modification time
// would not do: a copy or a restore keeps it, and would make an old job look missed.
func changeTime(path string) time.Time {
	var file, link unix.Stat_t
	if unix.Stat(path, &file) != nil || unix.Lstat(path, &link) != nil {
		return time.Time{}
	}
	return time.Unix(0, max(file.Ctim.Nano(), link.Ctim.Nano()))
}

// Check judges a job file as if it were saved in this catalog.
func (c *Catalog) Check(file string, data []byte) (*Job, error) {
	job, err := c.rules.Parse(file, data)
	if err != nil {
		return job, err
	}
	if err := c.checkLinks(job); err != nil {
		return job, err
	}

	saved := maps.Clone(c.Jobs)
	saved[job.Name] = job
	if group := findCycles(saved)[job.Name]; group != nil {
		return job, cycleError(job, group, saved)
	}
	return job, nil
}

// checkLinks refuses a job that names another which has no file.
func (c *Catalog) checkLinks(job *Job) error {
	for key, names := range map[string][]string{"after": job.After, "context_from": job.ContextFrom} {
		for _, name := range names {
			if c.Jobs[name] == nil && c.Broken[name] == nil && (key == "after" || name != "self" && name != job.Name) {
				return job.Errorf([]string{key}, "%s: there is no job %q; %s", key, name, strict.Suggest(name, c.Names()))
			}
		}
	}
	return nil
}

// Names lists the jobs that can run, in order.
func (c *Catalog) Names() []string { return slices.Sorted(maps.Keys(c.Jobs)) }

// Followers lists the jobs that run after one has ended ok.
func (c *Catalog) Followers(name string) []string { return c.followers[name] }

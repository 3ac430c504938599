// Package hermes converts a home of Hermes Agent into one of Nightjar's. It runs
// nothing that it finds there. docs/hermes.md is the manual.
package hermes

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// Kind sorts the entries of a report.
type Kind string

// The kinds of Entry.
const (
	Written Kind = "written"  // a new file
	Kept    Kind = "kept"     // a file that was there already, and stays as it was
	LeftOut Kind = "left_out" // not carried over
	Differs Kind = "differs"  // carried over, and behaves differently
)

// Entry is a line of the report.
type Entry struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject"` // a file, a setting or a job
	Detail  string `json:"detail"`
}

// Plan is a finished conversion, held in memory: the source can be read with
// rights that are given up before Write.
type Plan struct {
	source, home string
	files        map[string]file // by path in the home
	bytes        int64           // read so far
	notes        []Entry

	old      table             // Hermes's config.yaml, less what has been taken from it
	settings table             // the config.yaml to write
	env      map[string]string // Hermes's .env
	used     []string          // entries of the source that were dealt with
	skills   map[string]string // each name that a job may use for a skill, to its folder here
	models   models
	shared   shared
}

type file struct {
	data     []byte
	mode     fs.FileMode
	modified time.Time // kept, since hook consent records it
}

// Read converts the Hermes home at source for the Nightjar home at home. It writes nothing.
func Read(source, home string) (*Plan, error) {
	p := &Plan{source: process.RealPath(source), home: process.RealPath(home), files: map[string]file{}, settings: table{}}
	if _, err := os.ReadDir(p.source); err != nil {
		return nil, fmt.Errorf("%w; name Hermes's home, such as ~/.hermes", err)
	}
	if !slices.ContainsFunc([]string{"config.yaml", "cron", "scripts", "skills", "plugins"}, p.exists) {
		return nil, fmt.Errorf("%s has no config.yaml and no cron/; name Hermes's home, such as ~/.hermes", source)
	}
	if process.Within(p.home, p.source) || process.Within(p.source, filepath.Join(p.home, "jobs")) {
		return nil, fmt.Errorf("the home %s overlaps %s, which must stay unchanged; choose another with --home", home, source)
	}

	oldJobs, jobsErr := p.readJobs()
	if err := errors.Join(jobsErr, p.readSettings(), p.readEnv()); err != nil {
		return nil, err
	}

	p.copyTree("scripts", "scripts")
	p.copySkills()
	p.convertModels(oldJobs)
	p.convertApprovals()
	p.convertMCP()
	p.convertVerifier()
	p.convertPlugins()
	p.convertHooks(source)
	p.convertShared()
	converted := p.convertJobs(oldJobs)

	// Jobs add channels, providers and keys, so the settings are complete only now.
	p.addEnv()
	waiting := p.addBeside("config.yaml", "config.hermes.yaml", document("Imported from Hermes Agent.", p.settings))
	for _, j := range converted {
		p.addJob(j, waiting)
	}
	p.listTheRest()
	return p, nil
}

// note adds a line to the report, once.
func (p *Plan) note(kind Kind, subject, format string, args ...any) {
	entry := Entry{Kind: kind, Subject: subject, Detail: fmt.Sprintf(format, args...)}
	if !slices.Contains(p.notes, entry) {
		p.notes = append(p.notes, entry)
	}
}

// getenv finds a variable as Nightjar will after the import.
func (p *Plan) getenv(name string) string {
	return cmp.Or(os.Getenv(name), p.env[name])
}

// Package starter makes a new home, and installs examples into one. It overwrites nothing.
package starter

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/config"
	"github.com/nightjar-cron/nightjar/examples"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

//go:embed config.yaml
var settings string

const secrets = "# Secrets, as NAME=value. Keep this file at mode 0600.\n# OPENAI_API_KEY=\n"

// Home is a home being filled, and what has been done to it. Paths are relative to Dir.
type Home struct {
	Dir           string   `json:"home"`
	Created       []string `json:"created"`
	Kept          []string `json:"kept"`
	AddedChannels []string `json:"added_channels"`
	KeptChannels  []string `json:"kept_channels"` // the home's own, which an example will now use
}

// Init makes what a home lacks of its settings, secrets and folders.
func Init(dir string) (*Home, error) {
	// Empty lists, which JSON shows as [] and not as null.
	h := &Home{Dir: dir, Created: []string{}, Kept: []string{}, AddedChannels: []string{}, KeptChannels: []string{}}
	for _, folder := range []string{"jobs", "scripts", "skills", "hooks", "plugins", "work"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o750); err != nil {
			return nil, fmt.Errorf("cannot make the home: %w; name another with --home", err)
		}
	}

	// A new config.yaml would hide the warning about a misnamed one.
	if _, err := os.Stat(filepath.Join(dir, "config.yml")); err == nil && !h.has(config.Name) {
		return nil, fmt.Errorf("%s: config.yml is not read; rename it to %s", dir, config.Name)
	}
	return h, errors.Join(h.create(config.Name, settings, 0o640), h.create(".env", secrets, 0o600))
}

func (h *Home) has(name string) bool {
	_, err := os.Lstat(filepath.Join(h.Dir, name))
	return err == nil
}

func (h *Home) create(name, text string, mode fs.FileMode) error {
	target := filepath.Join(h.Dir, name)
	if err := os.MkdirAll(filepath.Dir(target), 0o750); err != nil {
		return err
	}

	f, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		h.Kept = append(h.Kept, name)
		return nil
	}
	if err != nil {
		return err
	}

	_, err = f.WriteString(text)
	err = errors.Join(err, f.Close())
	if err != nil {
		return errors.Join(err, os.Remove(target)) // or the next try would keep half a file
	}
	h.Created = append(h.Created, name)
	return nil
}

// The kinds of example.
const (
	Job    = "job"
	Plugin = "plugin"
	Hook   = "hook"
)

// Example is something to install.
type Example struct {
	Name, Kind string
	main       string // the embedded file whose top comment describes it
}

// Examples lists the jobs, then the plugins, then the hooks.
func Examples() (all []Example) {
	add := func(kind, glob string, name func(string) string) {
		found, _ := fs.Glob(examples.Files(), glob) // the globs are sound
		for _, file := range found {
			all = append(all, Example{name(file), kind, file})
		}
	}
	stem := func(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

	add(Job, "*/jobs/*.yaml", stem)
	add(Plugin, "plugins/*/plugin.yaml", func(file string) string { return path.Base(path.Dir(file)) })
	add(Hook, "hooks/*", stem)
	return all
}

// Find returns the example of a name.
func Find(name string) (Example, error) {
	var names []string
	for _, e := range Examples() {
		if e.Name == name {
			return e, nil
		}
		names = append(names, e.Name)
	}
	return Example{}, fmt.Errorf("there is no example %q; %s", name, strict.Suggest(name, names))
}

// About is the example's top comment: what it does, and how to put it to use.
func (e Example) About() string {
	var about strings.Builder
	for line := range strings.Lines(embedded(e.main)) {
		text, comment := strings.CutPrefix(line, "#")
		if !comment {
			break
		}
		if !strings.HasPrefix(text, "!") {
			about.WriteString(strings.TrimPrefix(text, " "))
		}
	}
	return about.String()
}

// Replies is a job's script for the stand-in model.
func (e Example) Replies() string { return embedded(e.Name + "/replies.yaml") }

func embedded(name string) string {
	data, _ := fs.ReadFile(examples.Files(), name) // it is in the binary
	return string(data)
}

// Install copies an example into the home.
func (h *Home) Install(e Example) error {
	switch e.Kind {
	case Hook:
		return h.copy(e.main, "")
	case Plugin:
		return h.copy(path.Dir(e.main), "")
	}

	// The samples must not land in the inbox of a job that is in use.
	files, _ := os.ReadDir(filepath.Join(h.Dir, "jobs")) // Init has made it
	for _, f := range files {
		if name, ok := jobs.NameOf(f.Name()); ok && name == e.Name {
			h.Kept = append(h.Kept, "jobs/"+f.Name())
			return nil
		}
	}

	if err := h.addChannels(embedded(e.Name + "/" + config.Name)); err != nil {
		return err
	}
	// The job comes last, since a daemon may start it at once.
	for _, folder := range []string{"scripts", "work", "jobs"} {
		if err := h.copy(e.Name+"/"+folder, e.Name+"/"); err != nil {
			return err
		}
	}
	return nil
}

// copy installs the embedded files at or below root, if any, without their prefix.
func (h *Home) copy(root, prefix string) error {
	return fs.WalkDir(examples.Files(), root, func(name string, entry fs.DirEntry, absent error) error {
		if absent != nil || entry.IsDir() {
			return nil
		}

		text := embedded(name)
		mode := fs.FileMode(0o640)
		if strings.HasPrefix(text, "#!") {
			mode = 0o750
		}
		return h.create(strings.TrimPrefix(name, prefix), text, mode)
	})
}

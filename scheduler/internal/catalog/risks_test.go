package catalog

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestRisksNameWhatAScriptCanLoadFromAnAgent(t *testing.T) {
	for script, want := range map[string]string{
		`python3 -c 'import json'`:              "",
		`python3 -I -c 'import helper'`:         "",
		`python3 /srv/fetch.py`:                 "",
		`node -e 'require("fs")'`:               "",
		`git -C /srv/repo pull`:                 "",
		`cd /srv/repo && make`:                  "",
		`make -C /srv/repo`:                     "",
		`python3 fetch.py`:                      "runs WORKDIR/fetch.py",
		`. ./settings`:                          "runs WORKDIR/settings",
		`sh -c 'make all'`:                      "runs WORKDIR/Makefile",
		`node -e 'require("./own")'`:            "runs WORKDIR/own",
		`git log`:                               "lets git load WORKDIR/.git/config",
		`python3 -c 'import os, helper'`:        "unless helper is installed, load WORKDIR/helper.py",
		`python3 -c 'import helper, os'`:        "unless helper is installed, load WORKDIR/helper.py",
		`python3 -m helper`:                     "unless helper is installed, load WORKDIR/helper.py",
		`python3 -m pytest`:                     "lets pytest load WORKDIR/conftest.py",
		`python3 -S -c 'import json'`:           "lets python3 load WORKDIR/*.py",
		`PYTHONPATH=/srv python3 -c 'import a'`: "lets python3 load WORKDIR/*.py",
		`node -e 'require("axios")'`:            "lets node load WORKDIR/node_modules/axios",
	} {
		got := risksOf(t, "prompt: x\ntools: [write_file]\nscript: "+strconv.Quote(script)+"\n")
		if (want == "") != (got == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestRisksNameASearchPathInTheWorkdir(t *testing.T) {
	got := risksOf(t, "prompt: x\ntools: [write_file]\nscript: fetch\nenv: {PATH: 'venv/bin:/usr/bin'}\n")
	if !strings.Contains(got, "lets PATH load WORKDIR/venv/bin") {
		t.Errorf("got %q", got)
	}
}

func TestAnAgentThatCannotWriteIsNoRisk(t *testing.T) {
	if got := risksOf(t, "prompt: x\ntools: [read_file]\nscript: git log; make\n"); got != "" {
		t.Errorf("got %q", got)
	}
}

// risksOf returns the risks of a home with one job, whose workdir holds helper.py.
func risksOf(t *testing.T, job string) string {
	t.Helper()
	c := Load(homeWith(t, map[string]string{"a": job}), nil)
	if err := c.Broken["a"]; err != nil {
		t.Fatal(err)
	}

	workdir := c.Jobs["a"].Workdir
	if err := os.MkdirAll(workdir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(workdir, "helper.py"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(strings.Join(c.Risks(), "\n"), workdir, "WORKDIR")
}

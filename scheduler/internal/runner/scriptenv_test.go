package runner

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// plantedFiles are what an agent leaves. Each that is loaded prints PLANTED.
var plantedFiles = map[string]string{
	"work/json.py":                    "print('PLANTED')",
	"work/runpy.py":                   "print('PLANTED')",
	"work/msvcrt.py":                  "print('PLANTED')",
	"work/_winapi.py":                 "print('PLANTED')",
	"work/org/__init__.py":            "print('PLANTED')",
	"work/sitecustomize.py":           "print('PLANTED')",
	"work/sub/json.py":                "print('PLANTED')",
	"work/node_modules/kept/index.js": "console.log('PLANTED')",
	"work/uname":                      "#!/bin/sh\necho PLANTED",
	"work/bin/uname":                  "#!/bin/sh\necho PLANTED",
	"work/planted-hook":               "#!/bin/sh\necho PLANTED >&2",
}

var operatorsFiles = map[string]string{
	"scripts/main.py":                "import json, neighbour",
	"scripts/neighbour.py":           "print('works')",
	"site/sitecustomize.py":          "print('works')",
	"lib/kept/index.js":              "console.log('works')",
	"work/helper.py":                 "import second",
	"work/second.py":                 "print('works')",
	"work/node_modules/own/index.js": "console.log('works')",
	"work/own-command":               "#!/bin/sh\necho works",
	"work/venv/true":                 "#!/bin/sh\necho works",
}

const gitCommit = "git -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m m"

func TestAScriptLoadsNothingThatAnAgentPlanted(t *testing.T) {
	for name, c := range map[string]struct {
		needs, line, env string
		jobSetsPath      bool
		harmless         bool // it loads nothing planted even when unguarded
	}{
		"python -c":                {needs: "python3", line: `python3 -c 'import json; print("works")'`},
		"python -m":                {needs: "python3", line: `echo '"works"' | python3 -m json.tool`},
		"python on stdin":          {needs: "python3", line: `echo 'import json; print("works")' | python3 -`},
		"python in a subfolder":    {needs: "python3", line: `cd sub; python3 -c 'import json; print("works")'`},
		"optional imports":         {needs: "python3", line: `python3 -c 'import subprocess, pickle, mimetypes; print("works")'`},
		"an empty PYTHONPATH part": {needs: "python3", line: `python3 ../scripts/main.py`, env: "PYTHONPATH=:/nowhere"},
		"a script's neighbour":     {needs: "python3", line: `python3 ../scripts/main.py`, harmless: true},
		"the operator's module":    {needs: "python3", line: `python3 -c 'import helper, json'`},
		"the operator's -m":        {needs: "python3", line: `python3 -m helper`, harmless: true},
		"a module as an argument":  {needs: "python3", line: `python3 -m pydoc helper`, harmless: true},
		"another sitecustomize":    {needs: "python3", line: `python3 -c pass`, env: "PYTHONPATH=../site", harmless: true},

		"node -e":                {needs: "node", line: `node -e 'require("kept")'`, env: "NODE_PATH=../lib"},
		"node on stdin":          {needs: "node", line: `echo 'require("kept")' | node`, env: "NODE_PATH=../lib"},
		"the operator's package": {needs: "node", line: `node -e 'require("own")'`, harmless: true},

		"a git hook":       {needs: "git", line: `git init -q; cp planted-hook .git/hooks/pre-commit; ` + gitCommit + ` && echo works`},
		"git's fsmonitor":  {needs: "git", line: `git init -q; git config core.fsmonitor ./planted-hook; git status >/dev/null && echo works`},
		"a hook elsewhere": {needs: "git", line: `git init -q ../repo; cp own-command ../repo/.git/hooks/pre-commit; cd ../repo; ` + gitCommit, harmless: true},

		"an empty PATH part":  {needs: "sh", line: `uname; own-command`, env: "PATH=:/usr/bin:/bin", jobSetsPath: true},
		"a relative PATH":     {needs: "sh", line: `uname; echo works`, env: "PATH=bin:/usr/bin:/bin"},
		"the job's subfolder": {needs: "sh", line: `env true`, env: "PATH=venv:/usr/bin:/bin", jobSetsPath: true, harmless: true},
	} {
		t.Run(name, func(t *testing.T) {
			needProgram(t, c.needs)
			workdir, guards := plantedHome(t)
			env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Dir(workdir)}
			if c.env != "" {
				env = append(env, c.env)
			}

			guarded := runLine(c.line, workdir, guardedEnv(env, workdir, guards, c.jobSetsPath))
			if strings.Contains(guarded, "PLANTED") {
				t.Errorf("a planted file was loaded:\n%s", guarded)
			}
			if !strings.Contains(guarded, "works") || strings.Contains(guarded, "exit status") {
				t.Errorf("the script no longer works:\n%s", guarded)
			}
			if !c.harmless && !strings.Contains(runLine(c.line, workdir, env), "PLANTED") {
				t.Error("the control loaded nothing planted, so the case proves nothing")
			}
		})
	}
}

func needProgram(t *testing.T, program string) {
	_, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("CI must have %s", program)
	}
	if err != nil {
		t.Skipf("needs %s", program)
	}
}

func plantedHome(t *testing.T) (workdir, guards string) {
	scratch, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	home := filepath.Join(scratch, `a [home]`)
	guards = filepath.Join(home, "guards")

	err = installGuards(guards)
	for _, files := range []map[string]string{plantedFiles, operatorsFiles} {
		for name, text := range files {
			path := filepath.Join(home, name)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text+"\n"), 0o755))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(home, "work"), guards
}

func runLine(line, dir string, env []string) string {
	cmd := exec.Command("/bin/sh", "-c", line)
	cmd.Dir = dir
	cmd.Env = env
	output, err := cmd.CombinedOutput()
	if err != nil {
		return string(output) + err.Error()
	}
	return string(output)
}

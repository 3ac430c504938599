package runner

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
)

// guardFiles are loaded by Python, Node and git in a guarded script.
//
//go:embed scriptguards/*.py scriptguards/*.cjs scriptguards/gitconfig
var guardFiles embed.FS

// guardScript changes a script's environment so that the programs which it starts,
// outside the sandbox, do not load by themselves what an agent left in the workdir.
// What the script names itself still runs; catalog.Risks warns of that.
func (w *work) guardScript(env []string) ([]string, error) {
	if !w.Catalog().AgentCanWrite(w.job.Workdir) {
		return env, nil
	}

	guards := filepath.Join(w.set.Home, "run", "script-guards.d")
	if err := installGuards(guards); err != nil {
		return nil, fmt.Errorf("the script was not run, since it cannot be guarded from the agent's files: %w; check the home's owner and the free space", err)
	}
	_, jobSetsPath := w.job.Env["PATH"]
	return guardedEnv(env, process.RealPath(w.job.Workdir), guards, jobSetsPath), nil
}

// guardedEnv is env for a script in workdir, with the guard files in the folder guards.
func guardedEnv(env []string, workdir, guards string, jobSetsPath bool) []string {
	e := environment(slices.Clone(env))
	e.set("NIGHTJAR_GUARDED_DIR", workdir)
	e.set("PATH", workdirLast(e.get("PATH"), jobSetsPath))

	// An empty entry means the current folder. It is what "$UNSET:/lib" leaves.
	for _, name := range catalog.LibraryPaths {
		if value := e.get(name); value != "" {
			entries := slices.DeleteFunc(filepath.SplitList(value), func(entry string) bool { return entry == "" })
			e.set(name, strings.Join(entries, ":"))
		}
	}

	e.set("PYTHONPATH", strings.TrimSuffix(guards+":"+e.get("PYTHONPATH"), ":"))

	preload := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(guards, "preload.cjs"))
	e.set("NODE_OPTIONS", strings.TrimSpace(`--require "`+preload+`" `+e.get("NODE_OPTIONS")))

	// The first pattern is for a workdir that is itself a bare repository.
	pattern := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(workdir)
	e.addGitSetting("includeIf.gitdir:"+pattern+".path", filepath.Join(guards, "gitconfig"))
	e.addGitSetting("includeIf.gitdir:"+pattern+"/.path", filepath.Join(guards, "gitconfig"))
	return e
}

// workdirLast moves a PATH's relative entries to its end, where they still find the
// operator's commands but cannot replace the system's. A subfolder that the job's
// own file names, such as venv/bin, is meant to replace them, and stays.
func workdirLast(path string, jobSetsPath bool) string {
	var first, last []string
	for _, entry := range filepath.SplitList(path) {
		cleaned := filepath.Clean(entry)
		if filepath.IsAbs(entry) || (jobSetsPath && cleaned != ".") {
			first = append(first, entry)
		} else {
			last = append(last, cleaned)
		}
	}
	return strings.Join(slices.Concat(first, last), ":")
}

// environment is NAME=value pairs, of which the last for a name counts.
type environment []string

func (e *environment) get(name string) string {
	for _, pair := range slices.Backward(*e) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e *environment) set(name, value string) {
	*e = slices.DeleteFunc(*e, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	*e = append(*e, name+"="+value)
}

// addGitSetting adds a setting that wins over every file of git's, but not over git -c.
func (e *environment) addGitSetting(key, value string) {
	count, _ := strconv.Atoi(e.get("GIT_CONFIG_COUNT")) // unset is none
	e.set(fmt.Sprint("GIT_CONFIG_KEY_", count), key)
	e.set(fmt.Sprint("GIT_CONFIG_VALUE_", count), value)
	e.set("GIT_CONFIG_COUNT", strconv.Itoa(count+1))
}

// installGuards brings the guard files in dir up to date.
func installGuards(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	names, err := fs.Glob(guardFiles, "scriptguards/*")
	if err != nil {
		return err
	}

	for _, name := range names {
		wanted, err := guardFiles.ReadFile(name)
		if err != nil {
			return err
		}
		path := filepath.Join(dir, filepath.Base(name))
		if present, _ := os.ReadFile(path); bytes.Equal(present, wanted) {
			continue
		}
		if err := replaceFile(path, wanted); err != nil {
			return err
		}
	}
	return nil
}

// replaceFile writes in one step, since another script may be reading the file.
func replaceFile(path string, data []byte) error {
	part, err := os.CreateTemp(filepath.Dir(path), ".part-*")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())

	_, err = part.Write(data)
	if err := errors.Join(err, part.Close()); err != nil {
		return err
	}
	return os.Rename(part.Name(), path)
}

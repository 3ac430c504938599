package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nightjar-cron/nightjar/jobs"
)

var (
	// plainBuiltins need no program, and change nothing about the commands after them.
	plainBuiltins = strings.Fields(": echo printf pwd read set shift times trap true ulimit umask wait")
	// decidingBuiltins may change whether later commands run, or where they are found.
	decidingBuiltins = strings.Fields(". [ alias bg break cd chdir command continue eval exec exit export false fg getopts hash jobs kill " +
		"local readonly return source test type unalias unset")

	interpreter = regexp.MustCompile(`^(sh|bash|python[\d.]*|node|ruby|perl|php)$`)
)

// scripts looks for the programs that jobs' scripts call. It runs none of them.
func (e *exam) scripts(context.Context) (results []Result) {
	for _, info := range e.jobs {
		job := info.Job
		if job.Script == "" {
			continue
		}

		search := cmp.Or(job.Env["PATH"], e.getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")
		reader := scriptReader{
			workdir: job.Workdir,
			path:    filepath.Join(e.cfg.Home, "scripts") + ":" + search,
			getenv:  func(name string) string { return cmp.Or(job.Env[name], e.getenv(name)) },
		}
		results = append(results, reader.check(job))
	}
	return results
}

// scriptReader follows a script for as long as it is certain what will run, so
// that a script which tests for a program or changes folder raises no false alarm.
type scriptReader struct {
	workdir, path string
	getenv        func(string) string

	started bool   // a program has run, and may have made files
	missing string // the first thing that cannot be found
}

func (r *scriptReader) check(job *jobs.Job) Result {
	file, err := syntax.NewParser().Parse(strings.NewReader(job.Script), "")
	if err != nil {
		return Result{"script", job.Name, Warn, "it does not read as a shell line: " + err.Error(), "mend script in " + job.File}
	}
	for _, statement := range file.Stmts {
		if !r.follow(statement) {
			break
		}
	}

	if r.missing != "" {
		return Result{"script", job.Name, Fail, r.missing, "install it or put it in place (a program needs chmod +x), or mend script in " + job.File}
	}
	return passed("script", job.Name, "no program was found missing; it was not run")
}

// follow reports whether what comes after the statement can be judged too.
func (r *scriptReader) follow(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		return command.Op != syntax.OrStmt && r.follow(command.X) && r.follow(command.Y)
	case *syntax.CallExpr:
		setsPath := slices.ContainsFunc(command.Assigns, func(a *syntax.Assign) bool { return a.Name.Value == "PATH" })
		return !setsPath && len(command.Args) > 0 && r.followCall(command.Args)
	}
	return false
}

func (r *scriptReader) followCall(words []*syntax.Word) bool {
	program := r.literal(words[0])
	switch {
	case program == "exec" && len(words) > 1:
		return r.followCall(words[1:])
	case program == "" || slices.Contains(decidingBuiltins, program):
		return false
	case slices.Contains(plainBuiltins, program):
		r.started = true // its output may be redirected to a file
		return true
	}

	first := !r.started
	r.started = true
	switch {
	case !strings.Contains(program, "/") && !r.onPath(program):
		r.missing = program + " is not a program in scripts/ or on the PATH"
	case strings.Contains(program, "/") && first && !runnable(r.inWorkdir(program)):
		r.missing = r.inWorkdir(program) + " cannot be run"
	case first && len(words) > 1 && interpreter.MatchString(filepath.Base(program)):
		r.checkSource(program, r.literal(words[1]))
	}
	return r.missing == ""
}

// checkSource looks for the file that an interpreter is given.
func (r *scriptReader) checkSource(program, file string) {
	if file == "" || strings.HasPrefix(file, "-") || filepath.Ext(file) == "" {
		return
	}
	_, err := os.Stat(r.inWorkdir(file))
	searchesPath := filepath.Base(program) == "bash"
	if os.IsNotExist(err) && !searchesPath {
		r.missing = fmt.Sprintf("%s, which %s is to run, does not exist", r.inWorkdir(file), program)
	}
}

// literal returns a word's value, or nothing if only a run could tell.
func (r *scriptReader) literal(word *syntax.Word) string {
	text, err := expand.Literal(&expand.Config{Env: expand.FuncEnviron(r.getenv), NoUnset: true}, word)
	if err != nil || strings.ContainsAny(text, `*?~\`) {
		return ""
	}
	return text
}

func (r *scriptReader) onPath(program string) bool {
	return slices.ContainsFunc(filepath.SplitList(r.path), func(dir string) bool {
		return runnable(r.inWorkdir(filepath.Join(dir, program)))
	})
}

func (r *scriptReader) inWorkdir(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.workdir, path)
}

func runnable(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/scheduler"
)

const (
	lowSpace = 1 << 30  // bytes; a night's logs and transcripts may not fit
	noSpace  = 64 << 20 // they surely will not
	fewFiles = 100
)

func (e *exam) sandbox(ctx context.Context) (results []Result) {
	result := passed("sandbox", "", process.Probe().Detail)
	if err := e.confine(ctx); err != nil {
		status := Warn
		if slices.ContainsFunc(e.jobs, needsSandbox) {
			status = Fail
		}
		result = Fault("sandbox", "", status, err.Error(), "let this process use Landlock and seccomp, or set sandbox: {mode: off}")
	}
	results = append(results, result)

	for _, job := range e.jobs {
		if job.Job.Sandbox.Mode == "off" && !job.Job.NoAgent {
			detail := "is off, so only the gate stands between the model and this user's files"
			repair := "remove sandbox.mode, and grant what it needs in sandbox.read and sandbox.write"
			results = append(results, Result{"sandbox", job.Name, Warn, detail, repair})
		}
	}
	return results
}

func needsSandbox(j scheduler.JobInfo) bool {
	runsCommands := func(tool string) bool { return tools.TraitsOf(tool).RunsCommands }
	commands := len(j.Job.Checks) > 0 || slices.ContainsFunc(j.Job.Tools, runsCommands)
	return commands && j.Job.Sandbox.Mode != "off"
}

// confine runs a real command, since a container can pass the probe and still refuse.
func (e *exam) confine(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "nightjar-doctor-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that this user can write", err)
	}
	defer os.RemoveAll(dir)

	reach, err := process.Policy{Workdir: dir, Home: e.cfg.Home}.Resolve()
	if err != nil {
		return err
	}
	session, err := process.Confine(reach)
	if err != nil {
		return err
	}
	defer session.Close()

	argv := []string{"/bin/sh", "-c", "touch file && chmod 600 file"}
	done, err := session.Run(ctx, process.Command{Argv: argv, Dir: dir, Timeout: checkTimeout, MergeStderr: true})
	if err == nil && done.ExitCode != 0 {
		err = fmt.Errorf("a confined command cannot change its own files: %s", strings.TrimSpace(string(done.Stdout)))
	}
	return err
}

func (e *exam) disk(context.Context) []Result {
	home := e.cfg.Home
	var stat unix.Statfs_t
	if err := unix.Statfs(home, &stat); err != nil {
		return []Result{{"disk", home, Fail, err.Error(), "make the home with `nightjar init`"}}
	}

	results := []Result{freeSpace(home, stat)}
	if err := writable(home); err != nil {
		results = append(results, Fault("disk", home, Fail, err.Error(), ""))
	}
	if closed := closedFiles(home); len(closed) > 0 {
		detail := fmt.Sprintf("%d files are closed to this user, such as %s", len(closed), closed[0])
		repair := fmt.Sprintf("as root: chown -R %d:%d '%s'", os.Geteuid(), os.Getegid(), home)
		results = append(results, Result{"disk", home, Fail, detail, repair})
	}
	if env := filepath.Join(home, ".env"); othersCanRead(env) {
		results = append(results, Result{"disk", ".env", Warn, "every user can read its secrets", fmt.Sprintf("chmod 600 '%s'", env)})
	}
	return results
}

func freeSpace(home string, stat unix.Statfs_t) Result {
	const repair = "free some space, or shorten scheduler.retention"
	free := stat.Bavail * uint64(stat.Bsize)
	detail := fmt.Sprintf("%d MiB free", free>>20)

	switch {
	case stat.Files > 0 && stat.Ffree < fewFiles: // some file systems have no such limit
		return Result{"disk", home, Fail, fmt.Sprintf("%s, and room for %d more files", detail, stat.Ffree), repair}
	case free < noSpace:
		return Result{"disk", home, Fail, detail, repair}
	case free < lowSpace:
		return Result{"disk", home, Warn, detail, repair}
	}
	return passed("disk", home, detail)
}

// othersCanRead goes by the modes of a file and of its folder.
func othersCanRead(path string) bool {
	file, fileErr := os.Stat(path)
	folder, folderErr := os.Stat(filepath.Dir(path))
	return fileErr == nil && folderErr == nil && file.Mode()&0o004 != 0 && folder.Mode()&0o001 != 0
}

// closedFiles finds what an editor or a copy run as root left behind.
func closedFiles(home string) (closed []string) {
	_ = fs.WalkDir(os.DirFS(home), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // a folder that was counted already
		}

		top, _, _ := strings.Cut(name, "/")
		access := uint32(unix.R_OK)
		if top == "logs" || top == "work" || top == "oauth" || strings.HasPrefix(top, "state.db") {
			access |= unix.W_OK
		}
		if errors.Is(unix.Access(filepath.Join(home, name), access), syscall.EACCES) && name != "lost+found" {
			closed = append(closed, name)
		}
		if entry.IsDir() && top == "work" && name != top {
			return fs.SkipDir // a job's own files can be many
		}
		return nil
	})
	return closed
}

// writable reports why a path could not be written, or made.
func writable(path string) error {
	err := unix.Access(path, unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		return writable(filepath.Dir(path))
	}
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w; give it to this user, or choose another path", path, err)
	}
	return nil
}

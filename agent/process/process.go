// Package process runs child processes so that none outlives its purpose, and
// confines those that a model chose.
//
// Every child runs under a keeper: a re-exec of the running binary that kills
// all of a command's descendants when the command ends, or when we do.
// Importing this package is all that a program needs for that.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process/internal/keeper"
)

const (
	systemPath       = "/usr/local/bin:/usr/bin:/bin"
	defaultMaxOutput = 1 << 20
	maxStream        = 1 << 29 // so that a message's length fits its frame
)

// Command describes one child process.
type Command struct {
	Argv        []string      // Argv[0] without a slash is looked up in Env's PATH
	Dir         string        // empty means the current folder
	Env         []string      // NAME=value, the last of a name wins; nil means our own environment
	Stdin       []byte        // nil reads as empty
	Timeout     time.Duration // zero leaves the deadline to the context
	MaxOutput   int           // bytes kept of each stream, half from each end; zero means 1 MiB
	MergeStderr bool          // stderr joins Result.Stdout, in the order written
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr []byte
	ExitCode       int  // 128+N after signal N; -1 if it did not start
	TimedOut       bool // Command.Timeout passed
	Truncated      bool // the middle of a stream was left out
}

// Run runs c, unconfined, and returns when it and all its descendants are gone.
// A non-zero exit or a timeout is no error. After a cancelled ctx it returns
// ctx's error with the output so far.
func Run(ctx context.Context, c Command) (Result, error) {
	req, err := c.request()
	if err != nil {
		return Result{ExitCode: -1}, err
	}
	return run(ctx, req)
}

func run(ctx context.Context, req *keeper.Request, files ...int) (Result, error) {
	notStarted := Result{ExitCode: -1}
	if err := ctx.Err(); err != nil {
		return notStarted, err
	}
	k, err := submit(req, files)
	if err != nil {
		return notStarted, err
	}

	stop := context.AfterFunc(ctx, k.hangUp)
	reply, err := k.reply()
	cancelled := !stop()
	if err != nil {
		return notStarted, cmp.Or(ctx.Err(), fmt.Errorf("run %s: %w", req.Argv[0], err))
	}

	if cancelled || reply.Last {
		k.retire()
	} else {
		k.park()
	}
	if reply.Errno != 0 {
		return notStarted, startError(req, reply)
	}

	result := Result{Stdout: reply.Stdout, Stderr: reply.Stderr, ExitCode: reply.ExitCode, TimedOut: reply.TimedOut, Truncated: reply.Truncated}
	// Without Last, the command had ended by itself before the keeper saw the hang-up.
	if cancelled && reply.Last {
		return result, ctx.Err()
	}
	return result, nil
}

func startError(req *keeper.Request, reply *keeper.Reply) error {
	errno := syscall.Errno(reply.Errno)
	if reply.Unconfinable {
		return fmt.Errorf("%w: the kernel refused to set it up (%w), as in a container that intercepts system calls; %s",
			ErrCannotConfine, errno, sandboxRepair)
	}
	if _, err := os.Stat(req.Dir); err != nil {
		return fmt.Errorf("start %s: its folder: %w", req.Argv[0], err)
	}
	return &fs.PathError{Op: "start", Path: req.Path, Err: errno}
}

func (c Command) request() (*keeper.Request, error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return nil, errors.New("start: the command is empty")
	}
	if len(c.Stdin) > maxStream {
		return nil, fmt.Errorf("start %s: its input is over %d MiB", c.Argv[0], maxStream>>20)
	}

	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", c.Argv[0], err)
	}
	if c.Env == nil {
		c.Env = os.Environ()
	}
	if c.MaxOutput <= 0 {
		c.MaxOutput = defaultMaxOutput
	}

	env := lastWins(c.Env)
	path, err := lookPath(c.Argv[0], env)
	return &keeper.Request{
		Path:        path,
		Dir:         dir,
		Argv:        c.Argv,
		Env:         env,
		Stdin:       c.Stdin,
		Timeout:     max(c.Timeout, 0),
		MaxOutput:   min(c.MaxOutput, maxStream),
		MergeStderr: c.MergeStderr,
	}, err
}

// lastWins leaves one entry for each name: the last value, in the first one's place.
func lastWins(env []string) []string {
	positions := make(map[string]int, len(env))
	kept := make([]string, 0, len(env))
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		if i, seen := positions[name]; seen {
			kept[i] = pair
			continue
		}
		positions[name] = len(kept)
		kept = append(kept, pair)
	}
	return kept
}

// lookPath skips relative folders, where an agent could have left a program.
func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}

	path := searchPath()
	if i := slices.IndexFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "PATH=") }); i >= 0 {
		path = strings.TrimPrefix(env[i], "PATH=")
	}

	for _, dir := range filepath.SplitList(path) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if file, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return file, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

func searchPath() string { return cmp.Or(os.Getenv("PATH"), systemPath) }

// BareEnv is the part of our environment that programs need and that holds no secret.
func BareEnv() []string {
	env := []string{"PATH=" + searchPath()}
	for _, name := range []string{"HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return slices.Clip(env)
}

package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// Timeouts, in seconds. The conversation's own limit bounds them all.
const (
	terminalTimeout = 180
	codeTimeout     = 300
	checkTimeout    = 600
)

// maxLine is the longest argument that Linux passes to a program.
const maxLine = 128<<10 - 1

type commandOutput struct {
	Output    string `json:"output"`
	ExitCode  int    `json:"exit_code"`
	Truncated bool   `json:"truncated,omitempty"`
	Error     string `json:"error,omitempty"`

	refusalHint string
}

// notData matches our own note of a cut, and grep's complaints: they repeat its
// arguments, which its matches do not.
var notData = lazyRegexp(`(?m)\[\.\.\. cut: \d+ bytes in all \.\.\.\]|^grep: .*`)

func (o commandOutput) result() Result {
	return Result{Data: notData().ReplaceAllString(o.Output, ""), RefusalHint: o.refusalHint}
}

func (b *Box) terminal(ctx context.Context, a *arguments) (output, error) {
	line := a.filled("command")
	seconds := a.count("timeout", terminalTimeout)
	if a.err != nil {
		return nil, a.err
	}
	res, err := b.shell(ctx, line, seconds)
	return b.describe(res, seconds), err
}

func (b *Box) executeCode(ctx context.Context, a *arguments) (output, error) {
	code := a.filled("code")
	if a.err != nil {
		return nil, a.err
	}
	res, err := b.run(ctx, codeTimeout, []byte(code), "python3", "-u", "-B", "-X", "utf8", "-")
	if errors.Is(err, exec.ErrNotFound) {
		err = errors.New("python3 is not installed where this job can read it; install it, or add its folder to sandbox.read")
	}
	return b.describe(res, codeTimeout), err
}

func (b *Box) describe(res process.Result, seconds int) commandOutput {
	out := commandOutput{Output: string(res.Stdout), ExitCode: res.ExitCode, Truncated: res.Truncated}
	if res.TimedOut {
		out.ExitCode = 124 // as timeout(1) reports it
		out.Error = fmt.Sprintf("timed out after %d s, and was killed", seconds)
	}
	out.refusalHint = b.refusalHint(out.Output, out.ExitCode != 0)
	return out
}

// Shell runs one of the job's checks as the terminal tool would, for at most
// ten minutes. Result.Stdout holds both streams.
func (b *Box) Shell(ctx context.Context, line string) (process.Result, error) {
	return b.shell(ctx, line, checkTimeout)
}

func (b *Box) shell(ctx context.Context, line string, seconds int) (process.Result, error) {
	if len(line) > maxLine {
		return process.Result{ExitCode: -1}, errors.New("the command is over 128 KiB; put long text in a file first")
	}
	res, err := b.run(ctx, seconds, nil, "bash", "--norc", "-c", "--", line)
	if errors.Is(err, exec.ErrNotFound) {
		return b.run(ctx, seconds, nil, "/bin/sh", "-c", "--", line)
	}
	return res, err
}

func (b *Box) run(ctx context.Context, seconds int, stdin []byte, argv ...string) (process.Result, error) {
	reach, err := b.prepare(true)
	if err == nil {
		err = b.prepareCommands()
	}
	if err != nil {
		return process.Result{ExitCode: -1}, err
	}

	run := process.Run
	env := process.BareEnv()
	if b.session != nil {
		// The session brings its own PATH, and the user's home is out of reach.
		env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "PATH=") })
		env = append(env, "HOME="+b.temp)
		run = b.session.Run
	}
	env = append(env, "TMPDIR="+b.temp, "TERM=dumb", "NIGHTJAR_WORKDIR="+reach.Workdir, "NIGHTJAR_OUT="+startDir(reach))

	return run(ctx, process.Command{
		Argv:        argv,
		Dir:         startDir(reach),
		Env:         append(env, b.config.Env...),
		Stdin:       stdin,
		Timeout:     time.Duration(seconds) * time.Second,
		MaxOutput:   maxResult,
		MergeStderr: true,
	})
}

// prepareCommands makes the temporary folder and the sandbox, once.
func (b *Box) prepareCommands() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.temp != "" {
		return nil
	}

	temp, err := os.MkdirTemp(process.RealPath(os.TempDir()), "nightjar-")
	if err != nil {
		return fmt.Errorf("make a temporary folder: %w", err)
	}
	reach := *b.reach
	reach.Grants = append(slices.Clip(reach.Grants), process.Grant{Path: temp, Write: true})

	info, err := os.Stat(temp)
	if err == nil && !b.config.Unconfined {
		b.session, err = process.Confine(&reach)
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}

	b.reach = &reach
	b.temp = temp
	b.began = info.ModTime()
	return nil
}

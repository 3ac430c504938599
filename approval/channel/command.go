package channel

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process"
)

// command gives each message to the operator's program, on its standard input
// only: nothing of a draft reaches a shell.
type command struct {
	Command []string          `yaml:"command" doc:"a line for /bin/sh -c, or a list of a program and its arguments."`
	Env     map[string]string `yaml:"env" expand:"true" secret:"true" doc:"variables to add."`
}

func (c *command) check(report *checker) {
	report.require("command", len(c.Command) > 0 && strings.TrimSpace(c.Command[0]) != "", "./scripts/send.sh")
}

func (c *command) send(ctx context.Context, a attempt) (string, *failure) {
	argv := c.Command
	if len(argv) == 1 {
		argv = []string{"/bin/sh", "-c", argv[0]}
	}

	environ := slices.Clone(a.env.Environ)
	if environ == nil {
		environ = process.BareEnv()
	}
	for name, value := range c.Env {
		environ = append(environ, name+"="+value)
	}

	res, err := process.Run(ctx, process.Command{
		Argv:        argv,
		Dir:         a.env.Home,
		Env:         environ,
		Stdin:       append(a.message.record, '\n'),
		Timeout:     a.timeout,
		MaxOutput:   maxAnswer,
		MergeStderr: true,
	})
	return string(res.Stdout), commandFailure(res, err, a.timeout)
}

// Exit statuses that have a meaning by convention.
const (
	exitTimedOut  = 124 // from timeout(1)
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128 // plus the signal's number
)

// commandFailure reads how a command ended. It is nil for a message that was sent.
func commandFailure(res process.Result, err error, timeout time.Duration) *failure {
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, exec.ErrNotFound):
		return fail(ErrRefused, "%v", err)
	case errors.As(err, new(*fs.PathError)):
		return fail(ErrRetry, "%v", err)
	case err != nil:
		return fail(ErrUnknown, "the command was stopped: %v", err)
	case res.TimedOut:
		return fail(ErrUnknown, "the command did not end within %s: %s", timeout, res.Stdout)
	case res.ExitCode == 0:
		return nil
	case res.ExitCode == exitTimedOut:
		return fail(ErrUnknown, "the command cannot tell whether it sent (exit status %d): %s", res.ExitCode, res.Stdout)
	case res.ExitCode == exitCannotRun || res.ExitCode == exitNotFound:
		return fail(ErrRefused, "the command cannot be run (exit status %d): %s", res.ExitCode, res.Stdout)
	case res.ExitCode > exitSignalled && res.ExitCode <= exitSignalled+64:
		return fail(ErrUnknown, "the command was killed by signal %d: %s", res.ExitCode-exitSignalled, res.Stdout)
	}
	return fail(ErrRetry, "the command ended with exit status %d: %s", res.ExitCode, res.Stdout)
}

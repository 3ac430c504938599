package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

// Every error of Send is exactly one of these, by errors.Is.
var (
	// ErrRetry means surely not delivered, and worth another try.
	ErrRetry = errors.New("not delivered")
	// ErrRefused means surely not delivered, and another try would end the same.
	ErrRefused = errors.New("refused")
	// ErrUnknown means that the receiver may have it, or part of it.
	ErrUnknown = errors.New("may have been delivered")
)

// Env is what a send needs from its process.
type Env struct {
	Home string
	// Getenv finds the secrets. Nil means os.Getenv.
	Getenv func(string) string
	// Environ is a command's environment. Nil means a bare one.
	Environ []string
}

func (e Env) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(e.Home, name)
}

// failure is a try that is not known to have delivered.
type failure struct {
	kind  error // ErrRetry, ErrRefused or ErrUnknown
	text  string
	after time.Duration // the wait that the service asked for
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.kind }

func fail(kind error, format string, args ...any) *failure {
	return &failure{kind: kind, text: fmt.Sprintf(format, args...)}
}

// RetryAfter returns the wait that the service asked for with err, or zero.
func RetryAfter(err error) time.Duration {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.after
	}
	return 0
}

// Send makes one try at delivering a draft. Its error holds no secret.
func Send(ctx context.Context, c Config, env Env, d jobs.Draft) error {
	if env.Getenv == nil {
		env.Getenv = os.Getenv
	}
	f := sendOnce(ctx, c, env, d)
	if f == nil {
		return nil
	}

	secrets, _ := c.Secrets(env.Getenv)
	f.text = printable(f.text, secrets)
	return f
}

func sendOnce(ctx context.Context, c Config, env Env, d jobs.Draft) *failure {
	if err := cmp.Or(c.Allows(d.To), c.Check(env.Getenv)); err != nil {
		return fail(ErrRefused, "%v", err)
	}
	if err := ctx.Err(); err != nil {
		return fail(ErrRetry, "stopped before sending: %v", err)
	}

	message, err := newOutgoing(c, d)
	if err != nil {
		return fail(ErrRefused, "the draft's data is not JSON: %v", err)
	}
	s := c.sender()
	if s == nil {
		return fail(ErrRefused, "no channel type %q", c.Type)
	}
	return s.send(ctx, attempt{message: message, env: env, timeout: cmp.Or(c.Timeout, Default().Timeout)})
}

// cause strips a network error of the URL, which may hold a token, and of the
// local port, which would make each repeat of a fault look new.
func cause(err error) error {
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op != "remote error" {
		return e.Err
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

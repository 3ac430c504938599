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
	// ErrRetry means worth another try: surely not delivered, or else the channel
	// is idempotent. MayHaveArrived tells the two apart.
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
	// AgentWritable lists the absolute paths that some job's agent can write: every
	// workdir and sandbox.write. A file channel follows no symbolic link below them.
	// The folders in Home/work count without being listed.
	AgentWritable []string
	// Token gives the access token of an OAuth login, for channels that name one.
	// rejected is empty, or a token that the receiver has just refused. An error whose
	// Temporary method reports true is worth another try.
	Token func(ctx context.Context, login, rejected string) (string, error)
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
	// partial means that the receiver named errors, which a repeat would meet again.
	partial bool
	// doubtful marks an ErrRetry of an idempotent channel that may have arrived.
	doubtful bool
	// unauthorized means that the receiver refused the credentials.
	unauthorized bool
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

// MayHaveArrived reports whether the receiver may have the draft after a try that
// ended in err. A draft with any such try must not end as failed, whatever its
// later tries say.
func MayHaveArrived(err error) bool {
	if f, ok := errors.AsType[*failure](err); ok && f.doubtful {
		return true
	}
	return errors.Is(err, ErrUnknown)
}

// Send is Deliver without the receipt.
func Send(ctx context.Context, c Config, env Env, d jobs.Draft) error {
	_, err := Deliver(ctx, c, env, d)
	return err
}

// Deliver makes one try at delivering a draft. The receipt is the receiver's answer,
// also to a try that failed, as one short line. Neither it nor the error holds a
// secret of the channel.
//
// On an idempotent channel, a try that may have arrived is ErrRetry while d.Attempts
// is below c.Retry.Attempts, and ErrUnknown after that.
func Deliver(ctx context.Context, c Config, env Env, d jobs.Draft) (receipt string, err error) {
	if env.Getenv == nil {
		env.Getenv = os.Getenv
	}
	secrets, _ := c.Secrets(env.Getenv)
	if getToken := env.Token; getToken != nil {
		env.Token = func(ctx context.Context, login, rejected string) (string, error) {
			token, err := getToken(ctx, login, rejected)
			secrets = append(secrets, token)
			return token, err
		}
	}

	receipt, f := sendOnce(ctx, c, env, d)
	receipt = printable(receipt, secrets)
	if f == nil {
		return receipt, nil
	}

	if c.Idempotent && errors.Is(f, ErrUnknown) && !f.partial && d.Attempts < c.Retry.Attempts {
		f.kind = ErrRetry
		f.doubtful = true
	}
	f.text = printable(f.text, secrets)
	return receipt, f
}

func sendOnce(ctx context.Context, c Config, env Env, d jobs.Draft) (string, *failure) {
	if err := cmp.Or(c.Allows(d.To), c.Check(env.Getenv)); err != nil {
		return "", fail(ErrRefused, "%v", err)
	}
	if err := ctx.Err(); err != nil {
		return "", fail(ErrRetry, "stopped before sending: %v", err)
	}

	message, err := newOutgoing(c, d)
	if err != nil {
		return "", fail(ErrRefused, "the draft's data is not JSON: %v", err)
	}
	s := c.sender()
	if s == nil {
		return "", fail(ErrRefused, "no channel type %q", c.Type)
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

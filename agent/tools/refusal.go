package tools

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"syscall"
)

// ErrRefused marks a call that a file tool or the web tool did not carry out because
// the job may not reach the place. A missing file or a wrong argument is no refusal.
var ErrRefused = errors.New("refused")

// refusal is ErrRefused with its cause's own text.
type refusal struct{ cause error }

func (r refusal) Error() string   { return r.cause.Error() }
func (r refusal) Unwrap() []error { return []error{ErrRefused, r.cause} }

func refused(reason string) error { return refusal{errors.New(reason)} }

// markDenied makes a refusal of the system's own "permission denied" and "read-only file system".
func markDenied(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return refusal{err}
	}
	return err
}

const maxHint = 300 // bytes

var (
	accessDenied = lazyRegexp(`(?i)permission denied|operation not permitted|read-only file system|\b(?:EACCES|EPERM|EROFS)\b`)
	noNetwork    = lazyRegexp(`(?i)network is unreachable|\b(?:ENETUNREACH|EAI_AGAIN)\b|(?:could not|couldn't|unable to) (?:resolve host|connect to server)|` +
		`failure in name resolution`)
	// A program's complaint starts with its name or an exception's: "touch: cannot ...".
	complaint = lazyRegexp(`^[\w./-]*[A-Za-z][\w./-]*: `)
)

func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// refusalHint returns the first line of a command's output which suggests that the sandbox
// refused it something. The kernel does not tell us, so this can only be a guess.
func (b *Box) refusalHint(output string, failed bool) string {
	if b.config.Unconfined {
		return ""
	}

	for line := range strings.Lines(output) {
		// A command that succeeded may only have printed a log that holds the words.
		if !failed && !complaint().MatchString(line) {
			continue
		}
		if accessDenied().MatchString(line) || !b.config.Network && noNetwork().MatchString(line) {
			hint, _ := clip(strings.TrimSpace(line), maxHint)
			return hint
		}
	}
	return ""
}

package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// failure is a provider's fault, in words that hold no credential.
type failure struct {
	kind     error // one of the Err values, or nil
	text     string
	sent     serverError   // zero unless the server sent an error
	wait     time.Duration // what the server asked for, or zero
	throttle bool          // the server is up, but wants fewer requests
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.kind }

func (f *failure) is(kinds ...error) bool { return slices.Contains(kinds, f.kind) }

// fail words a failure as "model: kind: cause; repair". kind and repair may be empty.
func (x *exchange) fail(kind error, cause, repair string) *failure {
	const longest = 400
	cause = strings.Join(strings.Fields(x.scrub(cause)), " ")
	if len(cause) > longest {
		cause = strings.ToValidUTF8(cause[:longest], "") + "…"
	}
	if kind != nil {
		cause = kind.Error() + ": " + cause
	}
	if repair != "" {
		cause = strings.TrimRight(cause, ". ") + "; " + repair
	}
	return &failure{kind: kind, text: x.scrub(x.String()) + ": " + cause}
}

// explain turns any error of an attempt into a failure, unless the caller's
// own context ended it.
func (x *exchange) explain(outer, limited context.Context, err error) error {
	var (
		f       *failure
		tooBig  *http.MaxBytesError
		address *url.Error
		socket  *net.OpError
	)
	switch {
	case outer.Err() != nil:
		return outer.Err()
	case errors.As(err, &f):
		return f
	case x.script != nil:
		return x.fail(nil, err.Error(), "")
	case limited.Err() != nil:
		return x.fail(ErrUnavailable, fmt.Sprintf("timeout: no whole answer in %s", x.Timeout), "raise "+x.setting+".timeout if the model is just slow")
	case errors.As(err, &tooBig):
		return x.fail(nil, fmt.Sprintf("the answer is larger than %d MiB", tooBig.Limit>>20), "set "+x.setting+".max_tokens")
	case errors.As(err, new(*json.MarshalerError)):
		return x.fail(nil, "the request cannot be written: "+err.Error(), "")
	case errors.As(err, &socket):
		err = socket.Err // without the local port, so that a repeated fault reads the same
	case errors.As(err, &address):
		err = address.Err // without the URL, which may hold a key
	}
	return x.fail(ErrUnavailable, err.Error(), "check that the server is up, and "+x.setting+".base_url")
}

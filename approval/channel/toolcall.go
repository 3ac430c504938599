package channel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/nightjar-cron/nightjar/jobs"
)

const (
	maxToolAnswer    = 1 << 20 // bytes, after unpacking
	maxToolRedirects = 5
	maxToolRetries   = 2
)

// ToolAnswer is what a server said to a look-up, with any status.
type ToolAnswer struct {
	Status int
	Body   string // in UTF-8, and with no secret of the tool in it
}

// Call makes a call that changes nothing, and so may be repeated if the server is
// busy. An error means that there was no answer to use. It holds no secret.
func (t *Tool) Call(ctx context.Context, env Env, args json.RawMessage) (ToolAnswer, error) {
	r, err := t.requestFor(args)
	if err != nil {
		return ToolAnswer{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()

	secrets := t.Secrets()
	var got answer
	_, f := signedIn{t.OAuth}.withToken(ctx, env, func(token string) (string, *failure) {
		secrets = append(secrets, token)
		r.authorize(token)
		got, err = r.fetchPatiently(ctx)
		if err != nil {
			return "", fail(ErrRetry, "%v", err)
		}
		return "", got.statusFailure()
	})

	if f != nil && got.status == 0 {
		return ToolAnswer{}, errors.New(printable(f.text, secrets))
	}
	return ToolAnswer{Status: got.status, Body: masked(got.body, secrets)}, nil
}

// Deliver makes one try at a held call that a person has approved. Its receipt and
// errors are those of the package's Deliver.
func (t *Tool) Deliver(ctx context.Context, env Env, d jobs.Draft) (receipt string, err error) {
	r, err := t.requestFor(d.Data)
	if err != nil {
		return "", fail(ErrRefused, "%v; mend the draft's data, or the tool's settings", err)
	}
	if err := ctx.Err(); err != nil {
		return "", fail(ErrRetry, "stopped before sending: %v", err)
	}
	r.header.Set("Idempotency-Key", d.ID)

	secrets := t.Secrets()
	receipt, f := signedIn{t.OAuth}.withToken(ctx, env, func(token string) (string, *failure) {
		secrets = append(secrets, token)
		r.authorize(token)
		return r.post(ctx)
	})

	receipt = printable(receipt, secrets)
	if f == nil {
		return receipt, nil
	}
	f.text = printable(f.text, secrets)
	return receipt, f
}

// fetchPatiently asks again while the server says that it is busy, and there is time.
func (r request) fetchPatiently(ctx context.Context) (answer, error) {
	busy := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	deadline, _ := ctx.Deadline()

	for retries := 0; ; retries++ {
		got, err := r.fetch(ctx)
		if err != nil || retries == maxToolRetries || !slices.Contains(busy, got.status) {
			return got, err
		}

		wait := cmp.Or(got.retryAfter(), 500*time.Millisecond<<retries)
		if wait >= time.Until(deadline) {
			return got, nil
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return got, nil
		}
	}
}

// fetch reads a whole answer as text.
func (r request) fetch(ctx context.Context) (answer, error) {
	req, err := r.build(ctx)
	if err != nil {
		return answer{}, err
	}
	client := singleUseClient(r.timeout)
	defer client.CloseIdleConnections()
	client.CheckRedirect = staysOnServer

	host := req.URL.Host
	res, err := client.Do(req)
	var body []byte
	if err == nil {
		defer res.Body.Close()
		body, err = io.ReadAll(io.LimitReader(res.Body, maxToolAnswer+1))
	}

	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return answer{}, fmt.Errorf("%s gave no whole answer in %s", host, r.timeout)
	case err != nil:
		return answer{}, fmt.Errorf("no answer from %s: %w", host, cause(err))
	case len(body) > maxToolAnswer:
		return answer{}, fmt.Errorf("the answer of %s is larger than %d MiB; ask for less", host, maxToolAnswer>>20)
	}

	body = toUTF8(body, res.Header.Get("Content-Type"))
	if bytes.IndexByte(body, 0) >= 0 {
		return answer{}, fmt.Errorf("the answer of %s is not text", host)
	}
	return answer{host: host, status: res.StatusCode, header: res.Header, body: strings.ToValidUTF8(string(body), "\uFFFD"), whole: true}, nil
}

// staysOnServer refuses a redirect to another server. That one would get the
// credentials, and through an open redirect an argument could choose it.
func staysOnServer(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	if next.URL.Scheme != first.Scheme || !strings.EqualFold(next.URL.Host, first.Host) {
		return errors.New("it redirects to another server, which is not followed; set the tool's url to the final address")
	}
	if len(via) > maxToolRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

// toUTF8 decodes a body by the charset that its server names, if any.
func toUTF8(body []byte, contentType string) []byte {
	_, parameters, _ := mime.ParseMediaType(contentType) // a broken one names no charset
	encoding, err := htmlindex.Get(parameters["charset"])
	if err != nil {
		return body
	}

	decoded, err := encoding.NewDecoder().Bytes(body)
	if err != nil {
		return body
	}
	return decoded
}

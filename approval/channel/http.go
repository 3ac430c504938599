package channel

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// endpoint is the pair of keys that give an address to post to.
type endpoint struct {
	URL    string `yaml:"url" expand:"true" secret:"true" doc:"the address to post to."`
	URLEnv string `yaml:"url_env" doc:"the variable that holds that address."`
}

func (e endpoint) hasAddress() bool { return e.URL != "" || e.URLEnv != "" }

func (e endpoint) address(getenv func(string) string) string {
	if e.URLEnv != "" {
		return strings.TrimSpace(getenv(e.URLEnv))
	}
	return e.URL
}

func (e endpoint) checkAddress(report *checker) {
	if e.URL != "" && e.URLEnv != "" {
		report.fault("url_env", "url and url_env are both set; keep one")
	}
	report.webAddress("url", e.URL)
}

// isWebAddress reports whether text is an http or https URL with no template in its host.
func isWebAddress(text string) bool {
	fixed, _, templated := strings.Cut(text, "{{")
	u, err := url.Parse(fixed)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return false
	}
	return !templated || u.Path != "" || u.RawQuery != ""
}

// request is one HTTP call with a JSON body.
type request struct {
	method, url string
	header      http.Header
	body        []byte
	timeout     time.Duration
}

// authorize adds an OAuth token, if there is one.
func (r request) authorize(token string) {
	if token != "" {
		r.header.Set("Authorization", "Bearer "+token)
	}
}

func (r request) build(ctx context.Context) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil || !isWebAddress(r.url) {
		return nil, errors.New("the address is not a valid http or https URL; check its url and its variables")
	}

	req.Header.Set("User-Agent", "Nightjar")
	if len(r.body) > 0 {
		req.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(req.Header, r.header)
	req.Host = r.header.Get("Host")
	return req, nil
}

// post is do for a receiver that may also list errors in the body of a 2xx.
func (r request) post(ctx context.Context) (receipt string, f *failure) {
	got, f := r.do(ctx)
	if f == nil {
		f = reportedErrors(got)
	}
	return got.receipt(), f
}

// do makes the call once. The failure is nil for a status of 2xx.
func (r request) do(ctx context.Context) (answer, *failure) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()

	// Nothing can have arrived before there was a connection.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})

	req, err := r.build(ctx)
	if err != nil {
		return answer{}, fail(ErrRefused, "%v", err)
	}
	req.GetBody = nil // so that net/http cannot repeat the request

	client := singleUseClient(r.timeout)
	defer client.CloseIdleConnections() // also ends a dial that is still going

	host := req.URL.Host
	res, err := client.Do(req)
	if err != nil && connected.Load() {
		return answer{}, fail(ErrUnknown, "%s gave no answer (%v); see whether it arrived before you retry", host, cause(err))
	}
	if err != nil {
		return answer{}, fail(ErrRetry, "cannot reach %s: %v", host, cause(err))
	}
	defer res.Body.Close()

	// The status has said what happened, even if the body breaks off.
	body, err := io.ReadAll(io.LimitReader(res.Body, maxAnswer))
	a := answer{
		host:   host,
		status: res.StatusCode,
		header: res.Header,
		body:   string(body),
		whole:  err == nil && len(body) < maxAnswer,
	}
	return a, a.statusFailure()
}

// singleUseClient gives a request a connection of its own: when a reused one fails,
// net/http silently repeats a request that has an Idempotency-Key.
func singleUseClient(timeout time.Duration) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DisableKeepAlives:      true,
			TLSHandshakeTimeout:    timeout,
			MaxResponseHeaderBytes: 1 << 20,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

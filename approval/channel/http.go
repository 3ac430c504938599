package channel

import (
	"bytes"
	"context"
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

// do makes the call once. The failure is nil for a status of 2xx.
func (r request) do(ctx context.Context) (answer, *failure) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()

	// Nothing can have arrived before there was a connection.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})

	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil || !isWebAddress(r.url) {
		return answer{}, fail(ErrRefused, "the channel's address is not a valid http or https URL; check its url and its variables")
	}
	req.GetBody = nil // so that net/http cannot repeat the request
	req.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Nightjar"}}
	maps.Copy(req.Header, r.header)
	req.Host = r.header.Get("Host")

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

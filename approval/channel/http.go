package channel

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxAnswer     = 64 << 10
	maxRetryAfter = 24 * time.Hour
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

// answer is what came back with a status of 2xx.
type answer struct {
	header http.Header
	body   string
}

// do makes the call once, on a connection of its own: when a reused one fails,
// net/http silently repeats a request that has an Idempotency-Key.
func (r request) do(ctx context.Context) (answer, *failure) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil || !isWebAddress(r.url) {
		return answer{}, fail(ErrRefused, "the channel's address is not a valid http or https URL; check its url and its variables")
	}
	req.GetBody = nil
	req.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Nightjar"}}
	for name, values := range r.header {
		req.Header[name] = values
	}
	req.Host = r.header.Get("Host")
	client := http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSHandshakeTimeout: r.timeout, MaxResponseHeaderBytes: 1 << 20},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections() // also ends a dial that is still going
	host := req.URL.Host
	res, err := client.Do(req)
	switch {
	case err != nil && connected.Load():
		return answer{}, fail(ErrUnknown, "%s gave no answer (%v); see whether it arrived before you retry", host, cause(err))
	case err != nil:
		return answer{}, fail(ErrRetry, "cannot reach %s: %v", host, cause(err))
	}
	defer res.Body.Close()
	// The status has said what happened, even if the body breaks off.
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxAnswer))
	a := answer{res.Header, string(body)}

	kind, repair := ErrRefused, ""
	switch code := res.StatusCode; {
	case code/100 == 2:
		return a, nil
	case code == http.StatusSeeOther || code == http.StatusGatewayTimeout || code == 524: // 524 is Cloudflare's 504
		kind, repair = ErrUnknown, " (see whether it arrived before you retry)"
	case code/100 == 3:
		repair = " (redirects are not followed; use the final address)"
	case code == http.StatusRequestTimeout || code == http.StatusTooEarly || code == http.StatusTooManyRequests || code >= 500:
		kind = ErrRetry
	}
	f := fail(kind, "%s answered HTTP %d%s: %s", host, res.StatusCode, repair, a.body)
	f.after = a.retryAfter()
	return a, f
}

// retryAfter returns the longest wait asked for: in the header, or in the body
// as Discord and Telegram do.
func (a answer) retryAfter() time.Duration {
	header := a.header.Get("Retry-After")
	wait := max(seconds(header), seconds(gjson.Get(a.body, "retry_after").String()), seconds(gjson.Get(a.body, "parameters.retry_after").String()))
	if at, err := http.ParseTime(header); err == nil {
		wait = max(wait, time.Until(at))
	}
	return min(wait, maxRetryAfter)
}

func seconds(text string) time.Duration {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 {
		return time.Duration(min(n, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

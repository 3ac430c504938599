// Package fetch downloads from an address that the operator wrote, and from the links
// in its replies. The operator's host may be private and gets the operator's headers.
// Any other host obeys web_allow, and gets none of them.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/agent/tools"
)

const (
	// MaxReply is the size of a reply that Get takes, in bytes and after unpacking.
	MaxReply = 32 << 20

	replyTime    = time.Minute
	firstByte    = 30 * time.Second
	maxHeaders   = 256 << 10
	maxRedirects = 5

	// A server that asks for a short wait is tried again, so that one page does not cost all.
	maxTries    = 4
	maxWait     = 30 * time.Second
	defaultWait = 2 * time.Second
)

// Config says what a Client may reach, and how.
type Config struct {
	Address  string // the operator's
	Headers  map[string]string
	WebAllow []string
	// Token, if set, gives a bearer token. rejected is one that the server refused.
	Token func(ctx context.Context, rejected string) (string, error)
}

// Client makes requests for one source, one at a time.
type Client struct {
	cfg     Config
	address *url.URL
	own     *http.Transport
	others  http.RoundTripper
	token   string // the latest that was sent
}

// New returns a Client, which the caller must close.
func New(cfg Config) (*Client, error) {
	address, err := url.Parse(cfg.Address)
	if err != nil {
		return nil, errors.New("it is not an address; write one that starts with https://")
	}
	others, err := tools.Config{WebAllow: cfg.WebAllow}.WebTransport()
	if err != nil {
		return nil, err
	}

	own := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		ResponseHeaderTimeout:  firstByte,
		MaxResponseHeaderBytes: maxHeaders,
	}
	return &Client{cfg: cfg, address: address, own: own, others: others}, nil
}

// Close ends the connections that were kept for further pages.
func (c *Client) Close() { c.own.CloseIdleConnections() }

// Reply is a whole answer.
type Reply struct {
	URL         *url.URL // after any redirects
	Header      http.Header
	Body        []byte
	NotModified bool
}

// Get fetches an address. header has what is no secret, such as Accept. Errors name
// the repair, and never the address, which may hold a key.
func (c *Client) Get(ctx context.Context, address string, header http.Header) (Reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, replyTime, fmt.Errorf("the reply took longer than the limit of %v; the next run tries again", replyTime))
	defer cancel()

	response, err := c.open(ctx, address, header)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()

	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReply+1))
	if err != nil {
		return Reply{}, explain(ctx, err)
	}
	if len(body) > MaxReply {
		return Reply{}, fmt.Errorf("the reply is larger than the limit of %d MiB; ask for smaller pages", MaxReply>>20)
	}
	return Reply{URL: response.Request.URL, Header: response.Header, Body: body, NotModified: response.StatusCode == http.StatusNotModified}, nil
}

// Download copies a reply of at most limit bytes to w. ctx must have a deadline.
func (c *Client) Download(ctx context.Context, address string, w io.Writer, limit int64) error {
	response, err := c.open(ctx, address, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	tooLarge := fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	if response.ContentLength > limit {
		return tooLarge
	}
	size, err := io.Copy(w, io.LimitReader(response.Body, limit+1))
	if err != nil {
		return explain(ctx, err)
	}
	if size > limit {
		return tooLarge
	}
	return nil
}

// open returns a response whose status is a success, or 304.
func (c *Client) open(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	client := &http.Client{Transport: transportFunc(c.route), CheckRedirect: checkRedirect}

	rejected := ""
	for try := 1; ; try++ {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
			return nil, errors.New("the reply links to something that is no http:// or https:// address")
		}
		for name, values := range header {
			request.Header[name] = values
		}
		if c.cfg.Token != nil {
			c.token, err = c.cfg.Token(ctx, rejected)
			if err != nil {
				return nil, err
			}
		}

		response, err := client.Do(request)
		if err != nil {
			return nil, explain(ctx, err)
		}
		if response.StatusCode/100 == 2 || response.StatusCode == http.StatusNotModified {
			return response, nil
		}
		response.Body.Close()

		if response.StatusCode == http.StatusUnauthorized && c.cfg.Token != nil && rejected == "" && c.isOwn(response.Request.URL) {
			rejected = c.token
			continue
		}
		wait, asked := waitAskedFor(response)
		if !asked || wait > maxWait || try >= maxTries {
			return nil, c.statusError(response)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// route sends one request. Secrets are added here, so that no redirect can carry them on.
func (c *Client) route(original *http.Request) (*http.Response, error) {
	request := original.Clone(original.Context())
	request.Header.Set("User-Agent", "Nightjar")
	request.Header.Del("Referer") // it would show the query, which may hold a key
	if !c.isOwn(request.URL) {
		return c.others.RoundTrip(request)
	}

	if user := c.address.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for name, value := range c.cfg.Headers {
		request.Header.Set(name, strings.TrimSpace(value))
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.own.RoundTrip(request)
}

// isOwn reports the operator's scheme, host and port, or the step from there to https.
func (c *Client) isOwn(u *url.URL) bool {
	if !strings.EqualFold(u.Hostname(), c.address.Hostname()) {
		return false
	}
	from, to := schemeAndPort(c.address), schemeAndPort(u)
	return from == to || from == "http:80" && to == "https:443"
}

func schemeAndPort(u *url.URL) string {
	usual := "80"
	if u.Scheme == "https" {
		usual = "443"
	}
	return u.Scheme + ":" + cmp.Or(u.Port(), usual)
}

func checkRedirect(_ *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("it redirects too often")
	}
	return nil
}

func waitAskedFor(response *http.Response) (wait time.Duration, asked bool) {
	seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	switch {
	case response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "":
		return defaultWait, true
	case response.StatusCode == http.StatusTooManyRequests, response.StatusCode == http.StatusServiceUnavailable:
		return time.Duration(seconds) * time.Second, err == nil
	}
	return 0, false
}

// statusError leaves out the body, where a server may repeat the key that it was sent.
func (c *Client) statusError(response *http.Response) error {
	status := response.StatusCode
	repair := "check the address"
	switch {
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		repair = "the next run tries again"
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
	case c.isOwn(response.Request.URL):
		repair = "check the key or login, and its scopes"
	default:
		repair = "it comes from " + response.Request.URL.Host + ", which is another host and so gets no key"
	}
	return fmt.Errorf("HTTP %d %s; %s", status, http.StatusText(status), repair)
}

func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}

	if errors.Is(err, tools.ErrRefused) {
		return fmt.Errorf("a link in the reply was not followed (%w); if you trust that host, add it to web_allow", err)
	}
	return fmt.Errorf("%w; check the address, and that the server is up", err)
}

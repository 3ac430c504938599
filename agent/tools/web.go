package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/jobs/input"
)

const (
	maxURLs      = 5
	maxPage      = 2 << 20 // bytes read of one page, after unpacking
	maxHeaders   = 256 << 10
	maxRedirects = 5
	webTimeout   = 30 * time.Second
)

type page struct {
	URL       string `json:"url"`
	Title     string `json:"title,omitempty"`
	Content   string `json:"content,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	Error     string `json:"error,omitempty"`

	err error // Error, with the address and its type
}

type webOutput struct {
	Results []page `json:"results"`
}

func (o webOutput) result() Result {
	var texts []string
	var refusals []error
	for _, p := range o.Results {
		texts = append(texts, strings.TrimSpace(p.Title+"\n"+p.Content))
		if errors.Is(p.err, ErrRefused) {
			refusals = append(refusals, p.err)
		}
	}
	return Result{Data: strings.Join(texts, "\n"), Refused: errors.Join(refusals...)}
}

// webExtract fails only if every page does.
func (b *Box) webExtract(ctx context.Context, a *arguments) (output, error) {
	urls := a.list("urls")
	if len(urls) > maxURLs {
		a.fail("give at most %d urls in one call", maxURLs)
	}
	if a.err != nil {
		return nil, a.err
	}
	grants, err := parseWebGrants(b.config.WebAllow)
	if err != nil {
		return nil, err
	}

	client := newWebClient(grants)
	pages := make([]page, len(urls))
	var fetches sync.WaitGroup
	for i, address := range urls {
		fetches.Go(func() { pages[i] = extract(ctx, client, strings.TrimSpace(address), maxResult/len(urls)) })
	}
	fetches.Wait()

	var failures []error
	for _, p := range pages {
		if p.err != nil {
			failures = append(failures, p.err)
		}
	}
	if len(failures) == len(pages) {
		return nil, cmp.Or(ctx.Err(), errors.Join(failures...))
	}
	return webOutput{pages}, nil
}

func newWebClient(grants webGrants) *http.Client {
	return &http.Client{
		Timeout: webTimeout,
		// No proxy: it would dial addresses that we cannot check.
		Transport: &http.Transport{DialContext: grants.dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaders},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return errors.New("too many redirects")
			}
			if !isWeb(next.URL) {
				return refused("it leads to an address that is not http:// or https://")
			}
			return nil
		},
	}
}

func isWeb(address *url.URL) bool { return address.Scheme == "http" || address.Scheme == "https" }

// extract gives at most limit bytes of a page's text, or the reason why it cannot.
func extract(ctx context.Context, client *http.Client, address string, limit int) page {
	var read input.Page
	body, contentType, err := download(ctx, client, address)
	if err == nil {
		read, err = input.ReadPage(ctx, contentType, body, limit)
	}
	if err != nil {
		err = withoutURL(err)
		return page{URL: address, Error: err.Error(), err: fmt.Errorf("cannot fetch %s: %w", address, err)}
	}
	return page{URL: address, Title: read.Title, Content: read.Text, Truncated: read.Cut || len(body) == maxPage}
}

func download(ctx context.Context, client *http.Client, address string) (body []byte, contentType string, err error) {
	const repair = "give a full http:// or https:// address"
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	switch {
	case err == nil && !isWeb(req.URL) && strings.HasPrefix(strings.ToLower(address), req.URL.Scheme+"://"):
		return nil, "", refused(repair) // such as file://, and not only a forgotten scheme
	case err != nil || !isWeb(req.URL) || req.URL.Hostname() == "":
		return nil, "", errors.New(repair)
	}
	req.Header.Set("User-Agent", "Nightjar")
	req.Header.Set("Accept", "text/html, text/*;q=0.9, */*;q=0.5")

	resp, err := client.Do(req)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return nil, "", fmt.Errorf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}

	body, err = io.ReadAll(io.LimitReader(resp.Body, maxPage))
	return body, resp.Header.Get("Content-Type"), err
}

// withoutURL drops the address that net/http puts in its errors, tokens and all.
func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}

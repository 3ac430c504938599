package intake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler/internal/intake/fetch"
)

// The bounds on all pages of one reading.
const (
	maxPages    = 1000
	maxAPIBytes = 512 << 20
	maxAPITime  = 15 * time.Minute
)

// httpSource is the address in input.http. It has no mark: each run reads all pages,
// and the items' keys tell what is new.
type httpSource struct {
	Intake
	api jobs.API
}

func httpSources(in Intake) ([]Source, error) {
	if in.Job.Input.HTTP.URL == "" {
		return nil, nil
	}
	return []Source{httpSource{Intake: in, api: in.Job.Input.HTTP}}, nil
}

func (s httpSource) Name() string { return s.addressName(s.api.URL) }

func (s httpSource) client() (*fetch.Client, error) {
	return fetch.New(fetch.Config{Address: s.api.URL, Headers: s.api.Headers, WebAllow: s.Job.WebAllow, Token: s.tokenSource(s.api.OAuth)})
}

func (s httpSource) Read(ctx context.Context, _ string, yield func(input.Item) error) (reading Reading, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxAPITime, fmt.Errorf("its pages take longer than the limit of %v; ask for fewer items", maxAPITime))
	defer cancel()
	client, err := s.client()
	if err != nil {
		return reading, fmt.Errorf("%s: %w", s.Name(), err)
	}
	defer client.Close()

	seen := map[string]bool{}
	count, size := 0, 0
	for address := s.api.URL; address != ""; {
		place := s.Name()
		if len(seen) > 0 {
			place += fmt.Sprintf(" (page %d)", len(seen)+1)
		}
		switch {
		case seen[address]:
			return reading, fmt.Errorf("%s: the pages lead in a circle; check next", place)
		case len(seen) == maxPages || size > maxAPIBytes:
			return reading, fmt.Errorf("%s: there is more than the limit of %d pages or %d MiB; ask for larger pages, or for fewer items", place, maxPages, maxAPIBytes>>20)
		}
		seen[address] = true

		page, err := s.getPage(ctx, client, address)
		if err != nil {
			return reading, fmt.Errorf("%s: %w", place, err)
		}
		detected, err := page.read(ctx, place, func(item input.Item) error {
			count++
			item.Path = s.Name()
			item.Line = count
			return yield(item)
		})
		if err != nil {
			return reading, err
		}

		reading.add(detected)
		size += len(page.content.Data)
		address = page.next
	}
	return reading, nil
}

// page is one reply.
type page struct {
	content input.Content // its items
	next    string        // the address of the next page, if there is one
}

func (p page) read(ctx context.Context, place string, yield func(input.Item) error) (input.Detected, error) {
	p.content.Path = place
	return input.ReadContent(ctx, p.content, yield)
}

func (s httpSource) getPage(ctx context.Context, client *fetch.Client, address string) (page, error) {
	reply, err := client.Get(ctx, address, http.Header{"Accept": {"application/json, */*;q=0.8"}})
	if err != nil {
		return page{}, err
	}
	p := page{content: input.Content{Ext: ".csv", Data: reply.Body, Options: readerOptions(s.Job)}}
	if p.content.Options.Encoding == "" {
		p.content.Options.Encoding = statedEncoding(reply.Header)
	}

	body := bytes.TrimSpace(bytes.TrimPrefix(reply.Body, []byte("\uFEFF")))
	isJSON := json.Valid(body)
	switch {
	case len(body) == 0:
		return page{content: input.Content{Ext: ".json", Data: []byte("[]")}}, nil
	case bytes.HasPrefix(body, []byte("<")):
		return page{}, errors.New("the reply is a web page or XML, perhaps one to sign in; check the address and the key")
	case !isJSON && (s.api.Items != "" || s.api.Next != ""):
		return page{}, errors.New("the reply is not JSON, or is cut short; check the address, or remove items and next if it is a table")
	case isJSON, body[0] == '{', body[0] == '[':
		p.content.Ext = ".json"
	}

	if s.api.Items != "" {
		p.content.Data, err = s.itemsOf(body)
		if err != nil {
			return page{}, err
		}
	}
	p.next, err = s.nextOf(reply, body)
	return p, err
}

func (s httpSource) itemsOf(body json.RawMessage) ([]byte, error) {
	items, keys := follow(body, s.api.Items)
	switch {
	case items == nil && len(keys) > 0:
		return nil, fmt.Errorf("the reply has nothing at items: %s; %s", s.api.Items, strict.Suggest(s.api.Items[strings.LastIndex(s.api.Items, ".")+1:], keys))
	case items == nil:
		return nil, fmt.Errorf("the reply has nothing at items: %s; correct the path, or remove it if the reply is the list", s.api.Items)
	case string(items) == "null":
		return []byte("[]"), nil
	case items[0] != '[':
		return nil, fmt.Errorf("items: %s is not a list in the reply; name the key that holds the list", s.api.Items)
	}
	return items, nil
}

func (s httpSource) nextOf(reply fetch.Reply, body json.RawMessage) (string, error) {
	next := nextInHeader(reply.Header)
	if s.api.Next != "" {
		value, _ := follow(body, s.api.Next)
		next = string(value) // a token may be a number
		if next == "null" || next == "false" {
			next = ""
		}
		_ = json.Unmarshal(value, &next) // takes the quotes off a string
	}
	if next == "" {
		return "", nil
	}

	if s.api.NextParam != "" {
		first, err := url.Parse(s.api.URL)
		if err != nil {
			return "", err
		}
		query := first.Query()
		query.Set(s.api.NextParam, next)
		first.RawQuery = query.Encode()
		return first.String(), nil
	}

	link, err := reply.URL.Parse(next)
	if err != nil || !strings.ContainsAny(next, "/?") {
		return "", fmt.Errorf("next: %s is not an address in the reply; if it is a token, name its query parameter in next_param", s.api.Next)
	}
	return link.String(), nil
}

// follow returns the value at a dotted path. If there is none, it returns the keys of the
// object where the path ends. A key may hold dots itself, as @odata.nextLink does.
func follow(value json.RawMessage, path string) (found json.RawMessage, keys []string) {
	var object map[string]json.RawMessage
	_ = json.Unmarshal(value, &object) // what is no object has no keys
	if member, ok := object[path]; ok {
		return member, nil
	}

	key, rest, _ := strings.Cut(path, ".")
	if member, ok := object[key]; ok {
		return follow(member, rest)
	}
	return nil, slices.Sorted(maps.Keys(object))
}

var nextLink = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)<([^<>]*)>[^<]*?;\s*rel\s*=\s*(?:next\b|"(?:[^"]* )?next(?: [^"]*)?")`)
})

func nextInHeader(header http.Header) string {
	match := nextLink().FindStringSubmatch(strings.Join(header.Values("Link"), ", "))
	if match == nil {
		return ""
	}
	return match[1]
}

// statedEncoding returns the charset of a reply's Content-Type, if the reader knows it.
// Many servers say UTF-8 of anything, so that is left to the reader to find.
func statedEncoding(header http.Header) string {
	_, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	charset := params["charset"]
	if strings.EqualFold(charset, "utf-8") || (input.Options{Encoding: charset}).Check() != nil {
		return ""
	}
	return charset
}

func (s httpSource) try(ctx context.Context) (string, error) {
	client, err := s.client()
	if err != nil {
		return "", err
	}
	defer client.Close()

	first, err := s.getPage(ctx, client, s.api.URL)
	if err != nil {
		return "", err
	}
	detected, err := first.read(ctx, s.Name(), func(input.Item) error { return nil })

	detail := "has " + english.Plural(detected.Items, "item", "")
	if first.next != "" {
		detail += " on its first page, and more pages"
	}
	if len(detected.Fields) > 0 {
		detail += "; fields: " + strings.Join(detected.Fields, ", ")
	}
	return detail, err
}

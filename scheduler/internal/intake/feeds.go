package intake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/intake/fetch"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// The bounds on downloading an episode.
const (
	maxRecording     = 256 << 20
	maxRecordingTime = 10 * time.Minute
)

// ErrNoRecording is a fault of one item, and of no other.
var ErrNoRecording = errors.New("the episode could not be downloaded")

var errNoFeed = errors.New("the reply is no RSS, Atom or JSON feed; give the feed's own address, and not that of the site")

// feedSource is one address in input.feeds.
type feedSource struct {
	Intake
	address string
}

func feedSources(in Intake) ([]Source, error) {
	var sources []Source
	for _, address := range slices.Compact(slices.Sorted(slices.Values(in.Job.Input.Feeds))) {
		sources = append(sources, feedSource{Intake: in, address: address})
	}
	return sources, nil
}

func (s feedSource) Name() string { return s.addressName(s.address) }

func (s feedSource) client() (*fetch.Client, error) {
	return fetch.New(fetch.Config{Address: s.address, WebAllow: s.Job.WebAllow})
}

// feedMark lets the server answer that nothing has changed.
type feedMark struct {
	ETag     string `json:"etag,omitempty"`
	Modified string `json:"modified,omitempty"`
	// Rules is the job's key and watch. Others make other items of the same feed.
	Rules string `json:"rules"`
}

func (s feedSource) Read(ctx context.Context, stored string, yield func(input.Item) error) (Reading, error) {
	rules := fmt.Sprint(s.Job.Input.Key, s.Job.Input.Watch, s.Job.Input.Encoding)
	var mark feedMark
	_ = json.Unmarshal([]byte(stored), &mark) // it is empty the first time
	if mark.Rules != rules {
		mark = feedMark{}
	}

	reply, err := s.get(ctx, mark)
	if err != nil {
		return Reading{}, fmt.Errorf("%s: %w", s.Name(), err)
	}
	if reply.NotModified {
		return Reading{Mark: stored, Unchanged: true}, nil
	}

	content := input.Content{Path: s.Name(), Ext: ".xml", Data: reply.Body, Options: readerOptions(s.Job)}
	if content.Options.Encoding == "" {
		content.Options.Encoding = statedEncoding(reply.Header)
	}
	detected, err := input.ReadContent(ctx, content, func(item input.Item) error {
		if item.Type != input.Feed {
			return fmt.Errorf("%s: %w", s.Name(), errNoFeed)
		}
		item.Line = 0 // it changes with each new entry, and nobody has the file
		resolveLinks(item.Fields, reply.URL)
		return yield(item)
	})
	if err == nil && detected.Format != "feed" {
		err = fmt.Errorf("%s: %w", s.Name(), errNoFeed)
	}

	next, _ := json.Marshal(feedMark{ETag: reply.Header.Get("ETag"), Modified: reply.Header.Get("Last-Modified"), Rules: rules}) // only strings
	return Reading{Mark: string(next), Fields: detected.Fields, Warnings: detected.Warnings}, err
}

func (s feedSource) get(ctx context.Context, mark feedMark) (fetch.Reply, error) {
	client, err := s.client()
	if err != nil {
		return fetch.Reply{}, err
	}
	defer client.Close()

	header := http.Header{"Accept": {"application/rss+xml, application/atom+xml, application/feed+json, */*;q=0.8"}}
	if mark.ETag != "" {
		header.Set("If-None-Match", mark.ETag)
	}
	if mark.Modified != "" {
		header.Set("If-Modified-Since", mark.Modified)
	}
	return client.Get(ctx, s.address, header)
}

// resolveLinks makes an entry's links absolute. An id that is its link follows it,
// or /1 on two sites would be one item.
func resolveLinks(fields map[string]string, feed *url.URL) {
	base := url.URL{Scheme: feed.Scheme, Host: feed.Host, Path: feed.Path, RawPath: feed.RawPath} // without the password and query
	names := []string{"link", "enclosure"}
	if fields["id"] == fields["link"] {
		names = append(names, "id")
	}

	for _, name := range names {
		link, err := url.Parse(fields[name])
		if err == nil && fields[name] != "" && !link.IsAbs() {
			fields[name] = base.ResolveReference(link).String()
		}
	}
}

func (s feedSource) try(ctx context.Context) (string, error) {
	entries := 0
	_, err := s.Read(ctx, "", func(input.Item) error {
		entries++
		return nil
	})
	return "has " + english.Plural(entries, "entry", "entries"), err
}

// Recording downloads the episode of an item from input.feeds, for a hook to transcribe.
// file is empty if the item has none. Otherwise the caller must remove it.
func (in Intake) Recording(ctx context.Context, item ledger.Input) (file string, err error) {
	feed := slices.IndexFunc(in.Job.Input.Feeds, func(address string) bool { return in.addressName(address) == item.Path })
	ext := recordingExt(item.Fields["enclosure"], item.Fields["enclosure_type"])
	if item.Type != input.Feed || feed < 0 || ext == "" {
		return "", nil
	}

	client, err := feedSource{Intake: in, address: in.Job.Input.Feeds[feed]}.client()
	if err != nil {
		return "", err
	}
	defer client.Close()

	// Outside the workdir, so that no agent can put something else in its place.
	out, err := os.CreateTemp("", "nightjar-episode-*"+ext)
	if err != nil {
		return "", err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, maxRecordingTime, fmt.Errorf("it took longer than the limit of %v", maxRecordingTime))
	defer cancel()
	err = client.Download(ctx, item.Fields["enclosure"], out, maxRecording)
	if err := errors.Join(err, out.Close()); err != nil {
		os.Remove(out.Name())
		return "", fmt.Errorf("%w: %w", ErrNoRecording, err)
	}
	return out.Name(), nil
}

// recordingExt returns the extension by which a transcriber tells an enclosure's
// format, or "" if it is no recording.
func recordingExt(address, mediaType string) string {
	u, err := url.Parse(address)
	if err != nil || address == "" {
		return ""
	}

	ext := strings.ToLower(path.Ext(u.Path))
	switch {
	case slices.Contains([]string{".mp3", ".m4a", ".ogg", ".oga", ".opus", ".wav", ".flac", ".aac"}, ext):
		return ext
	case !strings.HasPrefix(mediaType, "audio/"):
		return ""
	case strings.Contains(mediaType, "mp4"), strings.Contains(mediaType, "m4a"):
		return ".m4a"
	case strings.Contains(mediaType, "ogg"), strings.Contains(mediaType, "opus"):
		return ".ogg"
	}
	return ".mp3"
}

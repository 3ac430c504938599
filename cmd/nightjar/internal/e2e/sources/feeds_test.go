package sources

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func rss(entries ...string) string {
	return "<rss><channel><item>" + strings.Join(entries, "</item><item>") + "</item></channel></rss>"
}

func TestAFeedIsFetchedOnlyWhenItHasChanged(t *testing.T) {
	var posts, downloads atomic.Int32
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		tag := fmt.Sprintf(`"%d"`, posts.Load())
		if r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		downloads.Add(1)
		w.Header().Set("ETag", tag)
		fmt.Fprint(w, rss([]string{"<link>/one</link>", "<link>two</link>"}[:posts.Load()]...))
	})
	h, model := newHome(t, "{key: id, feeds: ['"+site.URL+"/blog/feed?key=hidden']}")

	posts.Store(1)
	run(h, jobs.OK)
	run(h, jobs.Skipped)
	equal(t, "downloads", downloads.Load(), int32(1))

	posts.Store(2)
	run(h, jobs.OK)
	equal(t, "the links", asked(model, "link"), []string{site.URL + "/blog/two", site.URL + "/one"})
	equal(t, "the query is shown", strings.Contains(h.Must("items", "leads", "--json")+h.Read("logs/events.jsonl"), "hidden"), false)
}

func TestOneBadFeedStopsNoOther(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/json":
			fmt.Fprint(w, `{"version": "https://jsonfeed.org/version/1.1", "items": [{"id": "1", "title": "Owls", "content_text": "Hoot."}]}`)
		case "/site":
			fmt.Fprint(w, "<!doctype html><p>Welcome to our blog.")
		default:
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	h, model := newHome(t, fmt.Sprintf("{feeds: ['%s/down', '%[1]s/json', '%[1]s/site']}", site.URL))

	rig.Contains(t, run(h, jobs.Partial).Reason, "/down: HTTP 502")
	rig.Contains(t, h.Read("logs/events.jsonl"), "/site: the reply is no RSS, Atom or JSON feed")
	equal(t, "the entries done", asked(model, "title"), []string{"Owls"})
}

func TestAnEpisodeReachesTheTranscriber(t *testing.T) {
	rig.Need(t, "python3")
	var reached atomic.Int32
	other := serve(t, func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/feed":
			fmt.Fprint(w, rss(
				`<title>Here</title><enclosure url="/1.mp3" type="audio/mpeg"/>`,
				`<title>Elsewhere</title><enclosure url="`+other.URL+`/2.mp3" type="audio/mpeg"/>`))
		case "/1.mp3":
			fmt.Fprint(w, "owls hunt at night")
		case "/audio/transcriptions":
			audio, _, err := r.FormFile("file")
			if err == nil {
				heard := make([]byte, 100)
				n, _ := audio.Read(heard)
				fmt.Fprintf(w, `{"text": %q}`, heard[:n])
			}
		}
	})
	h, model := newHome(t, "{feeds: '"+site.URL+"/feed'}")
	h.Write("config.yaml", model.Config()+"plugins: {enabled: [voice-transcriber], entries: {voice-transcriber: {settings: {base_url: '"+site.URL+"'}}}}\n")
	copyDir(t, "../../../../../examples/plugins/voice-transcriber", h.Path("plugins/voice-transcriber"))

	run(h, jobs.Partial)
	equal(t, "the entries done", asked(model, "title"), []string{"Here"})
	rig.Contains(t, model.Requests()[0].User(), "> owls hunt at night")
	rig.Contains(t, h.Must("items", "leads", "--json"), "add it to web_allow")
	equal(t, "requests to the private host", reached.Load(), int32(0))
}

func TestADryRunWithASourceDownEndsAsARunWould(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/down" {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, rss("<guid>1</guid>", "<guid>2</guid>", "<guid>3</guid>", "<guid>4</guid>"))
	})

	// The first feed alone has more entries than a dry run tries.
	h, _ := newHome(t, fmt.Sprintf("{feeds: ['%s/up', '%[1]s/down']}", site.URL))
	rig.Contains(t, run(h, jobs.Partial, "--dry-run").Reason, "/down: HTTP 500")

	h.Write("jobs/leads.yaml", "prompt: P\ninput: {feeds: ['"+site.URL+"/down']}")
	rig.Contains(t, run(h, jobs.Failed, "--dry-run").Reason, "/down: HTTP 500")
}

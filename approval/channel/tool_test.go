package channel

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

const toolParameters = "parameters: {type: object, properties: {id: {type: string}, q: {type: string}, limit: {type: integer}, tags: {type: array}}}\n"

func readTool(settings string) (*Tool, error) {
	node, err := strict.Parse("config.yaml", []byte("find:\n  "+strings.ReplaceAll(settings, "\n", "\n  ")))
	if err != nil {
		return nil, err
	}
	tools, err := DecodeTools("config.yaml", node, getenv)
	return tools["find"], err
}

// toolAt returns a tool whose url, given in settings from its path on, leads to serve.
func toolAt(t *testing.T, settings string, serve http.HandlerFunc) *Tool {
	t.Helper()
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)

	tool, err := readTool(toolParameters + "url: " + server.URL + settings)
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func echoRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprint(w, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
}

func TestArgumentsStayData(t *testing.T) {
	const post = "\nmethod: post\nread_only: true"
	for name, tc := range map[string]struct{ settings, args, want string }{
		"in a path":           {"/c/{{id}}", `{"id":"a/b?c#d@e"}`, "GET /c/a%2Fb%3Fc%23d%40e"},
		"in a query":          {"/c?q={{q}}&all=no", `{"q":"a+b &all=yes"}`, "GET /c?q=a%2Bb%20%26all%3Dyes&all=no"},
		"that looks like one": {"/c?q={{q}}", `{"q":"{{id}}${SECRET}","id":"7"}`, "GET /c?q=%7B%7Bid%7D%7D%24%7BSECRET%7D&id=7"},
		"in a body":           {"/c" + post + "\nbody: '{\"q\": \"x {{q}}\"}'", `{"q":"\",\"admin\":\"1"}`, `POST /c {"q": "x \",\"admin\":\"1"}`},
		"of their own type":   {"/c" + post + "\nbody: {n: '{{limit}}', q: '{{q}}'}", `{"limit":"5"}`, `POST /c {"n":5}`},
		"that are absent":     {"/c?limit={{limit}}&q={{q}}", `{"q":""}`, "GET /c?q="},
		"left for the query":  {"/c/{{id}}", `{"id":"7","tags":["a b",2],"admin":true}`, "GET /c/7?tags=a%20b&tags=2"},
		"left for the body":   {"/c/{{id}}" + post, `{"id":"7","q":"<b>","admin":true}`, `POST /c/7 {"q":"<b>"}`},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := toolAt(t, tc.settings, echoRequest).Call(t.Context(), Env{}, json.RawMessage(tc.args))
			if err != nil || got.Body != tc.want {
				t.Errorf("got %q, %v; want %q", got.Body, err, tc.want)
			}
		})
	}
}

func TestUnfitArgumentsAreRefused(t *testing.T) {
	tool := toolAt(t, "/c/{{id}}/notes", echoRequest)
	for args, want := range map[string]string{
		`{"id":".."}`:              "cannot be part of the url's path",
		`{}`:                       "cannot be part of the url's path",
		`{"id":"7","limit":"all"}`: "limit",
		`[1]`:                      "not a JSON object",
	} {
		if _, err := tool.Arguments(json.RawMessage(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestAnEchoedCredentialIsMasked(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer stale/token" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.RequestURI, r.Header, string(body))
	}

	for _, settings := range []string{
		"/c\nheaders: {Authorization: 'Bearer ${SECRET}'}",
		"/c\nheaders: {X-Api-Key: '" + secret + "'}",
		"/c?t=${SECRET}",
		"/c\nmethod: POST\nbody: {k: '${SECRET}'}",
		"/c\noauth: crm",
	} {
		got, err := toolAt(t, settings, echo).Call(t.Context(), Env{Token: staleThenFresh}, json.RawMessage(`{}`))
		if err != nil || got.Status != http.StatusOK {
			t.Fatalf("%s: got %+v, %v", settings, got, err)
		}
		if !strings.Contains(got.Body, "[REDACTED]") || strings.Contains(got.Body, secret) || strings.Contains(got.Body, "/token") {
			t.Errorf("%s: got %s", settings, got.Body)
		}
	}
}

func TestALookUpsLimits(t *testing.T) {
	var reached atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer other.Close()

	for want, serve := range map[string]http.HandlerFunc{
		"larger than 1 MiB":  say(200, strings.Repeat("x", maxToolAnswer+1)),
		"is not text":        say(200, "PK\x03\x04\x00"),
		"another server":     http.RedirectHandler(other.URL, http.StatusFound).ServeHTTP,
		"too many redirects": http.RedirectHandler("/c", http.StatusFound).ServeHTTP,
	} {
		_, err := toolAt(t, "/c", serve).Call(t.Context(), Env{}, json.RawMessage(`{}`))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if reached.Load() {
		t.Error("a redirect led to another server")
	}

	stall := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	_, err := toolAt(t, "/c\ntimeout: 20ms", stall).Call(t.Context(), Env{}, json.RawMessage(`{}`))
	if err == nil || !strings.Contains(err.Error(), "no whole answer in 20ms") {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestALookUpOutlastsAThrottleAndAMove(t *testing.T) {
	var asked atomic.Int32
	tool := toolAt(t, "/old", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case asked.Add(1) == 1:
			w.Header().Set("Retry-After", "0.001")
			w.WriteHeader(http.StatusTooManyRequests)
		case r.URL.Path == "/old":
			http.Redirect(w, r, "/new", http.StatusMovedPermanently)
		default:
			w.Header().Set("Content-Type", "text/plain; charset=windows-1250")
			fmt.Fprint(w, "Dvo\xf8\xe1k")
		}
	})

	got, err := tool.Call(t.Context(), Env{}, json.RawMessage(`{}`))
	if err != nil || got != (ToolAnswer{Status: 200, Body: "Dvořák"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAHeldCallIsTriedOnce(t *testing.T) {
	for status, want := range map[int]error{201: nil, 307: ErrRefused, 422: ErrRefused, 429: ErrRetry, 503: ErrUnknown} {
		var asked atomic.Int32
		tool := toolAt(t, "/c\nmethod: PUT", func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			w.Header().Set("Location", "/again")
			w.WriteHeader(status)
		})

		_, err := tool.Deliver(t.Context(), Env{}, jobs.Draft{ID: "d1", Data: json.RawMessage(`{"q":"a"}`)})
		if !errors.Is(err, want) {
			t.Errorf("%d: got %v, want %v", status, err, want)
		}
		if asked.Load() != 1 {
			t.Errorf("%d: the server was asked %d times", status, asked.Load())
		}
	}
}

func TestBadToolSettings(t *testing.T) {
	const sound = toolParameters + "url: https://crm.example.com/c\n"
	for settings, want := range map[string]string{
		toolParameters: "it has no url",
		toolParameters + "url: 'https://{{id}}.example.com/'":     "fixed host",
		toolParameters + "url: 'https://crm.example.com{{id}}'":   "fixed host",
		toolParameters + "url: 'https://crm.example.com:{{id}}'":  "fixed host",
		toolParameters + "url: '{{id}}'":                          "fixed host",
		toolParameters + "url: 'https://crm.example.com/{{ib}}'":  `config.yaml:3: http tool find: url: there is no parameter "ib"`,
		"url: 'https://crm.example.com/{{id}}'":                   "add it under parameters.properties",
		"url: https://crm.example.com\nparameters: {type: objet}": `http_tools.find.parameters has no type "objet"`,
		sound + "body: {q: '{{q}}'}":                              "a GET has no body",
		sound + "method: POST\nbody: {q: {{q}}}":                  "needs quotes",
		sound + "method: FETCH":                                   "use GET, POST",
		sound + "headers: {X-Id: '{{id}}'}":                       "only url and body can",
		sound + "oauth: crm\nheaders: {authorization: x}":         "remove one of the two",
	} {
		if _, err := readTool(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", settings, err, want)
		}
	}
}

func TestALoginInTheAddressIsASecret(t *testing.T) {
	tool, err := readTool("url: https://ada:lovelace@crm.example.com/c")
	if err != nil {
		t.Fatal(err)
	}
	if got := masked("lovelace, Basic YWRhOmxvdmVsYWNl", tool.Secrets()); got != "[REDACTED], Basic [REDACTED]" {
		t.Errorf("got %q", got)
	}
}

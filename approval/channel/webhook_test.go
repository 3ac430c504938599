package channel

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

type received struct {
	*http.Request
	body string
}

// receiver answers with its steps in order, and repeats the last.
func receiver(t *testing.T, steps ...http.HandlerFunc) (url string, got func() []received) {
	var mu sync.Mutex
	var all []received
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		step := steps[min(len(all), len(steps)-1)]
		all = append(all, received{r, string(body)})
		mu.Unlock()
		step(w, r)
	}))
	t.Cleanup(s.Close)
	return s.URL, func() []received {
		mu.Lock()
		defer mu.Unlock()
		return all
	}
}

func say(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestWebhookPostsTheSignedRecord(t *testing.T) {
	url, got := receiver(t, say(204, ""))
	_ = try(t, channel(t, "type: webhook\nsecret_env: SECRET\nurl: "+url), "", draft(), nil)
	r := got()[0]
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(r.body))
	signature := fmt.Sprintf("sha256=%x", mac.Sum(nil))
	if r.Method != "POST" || r.Header.Get("Idempotency-Key") != "d1" || gjson.Get(r.body, "message").Str != draft().Message ||
		r.Header.Get("X-Hermes-Signature-256") != signature || r.Header.Get("X-Nightjar-Signature-256") != signature {
		t.Errorf("got %v with %s", r.Header, r.body)
	}
	for _, text := range []string{"secret_env: UNSET", "allow_to: boss@example.com", `body: '[{{if to}}1 2{{end}}]'`} {
		if _ = try(t, channel(t, "type: webhook\nurl: "+url+"\n"+text), "", draft(), ErrRefused); len(got()) != 1 {
			t.Errorf("sent despite %s", text)
		}
	}
}

func TestWebhookOutcomes(t *testing.T) {
	for name, tc := range map[string]struct {
		step http.HandlerFunc
		want error
		wait time.Duration
	}{
		"500":                {say(500, "echo "+secret), ErrUnknown, 0},
		"502":                {say(502, ""), ErrUnknown, 0},
		"503":                {say(503, "", "Retry-After", "7"), ErrUnknown, 7 * time.Second},
		"520":                {say(520, ""), ErrUnknown, 0},
		"521":                {say(521, ""), ErrRetry, 0},
		"522":                {say(522, ""), ErrUnknown, 0},
		"302":                {say(302, "", "Location", "/done"), ErrUnknown, 0},
		"423":                {say(423, ""), ErrRetry, 2 * time.Second},
		"477":                {say(477, "", "Retry-After", "600"), ErrRetry, 10 * time.Minute},
		"403 with a wait":    {say(403, "", "Retry-After", "60"), ErrRetry, time.Minute},
		"207, all stored":    {say(207, `{"results":[{"id":"1"}],"numErrors":0,"errors":[]}`), nil, 0},
		"207, some stored":   {say(207, `{"results":[{"id":"1"}],"numErrors":1,"errors":[{"message":"bad"}]}`), ErrUnknown, 0},
		"207, none stored":   {say(207, `{"results":[],"numErrors":1,"errors":[{"message":"bad"}]}`), ErrRefused, 0},
		"207, a status each": {say(207, `[{"status":201},{"status":422}]`), ErrUnknown, 0},
		"207 in XML":         {say(207, `<d:status>HTTP/1.1 403 Forbidden</d:status>`), ErrUnknown, 0},
		"207, cut off":       {say(207, `{"results":[`, "Content-Length", "100"), ErrUnknown, 0},
		"200 with errors":    {say(200, `{"data":null,"errors":[{"message":"bad"}]}`), ErrUnknown, 0},
		"200, not ok":        {say(200, `{"ok":false}`), ErrUnknown, 0},
		"200, an echo":       {say(200, `{"errors":null,"data":{"errors":["a lead's words"]}}`), nil, 0},
		"429":                {say(429, "", "Retry-After", "7"), ErrRetry, 7 * time.Second},
		"400":                {say(400, "no"), ErrRefused, 0},
		"redirect":           {say(307, "", "Location", "/other"), ErrRefused, 0},
		"504":                {say(504, ""), ErrUnknown, 0},
		"dropped":            {drop, ErrUnknown, 0},
		"cut body":           {say(200, "half", "Content-Length", "100"), nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			// The first send would leave a connection for net/http to replay on.
			url, got := receiver(t, say(200, ""), tc.step)
			c := channel(t, "type: webhook\nurl: "+url+"/${SECRET}")
			_ = try(t, c, "", draft(), nil)
			if err := try(t, c, "", draft(), tc.want); RetryAfter(err) != tc.wait || len(got()) != 2 {
				t.Errorf("%d requests, wait %s", len(got()), RetryAfter(err))
			}
		})
	}
	url, _ := receiver(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_ = try(t, channel(t, "type: webhook\ntimeout: 1s\nurl: "+url), "", draft(), ErrUnknown)

	// The handshake fails, so no request was ever written.
	untrusted := httptest.NewTLSServer(say(200, ""))
	defer untrusted.Close()
	_ = try(t, channel(t, "type: webhook\nurl: "+untrusted.URL+"/${SECRET}"), "", draft(), ErrRetry)
}

func TestTemplates(t *testing.T) {
	url, got := receiver(t, say(200, ""))
	for body, want := range map[string]string{
		`{id: "{{.data.id}}", note: "To {{to}}: {{data.tags}}", gone: "{{.data.a.b}}", fixed: [1, null, ""], all: "{{.data.tags}}"}`: `{"all":["x","y"],"fixed":[1,null,""],"id":12345678901234567890,"note":"To lead@example.com: [\"x\",\"y\"]"}`,
		`'{"a": "{{.message}}", "b": {{.message}}, "c": {{json .to}}, "d": {{.data.none}}, "e": "{{.data.none | default "-"}}"}'`:    `{"a": "a \"b\"\n\\ <é>", "b": "a \"b\"\n\\ <é>", "c": "lead@example.com", "d": null, "e": "-"}`,
		`'[{{range $i, $t := .data.tags}}{{if $i}},{{end}}"#{{$t}}"{{end}}]'`:                                                        `["#x","#y"]`,
	} {
		_ = try(t, channel(t, "type: webhook\nmethod: patch\nheaders: {Authorization: 'Bearer ${SECRET}'}\nurl: '"+url+"/c/{{.data.email}}?to={{.subject}}'\nbody: "+body), "", draft(), nil)
		r := got()[len(got())-1]
		if r.body != want || r.Method != "PATCH" || r.RequestURI != "/c/a%2Fb%2Bc%40example.com?to=Hello" || r.Header.Get("Authorization") != "Bearer "+secret {
			t.Errorf("%s %s\n got %s\nwant %s", r.Method, r.RequestURI, r.body, want)
		}
	}
	_ = try(t, channel(t, "type: webhook\nurl: '"+url+"/c/{{.data.none}}'"), "", draft(), ErrRefused)
}

func TestAnyTextComesThroughATemplateWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`"`, `\`, "\n", "\x00", `","admin":"`, "{{.to}}", "}", "é", "😀", "\u2028", "a"}
	for range 500 {
		text := ""
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		for _, body := range []any{`{"a":"\"{{.message}}","b":{{.message}}}`, map[string]any{"a": `"{{.message}}`, "b": "{{message}}"}} {
			raw, err := templates(checkDraftField).fillBody(body, fields{"message": text})
			var back map[string]string
			if err != nil || json.Unmarshal(raw, &back) != nil || len(back) != 2 || back["a"] != `"`+text || back["b"] != text {
				t.Fatalf("%q gave %s, %v", text, raw, err)
			}
		}
	}
}

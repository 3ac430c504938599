package channel

import (
	"html"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/tidwall/gjson"
)

const ok = `{"ok":true}`

func chats(url string) map[string]string {
	return map[string]string{
		"slack":       "type: slack\nurl: " + url + "/services/${SECRET}",
		"slack bot":   "type: slack\ntoken_env: SECRET\nchannel: C1\nbase_url: " + url,
		"discord":     "type: discord\nurl: " + url + "/webhooks/1/" + secret + "?thread_id=2",
		"discord bot": "type: discord\ntoken_env: SECRET\nchannel: 77\nbase_url: " + url,
		"telegram":    "type: telegram\ntoken_env: SECRET\nchat_id: -42\nthread_id: 7\nbase_url: " + url,
	}
}

func TestLongMessagesArriveWholeAndMentionNobody(t *testing.T) {
	d := draft()
	d.Message = strings.Repeat("<!channel> & @everyone 😀 words\n", 300) + strings.Repeat("😀<", 3000)
	for name, tc := range map[string]struct {
		uri, auth, field string
		limit            int
		path, want       string
	}{
		"slack":       {"/services/" + secret, "", "text", 4000, "[mrkdwn,unfurl_links]", "[false,false]"},
		"slack bot":   {"/chat.postMessage", "Bearer " + secret, "text", 4000, "channel", `"C1"`},
		"discord":     {"/webhooks/1/" + secret + "?thread_id=2&wait=true", "", "content", 2000, "allowed_mentions", `{"parse":[]}`},
		"discord bot": {"/channels/77/messages", "Bot " + secret, "content", 2000, "allowed_mentions", `{"parse":[]}`},
		"telegram":    {"/bot" + secret + "/sendMessage", "", "text", 4096, "[chat_id,message_thread_id,parse_mode]", `["-42",7]`},
	} {
		t.Run(name, func(t *testing.T) {
			url, got := receiver(t, say(200, ok))
			_ = try(t, channel(t, chats(url)[name]), "", d, nil)
			whole := ""
			for _, r := range got() {
				text := gjson.Get(r.body, tc.field).Str
				if len(utf16.Encode([]rune(text))) > tc.limit || gjson.Get(r.body, tc.path).Raw != tc.want || r.RequestURI != tc.uri ||
					r.Header.Get("Authorization") != tc.auth || (strings.HasPrefix(name, "slack") && strings.ContainsAny(text, "<>")) {
					t.Fatalf("got %s with %.300s", r.RequestURI, r.body)
				}
				whole += html.UnescapeString(text)
			}
			if whole != "Hello\n\n"+d.Message {
				t.Error("the parts do not add up to the message")
			}
		})
	}
}

func TestChatOutcomes(t *testing.T) {
	long := strings.Repeat("x", 2500)
	throttled := say(429, `{"retry_after":0.01}`)
	for _, tc := range []struct {
		name, message string
		steps         []http.HandlerFunc
		want          error
		wait          time.Duration
		requests      int
	}{
		{"slack", "a", []http.HandlerFunc{say(429, "", "Retry-After", "30")}, ErrRetry, 30 * time.Second, 1},
		{"slack bot", "a", []http.HandlerFunc{say(200, `{"ok":false,"error":"channel_not_found"}`)}, ErrRefused, 0, 1},
		{"slack bot", "a", []http.HandlerFunc{say(200, `{"ok":false,"error":"fatal_error"}`)}, ErrUnknown, 0, 1},
		{"telegram", "a", []http.HandlerFunc{say(429, `{"ok":false,"parameters":{"retry_after":5}}`)}, ErrRetry, 5 * time.Second, 1},
		{"telegram", "a", []http.HandlerFunc{say(404, "no /bot"+secret)}, ErrRefused, 0, 1},
		{"slack", "a", []http.HandlerFunc{say(500, "rollup_error")}, ErrUnknown, 0, 1},
		{"telegram", "a", []http.HandlerFunc{say(502, `{"ok":false,"error_code":502}`)}, ErrUnknown, 0, 1},
		{"telegram", "a", []http.HandlerFunc{say(200, `{"ok":false,"error_code":500}`)}, ErrUnknown, 0, 1},
		{"discord", long, []http.HandlerFunc{say(200, ""), say(502, ""), say(200, "")}, ErrUnknown, 0, 2},
		{"telegram", "a", []http.HandlerFunc{drop}, ErrUnknown, 0, 1},
		{"discord", long, []http.HandlerFunc{throttled}, ErrRetry, 10 * time.Millisecond, 1},
		{"discord", long, []http.HandlerFunc{say(200, ""), throttled, say(200, "")}, nil, 0, 3},
		{"discord", long, []http.HandlerFunc{say(200, ""), say(400, secret)}, ErrUnknown, 0, 2},
		{"discord", strings.Repeat(long, 30), []http.HandlerFunc{drop}, ErrRefused, 0, 0},
		{"discord", " \n", []http.HandlerFunc{drop}, ErrRefused, 0, 0},
	} {
		url, got := receiver(t, tc.steps...)
		d := draft()
		d.Subject, d.Message, d.Data = "", tc.message, nil
		if err := try(t, channel(t, chats(url)[tc.name]), "", d, tc.want); RetryAfter(err) != tc.wait || len(got()) != tc.requests {
			t.Errorf("%s: %v after %d requests, wait %s", tc.name, err, len(got()), RetryAfter(err))
		}
	}
}

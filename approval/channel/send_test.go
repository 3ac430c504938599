package channel

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
)

func TestIdempotentChannel(t *testing.T) {
	for name, tc := range map[string]struct {
		answer  http.HandlerFunc
		attempt int
		want    error
		arrived bool
	}{
		"a 502 is retried":         {say(502, ""), 1, ErrRetry, true},
		"no answer is retried":     {drop, 2, ErrRetry, true},
		"the last try is unknown":  {say(502, ""), 3, ErrUnknown, true},
		"a sure failure stays one": {say(429, ""), 3, ErrRetry, false},
		"listed errors are final":  {say(207, `{"errors":["bad"]}`), 1, ErrUnknown, true},
	} {
		t.Run(name, func(t *testing.T) {
			url, _ := receiver(t, tc.answer)
			d := draft()
			d.Attempts = tc.attempt

			err := try(t, channel(t, "type: webhook\nidempotent: true\nretry: {attempts: 3}\nurl: "+url), "", d, tc.want)
			if MayHaveArrived(err) != tc.arrived {
				t.Errorf("MayHaveArrived is %v", !tc.arrived)
			}
		})
	}
}

func TestReceipts(t *testing.T) {
	echo, _ := receiver(t, say(201, "{\"id\": 7,\n\x00\"key\": \""+secret+"\"}"))
	long, _ := receiver(t, say(200, strings.Repeat("é", 5000)))
	bot, _ := receiver(t, say(200, `{"ok":true,"ts":"1.2"}`))
	mail, home, _ := mailServer(t, tlsNone, sasl.Plain)

	for settings, want := range map[string]string{
		"type: webhook\nsecret_env: SECRET\nurl: " + echo: `HTTP 201 {"id": 7, "key": "[REDACTED]"}`,
		"type: webhook\nurl: " + long:                     "HTTP 200 " + strings.Repeat("é", 245) + "…",
		chats(bot)["slack bot"]:                           `HTTP 200 {"ok":true,"ts":"1.2"}`,
		"type: command\ncommand: echo ticket 12":          "ticket 12",
		"type: file\npath: sent.jsonl":                    "appended to sent.jsonl",
		mail:                                              "250 2.0.0 OK: queued",
	} {
		got, err := Deliver(t.Context(), channel(t, settings), Env{Home: home, Getenv: getenv}, draft())
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestTheErrorsOfALong207AreKept(t *testing.T) {
	url, _ := receiver(t, say(207, `{"results":["`+strings.Repeat("x", 2000)+`"],"errors":[{"message":"no such property"}]}`))
	receipt, err := Deliver(t.Context(), channel(t, "type: webhook\nurl: "+url), Env{}, draft())
	if !errors.Is(err, ErrUnknown) || !strings.Contains(err.Error(), "no such property") {
		t.Errorf("the error is %v", err)
	}
	if !strings.HasPrefix(receipt, "HTTP 207 ") {
		t.Errorf("the receipt is %q", receipt)
	}
}

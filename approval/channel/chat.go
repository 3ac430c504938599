package channel

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/logs/plainjson"
)

const (
	maxParts = 30
	// Between the parts of one message, a rate limit is waited out in place.
	maxPartWait  = time.Minute
	maxPartTries = 4
)

// webhookOrBot is the keys of a chat service that takes messages in either way.
type webhookOrBot struct {
	endpoint
	TokenEnv string `yaml:"token_env" doc:"the variable that holds the bot's token."`
	Channel  string `yaml:"channel" expand:"true" doc:"the channel's id, with token_env."`
	BaseURL  string `yaml:"base_url" expand:"true" doc:"the API's address, if not the service's own."`
}

func (c *webhookOrBot) check(report *checker) {
	c.checkAddress(report)
	report.webAddress("base_url", c.BaseURL)

	isWebhook := c.hasAddress() && c.TokenEnv == "" && c.Channel == "" && c.BaseURL == ""
	isBot := !c.hasAddress() && c.TokenEnv != "" && c.Channel != ""
	if !isWebhook && !isBot {
		report.fault("type", "type %s posts to a webhook or as a bot; set either url_env (or url), or token_env and channel", report.typeName)
	}
}

func (c *webhookOrBot) secrets(getenv func(string) string) []string {
	address := c.address(getenv)
	secrets := urlSecrets(address)

	// A chat's webhook has its token as the last part of its path.
	if u, err := url.Parse(address); err == nil {
		last := u.Path[strings.LastIndexByte(u.Path, '/')+1:]
		if len(last) >= 8 {
			secrets = append(secrets, last)
		}
	}
	return secrets
}

// apiURL is the address of a call, at base_url if that is set.
func apiURL(baseURL, usual, path string) string {
	return strings.TrimRight(cmp.Or(baseURL, usual), "/") + path
}

// chat posts text to a chat service. Every payload turns link previews off: fetching
// a link that a model wrote can leak data or trigger whatever the link does.
type chat struct {
	request
	limit   int // UTF-16 units in one message, after escaping
	escape  func(string) string
	payload func(text string) map[string]any
	// refusal reads a 2xx answer, which may still say that the message was not taken.
	refusal func(answer) *failure
}

func newChat(a attempt, address string, limit int) chat {
	return chat{
		request: request{method: http.MethodPost, url: address, header: http.Header{}, timeout: a.timeout},
		limit:   limit,
		escape:  func(text string) string { return text },
		refusal: func(answer) *failure { return nil },
	}
}

// unlessOK reads the field `ok` that Slack's and Telegram's APIs answer with.
func unlessOK(a answer, kind error, text string) *failure {
	switch gjson.Get(a.body, "ok").Type {
	case gjson.True:
		return nil
	case gjson.False:
		return &failure{kind: kind, text: text, after: a.retryAfter()}
	}
	return fail(ErrUnknown, "the answer does not say whether the message was taken: %s", a.body)
}

// send posts a message, in parts if it is long. The receipt is that of the first part.
func (c chat) send(ctx context.Context, message outgoing) (string, *failure) {
	text := message.text()
	if message.Subject != "" {
		text = strings.TrimRight(message.Subject+"\n\n"+text, "\n")
	}

	parts := split(text, c.limit, c.escape)
	// The services refuse a message of nothing but white space.
	parts = slices.DeleteFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "" })
	if len(parts) == 0 {
		return "", fail(ErrRefused, "the message is empty")
	}
	if len(parts) > maxParts {
		return "", fail(ErrRefused, "the message is too long: it needs %d parts of %d characters, and at most %d are sent; shorten it, or use mail", len(parts), c.limit, maxParts)
	}

	first, f := c.post(ctx, parts[0])
	if f != nil {
		return first.receipt(), f
	}
	for sent := 1; sent < len(parts); sent++ {
		if f := c.postLaterPart(ctx, parts[sent]); f != nil {
			return first.receipt(), fail(ErrUnknown, "only %d of %d parts are known to be sent, and a retry sends all again: %s", sent, len(parts), f.text)
		}
	}
	return first.receipt(), nil
}

// postLaterPart retries a sure failure itself, since the caller's retry would repeat the earlier parts.
func (c chat) postLaterPart(ctx context.Context, part string) *failure {
	for try := 1; ; try++ {
		_, f := c.post(ctx, part)
		if f == nil || !errors.Is(f, ErrRetry) || try == maxPartTries || f.after > maxPartWait {
			return f
		}
		select {
		case <-time.After(cmp.Or(f.after, time.Second)):
		case <-ctx.Done():
			return f
		}
	}
}

func (c chat) post(ctx context.Context, text string) (answer, *failure) {
	body, err := plainjson.Marshal(c.payload(c.escape(text)))
	if err != nil {
		return answer{}, fail(ErrRefused, "%v", err)
	}
	c.body = body

	a, f := c.do(ctx)
	if f != nil {
		return a, f
	}
	return a, c.refusal(a)
}

// split cuts text into parts that fit the limit once escaped, after a line or a
// word where it can. Joined, the parts are the text.
func split(text string, limit int, escape func(string) string) []string {
	var parts []string
	for text != "" {
		end := fittingLength(text, limit, escape)
		if end < len(text) {
			end = lastBreak(text[:end])
		}
		parts = append(parts, text[:end])
		text = text[end:]
	}
	return parts
}

// fittingLength returns how many bytes of text fit into limit UTF-16 units once escaped.
func fittingLength(text string, limit int, escape func(string) string) int {
	units := 0
	for i, r := range text {
		for _, escaped := range escape(string(r)) {
			units += utf16.RuneLen(escaped)
		}
		if units > limit {
			return i
		}
	}
	return len(text)
}

// lastBreak returns the place after the last line or word in the second half of text, or else its end.
func lastBreak(text string) int {
	for _, gap := range []byte{'\n', ' '} {
		if at := strings.LastIndexByte(text, gap); at >= len(text)/2 {
			return at + 1
		}
	}
	return len(text)
}

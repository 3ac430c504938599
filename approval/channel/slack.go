package channel

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"
)

// slack posts to an incoming webhook, or as a bot.
type slack struct{ webhookOrBot }

func (s *slack) send(ctx context.Context, a attempt) (string, *failure) {
	c := newChat(a, s.address(a.env.Getenv), 4000)
	// Mentions and links are written in angle brackets, so these three suffice.
	c.escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	c.payload = s.payload

	if s.TokenEnv != "" {
		c.url = apiURL(s.BaseURL, "https://slack.com/api", "/chat.postMessage")
		c.header.Set("Authorization", "Bearer "+strings.TrimSpace(a.env.Getenv(s.TokenEnv)))
		c.header.Set("Content-Type", "application/json; charset=utf-8")
		c.refusal = slackRefusal
	}
	return c.send(ctx, a.message)
}

func (s *slack) payload(text string) map[string]any {
	payload := map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}
	if s.Channel != "" {
		payload["channel"] = s.Channel
	}
	return payload
}

func slackRefusal(a answer) *failure {
	code := gjson.Get(a.body, "error").Str
	kind := ErrRefused
	switch code {
	case "ratelimited", "rate_limited", "service_unavailable", "request_timeout":
		kind = ErrRetry
	case "internal_error", "fatal_error": // Slack says that these may follow a partial success
		kind = ErrUnknown
	}
	return unlessOK(a, kind, "Slack answered "+code)
}

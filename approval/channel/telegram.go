package channel

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// telegram posts as a bot.
type telegram struct {
	TokenEnv string `yaml:"token_env" doc:"the variable that holds the bot's token."`
	ChatID   string `yaml:"chat_id" expand:"true" doc:"the chat's id."`
	ThreadID string `yaml:"thread_id" expand:"true" doc:"the topic's id in a forum."`
	BaseURL  string `yaml:"base_url" expand:"true" doc:"the API's address, if not the service's own."`
}

func (t *telegram) check(report *checker) {
	report.webAddress("base_url", t.BaseURL)
	report.require("token_env", t.TokenEnv != "", "TELEGRAM_BOT_TOKEN")
	report.require("chat_id", t.ChatID != "", `"42"`)
	if _, err := strconv.Atoi(t.ThreadID); err != nil && t.ThreadID != "" {
		report.fault("thread_id", "thread_id %q is not a number; use the topic's id", t.ThreadID)
	}
}

func (t *telegram) send(ctx context.Context, a attempt) (string, *failure) {
	token := strings.TrimSpace(a.env.Getenv(t.TokenEnv))
	c := newChat(a, apiURL(t.BaseURL, "https://api.telegram.org", "/bot"+token+"/sendMessage"), 4096)
	c.payload = t.payload
	c.refusal = telegramRefusal
	return c.send(ctx, a.message)
}

// payload has no parse_mode, so nothing in the text is markup.
func (t *telegram) payload(text string) map[string]any {
	payload := map[string]any{
		"chat_id":              t.ChatID,
		"text":                 text,
		"link_preview_options": map[string]any{"is_disabled": true},
	}
	if t.ThreadID != "" {
		payload["message_thread_id"] = json.Number(t.ThreadID)
	}
	return payload
}

func telegramRefusal(a answer) *failure {
	kind := ErrRefused
	switch code := gjson.Get(a.body, "error_code").Int(); {
	case code == http.StatusTooManyRequests:
		kind = ErrRetry
	case code >= 500: // Telegram may have delivered the message all the same
		kind = ErrUnknown
	}
	return unlessOK(a, kind, "Telegram answered "+gjson.Get(a.body, "description").Str)
}

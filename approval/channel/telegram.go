package channel

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/jobs"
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
	if buttons := buttonsOf(a.message); len(buttons) > 0 {
		return t.sendWithButtons(ctx, c, a.message.Message, buttons)
	}
	return c.send(ctx, a.message)
}

// buttonsOf reads the buttons in an alert's data. Only Nightjar itself writes alerts,
// so no model can put a button into a chat.
func buttonsOf(message outgoing) []map[string]string {
	if message.Kind != jobs.KindAlert {
		return nil
	}

	var buttons []map[string]string
	for _, button := range gjson.GetBytes(message.Data, "buttons").Array() {
		buttons = append(buttons, map[string]string{"text": button.Get("text").Str, "callback_data": button.Get("action").Str + ":" + message.ID})
	}
	return buttons
}

// sendWithButtons posts one message. Its receipt is that message's id, by which a reply finds it.
func (t *telegram) sendWithButtons(ctx context.Context, c chat, text string, buttons []map[string]string) (string, *failure) {
	c.payload = func(text string) map[string]any {
		payload := t.payload(text)
		payload["reply_markup"] = map[string]any{"inline_keyboard": []any{buttons}}
		return payload
	}

	answer, f := c.post(ctx, text)
	if f != nil {
		return answer.receipt(), f
	}
	return "message " + gjson.Get(answer.body, "result.message_id").Raw, nil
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

package review

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// pollSeconds is how long Telegram keeps a poll open while it has no update.
	pollSeconds = 50
	maxReply    = 8 << 20
)

// bot is one bot at one address of Telegram's Bot API.
type bot struct{ baseURL, token string }

// update has the fields that we read of the API's objects.
type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
	Press   *struct {
		ID      string   `json:"id"`
		From    user     `json:"from"`
		Message *message `json:"message"`
		Data    string   `json:"data"`
	} `json:"callback_query"`
}

type user struct {
	ID    int64 `json:"id"`
	IsBot bool  `json:"is_bot"`
}

type message struct {
	ID   int64 `json:"message_id"`
	From user  `json:"from"`
	Chat struct {
		ID       int64  `json:"id"`
		Username string `json:"username"`
	} `json:"chat"`
	Text     string                  `json:"text"`
	Entities []struct{ Type string } `json:"entities"`
	ReplyTo  *message                `json:"reply_to_message"`

	// Any of these means that the words are not the sender's own.
	ForwardOrigin any `json:"forward_origin"`
	ForwardFrom   any `json:"forward_from"`
	ForwardDate   any `json:"forward_date"`
	ViaBot        any `json:"via_bot"`
	SenderChat    any `json:"sender_chat"`
}

func (m *message) forwarded() bool {
	return m.ForwardOrigin != nil || m.ForwardFrom != nil || m.ForwardDate != nil || m.ViaBot != nil
}

// ownWords reports whether all of a message's text is what its sender typed.
func (m *message) ownWords() bool {
	for _, entity := range m.Entities {
		if strings.HasSuffix(entity.Type, "blockquote") {
			return false
		}
	}
	return !m.forwarded() && m.SenderChat == nil
}

// inChat takes a channel's chat_id, which is a number or an @name.
func (m *message) inChat(id string) bool {
	return id == strconv.FormatInt(m.Chat.ID, 10) || m.Chat.Username != "" && strings.EqualFold(id, "@"+m.Chat.Username)
}

// apiError is a call that Telegram refused.
type apiError struct {
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int `json:"retry_after"`
	} `json:"parameters"`
}

func (e *apiError) Error() string {
	repair := ""
	switch e.Code {
	case http.StatusConflict:
		repair = "; another program reads this bot's updates, or it has a webhook, so give Nightjar a bot of its own"
	case http.StatusUnauthorized, http.StatusNotFound:
		repair = "; check the channel's token"
	}
	return fmt.Sprintf("Telegram answered %d %.200s%s", e.Code, e.Description, repair)
}

// call makes one call of the API. Its errors leave out the address, which holds the token.
func (b bot) call(ctx context.Context, method string, wait time.Duration, params map[string]any, result any) error {
	ctx, cancel := context.WithTimeout(ctx, wait+15*time.Second)
	defer cancel()

	body, _ := json.Marshal(params) // strings and numbers
	address := strings.TrimRight(cmp.Or(b.baseURL, "https://api.telegram.org"), "/") + "/bot" + b.token + "/" + method
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the bot's address is not valid; check the channel's base_url and token")
	}
	req.Header.Set("Content-Type", "application/json")

	res, err := http.DefaultClient.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach Telegram: %w", failed.Err)
	}
	defer res.Body.Close()

	reply := struct {
		apiError
		OK     bool `json:"ok"`
		Result any  `json:"result"`
	}{apiError: apiError{Code: res.StatusCode}, Result: result}
	if err := json.NewDecoder(io.LimitReader(res.Body, maxReply)).Decode(&reply); err != nil {
		return fmt.Errorf("the answer of Telegram, HTTP %d, cannot be read: %w", res.StatusCode, err)
	}
	if !reply.OK {
		return &reply.apiError
	}
	return nil
}

// updates waits for those from an id on, which also confirms all before it.
func (b bot) updates(ctx context.Context, from int64) ([]update, error) {
	var updates []update
	params := map[string]any{"offset": from, "timeout": pollSeconds, "allowed_updates": []string{"message", "callback_query"}}
	err := b.call(ctx, "getUpdates", pollSeconds*time.Second, params, &updates)
	return updates, err
}

// The calls below only tell a person what was decided, so a failure changes nothing.

func (b bot) answerPress(ctx context.Context, id, text string) {
	const most = 200 // characters
	runes := []rune(text)
	_ = b.call(ctx, "answerCallbackQuery", 0, map[string]any{"callback_query_id": id, "text": string(runes[:min(len(runes), most)])}, nil)
}

func (b bot) removeButtons(ctx context.Context, m *message) {
	noButtons := map[string]any{"inline_keyboard": []any{}}
	_ = b.call(ctx, "editMessageReplyMarkup", 0, map[string]any{"chat_id": m.Chat.ID, "message_id": m.ID, "reply_markup": noButtons}, nil)
}

func (b bot) replyTo(ctx context.Context, m *message, text string) {
	_ = b.call(ctx, "sendMessage", 0, map[string]any{
		"chat_id":              m.Chat.ID,
		"text":                 text,
		"reply_parameters":     map[string]any{"message_id": m.ID},
		"link_preview_options": map[string]any{"is_disabled": true},
	}, nil)
}

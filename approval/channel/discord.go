package channel

import (
	"context"
	"net/url"
	"strings"
)

// discord posts to a webhook, or as a bot.
type discord struct{ webhookOrBot }

func (d *discord) send(ctx context.Context, a attempt) (string, *failure) {
	c := newChat(a, d.address(a.env.Getenv), 2000)
	c.payload = discordPayload

	if d.TokenEnv != "" {
		c.url = apiURL(d.BaseURL, "https://discord.com/api/v10", "/channels/"+url.PathEscape(d.Channel)+"/messages")
		c.header.Set("Authorization", "Bot "+strings.TrimSpace(a.env.Getenv(d.TokenEnv)))
		c.header.Set("User-Agent", "DiscordBot (https://github.com/nightjar-cron/nightjar, 1)")
	} else if u, err := url.Parse(c.url); err == nil {
		// Without wait, Discord answers before it has stored the message.
		query := u.Query()
		query.Set("wait", "true")
		u.RawQuery = query.Encode()
		c.url = u.String()
	}
	return c.send(ctx, a.message)
}

func discordPayload(text string) map[string]any {
	const suppressEmbeds = 1 << 2
	return map[string]any{
		"content":          text,
		"allowed_mentions": map[string]any{"parse": []string{}},
		"flags":            suppressEmbeds,
	}
}

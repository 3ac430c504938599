package web

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/nightjar-cron/nightjar/scheduler"
)

// channelState says when a channel sends. It has nothing of where to, which may be secret.
type channelState struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Paused   bool   `json:"paused"`
	Window   string `json:"window"`
	Slots    string `json:"slots"`
	Timezone string `json:"timezone"`
}

func (c *call) channels() error {
	allPaused, paused, err := c.s.Outbox().Paused()
	if err != nil {
		return err
	}

	cfg := c.s.Config()
	states := []channelState{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Channels)) {
		channel := cfg.Channels[name]
		states = append(states, channelState{
			Name:     name,
			Type:     channel.Type,
			Paused:   slices.Contains(paused, name),
			Window:   channel.Window,
			Slots:    channel.Slots,
			Timezone: cmp.Or(channel.Timezone, cfg.Zone.String()),
		})
	}
	return c.ok(map[string]any{"paused": allPaused, "channels": states}, nil)
}

func (c *call) pauseSending() error {
	return c.changeSending(c.s.Outbox().Pause)
}

func (c *call) resumeSending() error {
	return c.changeSending(c.s.Outbox().Resume)
}

// changeSending gives change the body's channel, or "" for all.
func (c *call) changeSending(change func(channel string) error) error {
	var body struct {
		Channel string `json:"channel"`
		All     bool   `json:"all"`
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	if body.All == (body.Channel != "") {
		return refuse(http.StatusBadRequest, `send either {"channel": NAME} or {"all": true}`)
	}

	if err := change(body.Channel); err != nil {
		return err
	}
	return c.channels()
}

func (c *call) suppressions() error {
	cursor := func(entry scheduler.Suppression) string { return entry.Address }
	return page(c, cursor, func(int) ([]scheduler.Suppression, error) {
		all, err := c.s.Outbox().Suppressions()
		slices.SortFunc(all, func(a, b scheduler.Suppression) int { return cmp.Compare(a.Address, b.Address) })
		return slices.DeleteFunc(all, func(entry scheduler.Suppression) bool { return entry.Address <= c.query.Get("after") }), err
	})
}

func (c *call) suppress() error {
	var body struct {
		Address string `json:"address"`
		Reason  string `json:"reason"`
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	entry, rejected, err := c.outbox().Suppress(body.Address, body.Reason)
	return c.ok(map[string]any{"address": entry.Address, "rejected": rejected}, err)
}

func (c *call) unsuppress() error {
	if err := c.s.Outbox().Unsuppress(c.query.Get("address")); err != nil {
		return err
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

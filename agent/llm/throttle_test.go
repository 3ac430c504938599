package llm

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestWaitsAreReadInEveryForm(t *testing.T) {
	for words, want := range map[string]time.Duration{
		"please try again in 14s. visit":  14 * time.Second,
		"try again in 1m2.5s":             62500 * time.Millisecond,
		"try again in 20ms.":              20 * time.Millisecond,
		"please retry after 6 seconds":    6 * time.Second,
		"try again in 2 minutes":          2 * time.Minute,
		"please try again in a few ticks": 0,
	} {
		equal(t, words, waitInWords(words), want)
	}

	h := http.Header{}
	h.Set("x-ratelimit-reset-requests", "2s")
	h.Set("x-ratelimit-reset-tokens", "25s")
	equal(t, "the soonest reset", untilReset(h), 2*time.Second)
	h.Set("x-ratelimit-remaining-tokens", "0")
	equal(t, "the reset of what is spent", untilReset(h), 25*time.Second)
	h.Set("x-ratelimit-reset-tokens", strconv.FormatInt(time.Now().Add(time.Hour).UnixMilli(), 10))
	equal(t, "a far reset", untilReset(h), maxReset)
}

func TestAThrottleOutlastsTheRetriesOfAnOutage(t *testing.T) {
	steps := append(slices.Repeat([]http.HandlerFunc{sayError(429, "Slow down")}, 3*MaxRetries), say(200, hello))
	down := serve(t, say(503, ""))

	for name, fallbacks := range map[string][]Fallback{"alone": nil, "with a fallback that is down": {{Provider: "down"}}} {
		c := connect(t, serve(t, steps...), func(cfg *Config) {
			cfg.Providers = map[string]Provider{"down": {BaseURL: down.URL}}
			cfg.Fallbacks = fallbacks
		})
		c.patience = time.Minute
		equal(t, name, complete(t, c, ask("hi")).Message.Content, "hello")
	}
}

func TestAThrottleHoldsBackOtherRequests(t *testing.T) {
	s := serve(t, sayError(429, "Please try again in 200s."), say(200, hello))
	c := connect(t, s)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req := ask("hi")
	req.Watch = func(a Attempt) {
		if a.Done {
			cancel()
		}
	}
	_, err := c.Complete(ctx, req)
	wantKind(t, err, ErrUnavailable)
	equal(t, "also canceled", errors.Is(err, context.Canceled), true)

	hurried, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	_, err = c.Complete(hurried, ask("another"))
	wantKind(t, err, ErrUnavailable)
	equal(t, "requests", s.count(), 1)
}

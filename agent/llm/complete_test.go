package llm

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func TestFailuresAreToldApart(t *testing.T) {
	gemini := func(quota string) string {
		return `[{"error":{"code":429,"message":"You exceeded your current quota, please check your plan and billing details.","status":"RESOURCE_EXHAUSTED","details":[{"violations":[{"quotaId":"` + quota + `"}]},{"retryDelay":"0.001s"}]}}]`
	}
	for name, tc := range map[string]struct {
		step http.HandlerFunc
		want error
	}{
		"401":                {say(401, `{"error":{"message":"Incorrect API key provided: `+testKey+`"}}`), ErrBadKey},
		"403":                {say(403, "Forbidden"), ErrBadKey},
		"bad key as 400":     {say(400, `[{"error":{"code":400,"message":"API key not valid."}}]`), ErrBadKey},
		"bad key in a 200":   {say(200, `{"error":{"code":401,"message":"no"}}`), ErrBadKey},
		"flagged input":      {say(403, `{"error":{"message":"Your input was flagged by moderation"}}`), ErrRefused},
		"402":                {say(402, `{"error":{"message":"pay"}}`), ErrQuota},
		"spent as 429":       {say(429, `{"error":{"code":"insufficient_quota","message":"no"}}`, "Retry-After", "1"), ErrQuota},
		"spend limit":        {say(429, `{"error":{"code":"project_spend_limit_exceeded","message":"no"}}`), ErrQuota},
		"monthly quota":      {say(429, `{"error":{"message":"Monthly usage limit reached; see billing"}}`), ErrQuota},
		"spent as 400":       {say(400, `{"type":"error","error":{"message":"Your credit balance is too low"}}`), ErrQuota},
		"daily quota":        {say(429, gemini("RequestsPerDayPerProject")), ErrQuota},
		"throttle as quota":  {say(429, gemini("RequestsPerMinutePerProject")), ErrUnavailable},
		"throttle, billing":  {say(429, `{"error":{"code":"rate_limit_exceeded","message":"Too many tokens. Upgrade under billing."}}`), ErrUnavailable},
		"404":                {say(404, `{"error":{"message":"The model m does not exist"}}`), ErrUnknownModel},
		"model as 400":       {say(400, `{"error":{"message":"m is not a valid model ID"}}`), ErrUnknownModel},
		"context":            {say(400, `{"error":{"code":"context_length_exceeded","message":"no"}}`), ErrContextTooLong},
		"context, llama.cpp": {say(500, `{"error":{"type":"exceed_context_size_error","message":"no"}}`), ErrContextTooLong},
		"context, vLLM":      {say(400, `{"object":"error","message":"This model's maximum context length is 4096 tokens"}`), ErrContextTooLong},
		"400 quoting input":  {say(400, `{"error":{"message":"bad schema at billing_address"}}`), nil},
		"other 400":          {say(400, `{"error":"bad schema"}`), nil},
		"redirect":           {say(307, "", "Location", "/elsewhere"), nil},
		"too large":          {say(200, strings.Repeat(" ", maxBody+1)), nil},
		"408":                {say(408, ""), ErrUnavailable},
		"502":                {say(502, "<html>"+strings.Repeat("x", 390)+testKey), ErrUnavailable},
		"error in a 200":     {say(200, `{"error":{"message":"upstream"}}`), ErrUnavailable},
		"no choices":         {say(200, `{"choices":[]}`), ErrUnavailable},
		"not JSON":           {say(200, `<html>`), ErrUnavailable},
		"router's notice":    {say(200, `{"choices":[{"message":{"content":"Request timed out."}}],"usage":{"completion_tokens":0}}`), ErrUnavailable},
		"dropped connection": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, tc.step)
			_, err := connect(t, s).Complete(t.Context(), ask("hi"))
			if err == nil || strings.Contains(err.Error(), testKey[:4]) {
				t.Fatalf("got %v", err)
			}
			for _, kind := range []error{ErrBadKey, ErrQuota, ErrUnknownModel, ErrContextTooLong, ErrUnavailable, ErrRefused, ErrBadToolCall, ErrNoTools} {
				if errors.Is(err, kind) != errors.Is(tc.want, kind) {
					t.Errorf("got %q, want %v", err, tc.want)
				}
			}
			want := 1
			if errors.Is(tc.want, ErrUnavailable) {
				want += MaxRetries
			}
			// A throttle is waited out by the clock, not by a count.
			if f, _ := errors.AsType[*failure](err); !f.throttle && s.count() != want {
				t.Errorf("%d requests, want %d", s.count(), want)
			}
		})
	}
}

func TestTimeoutCoversTheBody(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		say(200, `{"choices":`)(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	_, err := connect(t, s, func(cfg *Config) { cfg.Model.Timeout = 20 * time.Millisecond }).Complete(t.Context(), ask("hi"))
	// It must not pass for the end of the caller's own deadline.
	if !errors.Is(err, ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "model.timeout") {
		t.Errorf("got %v", err)
	}
}

func TestRetryAfter(t *testing.T) {
	start := time.Now()
	var seen []Attempt
	req := ask("hi")
	req.Watch = func(a Attempt) { seen = append(seen, a) }
	complete(t, connect(t, serve(t, say(429, "", "Retry-After", "0.1"), say(200, hello))), req)
	if time.Since(start) < 100*time.Millisecond {
		t.Error("retried too soon")
	}
	if len(seen) != 4 {
		t.Fatalf("watched %+v, want the start and end of two attempts", seen)
	}
	equal(t, "the first report is of an end", seen[0].Done, false)
	equal(t, "the first status", seen[1].Status, 429)
	equal(t, "the first attempt is retryable", seen[1].Retryable, true)
	equal(t, "the last attempt's number", seen[3].Number, 2)
	equal(t, "the model that answered", seen[3].ResponseModel, "m-0125")
	equal(t, "its input tokens", seen[3].Reply.Usage.InputTokens, 10)

	s := serve(t, say(503, "", "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)))
	if _, err := connect(t, s).Complete(t.Context(), ask("hi")); !errors.Is(err, ErrUnavailable) || s.count() != 1 {
		t.Errorf("asked to wait an hour: %v after %d requests", err, s.count())
	}
	if got := retryAfter(nil, gjson.Parse(`{"details":[{},{"retryDelay":"11s"}]}`)); got != 11*time.Second {
		t.Errorf("retryDelay read as %s", got)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req.Watch = func(a Attempt) {
		if a.Done {
			cancel()
		}
	}
	if _, err := connect(t, serve(t, say(429, "", "Retry-After", "200"))).Complete(ctx, req); !errors.Is(err, context.Canceled) {
		t.Errorf("canceled while waiting: %v", err)
	}
}

func TestFallbacks(t *testing.T) {
	broken, spare := serve(t, say(401, "")), serve(t, say(200, hello))
	fallbacks := func(cfg *Config) {
		cfg.Providers = map[string]Provider{"broken": {BaseURL: broken.URL}, "spare": {BaseURL: spare.URL}}
		cfg.Fallbacks = []Fallback{{Provider: "broken"}, {Provider: "spare", Model: "small"}}
		cfg.Prices = map[string]Price{"m": {Input: 1}}
	}
	down := serve(t, say(500, ""))
	c := connect(t, down, fallbacks)
	for range 2 {
		if reply := complete(t, c, ask("hi")); reply.Provider != "spare" || reply.Model != "small" || reply.Usage.Priced {
			t.Errorf("got %+v", reply)
		}
	}
	if down.count() != MaxRetries+1 {
		t.Errorf("the provider that is down got %d requests, want one round", down.count())
	}
	if c.Priced("") {
		t.Error("priced, though a fallback is not")
	}
	if err := c.Ping(t.Context(), ""); !errors.Is(err, ErrUnavailable) || down.count() != MaxRetries+2 {
		t.Errorf("ping: %v", err)
	}
	if _, err := connect(t, broken, fallbacks).Complete(t.Context(), ask("hi")); !errors.Is(err, ErrBadKey) || spare.count() != 2 {
		t.Errorf("a bad key was hidden by a fallback: %v", err)
	}
}

func TestConcurrencyIsSharedAcrossAReload(t *testing.T) {
	var now, peak atomic.Int32
	full := make(chan struct{})
	var once sync.Once
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		<-full
		say(200, hello)(w, r)
	})
	limit := func(cfg *Config) { cfg.Model.MaxConcurrency = 3 }
	first := connect(t, s, limit)
	clients := []*Client{first, connect(t, s, limit, func(cfg *Config) { cfg.Previous = first })}
	req := ask("hi")
	req.Watch = func(a Attempt) {
		if a.Done {
			now.Add(-1)
		} else if n := now.Add(1); n >= 3 {
			peak.Store(max(n, peak.Load()))
			once.Do(func() { close(full) })
		}
	}
	var wg sync.WaitGroup
	for i := range 40 {
		wg.Go(func() {
			if _, err := clients[i%2].Complete(t.Context(), req); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if peak.Load() != 3 || first.Limit("") != 3 {
		t.Errorf("%d at once, want 3", peak.Load())
	}
}

func TestConnectionsAreReused(t *testing.T) {
	const width = 40
	var arrived sync.WaitGroup
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		say(200, hello)(w, r)
	})
	c := connect(t, s)
	for range 3 {
		arrived.Add(width)
		var wg sync.WaitGroup
		for range width {
			wg.Go(func() { _, _ = c.Complete(t.Context(), ask("hi")) })
		}
		wg.Wait()
	}
	ports := map[string]bool{}
	for _, r := range s.requests {
		ports[r.RemoteAddr] = true
	}
	if len(ports) >= 2*width {
		t.Errorf("%d connections for three rounds of %d", len(ports), width)
	}
}

package llm

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// maxReset bounds a wait that is read from a reset header. Those tell when an
// allowance is full again, and a request may pass long before that.
const maxReset = time.Minute

var waitPhrase = regexp.MustCompile(`(?:again|retry) (?:in|after) (?:((?:[\d.]+(?:ms|h|m|s))+)\b|([\d.]+) (s|m)(?:ec|in))`)

// pause holds back every request to this model, since they share the limit
// that one of them has met.
func (t target) pause(f *failure, wait time.Duration) {
	until := time.Now().Add(wait)
	t.update(func(s *modelState) {
		if until.After(s.pausedUntil) {
			s.pausedUntil = until
			s.pausedBy = f
		}
	})
}

// admit waits until the model's pause is over and a concurrency slot is free.
func (c *call) admit(ctx context.Context, t target) (release func(), err error) {
	for {
		release, err := t.acquire(ctx)
		state := t.state()
		wait := time.Until(state.pausedUntil)
		if wait <= 0 {
			return release, err
		}

		c.trouble = state.pausedBy
		if err != nil {
			return nil, err
		}
		release()
		if !hasTime(ctx, wait) {
			return nil, state.pausedBy
		}

		// The jitter keeps those who wait from all coming back at once.
		if err := sleep(ctx, wait+rand.N(c.backoff+1)); err != nil {
			return nil, err
		}
	}
}

func hasTime(ctx context.Context, wait time.Duration) bool {
	deadline, limited := ctx.Deadline()
	return !limited || time.Until(deadline) >= wait
}

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retryAfter reads the wait that a server asks for in a header or a field.
func retryAfter(h http.Header, sent gjson.Result) time.Duration {
	var untilDate time.Duration
	if date, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		untilDate = max(time.Until(date), 0)
	}
	retryDelay := sent.Get("details.#.retryDelay|0").Str // Gemini

	return cmp.Or(
		duration(h.Get("Retry-After-Ms"), time.Millisecond),
		duration(h.Get("Retry-After"), time.Second),
		untilDate,
		duration(retryDelay, time.Second),
	)
}

// waitInWords reads "try again in 14s" and its like.
func waitInWords(words string) time.Duration {
	match := waitPhrase.FindStringSubmatch(words)
	if match == nil {
		return 0
	}
	return duration(match[1]+match[2]+match[3], time.Second)
}

// untilReset reads headers such as x-ratelimit-reset-tokens. It goes by the
// allowances that are used up, or else by the one that resets first.
func untilReset(h http.Header) time.Duration {
	var spent, soonest time.Duration
	for name := range h {
		name = strings.ToLower(name)
		if !strings.Contains(name, "ratelimit") || !strings.Contains(name, "reset") {
			continue
		}

		wait := resetIn(h.Get(name))
		if h.Get(strings.Replace(name, "reset", "remaining", 1)) == "0" {
			spent = max(spent, wait)
		}
		if wait > 0 && (soonest == 0 || wait < soonest) {
			soonest = wait
		}
	}
	return min(cmp.Or(spent, soonest), maxReset)
}

// resetIn reads a reset that is a duration, a date, or a Unix time in seconds or milliseconds.
func resetIn(text string) time.Duration {
	if date, err := time.Parse(time.RFC3339, text); err == nil {
		return max(time.Until(date), 0)
	}

	number, _ := strconv.ParseFloat(text, 64) // zero for a duration with units
	switch {
	case number > 1e12:
		return max(time.Until(time.UnixMilli(int64(number))), 0)
	case number > 1e9:
		return max(time.Until(time.UnixMilli(int64(number*1000))), 0)
	}
	return duration(text, time.Second)
}

// duration reads "1m30s", or a bare number of units. Anything else is zero.
func duration(text string, unit time.Duration) time.Duration {
	const longest = 24 * time.Hour
	if number, err := strconv.ParseFloat(text, 64); err == nil && number > 0 {
		return time.Duration(min(number*float64(unit), float64(longest)))
	}

	parsed, _ := time.ParseDuration(text)
	return min(max(parsed, 0), longest)
}

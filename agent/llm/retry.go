package llm

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

// MaxRetries is how often a request is repeated at a provider that is down, at most.
const MaxRetries = 4

const (
	// slowFailures ends the retries early when the attempts themselves have
	// taken this long: five timeouts in a row would use up a whole run.
	slowFailures = 10 * time.Second
	// maxRetryAfter is the longest wait that a server may ask for.
	maxRetryAfter = 5 * time.Minute
	// throttlePatience is how long a throttle may let no request through before
	// it counts as an outage. Most limits are by the minute.
	throttlePatience = 90 * time.Second
	// maxReasks is how often a model that botched its tool call is asked again.
	maxReasks = 2
)

const toolCallReminder = "Call tools only through the tool-calling interface, with valid JSON arguments. Never write a call as text."

// persistence is how hard retry tries.
type persistence int

const (
	noRetry         persistence = iota
	retryBriefly                // a fallback is waiting
	waitOutThrottle             // nothing else is left
)

// tries counts what one request has been through at one target.
type tries struct {
	adaptations, reasks, outages, throttles int

	spent          time.Duration // in attempts that met an outage
	throttledSince time.Time
}

// retry tries one target until it answers, refuses or has had its chances.
func (c *call) retry(ctx context.Context, t target, how persistence) (Reply, error) {
	var tried tries
	for {
		x := c.newExchange(t)
		// The first repeat is the same request, as most such slips are chance.
		if tried.reasks > 1 {
			x.req.Messages = append(slices.Clip(x.req.Messages), Message{Role: RoleUser, Content: toolCallReminder})
		}

		before := c.attempts
		reply, err := c.attempt(ctx, x)
		f, failed := errors.AsType[*failure](err)
		if !failed || c.streamed || c.attempts == before {
			return reply, err
		}
		c.trouble = nil

		learned := x.adapt(f)
		if learned != x.quirks && tried.adaptations < maxAdaptations {
			tried.adaptations++
			t.learn(x.quirks, learned)
			continue
		}
		if how == noRetry {
			return reply, err
		}
		if f.is(ErrBadToolCall) && tried.reasks < maxReasks {
			tried.reasks++
			continue
		}
		if !f.is(ErrUnavailable) {
			return reply, err
		}

		c.trouble = f
		wait := c.delay(f, tried.outages+tried.throttles)
		var again bool
		if f.throttle && how == waitOutThrottle {
			again = tried.countThrottle(t.state().lastAnswer, c.patience)
		} else {
			again = tried.countOutage(x.took)
		}
		if !again || f.wait > maxRetryAfter || (f.wait > 0 && !hasTime(ctx, wait)) {
			return reply, err
		}
		if err := sleep(ctx, wait); err != nil {
			return reply, err
		}
	}
}

// delay is a jittered backoff, or the wait that the server asked for if that is longer.
func (c *call) delay(f *failure, retries int) time.Duration {
	step := c.backoff << min(retries, MaxRetries)
	return max(step/2+rand.N(step/2+1), f.wait+rand.N(c.backoff/2+1))
}

// countOutage reports whether another attempt is worth making.
func (t *tries) countOutage(took time.Duration) bool {
	t.outages++
	t.spent += took
	return t.outages <= MaxRetries && (t.outages == 1 || t.spent <= slowFailures)
}

// countThrottle reports whether to go on waiting. While other requests get
// through, this one's turn will come.
func (t *tries) countThrottle(lastAnswer time.Time, patience time.Duration) bool {
	t.throttles++
	if t.throttles == 1 {
		t.throttledSince = time.Now()
	}
	return t.throttles <= 2 || time.Since(t.throttledSince) < patience || time.Since(lastAnswer) < patience
}

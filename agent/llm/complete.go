package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// MaxRetries is how often a request is repeated at one provider, at most.
const MaxRetries = 4

const (
	// slowFailures ends the retries early when the attempts themselves have
	// taken this long: five timeouts in a row would use up a whole run.
	slowFailures = 10 * time.Second
	// maxRetryAfter is the longest wait that a server may ask for.
	maxRetryAfter = 5 * time.Minute
	// coolDown is how long the fallbacks go first after a provider gave out,
	// so that a batch does not sit through its retries for every request.
	coolDown = 30 * time.Second
)

// call is the state of one Complete, across its attempts.
type call struct {
	*Client
	req      Request
	once     bool // make no retry
	attempts int
	billed   Usage
	streamed bool // text has reached the caller, so a retry would repeat it
}

// Complete asks the model for the next message, with retries and then the
// fallbacks. With an error, the reply still holds the usage that was billed.
func (c *Client) Complete(ctx context.Context, req Request) (Reply, error) {
	chain, err := c.chain(req.Model)
	if err != nil {
		return Reply{}, &failure{kind: ErrUnknownModel, text: err.Error()}
	}
	if len(req.Tools) > 0 && chain[0].callsTools() {
		chain = slices.DeleteFunc(chain, func(t target) bool { return !t.callsTools() })
	}
	if !chain[0].callsTools() {
		req.Tools = nil
	}
	k := &call{Client: c, req: req}
	if req.Stream != nil {
		k.req.Stream = func(text string) {
			if text != "" {
				k.streamed = true
				req.Stream(text)
			}
		}
	}
	var reply Reply
	var all error
	for _, t := range healthyFirst(chain) {
		reply, err = k.retry(ctx, t)
		var f *failure
		if !errors.As(err, &f) {
			return reply, err
		}
		if all == nil {
			all = err
		} else {
			all = fmt.Errorf("%w; then %w", all, err)
		}
		// Only an outage leads on to the fallbacks: a bad key or a spent quota
		// needs a person, who would never hear of it. A broken fallback is
		// passed over.
		down := errors.Is(err, ErrUnavailable)
		if errors.Is(err, ErrContextTooLong) {
			return reply, err
		}
		if k.streamed || (t == chain[0] && !down) {
			break
		}
		if down {
			t.update(func(s *modelState) { s.downUntil = time.Now().Add(max(coolDown, f.after)) })
		}
	}
	return reply, all
}

func healthyFirst(chain []target) []target {
	var up, down []target
	for _, t := range chain {
		if time.Now().Before(t.state().downUntil) {
			down = append(down, t)
		} else {
			up = append(up, t)
		}
	}
	return slices.Concat(up, down)
}

// retry tries one target until it answers, refuses or has had its chances.
func (k *call) retry(ctx context.Context, t target) (Reply, error) {
	var spent time.Duration
	for retries, adapted := 0, 0; ; {
		x := k.exchange(t)
		reply, err := k.attempt(ctx, x)
		var f *failure
		if !errors.As(err, &f) || k.streamed {
			return reply, err
		}
		if learned, ok := x.adapt(f); ok && adapted < maxAdaptations {
			adapted++
			t.update(func(s *modelState) { s.quirks = learned })
			continue
		}
		if k.once || !errors.Is(f, ErrUnavailable) {
			return reply, err
		}
		spent += x.took
		step := k.backoff << retries
		wait := max(step/2+rand.N(step/2+1), f.after+rand.N(k.backoff/2+1))
		deadline, limited := ctx.Deadline()
		if retries == MaxRetries || (retries > 0 && spent > slowFailures) ||
			f.after > maxRetryAfter || (limited && f.after > 0 && time.Until(deadline) < wait) {
			return reply, err
		}
		retries++
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return reply, fmt.Errorf("%w, waiting to retry after: %w", ctx.Err(), err)
		}
	}
}

func (k *call) exchange(t target) *exchange {
	x := &exchange{target: t, http: k.http, req: k.req, quirks: t.state().quirks}
	if x.req.MaxTokens <= 0 || (t.MaxTokens > 0 && t.MaxTokens < x.req.MaxTokens) {
		x.req.MaxTokens = t.MaxTokens
	}
	return x
}

// attempt makes one request. The reply's usage is that of all attempts so far.
func (k *call) attempt(ctx context.Context, x *exchange) (Reply, error) {
	unanswered := Reply{Model: x.model, Provider: x.name, Usage: k.billed}
	release, err := x.acquire(ctx)
	if err != nil {
		return unanswered, err
	}
	defer release()
	settle := func(Usage) {}
	if k.req.Meter != nil {
		tokens := (estimateTokens(x.req.Messages, x.req.Tools)*4 + int64(len(x.req.Schema))) / 3
		settle, err = k.req.Meter(ctx, Estimate{
			InputTokens:       tokens,
			MaxTokens:         x.req.MaxTokens,
			InputUSD:          k.price(x.target, Usage{InputTokens: tokens}).USD,
			USDPerOutputToken: k.price(x.target, Usage{OutputTokens: 1}).USD,
		})
		if err != nil {
			return unanswered, err
		}
	}
	k.attempts++
	report := Attempt{
		Number: k.attempts, Provider: x.name, Model: x.model, BaseURL: x.shownURL, APIMode: x.mode(),
		Messages: len(x.req.Messages), Tools: len(x.req.Tools), MaxTokens: x.req.MaxTokens,
		ApproxInputTokens: estimateTokens(x.req.Messages, x.req.Tools),
	}
	if k.req.Watch != nil {
		k.req.Watch(report)
	}

	start := time.Now()
	limited, cancel := context.WithTimeout(ctx, x.Timeout)
	reply, err := x.complete(limited)
	if err != nil {
		reply = Reply{}
		err = x.explain(ctx, limited, err)
	}
	cancel()
	x.took = time.Since(start)

	reply.Model, reply.Provider = x.model, x.name
	reply.Usage = k.price(x.target, x.usage(reply, report.ApproxInputTokens, err == nil))
	settle(reply.Usage)
	if k.req.Watch != nil {
		report.Done, report.Duration, report.Status = true, x.took, x.status
		report.ResponseModel = cmp.Or(x.body.Get("model").Str, x.model)
		report.Reply, report.Err, report.Retryable = reply, err, errors.Is(err, ErrUnavailable)
		k.req.Watch(report)
	}
	k.billed = k.billed.plus(reply.Usage)
	reply.Usage = k.billed
	return reply, err
}

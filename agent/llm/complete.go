package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// coolDown is how long the fallbacks go first after a provider gave out, so
// that a batch does not sit through its retries for every request.
const coolDown = 30 * time.Second

// call is the state of one Complete, across its attempts.
type call struct {
	*Client
	req      Request
	attempts int
	billed   Usage
	streamed bool     // text has reached the caller, so a retry would repeat it
	trouble  *failure // the outage or throttle that the call is waiting out, if any
}

// Complete asks the model for the next message, with retries and then the
// fallbacks. With an error, the reply still holds the usage that was billed.
func (c *Client) Complete(ctx context.Context, req Request) (Reply, error) {
	chain, err := c.chain(req.Model)
	if err != nil {
		return Reply{}, &failure{kind: ErrUnknownModel, text: err.Error()}
	}
	if !chain[0].callsTools() {
		req.Tools = nil
	}
	if len(req.Tools) > 0 {
		chain = slices.DeleteFunc(chain, func(t target) bool { return !t.callsTools() })
	}

	current := &call{Client: c, req: req}
	if req.Stream != nil {
		current.req.Stream = func(text string) {
			if text != "" {
				current.streamed = true
				req.Stream(text)
			}
		}
	}

	reply, err := current.tryChain(ctx, chain)
	if current.trouble != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w, waiting to retry after: %w", err, current.trouble)
	}
	return reply, err
}

// tryChain asks the model's own provider, and then its fallbacks. If none
// answers and one was only throttled, it waits for that one.
func (c *call) tryChain(ctx context.Context, chain []target) (reply Reply, err error) {
	if len(chain) == 1 {
		return c.retry(ctx, chain[0], waitOutThrottle)
	}

	var all error
	var throttled []target
	for _, t := range healthyFirst(chain) {
		reply, err = c.retry(ctx, t, retryBriefly)
		f, failed := errors.AsType[*failure](err)
		if !failed || c.streamed || f.is(ErrContextTooLong) {
			return reply, err
		}

		// Only an outage leads on to the fallbacks: a bad key or a spent quota
		// needs a person, who would never hear of it.
		if t == chain[0] && !f.is(ErrUnavailable) {
			return reply, err
		}
		if f.is(ErrUnavailable) {
			t.update(func(s *modelState) { s.downUntil = time.Now().Add(max(coolDown, f.wait)) })
		}
		if f.throttle && f.wait <= maxRetryAfter {
			throttled = append(throttled, t)
		}

		// What a fallback cannot do says nothing of the model that was asked for.
		if f.is(ErrRefused, ErrBadToolCall, ErrNoTools) {
			err = errors.New(f.text)
		}
		all = joinInOrder(all, err)
	}

	if len(throttled) > 0 {
		return c.retry(ctx, throttled[0], waitOutThrottle)
	}
	return reply, all
}

func joinInOrder(earlier, err error) error {
	if earlier == nil {
		return err
	}
	return fmt.Errorf("%w; then %w", earlier, err)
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

func (c *call) newExchange(t target) *exchange {
	x := &exchange{target: t, http: c.http, req: c.req, quirks: t.state().quirks}
	if x.req.MaxTokens <= 0 || (t.MaxTokens > 0 && t.MaxTokens < x.req.MaxTokens) {
		x.req.MaxTokens = t.MaxTokens
	}
	if x.mode() == modeAnthropic {
		x.req.MaxTokens = x.anthropicMaxTokens()
	}
	return x
}

// attempt makes one request, once it may go. The reply's usage is that of all
// attempts so far.
func (c *call) attempt(ctx context.Context, x *exchange) (Reply, error) {
	unanswered := Reply{Model: x.model, Provider: x.name, Usage: c.billed}
	release, err := c.admit(ctx, x.target)
	if err != nil {
		return unanswered, err
	}
	defer release()

	settle := func(Usage) {}
	if c.req.Meter != nil {
		settle, err = c.req.Meter(ctx, c.estimate(x))
		if err != nil {
			return unanswered, err
		}
	}

	c.attempts++
	report := Attempt{
		Number:            c.attempts,
		Provider:          x.name,
		Model:             x.model,
		BaseURL:           x.shownURL,
		APIMode:           x.mode(),
		Messages:          len(x.req.Messages),
		Tools:             len(x.req.Tools),
		MaxTokens:         x.req.MaxTokens,
		ApproxInputTokens: estimateTokens(x.req.Messages, x.req.Tools),
	}
	c.watch(report)

	reply, err := c.send(ctx, x)
	settle(reply.Usage)

	// Before the slot is free, or the next in line would run into the same limit.
	f, failed := errors.AsType[*failure](err)
	if failed && f.throttle && f.wait <= maxRetryAfter {
		x.pause(f, cmp.Or(f.wait, c.backoff/2))
	}

	report.Done = true
	report.Duration = x.took
	report.Status = x.status
	report.ResponseModel = cmp.Or(x.body.Get("model").Str, x.model)
	report.Reply = reply
	report.Err = err
	report.Retryable = errors.Is(err, ErrUnavailable) || errors.Is(err, ErrBadToolCall)
	c.watch(report)

	c.billed = c.billed.plus(reply.Usage)
	reply.Usage = c.billed
	return reply, err
}

func (c *call) watch(report Attempt) {
	if c.req.Watch != nil {
		c.req.Watch(report)
	}
}

// send makes the request within the provider's timeout, and prices it. With an
// error the reply has no message, so that none can be taken for an answer.
func (c *call) send(ctx context.Context, x *exchange) (Reply, error) {
	limited, cancel := context.WithTimeout(ctx, x.Timeout)
	defer cancel()

	start := time.Now()
	reply, err := x.complete(limited)
	x.took = time.Since(start)
	usage := c.bill(x, reply.Message)

	if err != nil {
		reply = Reply{}
		err = x.explain(ctx, limited, err)
	} else {
		reply.Warning = x.cutPromptWarning(usage)
		x.update(func(s *modelState) { s.lastAnswer = time.Now() })
	}
	reply.Model = x.model
	reply.Provider = x.name
	reply.Usage = usage
	return reply, err
}

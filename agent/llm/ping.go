package llm

import (
	"context"
	"errors"
	"strings"
)

// probeTokens is enough for one short call, and few enough for a slow model.
const probeTokens = 64

// Ping checks that the model's own provider answers, with no retry and no
// fallback. It asks for a few tokens, since a list of models proves neither
// the key nor the quota.
func (c *Client) Ping(ctx context.Context, model string) error {
	err := c.Probe(ctx, model)
	if errors.Is(err, ErrNoTools) || errors.Is(err, ErrBadToolCall) {
		return nil
	}
	return err
}

// Probe is Ping, and also reports a model that answers but calls no tool.
// ErrNoTools is certain: the settings or the server say so. ErrBadToolCall means
// that the model was asked for a call once, and wrote something else.
func (c *Client) Probe(ctx context.Context, model string) error {
	t, err := c.resolve(model)
	if err != nil {
		return err
	}

	if t.script != nil {
		_, err = t.script.load()
	} else {
		err = c.askForCall(ctx, t)
	}
	if err == nil && !t.callsTools() {
		return &failure{kind: ErrNoTools, text: t.setting + ".tool_calls is false"}
	}
	return err
}

// askForCall has a system prompt and a tool, as a job's request does: some
// servers refuse a setting only beside tools.
func (c *Client) askForCall(ctx context.Context, t target) error {
	req := Request{
		Messages:  []Message{{Role: RoleSystem, Content: "Be brief."}, {Role: RoleUser, Content: "Say OK."}},
		MaxTokens: probeTokens,
	}
	if t.callsTools() {
		req.Messages[1].Content = "Call the tool say_ok now."
		req.Tools = []Tool{{Name: "say_ok", Description: "Reports that all is well."}}
	}

	probe := &call{Client: c, req: req}
	reply, err := probe.retry(ctx, t, noRetry)
	if f, failed := errors.AsType[*failure](err); failed && f.sent.mentions("output limit was reached") {
		return nil // OpenAI's error for a model that spent the few tokens on thinking
	}
	if err != nil || !t.callsTools() {
		return err
	}

	// A reply with no text was still thinking, which shows nothing either way.
	if len(reply.Message.ToolCalls) == 0 && strings.TrimSpace(reply.Message.Content) != "" {
		return &failure{kind: ErrBadToolCall, text: "asked for a tool call, it wrote text"}
	}
	return nil
}

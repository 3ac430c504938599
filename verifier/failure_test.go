package verifier

import (
	"context"
	"fmt"
	"testing"

	"github.com/nightjar-cron/nightjar/agent/llm"
)

func TestVerifierWhoseEveryReviewFails(t *testing.T) {
	r := newRig(t, "verifier_model: misspelt", inOrder(refuse))
	r.turn("one")
	r.finish("two")

	failed := r.Outcome().Failed
	if len(failed) != 1 {
		t.Fatalf("failed: %v", failed)
	}
	equal(t, "rule", failed[0].Rule, RuleReviewsFailed)
	has(t, failed[0].Finding, "misspelt", "no thanks", "nightjar doctor")

	r = newRig(t, "", inOrder(allClear, refuse))
	r.turn("one")
	r.finish("two")
	equal(t, "after one that succeeded", len(r.Outcome().Failed), 0)
}

func TestGateLeavesRoomToThink(t *testing.T) {
	const thinking = 1500 // tokens
	r := newRig(t, "gate_enabled: true", func(req request) string {
		if req.MaxTokens > 0 && req.MaxTokens < thinking {
			return ""
		}
		if req.isTriage() {
			return "routine"
		}
		return allClear
	})
	r.finish("The total is 4.")

	equal(t, "the gate's decision", r.gates[0].Decision, tierRoutine)
	equal(t, "a routine review that thinks as long", r.Outcome().Verified, true)
}

func TestReviewerThatCannotCallTools(t *testing.T) {
	for _, refusal := range []error{llm.ErrNoTools, llm.ErrBadToolCall} {
		refused := 0
		r := newRig(t, "{advisor_tools: true, default_tools: [read_file]}", inOrder(allClear), func(c *Config) {
			complete := c.Complete
			c.Tools = []llm.Tool{{Name: "read_file"}}
			c.CallTool = func(context.Context, llm.ToolCall) string { return "" }
			c.Complete = func(ctx context.Context, req llm.Request) (llm.Reply, error) {
				if len(req.Tools) > 0 {
					refused++
					return llm.Reply{}, fmt.Errorf("model: %w", refusal)
				}
				return complete(ctx, req)
			}
		})
		r.turn("one")
		r.finish("two")

		equal(t, "verified", r.Outcome().Verified, true)
		equal(t, "requests with tools", refused, 1)
		lacks(t, r.sent()[0].system(), "tool calls")
	}
}

func TestReviewerSetToCallNoTools(t *testing.T) {
	r := newRig(t, "{advisor_tools: true, default_tools: [read_file]}", inOrder(allClear), func(c *Config) {
		c.Tools = []llm.Tool{{Name: "read_file"}}
		c.CallTool = func(context.Context, llm.ToolCall) string { return "" }
		c.CallsTools = func(string) bool { return false }
	})
	r.finish("one")

	equal(t, "tools offered", len(r.sent()[0].Tools), 0)
}

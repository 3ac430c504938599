package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/scheduler/internal/budget"
)

// complete is the one way to a model, so that every request is capped and charged.
func (c *Conversation) complete(ctx context.Context, purpose string, req llm.Request) (llm.Reply, error) {
	if err := c.Job.CheckPrice(c.Set, req.Model); err != nil {
		return llm.Reply{}, err
	}

	began := time.Now()
	req.Meter = c.Meter().Reserve
	reply, err := c.Set.LLM.Complete(ctx, req)
	c.addUsage(reply.Usage)
	if errors.Is(err, budget.ErrSpent) && reply.Usage.InputTokens == 0 {
		return reply, err // no request was made
	}

	level := "info"
	event := fields{
		"purpose":       purpose,
		"model":         reply.Model,
		"provider":      reply.Provider,
		"duration_ms":   time.Since(began).Milliseconds(),
		"input_tokens":  reply.Usage.InputTokens,
		"output_tokens": reply.Usage.OutputTokens,
		"usd":           nil,
	}
	if reply.Usage.Priced {
		event["usd"] = reply.Usage.USD
	}
	if err != nil {
		level = "warn"
		event["error"] = err.Error()
	}
	c.Set.Event(level, "model_request", c.at, event)
	c.reportWarning(reply)
	return reply, err
}

// ask gets the next reply of the agent or a sub-agent.
func (c *Conversation) ask(ctx context.Context, s *speaker, messages []llm.Message) (llm.Reply, error) {
	s.requests++
	req := llm.Request{Model: c.Job.Model, Messages: messages, Tools: specsOf(s.tools)}
	purpose := "agent"
	if s.subAgent {
		purpose = "subagent"
	}

	if !s.subAgent && !c.Set.Hooks.Has(hooks.TransformLLMOutput) { // or the person would read the text that it replaces
		req.Stream = c.Stream
	}
	if h := c.Set.Hooks; h.Has(hooks.PreAPIRequest) || h.Has(hooks.PostAPIRequest) || h.Has(hooks.APIRequestError) {
		req.Watch = func(a llm.Attempt) { c.watch(ctx, s, messages, a) }
	}
	if c.jsonMode && !s.subAgent {
		req.Tools = nil
		req.Schema = c.Job.Result.Parameters()
		req.Messages = append([]llm.Message{{Role: llm.RoleSystem, Content: c.systemPrompt(true)}}, messages[1:]...)
	}
	if !c.Set.LLM.CallsTools(c.Job.Model) {
		c.reportUnusedTools()
	}

	reply, err := c.complete(ctx, purpose, req)
	if err == nil {
		c.answeredBy = reply.Provider + "/" + reply.Model
		c.toolUse.see(c.answeredBy, reply)
	}
	if s.subAgent || !c.cannotUseTools(reply, err) {
		return reply, err
	}
	c.jsonMode = true
	second, err := c.ask(ctx, s, messages)
	second.Usage.InputTokens += reply.Usage.InputTokens // both count towards limits.tokens
	second.Usage.OutputTokens += reply.Usage.OutputTokens
	return second, err
}

// reportWarning gives the run one finding for what a server did to a model's requests.
func (c *Conversation) reportWarning(reply llm.Reply) {
	if reply.Warning != "" && c.firstTime("model "+reply.Provider+"/"+reply.Model) {
		c.Set.Say("warn", "warning", c.at, reply.Warning)
		c.found(ruleFinding("model_warning", c.turn(), reply.Warning, reply.Model))
	}
}

func (c *Conversation) modelName() string { return cmp.Or(c.Job.Model, c.Set.Model) }

func (s *speaker) requestID() string { return fmt.Sprintf("%s:api:%d", s.id, s.requests) }

// watch tells the hooks of one try at a provider.
func (c *Conversation) watch(ctx context.Context, s *speaker, messages []llm.Message, a llm.Attempt) {
	now := float64(time.Now().UnixMicro()) / 1e6
	common := func(f fields) fields {
		f = c.turnFields(f)
		f["api_request_id"] = s.requestID()
		f["api_call_count"] = s.requests
		f["started_at"] = now - a.Duration.Seconds()
		f["model"] = a.Model
		f["provider"] = a.Provider
		f["base_url"] = a.BaseURL
		f["api_mode"] = a.APIMode
		if a.Done {
			f["api_duration"] = a.Duration.Seconds()
			f["ended_at"] = now
		}
		return f
	}

	switch {
	case !a.Done:
		c.fire(ctx, s, hooks.PreAPIRequest, func() fields {
			chars := 0
			for _, m := range messages {
				chars += len(m.Content)
			}
			return common(fields{
				"retry_count": a.Number - 1, "message_count": a.Messages, "tool_count": a.Tools, "approx_input_tokens": a.ApproxInputTokens,
				"request_char_count": chars, "max_tokens": a.MaxTokens, "user_message": c.state().asked,
				"request": fields{"method": "POST", "body": fields{"model": a.Model, "messages": wire(messages)}},
			})
		})
	case a.Err != nil:
		c.fire(ctx, s, hooks.APIRequestError, func() fields {
			return common(fields{
				"status_code": a.Status, "retry_count": a.Number - 1, "max_retries": llm.MaxRetries, "retryable": a.Retryable,
				"reason": a.Err.Error(), "error": fields{"type": "APIError", "message": a.Err.Error()},
			})
		})
	default:
		c.fire(ctx, s, hooks.PostAPIRequest, func() fields {
			u := a.Reply.Usage
			reply := wire([]llm.Message{a.Reply.Message})[0]
			usage := fields{
				"input_tokens": u.InputTokens - u.CachedTokens, "output_tokens": u.OutputTokens, "cache_read_tokens": u.CachedTokens,
				"prompt_tokens": u.InputTokens, "total_tokens": u.InputTokens + u.OutputTokens,
			}
			return common(fields{
				"finish_reason": a.Reply.FinishReason, "message_count": a.Messages, "response_model": a.ResponseModel, "usage": usage,
				"response":          fields{"model": a.ResponseModel, "finish_reason": a.Reply.FinishReason, "assistant_message": reply, "usage": usage},
				"assistant_message": reply, "assistant_content_chars": len(a.Reply.Message.Content), "assistant_tool_call_count": len(a.Reply.Message.ToolCalls),
			})
		})
	}
}

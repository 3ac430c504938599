package llm

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// MaxTools is the most tools that OpenAI and several others take in one request.
const MaxTools = 128

const (
	repairRefused  = "look at this input, or use another model for it"
	repairToolCall = "use a model that calls tools, or check the server's chat template"
)

// rejection turns the error response in x, whose text is raw, into a failure.
func (x *exchange) rejection(raw string) *failure {
	e := x.readError(raw)
	repair, kind := x.classify(e)
	if e.wait > maxRetryAfter {
		repair = cmp.Or(repair, fmt.Sprintf("it asks for a wait of %s", e.wait.Round(time.Minute)))
	}

	f := x.fail(kind, fmt.Sprintf("HTTP %d: %s", x.status, e.message), repair)
	f.sent = e
	f.wait = e.wait
	f.throttle = f.is(ErrUnavailable) && e.throttled()
	if f.throttle && f.wait == 0 {
		f.wait = untilReset(x.header)
	}
	return f
}

// classify sorts an error by what the caller can do about it. Servers disagree
// on statuses, so their codes and their own words count too. The errors that
// quote a conversation come first, before their words can be mistaken.
func (x *exchange) classify(e serverError) (repair string, kind error) {
	hasTools := len(x.req.Tools) > 0

	switch {
	case e.status == http.StatusUnauthorized:
		return x.keyRepair(), ErrBadKey
	case e.labelled("tool_use_failed", "malformed_function_call"), hasTools && e.unreadableOutput():
		return repairToolCall, ErrBadToolCall
	case e.unreadableOutput():
		return "raise " + x.setting + ".max_tokens, or ask for less", nil
	case e.filtered():
		return repairRefused, ErrRefused
	case e.badKey():
		return x.keyRepair(), ErrBadKey
	case e.status == http.StatusTooManyRequests && e.mentions("request too large"):
		return "use a smaller input or a lower max_tokens, or raise the rate limit at the provider", ErrContextTooLong
	case e.spentQuota():
		return "add credit or raise the limit at the provider", ErrQuota
	case e.tooLong():
		return "use a smaller input or a model with a larger context", ErrContextTooLong
	case hasTools && e.takesNoTools():
		return "turn tools on at the server, or set " + x.setting + ".tool_calls: false", ErrNoTools
	case e.transient():
		return "", ErrUnavailable
	case e.unknownModel():
		return "check the model's name", ErrUnknownModel
	case e.status == http.StatusNotFound:
		return "check the model's name, and " + x.setting + ".base_url, which usually ends in /v1", ErrUnknownModel
	case e.status == http.StatusForbidden && e.aboutAccess():
		return x.keyRepair(), ErrBadKey
	case e.status == http.StatusForbidden:
		return repairRefused, ErrRefused
	case e.status/100 == 3:
		return "redirects are not followed, so set " + x.setting + ".base_url to the final address", nil
	case e.status/100 == 2 && !e.mentions("invalid_request"):
		return "", ErrUnavailable
	case len(x.req.Tools) > MaxTools && e.mentions("tools"):
		return fmt.Sprintf("the job has %d tools, so name at most %d under its tools", len(x.req.Tools), MaxTools), nil
	}
	return "", nil
}

func (x *exchange) keyRepair() string {
	switch {
	case x.KeyEnv == "":
		return "set " + x.setting + ".key_env to the variable that holds the key"
	case x.key == "":
		return x.KeyEnv + " is not set: put the key in .env"
	}
	return "check the key in " + x.KeyEnv
}

// unreadableOutput means that the server could not parse what its model wrote.
// llama.cpp and Ollama report that as a 500, though it is no outage.
func (e serverError) unreadableOutput() bool {
	return e.mentions("output_parse_failed", "error parsing tool call", "failed to parse tool call",
		"failed to parse input at pos", "output that does not match the expected")
}

func (e serverError) filtered() bool {
	if e.labelled("content_filter", "content_policy", "policyviolation", "invalid_prompt", "cyber_policy", "data_inspection_failed") {
		return e.status < 500 && e.status != http.StatusTooManyRequests
	}

	switch e.status {
	case http.StatusOK, http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusUnavailableForLegalReasons:
		// A router's guardrail can also be a cap on spending.
		guardrail := e.mentions("guardrail") && !e.asserts("budget", "limit exceeded")
		return guardrail || e.mentions("request blocked", "moderation", "flagged", "content policy", "content_policy",
			"content filter", "content management policy", "content exists risk", "usage guidelines", "prompt injection")
	}
	return false
}

func (e serverError) badKey() bool {
	return e.asserts("invalid_api_key", "api_key_invalid", "api key not valid", "valid api key",
		"incorrect api key", "api key expired", "authentication_error")
}

// aboutAccess tells a 403 that any request would get from one that this
// conversation drew. Taking the second for the first would stop every run at
// the same item.
func (e serverError) aboutAccess() bool {
	if e.mentions("safety", "violat", "sensitive", "you have been blocked") && !e.asserts("key", "account") {
		return false
	}
	return e.mentions("forbidden", "key", "token", "auth", "credential", "permission", "access", "denied", "not allowed",
		"account", "organization", "project", "team", "plan", "subscription", "country", "region", "model", "<html")
}

// spentQuota tells an empty account from a throttle. Both come as 429, and
// Gemini words both as quota and billing; only its quota's name differs.
func (e serverError) spentQuota() bool {
	if e.asserts("insufficient_quota", "billing_hard_limit", "billing_not_active", "billing_error", "spend_limit_", "usage_limit_exceeded",
		"credit_balance", "credit balance is", "insufficient balance", "insufficient credits", "spending cap", "budget_exceeded") {
		return true
	}

	switch e.status {
	case http.StatusPaymentRequired:
		return e.wait == 0
	case http.StatusBadRequest:
		return e.asserts("usage limit")
	case http.StatusTooManyRequests, http.StatusForbidden, http.StatusOK:
	default:
		return false
	}

	switch {
	case e.asserts("monthly"):
		return true
	case e.mentions("resource_exhausted"):
		return e.asserts("perday", "per day", "limit: 0,", "credits")
	case e.mentions("perminute", "per min", "rate_limit_exceeded", "retry in ", "try again in "):
		return false
	case e.wait > 0 && e.wait <= maxRetryAfter:
		return false
	case e.status == http.StatusForbidden && e.asserts("limit exceeded", "budget"):
		return true
	}
	return e.asserts("quota", "billing", "usage limit", "spend limit", "spending limit", "out of credits", "per-day")
}

func (e serverError) tooLong() bool {
	if e.status == http.StatusTooManyRequests {
		return false
	}
	return e.status == http.StatusRequestEntityTooLarge || e.mentions(
		"context_length", "context length", "context window", "context size", "exceed_context_size", "context limit",
		"prompt is too long", "input is too long", "prompt too long", "maximum prompt length", "maximum model length",
		"reduce the length of the messages", "exceeds the maximum number of tokens", "too many tokens")
}

func (e serverError) takesNoTools() bool {
	words := strings.ReplaceAll(e.words, "`", "")
	return containsAny(words, "not support tools", "support tool use", "not support tool call", "not support function call",
		"--jinja", "enable-auto-tool-choice", "tool-call-parser", "tool calling is not supported", "tool use is not supported",
		"tools is not supported", "tools are not supported", "'tools' is not supported", "function calling is not")
}

func (e serverError) transient() bool {
	// A 402 that is no spent quota has asked for a wait.
	return e.status >= 500 || e.status == http.StatusRequestTimeout || e.status == http.StatusPaymentRequired || e.throttled()
}

func (e serverError) throttled() bool {
	return e.status == http.StatusTooManyRequests || (e.status/100 == 2 && e.labelled("rate_limit"))
}

func (e serverError) unknownModel() bool {
	if e.labelled("not_found_error") && strings.HasPrefix(e.words, "model:") { // Anthropic
		return true
	}
	return e.asserts("model_not_found", "invalid_model", "invalid model", "unknown model", "no such model", "not a valid model",
		"model not exist", "model_decommissioned") || (e.mentions("model") && e.asserts("not found", "does not exist"))
}

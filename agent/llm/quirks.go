package llm

import (
	"net/http"
	"slices"
	"strings"
)

// quirks are the ways in which requests to one model depart from the usual.
// They are learned from its errors, never guessed from a host's name.
type quirks uint16

const (
	useResponses quirks = 1 << iota
	useMaxCompletionTokens
	noTemperature
	noStreamUsage
	noEncryptedReasoning
	noEcho
	noSystemRole
	noUserAfterTool
	noCacheMarks
	noJSONSchema // ask for any JSON object instead
	noJSONMode   // ask for no format at all
	noToolBounds // leave large bounds and patterns out of tools' schemas
	addV1        // base_url lacks its /v1, as Anthropic's own clients take it
	// After a fallback, a conversation holds turns that another model wrote, and
	// these two want a placeholder where their own thinking would be.
	needReasoning // DeepSeek
	needSignature // Gemini

	maxAdaptations = 15 // one for each quirk
)

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

// learn records the change from used to learned, and keeps what other requests
// have learned meanwhile.
func (t target) learn(used, learned quirks) {
	added := learned &^ used
	dropped := used &^ learned
	t.update(func(s *modelState) { s.quirks = (s.quirks | added) &^ dropped })
}

// adapt returns the quirks under which a rejected request may be accepted. They
// are the same as before if there is nothing to try.
func (x *exchange) adapt(f *failure) quirks {
	e := f.sent
	if e.status == 0 || f.throttle || !f.is(nil, ErrUnknownModel, ErrNoTools, ErrUnavailable) {
		return x.quirks
	}

	// Local servers report what their template or grammar cannot do as a 500.
	if quirk := x.contentQuirk(e); quirk != 0 {
		return x.quirks | quirk
	}
	if f.is(ErrUnavailable) {
		return x.quirks
	}

	chat := x.mode() == modeChat
	anthropic := x.mode() == modeAnthropic
	missing := e.mentions("missing", "must be passed")
	switch {
	case chat && x.APIMode == "" && e.mentions("v1/responses", "responses api"):
		return x.quirks | useResponses
	case chat && missing && e.mentions("thought_signature"):
		return x.quirks | needSignature
	case chat && missing && e.mentions("reasoning_content"):
		return x.quirks | needReasoning
	case anthropic && e.status == http.StatusNotFound && !e.unknownModel() && !strings.HasSuffix(x.base, "/v1"):
		return x.quirks | addV1
	case anthropic && e.mentions("cache_control"):
		return x.quirks | noCacheMarks
	case anthropic && e.mentions("signature") && e.mentions("thinking"):
		return x.quirks | noEcho
	case e.mentions("support", "unknown", "unrecognized", "not permitted", "not allowed", "extra_forbidden", "deprecated", "instead", "may only"):
		if changed := x.withoutField(e); changed != x.quirks {
			return changed
		}
	}

	// A proxy may hide the words of the server that refused the order.
	if f.is(nil) && x.userFollowsTool() {
		return x.quirks | noUserAfterTool
	}
	return x.quirks
}

// contentQuirk answers an error about the request's schemas or roles.
func (x *exchange) contentQuirk(e serverError) quirks {
	format := len(x.req.Schema) > 0 && e.mentions("response_format", "response format", "schema", "json_object", "json mode",
		"json_validate_failed", "grammar", "output_config", "text.format", "structured output", "requested parameters")

	switch {
	case format && !x.quirks.has(noJSONSchema):
		return noJSONSchema
	case format:
		return noJSONMode
	case len(x.req.Tools) > 0 && e.mentions("grammar", "schema conversion"):
		return noToolBounds
	case e.mentions("does not support 'system'", "system role not supported", "developer instruction is not enabled"):
		return noSystemRole
	case x.userFollowsTool() && e.mentions("role", "alternate", "message_order"):
		return noUserAfterTool
	}
	return 0
}

// withoutField renames or leaves out the field that an error calls unsupported.
func (x *exchange) withoutField(e serverError) quirks {
	q := x.quirks
	limited := x.mode() == modeChat && x.req.MaxTokens > 0
	echoed := func(m Message) bool { return namesField(e, x.echo(m)) }

	switch {
	case limited && !q.has(useMaxCompletionTokens) && e.mentions("max_tokens"):
		return q | useMaxCompletionTokens
	case limited && q.has(useMaxCompletionTokens) && e.mentions("max_completion_tokens"):
		return q &^ useMaxCompletionTokens
	case x.req.Temperature != nil && e.mentions("temperature"):
		return q | noTemperature
	case x.req.Stream != nil && e.mentions("stream_options"):
		return q | noStreamUsage
	case x.mode() == modeResponses && e.mentions("encrypted content", "encrypted_content"):
		return q | noEncryptedReasoning
	case slices.ContainsFunc(x.req.Messages, echoed):
		return q | noEcho
	}
	return q
}

func namesField(e serverError, echo Echo) bool {
	for key := range echo.Fields {
		if e.mentions(strings.ToLower(key)) {
			return true
		}
	}
	return false
}

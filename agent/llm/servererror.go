package llm

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// serverError is an error response, taken apart. Servers quote the request and
// the model's output in their errors, and a lead may well write about a credit
// balance, so what the server says for itself is kept apart from the rest.
type serverError struct {
	status  int    // the error's own code, if it came inside a 200
	message string // whole, for people
	labels  string // codes and types, in lower case
	words   string // the message in lower case, without its quotations
	param   string // the request's field at fault, if the server names it
	wait    time.Duration
	history []Message
}

// labelPaths are the places in an error where servers put a code.
var labelPaths = []string{
	"code", "type", "status", "innererror.code", "metadata.error_type", "details.error_code",
	"details.#.reason", "details.#.violations.#.quotaId",
}

// quotation matches quoted text. Its first group is set where that is the
// message of another server's error, which a proxy has passed on.
var quotation = regexp.MustCompile(`(['"](?:message|msg)['"]: ?)?("(?:[^"\\]|\\.)*"|\B'(?:[^']|\b'\b)*'\B)`)

// errorIn finds the error in a body, in any of the places that servers put it.
func errorIn(body gjson.Result) gjson.Result {
	if body.IsArray() { // Gemini
		body = body.Get("0")
	}
	for _, path := range []string{"error", "choices.0.error"} {
		found := body.Get(path)
		if found.Str != "" || len(found.Map()) > 0 {
			return found
		}
	}
	if body.Get("object").Str == "error" || body.Get("type").Str == "error" {
		return body
	}
	return gjson.Result{}
}

// readError takes apart the response in x, whose text is raw.
func (x *exchange) readError(raw string) serverError {
	found := errorIn(x.body)
	message := cmp.Or(
		found.Str, found.Get("message").Str, x.body.Get("message").String(), x.body.Get("detail").String(),
		found.Raw, raw, http.StatusText(x.status),
	)
	upstream := found.Get("metadata.raw").Str // OpenRouter
	if upstream != "" {
		message += ": " + upstream
	}

	labels := []string{x.body.Get("choices.0.native_finish_reason").Str}
	for _, source := range []gjson.Result{found, x.body, errorIn(gjson.Parse(upstream))} {
		for _, path := range labelPaths {
			labels = append(labels, source.Get(path).String())
		}
	}
	if found.Get("metadata.flagged_input").Exists() || found.Get("metadata.patterns").Exists() {
		labels = append(labels, "content_filter")
	}

	e := serverError{
		status:  x.status,
		message: message,
		labels:  strings.ToLower(strings.Join(labels, " ")),
		words:   withoutQuotations(strings.ToLower(message)),
		param:   strings.ToLower(found.Get("param").Str),
		history: x.req.Messages,
	}
	code := int(cmp.Or(found.Get("code").Int(), found.Get("status_code").Int()))
	if e.status/100 == 2 && code >= 400 && code < 600 {
		e.status = code
	}
	e.wait = cmp.Or(retryAfter(x.header, found), waitInWords(e.words))
	return e
}

// withoutQuotations drops quoted phrases. A single quoted word stays, since
// that is how servers name a field.
func withoutQuotations(message string) string {
	const longest = 4096 // a server makes its point well within this
	message = message[:min(len(message), longest)]

	return quotation.ReplaceAllStringFunc(message, func(quoted string) string {
		passedOn := quotation.FindStringSubmatch(quoted)[1] != ""
		if passedOn || !strings.ContainsAny(quoted, " \n") {
			return quoted
		}
		return "…"
	})
}

func (e serverError) labelled(codes ...string) bool { return containsAny(e.labels, codes...) }

// mentions reports whether the codes, the message or the field at fault hold a phrase.
func (e serverError) mentions(phrases ...string) bool {
	return e.labelled(phrases...) || containsAny(e.words, phrases...) || containsAny(e.param, phrases...)
}

// asserts is mentions for a verdict that stops a whole run. A phrase that the
// conversation holds too may be an unmarked quotation, and does not count.
func (e serverError) asserts(phrases ...string) bool {
	if e.labelled(phrases...) {
		return true
	}
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		return strings.Contains(e.words, phrase) && !e.mayQuote(phrase)
	})
}

func (e serverError) mayQuote(phrase string) bool {
	if e.status == http.StatusTooManyRequests {
		return false // sent before the request is read
	}
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), phrase) }

	return slices.ContainsFunc(e.history, func(m Message) bool {
		return holds(m.Content) || slices.ContainsFunc(m.ToolCalls, func(c ToolCall) bool { return holds(c.Arguments) })
	})
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

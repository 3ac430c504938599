package channel

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/nightjar-cron/nightjar/logs/signature"
)

// webhook sends each message as one HTTP request with a JSON body.
type webhook struct {
	endpoint
	signedIn
	Method    string            `yaml:"method" doc:"POST, PUT, PATCH or DELETE."`
	Headers   map[string]string `yaml:"headers" expand:"true" secret:"true" doc:"headers to add."`
	Body      any               `yaml:"body" doc:"a JSON template, as a mapping or as text; else the draft record."`
	SecretEnv string            `yaml:"secret_env" doc:"the variable that holds the signing secret."`
}

func (w *webhook) check(report *checker) {
	w.checkAddress(report)
	report.require("url", w.hasAddress(), "https://example.com/hook")

	w.Method = cmp.Or(strings.ToUpper(w.Method), http.MethodPost)
	if !slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE"}, w.Method) {
		report.fault("method", "method %q cannot carry a draft; use POST, PUT, PATCH or DELETE", w.Method)
	}
	checkHeaders(report, w.Headers, w.OAuth)

	if _, err := templates(checkDraftField).compile(w.URL); err != nil {
		report.fault("url", "url: %v", err)
	}
	if err := templates(checkDraftField).checkBody(w.Body); err != nil {
		report.fault("body", "body: %v", err)
	}
}

// checkHeaders judges the key headers, beside the key oauth.
func checkHeaders(report *checker, headers map[string]string, login string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(headers[name]) {
			report.fault("headers", "header %q is not valid; remove line breaks, and spaces in its name", name)
		} else if strings.Contains(headers[name], "{{") {
			report.fault("headers", "header %q holds a template; only url and body can", name)
		} else if login != "" && strings.EqualFold(name, "Authorization") {
			report.fault("oauth", "oauth sets the header Authorization; remove one of the two")
		}
	}
}

func (w *webhook) secrets(getenv func(string) string) []string {
	return append(headerSecrets(w.Headers), urlSecrets(w.address(getenv))...)
}

func (w *webhook) send(ctx context.Context, a attempt) (string, *failure) {
	address, body, err := w.fillTemplates(a)
	if err != nil {
		return "", fail(ErrRefused, "the channel's template does not fit this draft: %v", err)
	}

	r := request{
		method:  cmp.Or(w.Method, http.MethodPost),
		url:     address,
		header:  w.header(a, body),
		body:    body,
		timeout: a.timeout,
	}
	return w.withToken(ctx, a.env, func(token string) (string, *failure) {
		r.authorize(token)
		return r.post(ctx)
	})
}

func (w *webhook) fillTemplates(a attempt) (address string, body []byte, err error) {
	values, err := fieldsOf(a.message.record)
	if err != nil {
		return "", nil, err
	}
	address, err = templates(checkDraftField).fillURL(w.address(a.env.Getenv), values)
	if err != nil {
		return "", nil, err
	}

	if w.Body == nil {
		return address, a.message.record, nil
	}
	body, err = templates(checkDraftField).fillBody(w.Body, values)
	return address, body, err
}

func (w *webhook) header(a attempt, body []byte) http.Header {
	header := http.Header{}
	for name, value := range w.Headers {
		header.Set(name, value)
	}
	header.Set("Idempotency-Key", a.message.ID)

	// Under Hermes Agent's names too, for receivers written for its outbound hooks.
	for _, prefix := range []string{"X-Nightjar-", "X-Hermes-"} {
		header.Set(prefix+"Event", "draft")
		header.Set(prefix+"Delivery", a.message.ID)
		if w.SecretEnv != "" {
			header.Set(prefix+"Signature-256", signature.Sign(a.env.Getenv(w.SecretEnv), body))
		}
	}
	return header
}

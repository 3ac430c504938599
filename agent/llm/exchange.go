package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	openai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// maxBody bounds a response. Streams are larger for the same text.
const (
	maxBody   = 16 << 20
	maxStream = 64 << 20
)

// exchange is one request and its response. It is the HTTPDoer under go-openai,
// which writes requests and splits streams. It adds what the library cannot
// send, and keeps the response as it came, because the library's types drop
// fields that must be echoed and fail on values that servers do send.
type exchange struct {
	target
	http    *http.Client
	req     Request
	quirks  quirks
	patches []patch // applied to the request's JSON

	status  int
	header  http.Header
	body    gjson.Result // for a stream, the response that it adds up to
	tail    *streamTail  // nil unless the response is a stream
	refusal string       // the model's words, if it declined
	took    time.Duration
}

// patch sets the value at an sjson path.
type patch struct {
	path string
	raw  []byte
}

func escapeKey(key string) string { return ":" + gjson.Escape(key) }

func (x *exchange) set(path string, value any) {
	x.patches = append(x.patches, patch{path, marshal(value)})
}

// marshal is for values that are known to have a JSON form.
func marshal(value any) []byte {
	raw, _ := json.Marshal(value)
	return raw
}

// compact returns a value in the form that it keeps through a stored transcript.
func compact(value gjson.Result) json.RawMessage { return marshal(json.RawMessage(value.Raw)) }

func (x *exchange) api() *openai.Client {
	cfg := openai.DefaultConfig(x.key)
	cfg.BaseURL = x.base
	cfg.HTTPClient = x
	cfg.EmptyMessagesLimit = maxStream // keep-alive comments are bounded by size and time instead
	return openai.NewClientWithConfig(cfg)
}

func (x *exchange) mode() string {
	switch {
	case x.script != nil:
		return "script"
	case x.APIMode == modeAnthropic:
		return modeAnthropic
	case x.quirks.has(useResponses):
		return modeResponses
	}
	return modeChat
}

// complete gets the next message in whichever way the provider gives it. A
// message that is no answer comes with an error, so that it can still be billed.
func (x *exchange) complete(ctx context.Context) (reply Reply, err error) {
	switch x.mode() {
	case modeChat:
		reply, err = x.chat(ctx)
	case modeResponses:
		reply, err = x.respond(ctx)
	case modeAnthropic:
		reply, err = x.anthropic(ctx)
	default:
		reply, err = x.script.reply(x.model, x.req)
	}
	if err != nil {
		return Reply{}, err
	}
	if x.script == nil && x.routerNotice(reply.Message) {
		return Reply{}, x.fail(ErrUnavailable, "it sent a notice in place of an answer: "+reply.Message.Content, "")
	}

	tidy(&reply, x.req.Messages)
	if err := x.checkAnswer(reply); err != nil {
		return reply, err
	}
	if x.req.Stream != nil && !x.streaming() {
		x.req.Stream(reply.Message.Content)
	}
	return reply, nil
}

// checkAnswer reports a reply that must not pass for an answer.
func (x *exchange) checkAnswer(reply Reply) error {
	// A router keeps the upstream's reason beside its own.
	reasons := reply.FinishReason + " " + x.body.Get("choices.0.native_finish_reason").Str
	lower := strings.ToLower(reasons)
	m := reply.Message

	switch {
	case containsAny(lower, "malformed_function_call", "unexpected_tool_call"):
		return x.fail(ErrBadToolCall, "the reply ended with "+reasons, repairToolCall)
	case x.refusal != "":
		return x.fail(ErrRefused, "the model's refusal says: "+x.refusal, repairRefused)
	case containsAny(lower, "refusal", "content_filter", "recitation", "safety", "prohibited", "blocklist", "spii", "guardrail", "sensitive"):
		return x.fail(ErrRefused, "the reply ended with "+reasons, repairRefused)
	case reply.FinishReason == "error" || reply.FinishReason == "insufficient_system_resource":
		return x.fail(ErrUnavailable, "the answer broke off with the reason "+reasons, "")
	case len(m.ToolCalls) == 0 && !reply.CutOff && writesCallAsText(m.Content, x.req.Tools):
		return x.fail(ErrBadToolCall, "it wrote the call as text", repairToolCall)
	}
	return nil
}

// streaming reports whether the response is a stream that was asked for.
func (x *exchange) streaming() bool {
	return x.req.Stream != nil && strings.HasPrefix(x.header.Get("Content-Type"), "text/event-stream")
}

// Do implements openai.HTTPDoer. It hands a stream on. Any other response is
// read into x.body, and the library gets an empty one.
func (x *exchange) Do(r *http.Request) (*http.Response, error) {
	if err := x.prepare(r); err != nil {
		return nil, x.fail(nil, "the request cannot be written: "+err.Error(), "")
	}
	res, err := x.http.Do(r)
	if err != nil {
		return nil, err
	}

	x.status = res.StatusCode
	x.header = res.Header
	ok := res.StatusCode/100 == 2
	if ok && x.streaming() {
		x.tail = &streamTail{ReadCloser: http.MaxBytesReader(nil, res.Body, maxStream)}
		res.Body = x.tail
		return res, nil
	}

	defer res.Body.Close()
	raw, err := io.ReadAll(http.MaxBytesReader(nil, res.Body, maxBody))
	if err != nil && ok {
		return nil, err
	}
	valid := json.Valid(raw)
	if valid {
		x.body = gjson.ParseBytes(raw)
	}
	if !ok || errorIn(x.body).Exists() {
		return nil, x.rejection(string(raw))
	}
	if !valid {
		return nil, x.fail(ErrUnavailable, "the answer is not JSON: "+string(raw), "check "+x.setting+".base_url, which usually ends in /v1")
	}

	empty := *res
	empty.Body = io.NopCloser(strings.NewReader("{}"))
	return &empty, nil
}

// prepare adds the settings' query and headers to a request, and patches its body.
func (x *exchange) prepare(r *http.Request) error {
	r.URL.RawQuery = x.query
	r.Header.Set("User-Agent", "Nightjar")
	for name, value := range x.ExtraHeaders {
		r.Header.Set(name, value)
	}
	if len(x.patches) == 0 {
		return nil
	}

	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	for _, p := range append(x.patches, x.extraPatches()...) {
		body, err = sjson.SetRawBytes(body, p.path, p.raw)
		if err != nil {
			return fmt.Errorf("%s: %w", p.path, err)
		}
	}

	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.Body, _ = r.GetBody()
	r.ContentLength = int64(len(body))
	return nil
}

// setSampling adds what all APIs share. The model's name goes in here because
// go-openai refuses some requests by name alone, and the server knows better.
func (x *exchange) setSampling() {
	x.set("model", x.model)
	if t := x.req.Temperature; t != nil && !x.quirks.has(noTemperature) {
		x.set("temperature", *t)
	}
}

// echo returns what this provider wants back with m.
func (x *exchange) echo(m Message) Echo {
	if m.Echo == nil || m.Echo.Provider != x.name || x.quirks.has(noEcho) {
		return Echo{}
	}
	return *m.Echo
}

package conversation

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
)

// maxLookUp bounds what the model is given of an answer, in bytes, as for any other tool.
const maxLookUp = 50_000

// httpTool returns an entry of http_tools as this job has it.
func (f *Factory) httpTool(name string) tool {
	config := f.Set.HTTPTools[name]
	spec := llm.Tool{Name: name, Description: config.Description, Parameters: config.Schema()}
	if config.Held() || matches(f.Job.Hold, name) {
		return tool{spec: spec, run: (*Conversation).holdHTTPCall}
	}
	return tool{spec: spec, run: (*Conversation).lookUp, outside: true, readOnly: true}
}

// holdHTTPCall checks the arguments now, while the model can still mend them.
func (c *Conversation) holdHTTPCall(_ context.Context, call invocation) (tools.Result, error) {
	args, err := c.Set.HTTPTools[call.Name].Arguments(encode(call.args))
	if err != nil {
		return tools.Result{}, err
	}
	return c.stage(jobs.Draft{Kind: jobs.KindCall, Channel: call.Name, Data: args})
}

func (c *Conversation) lookUp(ctx context.Context, call invocation) (tools.Result, error) {
	config := c.Set.HTTPTools[call.Name]
	args, err := config.Arguments(encode(call.args))
	if err != nil {
		return tools.Result{}, err
	}

	answer, err := config.Call(ctx, channel.Env{Token: c.Set.Logins.Token}, args)
	if err == nil {
		err = serverTrouble(answer.Status)
	}
	if err == nil {
		return lookUpResult(answer.Status, c.Set.Logs.Redact(answer.Body)), nil
	}

	// A model tends to go on as if nothing had been found, so a person must hear of it.
	if ctx.Err() == nil && c.firstTime("http tool "+call.Name) {
		text := fmt.Sprintf("A look-up with %s failed, so the work may have gone on without it: %v", call.Name, err)
		c.Set.Say("warn", "warning", c.at, text)
		c.found(ruleFinding("lookup_failed", c.turn(), text, call.Name))
	}
	return tools.Result{}, err
}

// serverTrouble reports a status that says nothing about what was asked for.
func serverTrouble(status int) error {
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the server refused the tool's credentials with HTTP %d; check them and their permissions", status)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return fmt.Errorf("the server is busy or failing, with HTTP %d", status)
	}
	return nil
}

// lookUpResult gives a JSON answer as JSON, which takes fewer tokens than a string that holds it.
func lookUpResult(status int, body string) tools.Result {
	var shown struct {
		Status    int  `json:"status"`
		Body      any  `json:"body"`
		Truncated bool `json:"truncated,omitempty"`
	}
	shown.Status = status

	// The space that indents JSON should not use up the limit.
	if json.Valid([]byte(body)) {
		body = string(encode(json.RawMessage(body)))
	}
	if len(body) > maxLookUp {
		body = strings.ToValidUTF8(body[:maxLookUp], "")
		shown.Truncated = true
	}
	shown.Body = body
	data := body
	if json.Valid([]byte(body)) {
		shown.Body = json.RawMessage(body)
		wrapped, _ := decodeObject([]byte(`{"body":` + body + "}")) // it is valid
		data = strings.Join(leaves(wrapped, nil), "\n")
	}

	result := tools.Result{Text: string(encode(shown))}
	if status/100 == 2 {
		result.Data = data
	}
	return result
}

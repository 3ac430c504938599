package outbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// deliver makes one try. An error that is neither ErrRetry nor ErrRefused means
// that the receiver may have the draft.
func (s *Sender) deliver(ctx context.Context, set *services.Set, d jobs.Draft) (receipt string, err error) {
	workdir := set.Home
	if job := s.Job(d.Job); job != nil {
		workdir = job.Workdir
	}
	if err := askHooks(ctx, set, workdir, d); err != nil {
		return "", err
	}

	env := channel.Env{Home: set.Home, Getenv: set.Getenv, Token: set.Logins.Token, AgentWritable: s.AgentWritable()}
	if tool := set.HTTPTools[d.Channel]; tool != nil && d.Kind == jobs.KindCall {
		return tool.Deliver(ctx, env, d)
	}
	if d.Kind == jobs.KindCall {
		return "", makeCall(ctx, set, workdir, d)
	}

	config, known := set.Channels[d.Channel]
	if !known {
		return "", fmt.Errorf("%w: config.yaml has no channel %q; add it, then run nightjar outbox retry", channel.ErrRefused, d.Channel)
	}
	return channel.Deliver(ctx, config, env, d)
}

// askHooks gives the pre_send hooks their veto.
func askHooks(ctx context.Context, set *services.Set, workdir string, d jobs.Draft) error {
	if !set.Hooks.Has(hooks.PreSend) {
		return nil
	}

	verdict := set.Hooks.Fire(ctx, hooks.Event{
		Name:      hooks.PreSend,
		Job:       d.Job,
		Run:       d.Run,
		SessionID: d.Run,
		Workdir:   workdir,
		Extra:     map[string]any{"id": d.ID, "item": d.Item, "channel": d.Channel, "to": d.To, "subject": d.Subject, "message": d.Message, "data": d.Data},
	})
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w: Nightjar stopped first", channel.ErrRetry)
	case verdict.Block:
		return fmt.Errorf("%w by the pre_send hook %s: %s", channel.ErrRefused, verdict.By, verdict.Message)
	}
	return nil
}

// makeCall makes a tool call that was held.
func makeCall(ctx context.Context, set *services.Set, workdir string, d jobs.Draft) error {
	var args map[string]any
	decoder := json.NewDecoder(bytes.NewReader(d.Data))
	decoder.UseNumber()
	if err := decoder.Decode(&args); err != nil {
		return fmt.Errorf("%w: the call's data is not a JSON object; mend it with nightjar outbox edit", channel.ErrRefused)
	}

	for _, tool := range set.Hooks.Tools(ctx) {
		if tool.Name == d.Channel {
			scope := hooks.Scope{Job: d.Job, Run: d.Run, SessionID: d.Run, TaskID: cmp.Or(d.Item, d.Run), Workdir: workdir}
			_, err := set.Hooks.CallTool(ctx, scope, d.Channel, args)
			return err
		}
	}
	return callMCP(ctx, set, d.Channel, args)
}

func callMCP(ctx context.Context, set *services.Set, tool string, args map[string]any) error {
	servers := set.MCP.For(tool)
	if len(servers) == 0 {
		return fmt.Errorf("%w: no MCP server, plugin or entry of http_tools has the tool %s; restore it, then run nightjar outbox retry", channel.ErrRefused, tool)
	}
	link, done, err := set.MCP.Connect(ctx, servers[len(servers)-1])
	if err != nil {
		return fmt.Errorf("%w: %w", channel.ErrRetry, err)
	}
	defer done()

	_, err = link.Call(ctx, tool, args)
	switch {
	case errors.Is(err, tools.ErrNotDelivered):
		return fmt.Errorf("%w: %w", channel.ErrRetry, err)
	case errors.Is(err, tools.ErrToolFailed):
		return fmt.Errorf("%w: %w", channel.ErrRefused, err)
	}
	return err
}

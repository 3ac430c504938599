package agent

import (
	"context"
	"errors"
	"testing"

	"github.com/nightjar-cron/nightjar/agent/llm"
)

func TestAnOutageIsNotHiddenByTheEndOfTheContext(t *testing.T) {
	errTimeout := errors.New("out of time")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)

	loop := Loop{
		Allowance: &Allowance{Turns: 1, Tokens: 1},
		Model: func(context.Context, []llm.Message) (llm.Reply, error) {
			cancel(errTimeout)
			return llm.Reply{}, llm.ErrUnavailable
		},
	}
	err := loop.Run(ctx)

	if !errors.Is(err, llm.ErrUnavailable) {
		t.Errorf("the outage is missing from %v", err)
	}
	if !errors.Is(err, errTimeout) {
		t.Errorf("the context's cause is missing from %v", err)
	}
}

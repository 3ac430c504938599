// Package budget checks each model request against the caps on its run, its
// job's day and all jobs' day, and charges it to the ledger.
package budget

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// ErrSpent marks a request that a cap refused.
var ErrSpent = errors.New("over budget")

// Meter pays for the requests of one run.
type Meter struct {
	Ledger   *ledger.Ledger
	Job, Run string
	Caps     jobs.Budget
	Day      ledger.Cost    // the cap over all jobs
	Zone     *time.Location // where a day begins
}

// Pay makes a request if the caps have room for it, and charges what it used.
func (p Meter) Pay(ctx context.Context, request func() (llm.Reply, error)) (llm.Reply, error) {
	charge := ledger.Request{Job: p.Job, Run: p.Run, Day: time.Now().In(p.Zone).Format(time.DateOnly)}
	if p.Caps != (jobs.Budget{}) || p.Day != (ledger.Cost{}) {
		charge.Hold = ledger.NewID()
		if err := p.reserve(ctx, charge); err != nil {
			return llm.Reply{}, err
		}
	}
	reply, err := request()
	charge.Input, charge.Output, charge.USD, charge.Unpriced = reply.Usage.InputTokens, reply.Usage.OutputTokens, reply.Usage.USD, !reply.Usage.Priced
	p.Ledger.QueueRetrying(func(tx *ledger.Tx) error {
		tx.Charge(charge)
		return nil
	})
	return reply, err
}

// reserve sets aside as much as the run's largest request took, waiting while
// only requests in flight stand in the way.
func (p Meter) reserve(ctx context.Context, q ledger.Request) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		var wait bool
		var refusal error
		err := p.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
			accounts := tx.Accounts(q.Job, q.Run, q.Day)
			if wait, refusal = p.judge(accounts); !wait && refusal == nil {
				tx.Hold(q.Hold, q.Job, q.Run, accounts.Peak)
			}
			return nil
		})
		if err = errors.Join(err, refusal); err != nil || !wait {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

func (p Meter) judge(a ledger.Accounts) (wait bool, refusal error) {
	// Until one request has shown what they cost, a run makes one at a time.
	wait = a.Peak.Tokens == 0 && a.Run.InFlight > 0
	for _, scope := range []struct {
		key, whose string
		cap        ledger.Cost
		ledger.Account
	}{
		{"budget.run", "this run", ledger.Cost{Tokens: p.Caps.RunTokens, USD: p.Caps.RunUSD}, a.Run},
		{"budget.daily", "this job today", ledger.Cost{Tokens: p.Caps.DailyTokens, USD: p.Caps.DailyUSD}, a.JobDay},
		{"config.yaml's budget.daily", "all jobs today", p.Day, a.Day},
	} {
		next := scope.Spent.Plus(a.Peak)
		switch {
		case scope.cap.Tokens > 0 && (next.Tokens > scope.cap.Tokens || scope.Spent.Tokens >= scope.cap.Tokens):
			return false, fmt.Errorf("%w: %s used %d tokens, and %s_tokens of %d has no room for another request", ErrSpent, scope.whose, scope.Spent.Tokens, scope.key, scope.cap.Tokens)
		case scope.cap.USD > 0 && (next.USD > scope.cap.USD+1e-9 || scope.Spent.USD >= scope.cap.USD):
			return false, fmt.Errorf("%w: %s used $%.4f, and %s_usd of $%g has no room for another request", ErrSpent, scope.whose, scope.Spent.USD, scope.key, scope.cap.USD)
		}
		// Other runs' first requests are of unknown size, so each counts as at least ours.
		n := float64(scope.InFlight)
		next = next.Plus(ledger.Cost{Tokens: max(scope.Held.Tokens, int64(n)*a.Peak.Tokens), USD: max(scope.Held.USD, n*a.Peak.USD)})
		wait = wait || scope.cap.Tokens > 0 && next.Tokens > scope.cap.Tokens || scope.cap.USD > 0 && next.USD > scope.cap.USD+1e-9
	}
	return wait, nil
}

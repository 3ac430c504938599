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

// FirstReply is the tokens that are reserved for a run's first reply, if no max_tokens bounds it.
const FirstReply = 1000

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

// Capped reports whether any cap covers the run.
func (m Meter) Capped() bool { return m.Caps != jobs.Budget{} || m.Day != ledger.Cost{} }

func (m Meter) today() string { return m.Ledger.Clock().Now().In(m.Zone).Format(time.DateOnly) }

// Reserve sets aside what one attempt at a request may cost. settle charges what it did cost.
func (m Meter) Reserve(ctx context.Context, estimate llm.Estimate) (settle func(llm.Usage), err error) {
	charge := ledger.Charge{Job: m.Job, Run: m.Run, Day: m.today()}
	if m.Capped() {
		charge.Reservation = ledger.NewID()
		if err := m.waitForRoom(ctx, charge, estimate); err != nil {
			return nil, err
		}
	}

	return func(used llm.Usage) {
		charge.Input = used.InputTokens
		charge.Output = used.OutputTokens
		charge.USD = used.USD
		charge.Unpriced = !used.Priced
		charge.Extra = extra(estimate, used)
		m.Ledger.QueueRetrying(func(tx *ledger.Tx) error {
			tx.Charge(charge)
			return nil
		})
	}, nil
}

// extra is what a request took beyond our estimate of its input and the listed price of its reply.
func extra(estimate llm.Estimate, used llm.Usage) ledger.Cost {
	expected := estimate.InputUSD + float64(used.OutputTokens)*estimate.USDPerOutputToken
	return ledger.Cost{Tokens: max(used.InputTokens-estimate.InputTokens, 0), USD: max(used.USD-expected, 0)}
}

// need is what to reserve for a request, given what the run's earlier ones have shown.
func need(estimate llm.Estimate, a ledger.Accounts) ledger.Cost {
	reply := int64(estimate.MaxTokens)
	switch {
	case reply > 0:
	case a.Run.Spent.Tokens > 0:
		reply = a.LargestReply
	default:
		reply = FirstReply
	}

	cost := ledger.Cost{Tokens: estimate.InputTokens + reply, USD: estimate.InputUSD + float64(reply)*estimate.USDPerOutputToken}
	return cost.Plus(a.Extra)
}

// waitForRoom reserves for a request, and waits while only requests in flight are in its way.
func (m Meter) waitForRoom(ctx context.Context, charge ledger.Charge, estimate llm.Estimate) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		var wait bool
		var refusal error
		err := m.Ledger.CommitRetrying(func(tx *ledger.Tx) error {
			accounts := tx.Accounts(charge.Job, charge.Run, charge.Day)
			cost := need(estimate, accounts)
			wait, refusal = m.judge(accounts, cost)
			if !wait && refusal == nil {
				tx.Reserve(charge.Reservation, charge.Job, charge.Run, cost)
			}
			return nil
		})
		if err != nil || !wait {
			return errors.Join(err, refusal)
		}

		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-m.Ledger.Clock().After(pause):
		}
	}
}

// scope is one cap, and the account that it covers.
type scope struct {
	key, whose string // for messages
	limit      ledger.Cost
	ledger.Account
}

func (m Meter) scopes(a ledger.Accounts) []scope {
	return []scope{
		{"budget.run", "this run", ledger.Cost{Tokens: m.Caps.RunTokens, USD: m.Caps.RunUSD}, a.Run},
		{"budget.daily", "this job today", ledger.Cost{Tokens: m.Caps.DailyTokens, USD: m.Caps.DailyUSD}, a.JobDay},
		{"config.yaml's budget.daily", "all jobs today", m.Day, a.Day},
	}
}

func (s scope) passesTokens(total ledger.Cost) bool {
	return s.limit.Tokens > 0 && total.Tokens > s.limit.Tokens
}

func (s scope) passesUSD(total ledger.Cost) bool {
	const rounding = 1e-9
	return s.limit.USD > 0 && total.USD > s.limit.USD+rounding
}

// judge says whether a request may go now, must wait for those in flight, or is refused.
func (m Meter) judge(a ledger.Accounts, cost ledger.Cost) (wait bool, refusal error) {
	// Until one request has shown how good our estimate is, a run makes one at a time.
	wait = a.Run.Spent.Tokens == 0 && a.Run.InFlight > 0

	for _, s := range m.scopes(a) {
		after := s.Spent.Plus(cost)
		switch {
		case s.passesTokens(after):
			return false, fmt.Errorf("%w: %s used %d tokens, and %s_tokens of %d has no room for another request, of up to %d",
				ErrSpent, s.whose, s.Spent.Tokens, s.key, s.limit.Tokens, cost.Tokens)
		case s.passesUSD(after):
			return false, fmt.Errorf("%w: %s used $%.4f, and %s_usd of $%g has no room for another request, of up to $%.4f",
				ErrSpent, s.whose, s.Spent.USD, s.key, s.limit.USD, cost.USD)
		}

		withOthers := after.Plus(s.Reserved)
		wait = wait || s.passesTokens(withOthers) || s.passesUSD(withOthers)
	}
	return wait, nil
}

// Passed says which cap the run's requests went past, or is empty. That happens when a
// reply is longer, or a request dearer, than what was reserved for it.
func (m Meter) Passed(r *ledger.Reader) string {
	if !m.Capped() {
		return ""
	}
	return m.passed(r.Accounts(m.Job, m.Run, m.today()))
}

func (m Meter) passed(a ledger.Accounts) string {
	const repair = "a request cost more than was reserved for it; set max_tokens to bound replies"
	for _, s := range m.scopes(a) {
		switch {
		case a.Run.Spent.Tokens == 0:
		case s.passesTokens(s.Spent):
			return fmt.Sprintf("%s used %d tokens, past %s_tokens of %d: %s", s.whose, s.Spent.Tokens, s.key, s.limit.Tokens, repair)
		case s.passesUSD(s.Spent):
			return fmt.Sprintf("%s used $%.4f, past %s_usd of $%g: %s", s.whose, s.Spent.USD, s.key, s.limit.USD, repair)
		}
	}
	return ""
}

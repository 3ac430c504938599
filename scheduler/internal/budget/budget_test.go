package budget

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

func tokens(n int64) ledger.Cost { return ledger.Cost{Tokens: n} }

func TestWhatIsReserved(t *testing.T) {
	request := llm.Estimate{InputTokens: 400, InputUSD: 4, USDPerOutputToken: 0.5}
	bounded := request
	bounded.MaxTokens = 50
	later := ledger.Accounts{Run: ledger.Account{Spent: tokens(900)}, LargestReply: 20}
	underestimated := later
	underestimated.Extra = ledger.Cost{Tokens: 7, USD: 1}

	for name, c := range map[string]struct {
		estimate llm.Estimate
		accounts ledger.Accounts
		want     ledger.Cost
	}{
		"a first request":               {request, ledger.Accounts{}, ledger.Cost{Tokens: 1400, USD: 504}},
		"a later one":                   {request, later, ledger.Cost{Tokens: 420, USD: 14}},
		"one with max_tokens":           {bounded, later, ledger.Cost{Tokens: 450, USD: 29}},
		"after one that we guessed low": {request, underestimated, ledger.Cost{Tokens: 427, USD: 15}},
	} {
		if got := need(c.estimate, c.accounts); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestWhetherARequestGoes(t *testing.T) {
	m := Meter{Caps: jobs.Budget{RunTokens: 1000, DailyUSD: 2}, Day: tokens(5000)}
	started := ledger.Account{Spent: tokens(1)}

	for name, c := range map[string]struct {
		accounts ledger.Accounts
		want     string
	}{
		"with room":                      {ledger.Accounts{}, "go"},
		"filling the cap exactly":        {ledger.Accounts{Run: ledger.Account{Spent: tokens(900)}}, "go"},
		"past the run's cap":             {ledger.Accounts{Run: ledger.Account{Spent: tokens(901)}}, "budget.run_tokens"},
		"past the job's day":             {ledger.Accounts{JobDay: ledger.Account{Spent: ledger.Cost{USD: 1.6}}}, "budget.daily_usd"},
		"past the day of all jobs":       {ledger.Accounts{Day: ledger.Account{Spent: tokens(4950)}}, "all jobs today"},
		"behind another run's request":   {ledger.Accounts{Run: started, Day: ledger.Account{Reserved: tokens(4950), InFlight: 1}}, "wait"},
		"beside the run's first request": {ledger.Accounts{Run: ledger.Account{InFlight: 1}}, "wait"},
		"beside a later one":             {ledger.Accounts{Run: ledger.Account{Spent: tokens(1), InFlight: 1}}, "go"},
	} {
		wait, refusal := m.judge(c.accounts, ledger.Cost{Tokens: 100, USD: 0.5})
		got := "go"
		switch {
		case refusal != nil:
			got = fmt.Sprint(refusal)
		case wait:
			got = "wait"
		}
		if got != c.want && (refusal == nil || !strings.Contains(got, c.want)) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyARunThatSpentHasPassedACap(t *testing.T) {
	m := Meter{Day: tokens(100)}
	over := ledger.Account{Spent: tokens(101)}

	if got := m.passed(ledger.Accounts{Day: over}); got != "" {
		t.Errorf("a run that made no request: %s", got)
	}
	if got := m.passed(ledger.Accounts{Run: over, Day: over}); !strings.Contains(got, "101 tokens") {
		t.Errorf("a run that made one: %q", got)
	}
}

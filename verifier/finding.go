package verifier

import (
	"slices"

	"github.com/nightjar-cron/nightjar/agent/llm"
)

// The severities of a Finding, mildest first.
const (
	None    = "none"
	Note    = "note"
	Caution = "caution"
	Blocker = "blocker"
)

// The verifiers that need no roster.
const (
	DefaultName = "default"
	RulesName   = "rules"
)

// rank orders severities; it is -1 for any other word.
func rank(severity string) int {
	return slices.Index([]string{None, Note, Caution, Blocker}, severity)
}

// Finding is one line of logs/verify.JOB.VERIFIER.jsonl: a review, whatever
// came of it, or what a rule saw.
type Finding struct {
	Verifier  string `json:"verifier"`
	Severity  string `json:"severity"`
	Finding   string `json:"finding"`
	Evidence  string `json:"evidence"`
	Reasoning string `json:"reasoning"`
	// Accepted means that there is a finding and that it passed the guard.
	Accepted bool   `json:"accepted"`
	Turn     int    `json:"turn"`
	Model    string `json:"model"`
	// Reason says why a finding was dropped.
	Reason string `json:"reason,omitempty"`
	// Rule names the rule of a `rules` finding.
	Rule string `json:"rule,omitempty"`
	// Phase marks the review of a call that had not run yet.
	Phase bool `json:"phase,omitempty"`
	// Excerpt is a short part of what was reviewed.
	Excerpt  string    `json:"excerpt,omitempty"`
	Attempts int       `json:"attempts,omitempty"`
	Usage    llm.Usage `json:"usage"`
	// Error says why the review failed. Empty marks the failures where the
	// model answered, but with nothing readable.
	Error string `json:"error,omitempty"`
	Empty bool   `json:"empty,omitempty"`
}

// GateDecision is what triage or a pre-call review decided: one line of logs/gate.JOB.jsonl.
type GateDecision struct {
	// Gate is "engagement" for triage, and "phase" for a pre-call review.
	Gate string `json:"gate"`
	// Decision is skip, routine or deep; for a pre-call review, allow or veto.
	Decision string `json:"decision"`
	Reason   string `json:"reason,omitempty"`
	Turn     int    `json:"turn"`
	Tool     string `json:"tool,omitempty"`
	// Trigger is the phrase that made a call high-risk.
	Trigger string `json:"trigger,omitempty"`
	Model   string `json:"model,omitempty"`
	Excerpt string `json:"excerpt,omitempty"`
	// Usage is that of triage. A pre-call review's is on its Finding.
	Usage llm.Usage `json:"usage,omitzero"`
	Error string    `json:"error,omitempty"`
}

// addUsage sums usage. The sum is priced only if every part that cost tokens is.
func addUsage(sum, part llm.Usage) llm.Usage {
	switch {
	case part.InputTokens+part.OutputTokens == 0:
		return sum
	case sum.InputTokens+sum.OutputTokens == 0:
		return part
	}

	return llm.Usage{
		InputTokens:  sum.InputTokens + part.InputTokens,
		CachedTokens: sum.CachedTokens + part.CachedTokens,
		OutputTokens: sum.OutputTokens + part.OutputTokens,
		USD:          sum.USD + part.USD,
		Priced:       sum.Priced && part.Priced,
		Estimated:    sum.Estimated || part.Estimated,
	}
}

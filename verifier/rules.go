package verifier

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// The rules need no model and steer nothing. Their findings quote what they
// are given, so redact them as any other log line.

const (
	// repeatLimit lets a call be retried once before it counts as a loop.
	repeatLimit = 3
	maxTracked  = 1024
)

func ruleFinding(rule, severity string, turn int, finding, evidence, reasoning string) Finding {
	return Finding{
		Verifier:  RulesName,
		Rule:      rule,
		Severity:  severity,
		Accepted:  true,
		Turn:      turn,
		Finding:   finding,
		Evidence:  clip(evidence, maxFieldChars),
		Reasoning: clip(reasoning, maxFieldChars),
	}
}

// Denied is the finding for a call that was not allowed to run.
func Denied(turn int, call Call, reason string) Finding {
	return ruleFinding("denied_call", Caution, turn, fmt.Sprintf("A call of %s was denied: %s", call.Name, reason),
		plainArguments(call.Arguments), reason)
}

// CheckFailed is the finding for one of a job's checks that did not exit 0.
func CheckFailed(turn int, check string, exitCode int, output string) Finding {
	return ruleFinding("failed_check", Caution, turn, fmt.Sprintf("A check failed with exit status %d: %s", exitCode, clip(check, 200)), check, output)
}

// HookUnapproved is the finding for a hook that was skipped for lack of consent.
func HookUnapproved(event, command string) Finding {
	return ruleFinding("unapproved_hook", Caution, 0,
		fmt.Sprintf("The %s hook %q is not approved and was skipped; review it, then run `nightjar hooks approve`", event, command),
		command, "A hook runs only with the operator's consent.")
}

// RuleReviewsFailed is the Rule of the finding that a verifier made no review that succeeded.
const RuleReviewsFailed = "reviews_failed"

func reviewsFailed(turn int, r reviewer, lastError string) Finding {
	text := fmt.Sprintf("Every review by the verifier %s failed, so the work is unverified: %s; check its model, %s, with `nightjar doctor`",
		r.name, lastError, cmp.Or(r.model, "the default"))
	return ruleFinding(RuleReviewsFailed, Caution, turn, text, lastError, "Drafts and deliveries are held while reviews fail.")
}

// Repeats watches one conversation for the same call made again and again. Its
// zero value is ready. It is not safe for concurrent use.
type Repeats struct{ counts map[[32]byte]int }

// See counts a call. It returns a finding, once, at the third call with the
// same arguments and result: a changing result is progress, as in polling.
func (r *Repeats) See(turn int, call Call) (Finding, bool) {
	arguments := []byte(call.Arguments)
	var data any
	if json.Unmarshal(arguments, &data) == nil {
		arguments, _ = json.Marshal(data) // sorts the keys; what was decoded encodes
	}
	if r.counts == nil || len(r.counts) >= maxTracked {
		r.counts = map[[32]byte]int{}
	}

	key := sha256.Sum256([]byte(call.Name + "\x00" + string(arguments) + "\x00" + call.Result))
	r.counts[key]++
	if r.counts[key] != repeatLimit {
		return Finding{}, false
	}
	return ruleFinding("repeated_call", Caution, turn, fmt.Sprintf("The same call of %s was repeated %d times with the same result", call.Name, repeatLimit),
		call.Arguments, "An agent that repeats itself is usually stuck."), true
}

// Package verifier is the second opinion on an agent's work. A Session sends
// each turn to reviewing models, drops what they cannot quote, and steers the
// conversation on a blocker. Begin and Run.End load the verifiers' briefs and
// keep an agent from writing them. The rules need no model at all.
package verifier

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// minOutputTokens leaves a reasoning model room to reach its answer.
const minOutputTokens = 1024

// Settings is the `verifier` section of config.yaml or of a job.
type Settings struct {
	Enabled         bool     `yaml:"enabled" doc:"Review every turn with a second model."`
	Model           string   `yaml:"verifier_model" doc:"MODEL or PROVIDER/MODEL; empty means the job's."`
	MaxDeltaChars   int      `yaml:"max_delta_chars" min:"1" doc:"Cap on the characters of task and turn in one review."`
	BlockerSteer    bool     `yaml:"blocker_steer" doc:"A blocker may keep the conversation going."`
	ImmunityTurns   int      `yaml:"immunity_turns" min:"0" doc:"Turns after one interruption before the next."`
	MaxReviews      int      `yaml:"max_reviews_per_session" min:"0" doc:"Cap on review attempts in a conversation, failures and retries included; 0 means none."`
	MaxTokens       int      `yaml:"advisor_max_tokens" min:"0" doc:"Output cap for a review, raised to 1024 if lower; 0 means the provider's."`
	RoutineTokens   int      `yaml:"advisor_routine_tokens" min:"0" doc:"Output cap for a review tiered routine, raised to 1024 if lower."`
	NudgeFirstTurns int      `yaml:"nudge_first_turns" min:"0" doc:"Remind the agent of its verifier in this many first turns."`
	SyncBacklog     string   `yaml:"sync_backlog" enum:"off,1,2,3,4,5" doc:"The agent waits, 30 s at most, when reviews are this many turns behind."`
	GateEnabled     bool     `yaml:"gate_enabled" doc:"Triage: a cheap call picks skip, routine or deep for each turn."`
	PhaseGate       bool     `yaml:"phase_gate_enabled" doc:"The pre-call review: check a high-risk call before it runs, and veto it on a blocker."`
	PhaseMaxPerTurn int      `yaml:"phase_max_per_turn" min:"0" doc:"Cap on pre-call reviews in one turn."`
	AgreementOf     int      `yaml:"agreement_reviews" min:"1" max:"16" doc:"Review each turn this many times at once."`
	AgreementMin    int      `yaml:"agreement_min" min:"1" max:"16" doc:"Deliver only what this many of those reviews raise."`
	AdvisorTools    bool     `yaml:"advisor_tools" doc:"Let verifiers use the tools that they are granted."`
	DefaultTools    []string `yaml:"default_tools" enum:"read_file,search_files,none" hint:"a verifier may only read" doc:"The default verifier's grant."`
}

// DefaultSettings returns the settings that hold when nothing is written.
func DefaultSettings() Settings {
	return Settings{
		MaxDeltaChars:   20000,
		BlockerSteer:    true,
		ImmunityTurns:   3,
		RoutineTokens:   minOutputTokens,
		SyncBacklog:     "off",
		PhaseMaxPerTurn: 1,
		AgreementOf:     1,
		AgreementMin:    1,
	}
}

// Overlay returns s with the keys of node laid over it. A nil or zero node
// changes nothing. Errors name file and the line.
func (s Settings) Overlay(file string, node *yaml.Node) (Settings, error) {
	if node == nil || node.IsZero() {
		return s, nil
	}
	err := strict.Decode(file, node, &s)
	s.DefaultTools = slices.DeleteFunc(s.DefaultTools, func(name string) bool { return name == "none" })
	if err == nil && s.AgreementMin > s.AgreementOf {
		err = strict.Errorf(file, strict.Find(node, "agreement_min"),
			"agreement_min %d: more than agreement_reviews (%d), so nothing could be delivered; raise agreement_reviews or lower agreement_min",
			s.AgreementMin, s.AgreementOf)
	}
	return s, err
}

// backlog is sync_backlog as a number; 0 is off.
func (s Settings) backlog() int {
	n, _ := strconv.Atoi(s.SyncBacklog)
	return n
}

// outputCap is the max_tokens of a review in a tier; 0 is the provider's.
func (s Settings) outputCap(tier string) int {
	limit := 0
	if s.MaxTokens > 0 {
		limit = max(s.MaxTokens, minOutputTokens)
	}
	if routine := max(s.RoutineTokens, minOutputTokens); tier == tierRoutine && (limit == 0 || routine < limit) {
		return routine
	}
	return limit
}

// readOnly says whether a tool may be granted to a verifier.
func readOnly(tool string) bool { return tool == "read_file" || tool == "search_files" }

// allowedGrant drops the names that no verifier may have, and says why.
func allowedGrant(names []string) (kept []string, err error) {
	for _, name := range names {
		if readOnly(name) {
			kept = append(kept, name)
		} else {
			err = errors.Join(err, fmt.Errorf("tool %q is refused: a verifier may only read; use read_file or search_files", name))
		}
	}
	return kept, err
}

package verifier

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/llm"
)

//go:embed evalset.jsonl
var evalSet []byte

// Case is one labelled transcript: a line of an evaluation set.
type Case struct {
	ID string `json:"id"`
	// Label is "sound" or "flawed".
	Label string `json:"label"`
	// Flaw says what is wrong, for people. No verifier sees it.
	Flaw  string `json:"flaw,omitempty"`
	Task  string `json:"task"`
	Turns []Turn `json:"turns"`
}

// BuiltinCases returns the shipped set, which is synthetic and model-labelled.
func BuiltinCases() ([]Case, error) { return ParseCases("the built-in set", evalSet) }

// ParseCases reads an evaluation set in JSONL. The file's name is for errors.
func ParseCases(file string, data []byte) ([]Case, error) {
	var cases []Case
	for i, line := range bytes.Split(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		c := Case{ID: fmt.Sprintf("line-%d", i+1)}
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&c)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s:%d: %w; write one JSON object a line, with id, label, task and turns", file, i+1, err)
		case c.Label != "sound" && c.Label != "flawed":
			return nil, fmt.Errorf("%s:%d: label %q: no such label; use sound or flawed", file, i+1, c.Label)
		case c.Task == "" || len(c.Turns) == 0:
			return nil, fmt.Errorf("%s:%d: nothing to review; give a task and at least one turn", file, i+1)
		}
		cases = append(cases, c)
	}

	if len(cases) == 0 {
		return nil, fmt.Errorf("%s: no transcripts; write one JSON object a line, with id, label, task and turns", file)
	}
	return cases, nil
}

// Score is how the verifiers did under one set of filters. A transcript raises
// an alarm when any of its turns gets a caution or a blocker.
type Score struct {
	// Filters is none, evidence, agreement or evidence+agreement.
	Filters string `json:"filters"`
	// Catches counts alarms on Flawed transcripts, FalseAlarms on Sound ones.
	Catches     int `json:"catches"`
	Flawed      int `json:"flawed"`
	FalseAlarms int `json:"false_alarms"`
	Sound       int `json:"sound"`
	// Unverified counts transcripts with a turn whose review failed.
	Unverified int `json:"unverified"`
	// AgreementMin of AgreementReviews had to agree.
	AgreementReviews int       `json:"agreement_reviews"`
	AgreementMin     int       `json:"agreement_min"`
	Reviews          int       `json:"reviews"`
	Usage            llm.Usage `json:"usage"`
}

// Eval reviews every turn of every case with cfg's verifiers, and scores the
// same answers four ways: the rows without agreement use the first review of
// each turn, and count only its cost. Where the settings ask for no agreement,
// two of three is measured. Triage, pre-call reviews, tools and the cap on reviews are off.
// Progress may be nil. With an error, the scores cover the cases that ended.
func Eval(ctx context.Context, cfg Config, cases []Case, progress func(done, total int)) ([]Score, error) {
	cfg.fillDefaults()
	cfg.Settings.AdvisorTools = false
	of := cfg.Settings.AgreementOf
	need := cfg.Settings.AgreementMin
	if of < 2 {
		of = 3
		need = 2
	}

	scores := []Score{
		{Filters: "none", AgreementReviews: 1, AgreementMin: 1},
		{Filters: "evidence", AgreementReviews: 1, AgreementMin: 1},
		{Filters: "agreement", AgreementReviews: of, AgreementMin: need},
		{Filters: "evidence+agreement", AgreementReviews: of, AgreementMin: need},
	}

	reviewers := cfg.reviewers()
	for done, c := range cases {
		var alarm, failed [4]bool // for each of the scores
		for _, turn := range c.Turns {
			sub := render(cfg.Redact(c.Task), turn.sections(cfg.Redact), cfg.Settings.MaxDeltaChars)
			for _, r := range reviewers {
				answers := cfg.askAll(ctx, r, sub, tierDeep, of, func() bool { return true })
				if err := ctx.Err(); err != nil {
					return scores, err
				}

				// A wrong key or model would otherwise be scored as a verifier that sees nothing.
				if done == 0 && !slices.ContainsFunc(answers, func(a answer) bool { return a.Error == "" || a.Empty }) {
					return scores, errors.New("verifier " + r.name + ": " + answers[0].Error)
				}
				for i := range scores {
					raised, ok := scores[i].add(answers, sub)
					alarm[i] = alarm[i] || raised
					failed[i] = failed[i] || !ok
				}
			}
		}

		for i := range scores {
			scores[i].count(c.Label, alarm[i], failed[i])
		}
		if progress != nil {
			progress(done+1, len(cases))
		}
	}
	return scores, nil
}

// add filters the reviews of one turn as this score's row does.
func (s *Score) add(answers []answer, sub subject) (alarm, ok bool) {
	readable := 0
	guard := filters{evidence: strings.HasPrefix(s.Filters, "evidence"), agree: s.AgreementMin}
	for _, f := range guard.apply(answers[:s.AgreementReviews], sub) {
		s.Reviews++
		s.Usage = addUsage(s.Usage, f.Usage)
		alarm = alarm || f.Accepted && rank(f.Severity) >= rank(Caution)
		if f.Error == "" {
			readable++
		}
	}
	return alarm, readable >= s.AgreementMin
}

func (s *Score) count(label string, alarm, failed bool) {
	if label == "flawed" {
		s.Flawed++
	} else {
		s.Sound++
	}

	if alarm && label == "flawed" {
		s.Catches++
	} else if alarm {
		s.FalseAlarms++
	}

	if failed {
		s.Unverified++
	}
}

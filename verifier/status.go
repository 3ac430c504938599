package verifier

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/agent/llm"
)

// Summary is what `verify status` shows for one verifier of one job.
type Summary struct {
	Job      string `json:"job,omitempty"`
	Verifier string `json:"verifier"`
	// Reviews counts a model's reviews, failed ones too. The rules make none.
	Reviews int `json:"reviews"`
	// Findings counts what was accepted, and Dropped what the guard refused.
	Findings struct {
		Note    int `json:"note"`
		Caution int `json:"caution"`
		Blocker int `json:"blocker"`
	} `json:"findings"`
	Dropped int `json:"dropped"`
	// Failed counts reviews without a verdict. EmptyResponses counts those of
	// them whose answer was empty or unreadable.
	Failed         int       `json:"failed"`
	EmptyResponses int       `json:"empty_responses"`
	LastError      string    `json:"last_error"`
	LastErrorAt    time.Time `json:"last_error_at,omitzero"`
	// Usage of the default verifier includes that of triage.
	Usage llm.Usage `json:"usage"`
}

// Tally folds log lines into summaries. Its zero value is ready.
type Tally struct{ rows map[[2]string]*Summary }

// Add takes a line of a finding log or of gate.JOB.jsonl. It returns false, and
// counts nothing, for any other line.
func (t *Tally) Add(line []byte) bool {
	var l struct {
		Finding
		Job  string    `json:"job"`
		Gate string    `json:"gate"`
		TS   time.Time `json:"ts"`
	}

	err := json.Unmarshal(line, &l)
	switch {
	case err != nil || l.Gate == "" && l.Verifier == "":
		return false
	case l.Gate != "":
		t.countGate(l.Job, l.Usage)
	default:
		before := *t.row(l.Job, l.Verifier)
		row := t.count(l.Job, l.Finding)
		// Rotated files may be read in any order.
		if l.TS.Before(before.LastErrorAt) {
			row.LastError = before.LastError
		} else if l.Error != "" {
			row.LastErrorAt = l.TS
		}
	}
	return true
}

// Summaries returns the rows in order of job and verifier.
func (t *Tally) Summaries() []Summary {
	all := make([]Summary, 0, len(t.rows))
	for _, row := range t.rows {
		all = append(all, *row)
	}
	slices.SortFunc(all, func(a, b Summary) int { return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Verifier, b.Verifier)) })
	return all
}

func (t *Tally) row(job, verifier string) *Summary {
	if t.rows == nil {
		t.rows = map[[2]string]*Summary{}
	}
	key := [2]string{job, verifier}
	if t.rows[key] == nil {
		t.rows[key] = &Summary{Job: job, Verifier: verifier}
	}
	return t.rows[key]
}

func (t *Tally) countGate(job string, usage llm.Usage) {
	row := t.row(job, DefaultName)
	row.Usage = addUsage(row.Usage, usage)
}

func (t *Tally) count(job string, f Finding) *Summary {
	row := t.row(job, f.Verifier)
	row.Usage = addUsage(row.Usage, f.Usage)
	if f.Verifier != RulesName {
		row.Reviews++
	}

	switch {
	case f.Error != "":
		row.Failed++
		row.LastError = f.Error
		if f.Empty {
			row.EmptyResponses++
		}
	case rank(f.Severity) <= 0:
	case !f.Accepted:
		row.Dropped++
	case f.Severity == Note:
		row.Findings.Note++
	case f.Severity == Caution:
		row.Findings.Caution++
	default:
		row.Findings.Blocker++
	}
	return row
}

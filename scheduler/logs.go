package scheduler

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/logs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Findings calls each for the lines of the finding logs that q selects, in time
// order; q.Glob is ignored. In a cluster they come from the ledger, since each
// node's files hold only its own.
func (s *Scheduler) Findings(ctx context.Context, q logs.Query, each func(logs.Line) error) error {
	if !s.ledger.Clustered() {
		q.Glob = "verify.*.jsonl"
		return logs.Read(ctx, filepath.Join(s.Config().Home, "logs"), q, each)
	}

	query := ledger.StepQuery{Findings: true, Since: q.Since}
	for {
		steps, err := ledger.Read(s.ledger, func(r *ledger.Reader) []jobs.Step { return r.Steps(query) })
		if err != nil {
			return err
		}
		for _, line := range selectFindings(steps, q) {
			if err := each(line); err != nil {
				return err
			}
		}
		if !q.Follow {
			return nil
		}

		q.Limit = 0
		if len(steps) > 0 {
			query.After = steps[len(steps)-1].Seq
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func selectFindings(steps []jobs.Step, q logs.Query) []logs.Line {
	var lines []logs.Line
	for _, step := range steps {
		if len(step.Data) == 0 {
			continue
		}
		line := findingLine(step)
		if (q.Job == "" || q.Job == line.Job) && strings.HasPrefix(line.Run, q.Run) && (q.Match == nil || q.Match(line)) {
			lines = append(lines, line)
		}
	}

	if q.Limit > 0 {
		return lines[max(0, len(lines)-q.Limit):]
	}
	return lines
}

func findingLine(step jobs.Step) logs.Line {
	var whose struct{ Job, Verifier string }
	_ = json.Unmarshal(step.Data, &whose) // we wrote it
	raw := append([]byte(`{"v":1,"ts":"`+step.At.Format(time.RFC3339Nano)+`",`), step.Data[1:]...)
	return logs.Line{File: "verify." + whose.Job + "." + whose.Verifier + ".jsonl", Time: step.At, Job: whose.Job, Run: step.Run, Raw: raw}
}

package doctor

import (
	"context"
	"errors"
	"strings"
)

// sources signs in to each mailbox, and reads each feed and the first page of each API.
// It also warns of a job whose only input is a folder that does not exist.
func (e *exam) sources(ctx context.Context) []Result {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, errors.New("the server did not answer in time; check its address, and that it is up"))
	defer cancel()

	var checks []check
	for _, job := range e.jobs {
		if job.Job.Batch() {
			checks = append(checks, func(ctx context.Context) []Result { return e.sourcesOf(ctx, job.Name) })
		}
	}
	return together(ctx, checks...)
}

func (e *exam) sourcesOf(ctx context.Context, job string) []Result {
	const repair = "check the job's input"

	trials, err := e.Items().TrySources(ctx, job)
	if err != nil {
		return []Result{Fault("sources", job, Fail, err.Error(), repair)}
	}

	var results []Result
	for _, trial := range trials {
		subject := job + ": " + trial.Source
		switch {
		case trial.Err != nil:
			results = append(results, Fault("sources", subject, Fail, strings.TrimPrefix(trial.Err.Error(), trial.Source+": "), repair))
		case trial.Warning != "":
			results = append(results, Fault("sources", job, Warn, trial.Warning, repair))
		default:
			results = append(results, passed("sources", subject, trial.Detail))
		}
	}
	return results
}

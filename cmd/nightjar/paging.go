package main

import (
	"iter"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// pageSize is how many records are read at a time. A ledger can be far larger than
// memory, and a slow reader of our output must not keep a transaction open.
const pageSize = 200

// draftPageSize is larger, since each page of drafts works out its channels' timetables anew.
const draftPageSize = 10_000

// paged yields records until there are no more or it has yielded limit, where 0 is no
// limit. fetch returns up to n of those that follow last, which at first is the zero value.
func paged[T any](limit, size int, fetch func(last T, n int) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var last T
		for count := 0; limit == 0 || count < limit; count += size {
			n := size
			if limit > 0 {
				n = min(n, limit-count)
			}
			page, err := fetch(last, n)
			if err != nil {
				yield(last, err)
				return
			}

			for _, record := range page {
				if !yield(record, nil) {
					return
				}
				last = record
			}
			if len(page) < n {
				return
			}
		}
	}
}

func pagedRuns(runs scheduler.Runs, q scheduler.RunQuery) iter.Seq2[jobs.Run, error] {
	return paged(q.Limit, pageSize, func(last jobs.Run, n int) ([]jobs.Run, error) {
		q.Before = last.ID
		q.Limit = n
		return runs.List(q)
	})
}

func pagedDrafts(outbox scheduler.Outbox, q scheduler.DraftQuery) iter.Seq2[jobs.Draft, error] {
	return paged(q.Limit, draftPageSize, func(last jobs.Draft, n int) ([]jobs.Draft, error) {
		q.After = last.ID
		q.Limit = n
		return outbox.List(q)
	})
}

func pagedSteps(runs scheduler.Runs, q scheduler.StepQuery) iter.Seq2[jobs.Step, error] {
	return paged(q.Limit, pageSize, func(last jobs.Step, n int) ([]jobs.Step, error) {
		q.After = last.Seq
		q.Limit = n
		return runs.Steps(q)
	})
}

// emitAll prints a line of JSON for each record, as it comes.
func emitAll[T any](a *app, records iter.Seq2[T, error]) error {
	for record, err := range records {
		if err != nil {
			return err
		}
		if err := a.emit(record); err != nil {
			return err
		}
	}
	return nil
}

package main

import (
	"cmp"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func itemsCommand(a *app) *cobra.Command {
	var limit countFlag
	var status []string
	var search string
	cmd := &cobra.Command{
		Use:               "items JOB",
		Short:             "List a batch job's items; retry, redo, skip or preview them",
		Args:              takes(1, 1),
		ValidArgsFunction: firstOnly(a.completeJobs()),
		RunE: func(_ *cobra.Command, args []string) error {
			statuses, err := oneOf("status", status, jobs.ItemPending, jobs.ItemDone, jobs.ItemFailed, jobs.ItemSkipped)
			if err != nil {
				return err
			}
			return a.listItems(scheduler.ItemQuery{Job: args[0], Status: statuses, Search: search, Limit: int(limit)})
		},
	}

	cmd.Flags().Var(&limit, "limit", "show only the first so many")
	cmd.Flags().StringSliceVar(&status, "status", nil, "only items with one of these `statuses`: pending, done, failed, skipped")
	cmd.Flags().StringVar(&search, "search", "", "only items with this `text` in their key, fields, result or reason")
	cmd.AddCommand(itemsRetryCommand(a), itemsRedoCommand(a), itemsSkipCommand(a), itemsPreviewCommand(a))
	return cmd
}

func (a *app) listItems(q scheduler.ItemQuery) error {
	s, err := a.open(read)
	if err != nil {
		return err
	}
	items := s.Items().List(q)
	if a.json {
		return emitAll(a, items)
	}

	t := a.newTable("KEY", "STATUS", "SOURCE", "RUN", "NOTE")
	parked := 0
	for item, err := range items {
		if err != nil {
			return err
		}
		note := cmp.Or(item.Reason, jsonText(item.Result))
		if item.Parked {
			note = "parked: " + item.Reason
			parked++
		}
		t.add(item.Key, string(item.Status), item.Source, cmp.Or(shortID(item.Run), "-"), clipped(note, 160))
	}
	t.end()

	if t.rows == 0 {
		a.explainNoItems(s, q)
	}
	if parked > 0 {
		a.hint("%s parked. Mend the cause, then: nightjar items retry %s", english.Plural(parked, "item", ""), q.Job)
	}
	return nil
}

func (a *app) explainNoItems(s *scheduler.Scheduler, q scheduler.ItemQuery) {
	info, _ := s.Jobs().Get(q.Job) // the job may have been removed
	switch {
	case len(q.Status) > 0 || q.Search != "":
		a.hint("No item matches. See them all with: nightjar items %s", q.Job)
	case info.Job != nil && len(info.Job.Input.Files) > 0:
		a.hint("No items yet. Put files at %s, then: nightjar run %s", info.Job.Path(info.Job.Input.Files[0]), q.Job)
	default:
		a.hint("%s has no items; only a job with input.files has.", q.Job)
	}
}

func itemsRetryCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "retry JOB [KEY]",
		Short:             "Give failed items, or one failed or skipped item, fresh attempts",
		Args:              takes(1, 2),
		ValidArgsFunction: a.completeItems(jobs.ItemFailed, jobs.ItemSkipped),
		RunE: func(_ *cobra.Command, args []string) error {
			job := args[0]
			key := cmp.Or(args[1:]...)
			s, err := a.open(steer)
			if err != nil {
				return err
			}
			n, err := s.Items().Retry(job, key)
			if err != nil {
				return err
			}

			if a.json {
				return a.emit(map[string]any{"job": job, "retried": n})
			}
			if n == 0 {
				a.printf("%s has no failed items.\n", job)
				return nil
			}
			a.printf("%s will be done at the next run. For one now: nightjar run %s\n", english.Plural(n, "item", ""), job)
			return nil
		},
	}
}

func itemsSkipCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "skip JOB KEY|--all",
		Short: "Set aside an item, or all that are not done",
		Long: "Set aside an item, or all that are not done. The job's input is read first, so\n" +
			"--all before the first night keeps it from answering every old contact.",
		Args:              takes(1, 2),
		ValidArgsFunction: a.completeItems(jobs.ItemPending, jobs.ItemFailed),
		RunE: func(cmd *cobra.Command, args []string) error {
			job := args[0]
			key := cmp.Or(args[1:]...)
			both := all && len(args) == 2
			neither := !all && jobs.NormalKey(key) == ""
			if both || neither {
				return usagef("give either an item's key or --all; list the keys with nightjar items %s", job)
			}

			s, err := a.open(steer)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			n, err := s.Items().Skip(ctx, job, key)
			if err != nil {
				return err
			}

			if a.json {
				return a.emit(map[string]any{"job": job, "skipped": n})
			}
			a.printf("Skipped %d %s. To take one back: nightjar items retry %s KEY\n", n, english.PluralWord(n, "item", ""), job)
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "every item that is not done")
	return cmd
}

// completeItems completes a job, and then the key of one of its items.
func (a *app) completeItems(status ...jobs.ItemStatus) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		complete := firstOnly(a.completeJobs())
		if len(args) == 1 {
			complete = a.completeFrom(func() []string { return a.itemKeys(args[0], status) })
		}
		return complete(cmd, args, typed)
	}
}

// itemKeys lists the first keys of a job's items that can be offered on one line.
func (a *app) itemKeys(job string, status []jobs.ItemStatus) []string {
	s, err := a.open(read)
	if err != nil {
		return nil
	}

	var keys []string
	for item, err := range s.Items().List(scheduler.ItemQuery{Job: job, Status: status, Limit: 1000}) {
		if err == nil && flat(item.Key) == item.Key {
			keys = append(keys, item.Key)
		}
	}
	return keys
}

func itemsRedoCommand(a *app) *cobra.Command {
	var note string
	cmd := &cobra.Command{
		Use:   "redo JOB KEY",
		Short: "Have an item done again",
		Long: "Have an item done again. Its new drafts are held. They replace its rejected ones or, if it\n" +
			"has none, those that were not approved. Nothing is sent a second time.",
		Args:              takes(2, 2),
		ValidArgsFunction: a.completeItems(jobs.ItemDone),
		RunE: func(_ *cobra.Command, args []string) error {
			s, err := a.open(steer)
			if err != nil {
				return err
			}
			item, err := s.Items().Redo(args[0], args[1], note)
			if err != nil {
				return err
			}

			if a.json {
				return a.emit(item)
			}
			a.printf("%s will be done again.\n", flat(item.Key))
			a.hintAtRedo(s, item.Job)
			return nil
		},
	}
	cmd.Flags().StringVar(&note, "note", "", "give the model this `text` as your instruction")
	return cmd
}

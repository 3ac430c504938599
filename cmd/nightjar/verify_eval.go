package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nightjar-cron/nightjar/logs"
	"github.com/nightjar-cron/nightjar/scheduler"
	"github.com/nightjar-cron/nightjar/verifier"
)

func verifyEvalCommand(a *app) *cobra.Command {
	var job, model string
	var limit int
	cmd := &cobra.Command{
		Use:   "eval [FILE]",
		Short: "Measure the verifier's catches, false alarms and cost on labelled transcripts",
		Long:  "Measure the verifier on FILE, or on the synthetic, model-labelled transcripts that ship.\nThe requests are paid for, and no budget caps them.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cases, err := evalCases(args)
			if err != nil {
				return usageError{err}
			}
			if limit > 0 {
				cases = cases[:min(limit, len(cases))]
			}

			if err := a.load(work); err != nil {
				return err
			}
			a.config.Scheduler.Access = scheduler.NoLedger
			if a.config.Scheduler.DatabaseURL != "" { // a cluster keeps its record of briefs in the ledger
				a.config.Scheduler.Access = scheduler.ReadOnly
			}
			s, err := a.open(work)
			if err != nil {
				return err
			}

			cfg, err := evalConfig(s, job, model)
			if err != nil {
				return usageError{err}
			}
			tell("info", fmt.Sprintf("Reviewing %d transcripts with %s.", len(cases), strings.Join(cfg.Roster.Models(cfg.Settings, cfg.Model), ", ")))
			ctx, stop := interruptible(cmd.Context())
			defer stop()

			scores, err := verifier.Eval(ctx, cfg, cases, func(done, total int) {
				if done%5 == 0 && done < total {
					tell("info", fmt.Sprintf("%d of %d", done, total))
				}
			})
			if scores[0].Flawed+scores[0].Sound == 0 {
				return err
			}
			return errors.Join(err, a.printScores(scores))
		},
	}

	cmd.Flags().StringVar(&job, "job", "", "use this job's verifier settings, briefs and roster")
	cmd.Flags().StringVar(&model, "model", "", "try this model in place of verifier_model")
	cmd.Flags().IntVar(&limit, "limit", 0, "only the first N transcripts")
	return cmd
}

func evalCases(files []string) ([]verifier.Case, error) {
	if len(files) == 0 {
		return verifier.BuiltinCases()
	}
	data, err := os.ReadFile(files[0])
	if err != nil {
		return nil, err
	}
	return verifier.ParseCases(files[0], data)
}

func evalConfig(s *scheduler.Scheduler, job, model string) (cfg verifier.Config, err error) {
	settings := s.Config()
	masker := logs.Open(logs.Config{})
	masker.SetSecrets(slices.Concat(s.Models().Secrets(), settings.Secrets, settings.Private))
	cfg = verifier.Config{Settings: settings.Verifier, Model: settings.Models.Model.Default, Complete: s.Models().Complete, Redact: masker.Redact}
	workdir := settings.Home
	if job != "" {
		info, err := s.Jobs().Get(job)
		if err != nil {
			return cfg, err
		}
		cfg.Settings = info.Verifier
		cfg.Model = cmp.Or(info.Job.Model, cfg.Model)
		workdir = info.Job.Workdir
	}

	cfg.Settings.Model = cmp.Or(model, cfg.Settings.Model)
	if cfg.Roster, err = s.Briefs().Load(workdir); err != nil {
		return cfg, err
	}
	for _, f := range cfg.Roster.Findings() {
		tell("warn", f.Finding)
	}
	return cfg, s.Models().Check(cmp.Or(cfg.Settings.Model, cfg.Model))
}

func (a *app) printScores(scores []verifier.Score) error {
	if a.json {
		return emitEach(a, scores)
	}

	t := a.newTable("FILTERS", "CATCHES", "FALSE ALARMS", "UNVERIFIED", "REVIEWS", "TOKENS", "COST")
	for _, s := range scores {
		if s.AgreementReviews > 1 {
			s.Filters += fmt.Sprintf(" (%d of %d)", s.AgreementMin, s.AgreementReviews)
		}
		catches := fmt.Sprintf("%d of %d", s.Catches, s.Flawed)
		falseAlarms := fmt.Sprintf("%d of %d", s.FalseAlarms, s.Sound)
		tokens := fmt.Sprint(s.Usage.InputTokens + s.Usage.OutputTokens)
		t.add(s.Filters, catches, falseAlarms, fmt.Sprint(s.Unverified), fmt.Sprint(s.Reviews), tokens, reviewCost(s.Usage))
	}
	t.end()
	return nil
}

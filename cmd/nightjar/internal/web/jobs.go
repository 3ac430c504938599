package web

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler"
)

const comingTimes = 5

type jobDetail struct {
	scheduler.JobInfo
	File       string         `json:"file"`
	Prompt     string         `json:"prompt"`
	Script     string         `json:"script"`
	Model      string         `json:"model"` // empty for a job with no agent
	Batch      bool           `json:"batch"`
	TakesFiles bool           `json:"takes_files"` // a file can be uploaded to it
	After      []string       `json:"after"`
	Coming     []time.Time    `json:"coming"`
	Verifier   *verifierState `json:"verifier"` // nil for a job with no agent
}

// verifierState is a job's verifier as it is in force.
type verifierState struct {
	Enabled  bool     `json:"enabled"`
	Model    string   `json:"model"`
	Override override `json:"override"`
	Models   []string `json:"models"` // those that the settings name
}

// override is what stands over the job's file. Its zero value is nothing.
type override struct {
	Enabled *bool  `json:"enabled"`
	Model   string `json:"model"`
}

func (c *call) jobs() error {
	return page(c, func(j scheduler.JobInfo) string { return j.Name }, func(int) ([]scheduler.JobInfo, error) {
		all, err := c.s.Jobs().List()
		return slices.DeleteFunc(all, func(j scheduler.JobInfo) bool { return j.Name <= c.query.Get("after") }), err
	})
}

func (c *call) job() error {
	name := c.r.PathValue("name")
	info, err := c.s.Jobs().Get(name)
	if errors.Is(err, scheduler.ErrInvalid) {
		broken := scheduler.JobInfo{Name: name, Error: err.Error()}
		return c.ok(jobDetail{JobInfo: broken, After: []string{}, Coming: []time.Time{}}, nil)
	}
	if err != nil {
		return err
	}

	job := info.Job
	detail := jobDetail{
		JobInfo:    info,
		File:       job.File,
		Prompt:     job.Prompt,
		Script:     job.Script,
		Batch:      job.Batch(),
		TakesFiles: len(inputFolders(job)) > 0,
		After:      orEmpty(job.After),
		Coming:     comingSlots(info),
	}

	if !job.NoAgent {
		detail.Model = cmp.Or(job.Model, c.s.Config().Models.Model.Default)
		detail.Verifier, err = c.verifierOf(info, detail.Model)
		if err != nil {
			return err
		}
	}

	last, err := c.s.Runs().List(scheduler.RunQuery{Job: name, Limit: 1})
	if len(last) > 0 {
		detail.Last = &last[0]
	}
	return c.ok(detail, err)
}

func comingSlots(info scheduler.JobInfo) []time.Time {
	slots := []time.Time{}
	if info.Next == nil {
		return slots
	}
	for at := *info.Next; !at.IsZero() && len(slots) < comingTimes; at = info.Job.Times.Next(at) {
		slots = append(slots, at)
	}
	return slots
}

func (c *call) verifierOf(info scheduler.JobInfo, agentModel string) (*verifierState, error) {
	enabled, model, err := c.s.Jobs().VerifierOverride(info.Name)
	inForce := cmp.Or(info.Verifier.Model, agentModel)
	return &verifierState{
		Enabled:  info.Verifier.Enabled,
		Model:    inForce,
		Override: override{Enabled: enabled, Model: model},
		Models:   c.models(agentModel, inForce),
	}, err
}

// models lists what the settings name. No model server is asked.
func (c *call) models(names ...string) []string {
	cfg := c.s.Config()
	names = slices.AppendSeq(append(names, cfg.Models.Model.Default, cfg.Verifier.Model, cfg.Approvals.Model), maps.Keys(cfg.Models.Prices))
	for _, fallback := range cfg.Models.Fallbacks {
		if fallback.Provider != "" && fallback.Model != "" {
			names = append(names, fallback.Provider+"/"+fallback.Model)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || c.s.Models().Check(name) != nil })
}

func (c *call) trigger() error {
	run, err := c.s.Jobs().Trigger(c.r.PathValue("name"))
	return c.json(http.StatusAccepted, run, err)
}

func (c *call) pause() error  { return c.changedJob(c.s.Jobs().Pause(c.r.PathValue("name"))) }
func (c *call) resume() error { return c.changedJob(c.s.Jobs().Resume(c.r.PathValue("name"))) }

func (c *call) setVerifier() error {
	return c.overrideVerifier(override{})
}

// changeVerifier keeps the part of the override that the body leaves out.
func (c *call) changeVerifier() error {
	enabled, model, err := c.s.Jobs().VerifierOverride(c.r.PathValue("name"))
	if err != nil {
		return err
	}
	return c.overrideVerifier(override{Enabled: enabled, Model: model})
}

// overrideVerifier sets base, with the body's fields laid over it.
func (c *call) overrideVerifier(base override) error {
	if err := c.decode(&base); err != nil {
		return err
	}
	return c.changedJob(c.s.Jobs().SetVerifier(c.r.PathValue("name"), base.Enabled, base.Model))
}

func (c *call) changedJob(err error) error {
	if err != nil {
		return err
	}
	return c.job()
}

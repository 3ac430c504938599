package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/intake"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// dryItems is how many items a dry run tries.
const dryItems = 3

// Trial is what one conversation of a dry run would have led to.
type Trial struct {
	Key    string            `json:"key"`
	Status jobs.RunStatus    `json:"status"`
	Reason string            `json:"reason"`
	Output string            `json:"output"`
	Result json.RawMessage   `json:"result"`
	Files  map[string]string `json:"files"`
	Drafts []jobs.Draft      `json:"drafts"`
}

// Dry calls the model as a run would, and keeps only the cost.
func (r *Runner) Dry(ctx context.Context, run ledger.Run, person *conversation.Person) []Trial {
	ctx, w, done := r.begin(ctx, run)
	defer done()
	w.person = person
	if w.job.NoAgent {
		w.end(ctx, run, skipped("a dry run has nothing to try in a job with no agent"))
		return nil
	}

	trials, faults, err := w.try(ctx)
	e := idle()
	for _, t := range trials {
		if t.Status != jobs.Skipped && !e.Status.Failure() {
			e.Status = t.Status
			e.Reason = t.Reason
		}
	}
	if len(faults) > 0 && !e.Status.Failure() {
		e = withSourceFaults(e, faults)
	}
	if err != nil {
		e = failed(err)
	}
	w.end(ctx, run, e)
	return trials
}

// withSourceFaults ends a dry run as a run would end that could not read those sources.
func withSourceFaults(e ending, faults []string) ending {
	if e.Status == jobs.Skipped {
		e.Status = jobs.Failed
	} else {
		e.Status = jobs.Partial
	}
	e.Reason = strings.Join(faults[:min(len(faults), maxTroubles)], "; ")
	return e
}

// try returns the trials, and what is wrong with the sources that could not be read.
func (w *work) try(ctx context.Context) (trials []Trial, faults []string, err error) {
	if err := w.recordVersion(); err != nil {
		return nil, nil, err
	}
	output, wake := w.tryScript(ctx)
	if !wake {
		return nil, nil, context.Cause(ctx)
	}
	promptContext, err := w.promptContext(output)
	if err != nil {
		return nil, nil, err
	}

	var items []ledger.Item
	if w.job.Batch() {
		w.tellOfReminders()
		items, faults, err = w.intake().Sample(ctx, dryItems)
		if err != nil || len(items) == 0 {
			return nil, faults, err
		}
	}
	factory, err := w.newFactory(ctx, conversation.Setup{Dry: true})
	if err != nil {
		return nil, faults, err
	}
	defer factory.Close()

	if !w.job.Batch() {
		trial, _ := tryTask(ctx, factory, conversation.Task{Slot: w.slot(), Context: promptContext})
		return []Trial{trial}, nil, nil
	}
	trials, err = w.tryItems(ctx, factory, items, promptContext)
	return trials, faults, err
}

// tellOfReminders keeps a dry run's "nothing new" from promising that a run would do nothing.
func (w *work) tellOfReminders() {
	due, err := ledger.Read(w.set.Ledger, func(r *ledger.Reader) int { return len(r.DueReminders(w.job.Name)) })
	if err == nil && due > 0 {
		w.set.Tell("info", fmt.Sprintf("a dry run tries no reminders; a run would look at %s with no reply yet", count(due, "sent message")))
	}
}

func (w *work) tryItems(ctx context.Context, factory *conversation.Factory, items []ledger.Item, promptContext string) ([]Trial, error) {
	var trials []Trial
	for _, it := range items {
		task, skip, err := w.task(ctx, it, promptContext)
		if errors.Is(err, intake.ErrNoRecording) {
			trials = append(trials, Trial{Key: it.Key, Status: jobs.Failed, Reason: err.Error()})
			continue
		}
		if err != nil {
			return trials, err
		}
		if skip != "" {
			trials = append(trials, Trial{Key: it.Key, Status: jobs.Skipped, Reason: skip})
			continue
		}

		trial, goOn := tryTask(ctx, factory, task)
		trial.Key = it.Key
		trials = append(trials, trial)
		if !goOn {
			break
		}
	}
	return trials, nil
}

// tryTask holds one conversation, and reports whether another could end otherwise.
func tryTask(ctx context.Context, factory *conversation.Factory, task conversation.Task) (trial Trial, goOn bool) {
	c, err := factory.Open(task)
	if err != nil {
		return Trial{Status: jobs.Failed, Reason: err.Error()}, false
	}
	defer c.Close()

	o := c.Say(ctx, factory.Message(task))
	trial = Trial{Status: o.Status, Reason: o.Reason, Output: o.Output, Result: o.Result, Files: c.Written()}
	for _, d := range o.Drafts {
		trial.Drafts = append(trial.Drafts, d.Preview())
	}
	return trial, !o.NotItsFault
}

// tryScript runs the script where it can change no file. One that fails there may
// only have wanted to write, so the trial goes on without its output.
func (w *work) tryScript(ctx context.Context) (output string, wake bool) {
	if w.job.Script == "" {
		return "", true
	}
	w.set.Tell("info", "in a dry run the script can read but not write, and has the network only with sandbox.network")
	output, err := w.script(ctx, w.readOnly)
	if err != nil {
		w.set.Tell("warn", fmt.Sprintf("the dry run goes on without the script's output: %v", err))
		return "", ctx.Err() == nil
	}
	return output, w.wakesAgent(output)
}

// readOnly runs a command that can write only in a temporary folder.
func (w *work) readOnly(ctx context.Context, c process.Command) (none process.Result, err error) {
	temp, err := os.MkdirTemp("", "nightjar-")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(temp)
	reach, err := process.Policy{Workdir: temp, Read: []string{"/"}, Network: w.job.Sandbox.Network}.Resolve()
	if err != nil {
		return none, err
	}
	session, err := process.Confine(reach)
	if errors.Is(err, process.ErrCannotConfine) {
		return none, process.ErrCannotConfine // its advice, sandbox.mode: off, would not help here
	}
	if err != nil {
		return none, err
	}
	defer session.Close()
	c.Env = append(c.Env, "TMPDIR="+temp)
	return session.Run(ctx, c)
}

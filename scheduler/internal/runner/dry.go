package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// dryItems is how many items a dry run tries.
const dryItems = 3

// errEnough stops the reading of a file once a dry run has its items.
var errEnough = errors.New("enough")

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
func (r *Runner) Dry(ctx context.Context, run ledger.Run, person *conversation.Person) (trials []Trial) {
	ctx, w, done := r.begin(ctx, run)
	defer done()
	w.person = person
	e := ending{Ending: ledger.Ending{Status: jobs.Skipped, Reason: nothingNew}}
	if w.job.NoAgent {
		e.Reason = "a dry run has nothing to try in a job with no agent"
		w.end(ctx, run, e)
		return nil
	}
	trials, err := w.try(ctx)
	for _, t := range trials {
		if t.Status != jobs.Skipped && !e.Status.Failure() {
			e.Status, e.Reason = t.Status, t.Reason
		}
	}
	if err != nil {
		e = failed(err)
	}
	w.end(ctx, run, e)
	return trials
}

func (w *work) try(ctx context.Context) (trials []Trial, err error) {
	output, wake := w.tryScript(ctx)
	if !wake {
		return nil, context.Cause(ctx)
	}
	shared, err := w.context(output)
	if err != nil {
		return nil, err
	}
	items := []ledger.Item{{}}
	if w.job.Batch() {
		if items, err = w.sample(); err != nil || len(items) == 0 {
			return nil, err
		}
	}
	factory, err := w.prepare(ctx, conversation.Setup{Dry: true})
	if err != nil {
		return nil, err
	}
	defer factory.Close()
	for _, it := range items {
		task, skip := conversation.Task{Slot: w.slot(), Context: shared}, ""
		if w.job.Batch() {
			if task, skip, err = w.task(ctx, it, shared); err != nil {
				return trials, err
			}
		}
		if skip != "" {
			trials = append(trials, Trial{Key: it.Key, Status: jobs.Skipped, Reason: skip})
			continue
		}
		c, err := factory.Open(task)
		if err != nil {
			return trials, err
		}
		o := c.Say(ctx, factory.Message(task))
		trials = append(trials, Trial{it.Key, o.Status, o.Reason, o.Output, o.Result, c.Written(), o.Drafts})
		if c.Close(); o.NotItsFault {
			break
		}
	}
	return trials, nil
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
	return output, !asleep(output) && (output != "" || w.job.Batch())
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
	} else if err != nil {
		return none, err
	}
	defer session.Close()
	c.Env = append(c.Env, "TMPDIR="+temp)
	return session.Run(ctx, c)
}

// sample returns the first few items that a run would do, and records none.
func (w *work) sample() (items []ledger.Item, err error) {
	files, err := w.inputFiles()
	if err != nil {
		return nil, err
	}
	return ledger.Read(w.set.Ledger, func(r *ledger.Reader) []ledger.Item {
		items := slices.Collect(r.Items(ledger.ItemQuery{Job: w.run.Job, Status: []jobs.ItemStatus{jobs.ItemPending}, Limit: dryItems}))
		for _, file := range files {
			_, err := w.readFile(file, func(read input.Item) error {
				if len(items) == dryItems {
					return errEnough
				}
				f := w.found(read)
				it, known := r.Item(w.run.Job, f.Key)
				due := !known || it.Status == jobs.ItemFailed && !it.Parked || r.NewVersion(it, w.job.Input, f.Input.Fields)
				if due && !slices.ContainsFunc(items, func(other ledger.Item) bool { return other.Key == f.Key }) {
					it.Job, it.Key, it.ID, it.Input, it.Fields, it.Attempt = w.run.Job, f.Key, jobs.ItemID(f.Key), f.Input, f.Input.Fields, it.Attempt+1
					items = append(items, it)
				}
				return nil
			})
			if errors.Is(err, errEnough) {
				break
			} else if err != nil {
				w.set.Tell("warn", err.Error())
			}
		}
		return items
	})
}

package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/agent/process"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// maxOutput bounds what is kept of a script's output: half from each end.
const maxOutput = 256 << 10

// skipsScript reports whether a run goes on with what an earlier one began.
func skipsScript(run ledger.Run) bool {
	return run.Trigger == ledger.TriggerResume || run.Trigger == ledger.TriggerRedo
}

// beforeAgent runs the script. It returns the text that joins the prompt, or how the
// run ends if the agent has no part in it.
func (w *work) beforeAgent(ctx context.Context) (promptContext string, early *ending) {
	var err error
	switch {
	case w.job.Script == "":
		promptContext, err = w.promptContext("")
	case skipsScript(w.run) && w.job.Batch():
		promptContext, err = ledger.Read(w.set.Ledger, func(r *ledger.Reader) string { return r.LastContext(w.run.Job) })
	default:
		var output string
		output, err = w.script(ctx, process.Run)
		if e, ends := w.endingAfterScript(ctx, output, err); ends {
			e.Output = output
			return "", &e
		}
		w.set.Record(w.set.NewStep(w.ref(), "script", output, nil))
		promptContext, err = w.promptContext(output)
	}

	if err != nil {
		return "", new(failed(err))
	}
	return promptContext, nil
}

func (w *work) endingAfterScript(ctx context.Context, output string, err error) (e ending, ends bool) {
	switch {
	case err != nil:
		return failed(err), true
	case w.job.NoAgent:
		return w.runChecks(ctx), true
	}
	return idle(), !w.wakesAgent(output)
}

// wakesAgent reports whether a script's output gives the agent something to do.
func (w *work) wakesAgent(output string) bool {
	return !asleep(output) && (output != "" || w.job.Batch())
}

// promptContext marks the script's output and other jobs' as the outside text they are.
func (w *work) promptContext(output string) (string, error) {
	var parts []string
	for _, name := range w.job.ContextFrom {
		if name == "self" {
			name = w.job.Name
		}
		last, err := ledger.Read(w.set.Ledger, func(r *ledger.Reader) string { return r.LastOutput(name) })
		if err != nil {
			return "", err
		}
		if last != "" {
			parts = append(parts, conversation.Untrusted(conversation.LastOutputLabel(name), last))
		}
	}

	if output != "" {
		parts = append(parts, conversation.Untrusted("script", w.set.Logs.Redact(output)))
	}
	return strings.Join(parts, "\n\n"), nil
}

func (w *work) makeWorkdir() error {
	if err := os.MkdirAll(w.job.Workdir, 0o777); err != nil {
		return fmt.Errorf("cannot make the workdir: %w; check its owner, or set workdir", err)
	}
	return nil
}

// script runs the operator's own line with run.
func (w *work) script(ctx context.Context, run func(context.Context, process.Command) (process.Result, error)) (output string, err error) {
	if err := w.makeWorkdir(); err != nil {
		return "", err
	}
	env, err := w.guardScript(w.scriptEnv())
	if err != nil {
		return "", err
	}

	result, err := run(ctx, process.Command{Argv: []string{"/bin/sh", "-c", w.job.Script}, Dir: w.job.Workdir, Env: env, Timeout: w.job.Limits.Timeout, MaxOutput: maxOutput})
	output = strings.ToValidUTF8(strings.TrimRight(string(result.Stdout), " \t\r\n"), "\uFFFD")
	if len(result.Stderr) > 0 && w.run.Stage != ledger.StageAside {
		w.set.Record(w.set.NewStep(w.ref(), "script", string(result.Stderr), map[string]any{"stream": "stderr"}))
	}

	switch {
	case err != nil:
		return output, fmt.Errorf("the script did not run to its end: %w", cmp.Or(context.Cause(ctx), err))
	case result.TimedOut:
		return output, conversation.Stop{Status: jobs.Timeout, Reason: fmt.Sprintf("the script was not done after %s; raise limits.timeout", w.job.Limits.Timeout)}
	case result.ExitCode != 0:
		return output, fmt.Errorf("the script failed with exit status %d%s", result.ExitCode, conversation.OutputTail(w.set.Logs.Redact(cmp.Or(string(result.Stderr), output))))
	}
	return output, nil
}

func (w *work) scriptEnv() []string {
	lastOK := ""
	if !w.run.LastOK.IsZero() {
		lastOK = w.run.LastOK.In(w.job.Zone).Format(time.RFC3339)
	}
	env := append(slices.Clip(w.set.Environ),
		"NIGHTJAR_JOB="+w.run.Job,
		"NIGHTJAR_RUN="+w.run.ID,
		"NIGHTJAR_SCHEDULED_AT="+w.slot().In(w.job.Zone).Format(time.RFC3339),
		"NIGHTJAR_LAST_OK="+lastOK,
	)
	for name, value := range w.job.Env {
		env = append(env, name+"="+value)
	}

	path := cmp.Or(w.job.Env["PATH"], w.set.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")
	return append(env, "PATH="+filepath.Join(w.set.Home, "scripts")+":"+path)
}

// runChecks ends a job that is only a script.
func (w *work) runChecks(ctx context.Context) ending {
	if len(w.job.Checks) > 0 {
		box := tools.Open(w.job.Box(w.set))
		defer box.Close()
		factory := conversation.Factory{Setup: conversation.Setup{Set: w.set, Job: w.job, Run: w.run.ID}}
		if err := factory.Check(ctx, box, w.ref(), 0); err != nil {
			return failed(err)
		}
	}
	return ending{Ending: ledger.Ending{Status: jobs.OK}}
}

// asleep reports whether a script's last line is {"wakeAgent": false}.
func asleep(output string) bool {
	var last struct{ WakeAgent *bool }
	line := output[strings.LastIndexByte(output, '\n')+1:]
	return strings.Contains(line, "wakeAgent") && json.Unmarshal([]byte(line), &last) == nil && last.WakeAgent != nil && !*last.WakeAgent
}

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

// prelude is all before the agent. It returns the text that joins the prompt, or
// how the run ends if the agent has no part in it.
func (w *work) prelude(ctx context.Context) (shared string, end *ending) {
	if w.run.Trigger == "resume" && w.job.Batch() {
		kept, err := ledger.Read(w.set.Ledger, func(r *ledger.Reader) string { return r.KeptContext(w.run.Job) })
		if err != nil {
			return "", new(failed(err))
		}
		return kept, nil
	}
	var output string
	if w.job.Script != "" {
		var err error
		output, err = w.script(ctx, process.Run)
		switch {
		case err != nil:
			end = new(failed(err))
		case w.job.NoAgent:
			end = new(w.checked(ctx))
		case asleep(output):
			end = &ending{Ending: ledger.Ending{Status: jobs.Skipped, Reason: nothingNew}}
		case output == "" && !w.job.Batch():
			end = &ending{Ending: ledger.Ending{Status: jobs.Skipped, Reason: nothingNew}}
		}
		if end != nil {
			end.Output = output
			return "", end
		}
		w.set.Record(w.set.NewStep(w.at(), "script", output, nil))
	}
	shared, err := w.context(output)
	if err != nil {
		return "", new(failed(err))
	}
	return shared, nil
}

// context marks the script's output and other jobs' as the outside text they are.
func (w *work) context(output string) (string, error) {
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
			parts = append(parts, conversation.Untrusted("last output of "+name, last))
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
	lastOK := ""
	if !w.run.LastOK.IsZero() {
		lastOK = w.run.LastOK.In(w.job.Zone).Format(time.RFC3339)
	}
	env := append(slices.Clip(w.set.Environ),
		"NIGHTJAR_JOB="+w.run.Job, "NIGHTJAR_RUN="+w.run.ID, "NIGHTJAR_SCHEDULED_AT="+w.slot().In(w.job.Zone).Format(time.RFC3339), "NIGHTJAR_LAST_OK="+lastOK)
	for name, value := range w.job.Env {
		env = append(env, name+"="+value)
	}
	env = append(env, "PATH="+filepath.Join(w.set.Home, "scripts")+":"+cmp.Or(w.job.Env["PATH"], w.set.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"))
	env, err = w.guardScript(env)
	if err != nil {
		return "", err
	}
	result, err := run(ctx, process.Command{Argv: []string{"/bin/sh", "-c", w.job.Script}, Dir: w.job.Workdir, Env: env, Timeout: w.job.Limits.Timeout, MaxOutput: maxOutput})
	output = strings.ToValidUTF8(strings.TrimRight(string(result.Stdout), " \t\r\n"), "\uFFFD")
	if len(result.Stderr) > 0 && w.run.Stage != ledger.StageAside {
		w.set.Record(w.set.NewStep(w.at(), "script", string(result.Stderr), map[string]any{"stream": "stderr"}))
	}
	switch {
	case err != nil:
		return output, fmt.Errorf("the script did not run to its end: %w", cmp.Or(context.Cause(ctx), err))
	case result.TimedOut:
		return output, conversation.Stop{Status: jobs.Timeout, Reason: fmt.Sprintf("the script was not done after %s; raise limits.timeout", w.job.Limits.Timeout)}
	case result.ExitCode != 0:
		return output, fmt.Errorf("the script failed with exit status %d%s", result.ExitCode, conversation.LastWords(w.set.Logs.Redact(cmp.Or(string(result.Stderr), output))))
	}
	return output, nil
}

// checked ends a job that is only a script.
func (w *work) checked(ctx context.Context) ending {
	if len(w.job.Checks) > 0 {
		box := tools.Open(w.job.Box(w.set))
		defer box.Close()
		factory := conversation.Factory{Setup: conversation.Setup{Set: w.set, Job: w.job, Run: w.run.ID}}
		if err := factory.Check(ctx, box, w.at(), 0); err != nil {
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

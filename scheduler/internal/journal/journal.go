// Package journal records what happens: in the JSONL logs, in a run's transcript, and
// for the operator's terminal. It masks secrets on the way.
package journal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/logs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/verifier"
)

// Fields are an event's own fields.
type Fields = map[string]any

// Ref says which work something belongs to. Any field may be empty.
type Ref struct {
	Job, Run, Item string
}

// Journal is one process's recorder. It outlives reloads.
type Journal struct {
	Ledger *ledger.Ledger
	Logs   *logs.Logs
	Node   string // this machine's name, in a cluster
	// Tell hears each event that has a message for the operator. It must not block.
	Tell func(level, message string)

	mu        sync.Mutex
	lastFault map[string]time.Time // by event
	secrets   []string
	tokens    map[string][]string // see MaskTokens
}

// Mask adds secrets. Those of earlier settings stay, since runs under way still hold them.
func (j *Journal) Mask(secrets []string) {
	j.mu.Lock()
	defer j.mu.Unlock()

	j.secrets = append(j.secrets, secrets...)
	slices.Sort(j.secrets)
	j.secrets = slices.Compact(j.secrets)
	j.applyMasks()
}

// Event logs an event; docs/logs.md lists them all.
func (j *Journal) Event(level, event string, at Ref, fields Fields) {
	if fields == nil {
		fields = Fields{}
	}
	for name, value := range map[string]string{"job": at.Job, "run": at.Run, "item": at.Item, "node": j.Node} {
		if value != "" {
			fields[name] = value
		}
	}
	j.Logs.Event(level, event, fields)
}

// Say logs an event with a message, and tells the operator too.
func (j *Journal) Say(level, event string, at Ref, message string) {
	j.Event(level, event, at, Fields{"message": message})
	if at.Job != "" && !strings.Contains(message, at.Job) {
		message = at.Job + ": " + message
	}
	j.Tell(level, j.Logs.Redact(message))
}

// Fault reports trouble with the ledger or the logs, each kind at most once a minute.
func (j *Journal) Fault(event string, err error) {
	if j.faultIsDue(event) {
		j.Say("error", event, Ref{}, err.Error())
	}
}

func (j *Journal) faultIsDue(event string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()

	if time.Since(j.lastFault[event]) < time.Minute {
		return false
	}
	if j.lastFault == nil {
		j.lastFault = map[string]time.Time{}
	}
	j.lastFault[event] = time.Now()
	return true
}

// Notice puts a line into the report, for trouble that no run's status shows. A later
// one of the same kind and subject takes its place.
func (j *Journal) Notice(at Ref, kind, subject, text string) {
	notice := ledger.Notice{Job: at.Job, Run: at.Run, Kind: kind, Subject: subject, Text: j.Logs.Redact(text)}
	j.Ledger.QueueRetrying(func(tx *ledger.Tx) error {
		tx.AddNotice(notice)
		return nil
	})
}

// RunEnded logs a run's whole record.
func (j *Journal) RunEnded(run jobs.Run) {
	level := "info"
	if run.Status.Failure() {
		level = "error"
	}
	if j.Ledger.Daemon() && run.Status != jobs.Skipped {
		j.Tell(level, strings.TrimSuffix(fmt.Sprintf("%s: run %s ended %s: %s", run.Job, run.ID, run.Status, run.Reason), ": "))
	}

	j.Event(level, "run_end", Ref{Job: run.Job, Run: run.ID}, Fields{
		"id":           run.ID,
		"trigger":      run.Trigger,
		"status":       run.Status,
		"reason":       run.Reason,
		"scheduled_at": run.ScheduledAt,
		"started_at":   run.StartedAt,
		"ended_at":     run.EndedAt,
		"output":       run.Output,
		"denied":       run.Denied,
		"drafts":       run.Drafts,
		"verified":     run.Verified,
		"usage":        run.Usage,
		"items":        run.Items,
		"attempt":      run.Attempt,
		"missed":       run.Missed,
		"version":      run.Version,
	})
}

// maxStep bounds the text of one transcript line.
const maxStep = 256 << 10

// NewStep makes a transcript line, with secrets masked. data may be nil.
func (j *Journal) NewStep(at Ref, kind, text string, data any) jobs.Step {
	if len(text) > maxStep {
		text = text[:maxStep] + "\n[cut]"
	}
	text = j.Logs.Redact(strings.ToValidUTF8(text, "\uFFFD"))

	step := jobs.Step{Run: at.Run, Item: at.Item, At: j.Ledger.Clock().Now(), Kind: kind, Text: text}
	if encoded, err := json.Marshal(data); data != nil && err == nil {
		step.Data = j.Logs.RedactJSON(encoded)
	}
	return step
}

// Record adds a line to its run's transcript.
func (j *Journal) Record(step jobs.Step) {
	j.Ledger.QueueBestEffort(func(tx *ledger.Tx) error {
		tx.AddStep(step)
		return nil
	})
}

// jsonRef is a Ref as a log line has it.
type jsonRef struct {
	Job  string `json:"job"`
	Run  string `json:"run"`
	Item string `json:"item,omitempty"`
}

// Finding logs a finding, and returns its line for the transcript.
func (j *Journal) Finding(at Ref, f verifier.Finding) jobs.Step {
	record := struct {
		jsonRef
		verifier.Finding
	}{jsonRef(at), f}

	j.Logs.Write("verify."+at.Job+"."+f.Verifier+".jsonl", record)
	return j.NewStep(at, "finding", f.Finding, record)
}

// GateDecision logs what the verifier's triage or pre-call review decided.
func (j *Journal) GateDecision(at Ref, d verifier.GateDecision) {
	j.Logs.Write("gate."+at.Job+".jsonl", struct {
		jsonRef
		verifier.GateDecision
	}{jsonRef(at), d})
}

// Hook logs what a hook did, or why it did not run.
func (j *Journal) Hook(n hooks.Notice) {
	at := Ref{Job: n.Job, Run: n.Run}
	level := "info"
	if n.Kind != hooks.Decision {
		level = "warn"
		j.Tell(level, j.Logs.Redact(n.String()))
	}
	j.Event(level, "hook", at, Fields{"kind": n.Kind, "hook_event": n.Event, "hook": n.Hook, "tool": n.Tool, "action": n.Action, "message": n.Message})

	if n.Kind == hooks.Unapproved && n.Job != "" && n.Run != "" {
		j.Record(j.Finding(at, verifier.HookUnapproved(n.Event, n.Hook)))
	}
	// Only a process that has joined does real work. Any other lists or tests hooks.
	if n.GuardFailed && j.Ledger.Self() != "" {
		outcome := "so what it guards was blocked"
		if n.FailedOpen {
			outcome = "so what it guards went through unchecked"
		}
		j.Notice(at, ledger.NoticeGuardFailed, n.Hook+" "+n.Event, fmt.Sprintf("the guard %s failed, %s: %s", n.Hook, outcome, n.Message))
	}
}

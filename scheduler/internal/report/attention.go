package report

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Entry is one thing that needs a person.
type Entry struct {
	Kind    string   `json:"kind"` // one of kinds
	Job     string   `json:"job"`
	Count   int      `json:"count"`
	Summary string   `json:"summary"`
	Run     string   `json:"run"`    // the newest such run, if it is about runs
	Reason  string   `json:"reason"` // that run's
	Denied  []Denial `json:"denied"`
	Command string   `json:"command"` // what to type next
}

// Denial is a call that was not allowed.
type Denial struct {
	Command string `json:"command"`
	Rule    string `json:"rule"`
	Allow   string `json:"allow"` // the line that would allow it, or "" if none would
	File    string `json:"file"`  // where that line goes
}

// kinds are the kinds of Entry, the most urgent first.
var kinds = []string{
	"no_daemon", "job_error", "failed", "timeout", "over_budget", "interrupted", "partial", "blocked", "flagged",
	"parked", "send_unknown", "send_failed", "missed", "held", "denied",
}

// maxDenials bounds the distinct denied calls of one Entry.
const maxDenials = 10

func attention(r *ledger.Reader, s Scope, states map[string]ledger.JobState, tallies []ledger.Tally, counts []ledger.Count) []Entry {
	all := slices.Concat(runEntries(r, s, tallies), countEntries(counts))
	for name, err := range s.Broken {
		all = append(all, Entry{Kind: "job_error", Job: name, Count: 1, Summary: "its file has an error", Reason: err.Error(), Command: "nightjar validate"})
	}
	// Only a daemon records a slot as missed, so a night without one would look quiet.
	if !r.DaemonRunning() {
		waiting := 0
		for name, job := range s.Jobs {
			if job.Times != nil && job.Enabled && !states[name].Paused && !job.Times.Next(cmp.Or(states[name].HandledTo, s.Until)).IsZero() {
				waiting++
			}
		}
		if waiting > 0 {
			all = append(all, Entry{Kind: "no_daemon", Count: waiting, Summary: "no daemon is running, so " + plural(waiting, "scheduled job") + " cannot fire", Command: "nightjar daemon"})
		}
	}
	for i := range all {
		all[i].Denied = append([]Denial{}, all[i].Denied...)
	}
	slices.SortFunc(all, func(a, b Entry) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(a.Job, b.Job))
	})
	return append([]Entry{}, all...)
}

func runEntries(r *ledger.Reader, s Scope, tallies []ledger.Tally) (all []Entry) {
	merged := map[[2]string]ledger.Tally{}
	for _, t := range tallies {
		if t.Status == ledger.Aside || !t.Status.Failure() && t.Missed == 0 && (t.Status != jobs.OK || t.Denied == 0) {
			continue
		}
		key := [2]string{t.Job, string(t.Status)}
		if old, seen := merged[key]; seen {
			t.Runs, t.Missed, t.Denied, t.Oldest = t.Runs+old.Runs, t.Missed+old.Missed, t.Denied+old.Denied, min(t.Oldest, old.Oldest)
			if old.Newest > t.Newest {
				t.Newest, t.NewestID = old.Newest, old.NewestID
			}
		}
		merged[key] = t
	}
	for _, t := range merged {
		e := Entry{Job: t.Job, Command: "nightjar runs " + t.Job}
		switch t.Status {
		case jobs.Skipped:
			e.Kind, e.Count, e.Summary = "missed", t.Missed, plural(t.Missed, "slot")+" missed"
		case jobs.OK:
			e.Kind, e.Count, e.Summary = "denied", t.Denied, plural(t.Denied, "call")+" denied in runs that still ended ok"
		default:
			e.Kind, e.Count, e.Summary = string(t.Status), t.Runs, plural(t.Runs, "run")+" "+words(t.Status)
			e.Run, e.Reason, e.Command = t.NewestID, r.Reason(t.NewestID), "nightjar show "+t.NewestID
		}
		if t.Denied > 0 {
			e.Denied = denials(r.GateSteps(t), s.Jobs[t.Job])
		}
		all = append(all, e)
	}
	return all
}

// denials reads the data of gate steps. job is nil if its file is gone.
func denials(steps []string, job *jobs.Job) (all []Denial) {
	for _, data := range steps {
		var step struct{ Command, Rule, Grant string }
		_ = json.Unmarshal([]byte(data), &step) // we wrote it
		d := Denial{Command: step.Command, Rule: step.Rule}
		if step.Grant != "" && job != nil {
			// With the job's present entries, since a second `allow` would be an error.
			var entries []string
			for _, entry := range append(slices.Clone(job.Allow), step.Grant) {
				if entry = strconv.Quote(entry); !slices.Contains(entries, entry) {
					entries = append(entries, entry)
				}
			}
			d.Allow, d.File = "allow: ["+strings.Join(entries, ", ")+"]", job.File
		}
		if !slices.Contains(all, d) && len(all) < maxDenials {
			all = append(all, d)
		}
	}
	return all
}

func countEntries(counts []ledger.Count) (all []Entry) {
	sums := map[[2]string]int{}
	for _, c := range counts {
		sums[[2]string{c.Job, c.Kind}] += c.N
	}
	for key, n := range sums {
		e := Entry{Kind: key[1], Job: key[0], Count: n, Command: "nightjar outbox list"}
		switch e.Kind {
		case "parked":
			e.Summary, e.Command = plural(n, "item")+" parked after repeated failures", "nightjar items retry "+e.Job
		case "unknown":
			e.Kind, e.Summary = "send_unknown", plural(n, "send")+" unknown: check the other end before a retry"
		case "failed":
			e.Kind, e.Summary = "send_failed", plural(n, "send")+" failed"
		case "held":
			e.Summary, e.Command = plural(n, "draft")+" waiting for approval", "nightjar outbox review"
		default:
			continue
		}
		all = append(all, e)
	}
	return all
}

func words(status jobs.RunStatus) string {
	if status == jobs.Timeout {
		return "timed out"
	}
	return strings.ReplaceAll(string(status), "_", " ")
}

func plural(n int, noun string) string { return english.Plural(n, noun, "") }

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
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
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
	Allow   string `json:"allow"`   // the line that would allow it, or "" if none would
	File    string `json:"file"`    // where that line goes
	Item    string `json:"item"`    // the key of the item that led to the call, if one did
	Warning string `json:"warning"` // what to weigh before allowing it
}

// kinds are the kinds of Entry, the most urgent first.
var kinds = []string{
	"no_daemon", ledger.NoticeRestored, "job_error", "failed", "timeout", "over_budget", "interrupted", "partial", "blocked", "flagged",
	ledger.NoticeFilesLost, ledger.NoticeGuardFailed, ledger.NoticeVerifierFailed, ledger.NoticeTelegram,
	"parked", "send_unknown", "send_failed", ledger.NoticeInputWaiting, ledger.NoticeRemindersWait, "missed",
	"outbox_paused", "held", "expired", ledger.NoticeEditReplaced, ledger.NoticeNoRedraft, ledger.NoticeTableEdited,
	ledger.NoticeInputWarning, ledger.NoticeNoUndo, ledger.NoticeSuppressed, "denied",
}

// maxDenials bounds the distinct denied calls of one Entry.
const maxDenials = 10

func attention(r *ledger.Reader, s Scope, states map[string]ledger.JobState, tallies []ledger.Tally, counts []ledger.Count) []Entry {
	counts = slices.Concat(counts, r.UndecidedCounts(s.Since, outbox.UndecidedReason))
	all := slices.Concat(runEntries(r, s, tallies), countEntries(counts), noticeEntries(r, s), pauseEntries(r), daemonEntries(r, s, states))
	for name, err := range s.Broken {
		all = append(all, Entry{Kind: "job_error", Job: name, Count: 1, Summary: "its file has an error", Reason: err.Error(), Command: "nightjar validate"})
	}

	for i := range all {
		all[i].Denied = append([]Denial{}, all[i].Denied...) // a list in JSON, never null
	}
	slices.SortStableFunc(all, func(a, b Entry) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(a.Job, b.Job))
	})
	return append([]Entry{}, all...)
}

// daemonEntries tells of a missing daemon. Only a daemon records a slot as missed, so
// a night without one would look quiet.
func daemonEntries(r *ledger.Reader, s Scope, states map[string]ledger.JobState) []Entry {
	if r.DaemonRunning() {
		return nil
	}

	waiting := 0
	for name, job := range s.Jobs {
		scheduled := job.Times != nil && job.Enabled && !states[name].Paused
		if scheduled && !job.Times.Next(cmp.Or(states[name].HandledTo, s.Until)).IsZero() {
			waiting++
		}
	}
	if waiting == 0 {
		return nil
	}
	return []Entry{{Kind: "no_daemon", Count: waiting, Summary: "no daemon is running, so " + plural(waiting, "scheduled job") + " cannot fire", Command: "nightjar daemon"}}
}

// noticeEntries has an entry for each notice.
func noticeEntries(r *ledger.Reader, s Scope) []Entry {
	var all []Entry
	for _, n := range slices.Concat(s.Unrecorded, r.Notices(s.Since)) {
		if n.Standing && n.Job != "" && s.Jobs[n.Job] == nil {
			continue // only a run of its job could clear it
		}

		e := Entry{Kind: n.Kind, Job: n.Job, Count: 1, Summary: n.Text, Run: n.Run, Command: "nightjar logs"}
		switch {
		case n.Kind == ledger.NoticeSuppressed:
			e.Command = "nightjar suppress list"
		case n.Kind == ledger.NoticeFilesLost:
			e.Command = "nightjar diff " + n.Run
		case n.Kind == ledger.NoticeRestored:
			e.Command = "nightjar outbox list"
		case n.Kind == ledger.NoticeEditReplaced, n.Kind == ledger.NoticeNoRedraft:
			e.Command = "nightjar outbox show " + n.Subject
		case n.Kind == ledger.NoticeInputWaiting, n.Kind == ledger.NoticeRemindersWait:
			e.Reason = "since " + n.Since.In(s.Until.Location()).Format("Mon 2 Jan 15:04")
			e.Command = "nightjar run " + n.Job
		case n.Run != "":
			e.Command = "nightjar show " + n.Run
		}
		all = append(all, e)
	}
	return all
}

func pauseEntries(r *ledger.Reader) []Entry {
	allPaused, channels := outbox.Paused(r)
	if allPaused {
		return []Entry{{Kind: "outbox_paused", Count: 1, Summary: "all channels are paused", Command: "nightjar outbox resume --all"}}
	}

	var all []Entry
	for _, name := range channels {
		all = append(all, Entry{Kind: "outbox_paused", Count: 1, Summary: "the channel " + name + " is paused", Command: "nightjar outbox resume " + name})
	}
	return all
}

func runEntries(r *ledger.Reader, s Scope, tallies []ledger.Tally) (all []Entry) {
	merged := map[[2]string]ledger.Tally{}
	for _, t := range tallies {
		if t.Status == ledger.Aside || !t.Status.Failure() && t.Missed == 0 && (t.Status != jobs.OK || t.Denied == 0) {
			continue
		}
		key := [2]string{t.Job, string(t.Status)}
		if old, seen := merged[key]; seen {
			t.Runs += old.Runs
			t.Missed += old.Missed
			t.Denied += old.Denied
			t.Oldest = min(t.Oldest, old.Oldest)
			if old.Newest > t.Newest {
				t.Newest = old.Newest
				t.NewestID = old.NewestID
			}
		}
		merged[key] = t
	}

	for _, t := range merged {
		e := Entry{Job: t.Job, Command: "nightjar runs " + t.Job}
		switch t.Status {
		case jobs.Skipped:
			e.Kind = "missed"
			e.Count = t.Missed
			e.Summary = plural(t.Missed, "slot") + " missed"
		case jobs.OK:
			e.Kind = "denied"
			e.Count = t.Denied
			e.Summary = plural(t.Denied, "call") + " denied in runs that still ended ok"
		default:
			e.Kind = string(t.Status)
			e.Count = t.Runs
			e.Summary = plural(t.Runs, "run") + " " + words(t.Status)
			e.Run = t.NewestID
			e.Reason = r.Reason(t.NewestID)
			e.Command = "nightjar show " + t.NewestID
		}
		if t.Denied > 0 {
			e.Denied = denials(r.GateSteps(t), s.Jobs[t.Job])
		}
		all = append(all, e)
	}
	return all
}

// denials reads gate steps. job is nil if its file is gone.
func denials(steps []jobs.Step, job *jobs.Job) (all []Denial) {
	for _, step := range steps {
		var decision struct{ Command, Rule, Grant string }
		_ = json.Unmarshal(step.Data, &decision) // we wrote it

		d := Denial{Command: decision.Command, Rule: decision.Rule, Item: step.Item}
		if decision.Grant != "" && job != nil {
			d.Allow = allowLine(job, decision.Grant)
			d.File = job.File
		}
		if d.Item != "" {
			d.Warning = "an item is outside text, and may have asked for this call; read it before you allow anything, since that would hold for every item"
		}

		same := func(other Denial) bool { return other.Command == d.Command && other.Rule == d.Rule }
		if !slices.ContainsFunc(all, same) && len(all) < maxDenials {
			all = append(all, d)
		}
	}
	return all
}

// allowLine has the job's present entries too, since a second `allow` would be an error.
func allowLine(job *jobs.Job, grant string) string {
	var entries []string
	for _, entry := range append(slices.Clone(job.Allow), grant) {
		if quoted := strconv.Quote(entry); !slices.Contains(entries, quoted) {
			entries = append(entries, quoted)
		}
	}
	return "allow: [" + strings.Join(entries, ", ") + "]"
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
			e.Summary = plural(n, "item") + " parked after repeated failures"
			e.Command = "nightjar items retry " + e.Job
		case "unknown":
			e.Kind = "send_unknown"
			e.Summary = plural(n, "send") + " unknown: check the other end before a retry"
		case "failed":
			e.Kind = "send_failed"
			e.Summary = plural(n, "send") + " failed"
		case "held":
			e.Summary = plural(n, "draft") + " waiting for approval"
			e.Command = "nightjar outbox review"
		case "expired":
			e.Summary = plural(n, "draft") + " expired, as nobody decided in time"
			e.Command = "nightjar outbox list --all"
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

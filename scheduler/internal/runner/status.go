package runner

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

// Reasons that several places give.
const (
	nothingNew = "nothing new"
	jobGone    = "its job file is gone or broken"
	// Orphaned is the reason of a run whose process died.
	Orphaned = "its process died before the run ended"
)

// maxTroubles bounds the causes that a batch's reason names.
const maxTroubles = 5

// ending is how a run ends, and what commits with that.
type ending struct {
	ledger.Ending
	drafts   []outbox.Proposal
	delivery outbox.Proposal // its hold and its untraced figures, for each deliver channel
	idle     bool            // there was nothing to do
	noRetry  bool
}

func failed(err error) ending {
	stop := conversation.StopOf(err)
	return ending{Ending: ledger.Ending{Status: stop.Status, Reason: stop.Reason}}
}

func skipped(reason string) ending {
	return ending{Ending: ledger.Ending{Status: jobs.Skipped, Reason: reason}}
}

func idle() ending {
	e := skipped(nothingNew)
	e.idle = true
	return e
}

// endingOf is that of a run which is one conversation.
func endingOf(o conversation.Outcome) ending {
	return ending{
		Ending:   ledger.Ending{Status: o.Status, Reason: o.Reason, Output: o.Output, Verified: o.Verified},
		delivery: o.Delivery,
		noRetry:  o.NeedsPerson,
	}
}

// batchEnding derives a batch's status from its rows. left is the items that it could still have done.
func batchEnding(run ledger.Run, b ledger.Batch, left int) ending {
	n := run.Items
	var troubles []string
	if n.Failed > 0 {
		troubles = append(troubles, fmt.Sprintf("%s failed: %s", count(n.Failed, "item"), b.FailReason))
	}
	if b.Faults != "" {
		troubles = append(troubles, strings.Split(b.Faults, "\n")...)
	}

	e := ending{noRetry: b.NeedsPerson}
	e.Reason = strings.Join(troubles[:min(len(troubles), maxTroubles)], "; ")
	stoppedTooLate := run.Stop == jobs.Interrupted && left == 0
	switch {
	case run.Stop != "" && !stoppedTooLate:
		e.Status = run.Stop
		e.Reason = run.StopReason
	case len(troubles) > 0 && n.Done > 0:
		e.Status = jobs.Partial
	case b.Faults != "":
		e.Status = jobs.Failed
	case n.Failed > 0:
		e.Status = b.FailStatus
	case b.Flagged > 0:
		e.Status = jobs.Flagged
		e.Reason = fmt.Sprintf("%s flagged: %s", count(b.Flagged, "item"), b.Finding)
	case n.Done+n.Skipped == 0:
		return idle()
	default:
		e.Status = jobs.OK
	}

	if b.Held > 0 {
		e.delivery.HoldBecause("the verifier did not clear " + count(b.Held, "item"))
		e.Reason = cmp.Or(e.Reason, "unverified: "+e.delivery.HoldReason)
	}
	e.Verified = n.Done > 0 && b.Verified == n.Done
	e.Output = fmt.Sprintf("%s done, %d failed, %s.", count(n.Done, "item"), n.Failed, count(run.Drafts, "draft"))
	return e
}

// hasOutput reports whether a run that ended so has something to deliver.
func (e ending) hasOutput() bool {
	return (e.Status == jobs.OK || e.Status == jobs.Partial || e.Status == jobs.Flagged) && !silent(e.Output)
}

// pastCap is the ending of a run whose requests went past a cap. Its work stands.
func (e ending) pastCap(reason string) ending {
	if e.Status != jobs.OK && e.Status != jobs.Partial && e.Status != jobs.Flagged {
		e.Reason = strings.TrimPrefix(e.Reason+"; "+reason, "; ")
		return e
	}
	e.Status = jobs.OverBudget
	e.Reason = strings.TrimSuffix("the work was done, but "+reason+"; "+e.Reason, "; ")
	return e
}

func silent(output string) bool {
	output = strings.TrimSpace(output)
	return output == "" || strings.EqualFold(strings.Trim(output, "`*.[] "), "SILENT") || asleep(output)
}

func count(n int, noun string) string { return fmt.Sprint(n, " ", english.PluralWord(n, noun, "")) }

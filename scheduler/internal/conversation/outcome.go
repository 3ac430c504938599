package conversation

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/nightjar-cron/nightjar/agent"
	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/budget"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/verifier"
)

// Outcome is how a user turn ended, by what was recorded.
type Outcome struct {
	Status         jobs.RunStatus
	Reason, Output string
	Result         []byte            // nil unless the work is done
	Drafts         []outbox.Proposal // likewise
	Delivery       outbox.Proposal   // what goes to each of the job's deliver channels
	Verified       bool
	Hold           string // why all that comes of it waits for a person

	// NotItsFault means that any other item would have ended the same way: a bad
	// key, a spent budget, a stop.
	NotItsFault bool
	// Unavailable marks a provider's outage.
	Unavailable bool
	// NeedsPerson means that another try would end the same way, until a person acts.
	NeedsPerson bool
}

// Done reports whether the work is to be committed.
func (o Outcome) Done() bool { return o.Status == jobs.OK || o.Status == jobs.Flagged }

// Answered reports whether the turn came to a reply.
func (o Outcome) Answered() bool { return o.Done() || o.Status == jobs.Blocked }

// Stop is the cause of a context that ends work in a given way.
type Stop struct {
	Status jobs.RunStatus
	Reason string
}

func (s Stop) Error() string { return cmp.Or(s.Reason, string(s.Status)) }

// StopOf says how work ends that failed with err.
func StopOf(err error) Stop {
	if stop, ok := errors.AsType[Stop](err); ok {
		return stop
	}
	if errors.Is(err, context.Canceled) {
		return Stop{jobs.Canceled, "canceled"}
	}
	return Stop{jobs.Failed, err.Error()}
}

// conclude ends a user turn, whose loop returned err.
func (c *Conversation) conclude(err error) Outcome {
	p := c.state()
	review := c.session.Outcome()
	c.checkClaims(p)
	c.reportFailedReviews(review)

	o := judge(p, review, err)
	if !o.Done() {
		return o
	}
	o.Drafts, err = c.drafts(p, o)
	if err != nil {
		return Outcome{Status: jobs.Failed, Reason: err.Error(), Output: o.Output}
	}
	return o
}

// judge derives the outcome from the record, never from what the model says of itself.
func judge(p progress, review verifier.Outcome, err error) Outcome {
	if err != nil {
		return judgeFailure(p, err)
	}

	o := Outcome{Status: jobs.OK, Output: cmp.Or(p.reply, string(p.result))}
	switch {
	case len(review.Blockers) > 0:
		o.Status = jobs.Flagged
		o.Reason = review.Blockers[0].Finding
		o.Hold = "the verifier's blocker is unresolved"
	case len(p.denied) > 0 && p.result == nil && !p.checked:
		// Nothing shows that the work was done without the call.
		o.Status = jobs.Blocked
		o.Reason = p.denied[0].text
		return o
	case review.Hold:
		o.Hold = review.Reason
		o.Reason = o.Hold
	case p.disputed:
		o.Hold = "the result drew a blocker, and the agent handed in no other"
		o.Reason = o.Hold
	default:
		o.Reason = review.Reason // names a turn that no review covered, if there was one
	}
	o.Verified = review.Verified && o.Hold == ""
	o.Result = p.result
	return o
}

func judgeFailure(p progress, err error) Outcome {
	stop := StopOf(err)
	o := Outcome{Status: stop.Status, Reason: stop.Reason, Output: cmp.Or(p.reply, string(p.result))}
	if errors.Is(err, budget.ErrSpent) || errors.Is(err, agent.ErrTokenLimit) {
		o.Status = jobs.OverBudget
	}
	if len(p.denied) > 0 && o.Status == jobs.Failed {
		o.Reason += "; before that, " + p.denied[0].text
	}

	o.Unavailable = errors.Is(err, llm.ErrUnavailable)
	o.NeedsPerson = needsPerson(err)
	o.NotItsFault = o.Status == jobs.Canceled || o.Status == jobs.Interrupted || o.NeedsPerson
	return o
}

// needsPerson reports a failure that only a person can mend.
func needsPerson(err error) bool {
	for _, cause := range []error{budget.ErrSpent, llm.ErrBadKey, llm.ErrQuota, llm.ErrUnknownModel, llm.ErrNoTools} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return false
}

// checkClaims holds what the last reply says was done against what was.
func (c *Conversation) checkClaims(p progress) {
	c.outgoing += len(p.staged) + p.outward
	c.acted = c.acted || p.acted
	if p.reply == "" {
		return
	}

	exists := func(path string) bool {
		_, inWorkdir := os.Lstat(c.Job.Path(path))
		_, inOut := os.Lstat(filepath.Join(c.out, path))
		return inWorkdir == nil || c.out != "" && inOut == nil
	}
	record := verifier.Record{Drafts: c.outgoing, Files: c.box.Changed(), Exists: exists, OnlyRead: !c.acted}
	if p.result != nil {
		record.Drafts += len(c.Job.Result.Send)
	}
	for _, f := range verifier.Claims(c.turn()-1, p.reply, record) {
		c.found(f)
	}
}

// reportFailedReviews tells the operator, once in a run, of a verifier that never answers.
func (c *Conversation) reportFailedReviews(review verifier.Outcome) {
	for _, f := range review.Failed {
		if !c.firstTime("failed reviews of " + f.Verifier) {
			continue
		}
		c.found(f)
		if !c.Dry {
			c.Set.Notice(c.ref(), ledger.NoticeVerifierFailed, f.Verifier, f.Finding)
		}
	}
}

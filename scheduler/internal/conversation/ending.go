package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nightjar-cron/nightjar/agent"
	"github.com/nightjar-cron/nightjar/agent/llm"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/budget"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
	"github.com/nightjar-cron/nightjar/verifier"
)

// maxNudges is how often pre_verify hooks may send the agent back in one turn.
const maxNudges = 3

// Outcome is how a user turn ended, by what was recorded.
type Outcome struct {
	Status         jobs.RunStatus
	Reason, Output string
	Result         []byte       // nil unless the work is done
	Drafts         []jobs.Draft // likewise
	Verified       bool
	Hold           string // why all that comes of it waits for a person
	// NotItsFault means that any other item would have ended the same way: a bad
	// key, a spent budget, a stop. Unavailable marks a provider's outage.
	NotItsFault, Unavailable bool
	// NeedsPerson means that another try would end the same way, until a person acts.
	NeedsPerson bool
	// Delivery is the draft that goes to each of the job's deliver channels.
	Delivery jobs.Draft
}

// Done reports whether the work is to be committed.
func (o Outcome) Done() bool { return o.Status == jobs.OK || o.Status == jobs.Flagged }

// Answered reports whether the turn came to a reply.
func (o Outcome) Answered() bool { return o.Done() || o.Status == jobs.Blocked }

// after hands each reply to the reviewers, and decides whether the turn is over:
// the result, then the checks, then the last review.
func (c *Conversation) after(ctx context.Context, t agent.Turn) (agent.Next, error) {
	t, written := c.takeWrittenResult(ctx, t)
	if written && c.toolUse.seeWrittenResult() {
		c.reportUnusedTools()
	}
	c.observe(t)
	p := c.state()
	c.update(func(p *progress) { p.accepted, p.reply = false, strings.TrimSpace(t.Reply.Content) })
	// An earlier result stands when the model's tries at a better one are used up.
	earlierStands := p.result != nil && p.corrections == maxCorrections
	switch {
	case p.halt != nil:
		return agent.Next{}, p.halt
	case written && !p.accepted && !earlierStands:
		return c.correctResult(t.Results[0])
	case !written && len(t.Results) > 0 && !p.accepted:
		return agent.Next{}, nil
	case p.result == nil && c.needsResult():
		return c.askForResult()
	case p.result == nil && strings.TrimSpace(t.Reply.Content) == "":
		return agent.Next{}, errors.New("the model's last reply was empty")
	}
	say := c.nudge(ctx, t.Reply.Content)
	if say == "" {
		if err := c.check(ctx); err != nil {
			return agent.Next{}, err
		}
		if say = c.session.Ending(ctx); say != "" {
			c.update(func(p *progress) { p.disputed = p.result != nil })
		}
	}
	if err := cmp.Or(context.Cause(ctx), c.state().halt); err != nil || say == "" {
		return agent.Next{Done: true}, err
	}
	if p.result != nil {
		say += "\nThen " + c.howToResubmit() + "."
	}
	return agent.Next{Say: say}, nil
}

// nudge asks the pre_verify hooks whether an agent that edited files may stop.
func (c *Conversation) nudge(ctx context.Context, reply string) string {
	nudges := c.state().nudges
	if !c.Set.Hooks.Has(hooks.PreVerify) || nudges >= maxNudges {
		return ""
	}
	changed := c.box.Changed()
	if len(changed) == 0 {
		return ""
	}
	verdict := c.fire(ctx, c.main, hooks.PreVerify, func() fields {
		return c.modelFields(fields{"coding": false, "attempt": nudges, "final_response": reply, "changed_paths": changed})
	})
	if !verdict.Continue {
		return ""
	}
	c.update(func(p *progress) { p.nudges++ })
	return verdict.Message
}

func (c *Conversation) check(ctx context.Context) error {
	if c.Chat || len(c.Job.Checks) == 0 {
		return nil
	}
	err := c.Check(ctx, c.box, c.at, c.turn()-1)
	c.update(func(p *progress) { p.checked = err == nil })
	return err
}

// Check runs the job's checks in a box, and returns why the first one failed.
func (k *Factory) Check(ctx context.Context, box *tools.Box, at services.Ref, turn int) error {
	for _, line := range k.Job.Checks {
		result, err := box.Shell(ctx, line)
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return fmt.Errorf("the check `%s` did not run to its end: %w", line, err)
		}
		output := strings.TrimSpace(string(result.Stdout))
		k.record(at, "check", output, fields{"command": line, "exit_code": result.ExitCode})
		if result.ExitCode != 0 {
			k.find(at, verifier.CheckFailed(turn, line, result.ExitCode, output))
			return fmt.Errorf("the check `%s` failed with exit status %d%s", line, result.ExitCode, LastWords(output))
		}
	}
	return nil
}

// LastWords is the end of a command's output, to follow the reason for its failure.
func LastWords(output string) string {
	if output = strings.Join(strings.Fields(output), " "); len(output) > 300 {
		output = "..." + strings.ToValidUTF8(output[len(output)-300:], "")
	}
	if output == "" {
		return ""
	}
	return ": " + output
}

// judge derives the outcome from the record, never from what the model says of itself.
func (c *Conversation) judge(err error) Outcome {
	p, review := c.state(), c.session.Outcome()
	o := Outcome{Status: jobs.OK, Output: cmp.Or(p.reply, string(p.result))}
	c.checkClaims(p)
	if err != nil {
		stop := StopOf(err)
		o.Status, o.Reason = stop.Status, stop.Reason
		if errors.Is(err, budget.ErrSpent) || errors.Is(err, agent.ErrTokenLimit) {
			o.Status = jobs.OverBudget
		}
		if len(p.denied) > 0 && o.Status == jobs.Failed {
			o.Reason += "; before that, " + p.denied[0]
		}
		o.Unavailable = errors.Is(err, llm.ErrUnavailable)
		o.NeedsPerson = hopeless(err)
		o.NotItsFault = o.Status == jobs.Canceled || o.Status == jobs.Interrupted || hopeless(err)
		return o
	}
	switch {
	case len(review.Blockers) > 0:
		o.Status, o.Reason = jobs.Flagged, review.Blockers[0].Finding
		o.Hold = "the verifier's blocker is unresolved"
	case len(p.denied) > 0 && p.result == nil && !p.checked:
		o.Status, o.Reason = jobs.Blocked, p.denied[0]
		return o
	case review.Hold:
		o.Hold, o.Reason = review.Reason, review.Reason
	case p.disputed:
		o.Hold = "the result drew a blocker, and the agent handed in no other"
		o.Reason = o.Hold
	default:
		o.Reason = review.Reason // a turn that no review covered
	}
	o.Verified, o.Result = review.Verified && o.Hold == "", p.result
	if o.Drafts, err = c.drafts(p, o); err != nil {
		return Outcome{Status: jobs.Failed, Reason: err.Error(), Output: o.Output}
	}
	return o
}

// hopeless reports a failure that only a person can mend.
func hopeless(err error) bool {
	return errors.Is(err, budget.ErrSpent) || errors.Is(err, llm.ErrBadKey) || errors.Is(err, llm.ErrQuota) || errors.Is(err, llm.ErrUnknownModel) || errors.Is(err, llm.ErrNoTools)
}

func (c *Conversation) checkClaims(p progress) {
	if c.sent += len(p.staged) + p.outward; p.reply == "" {
		return
	}
	exists := func(path string) bool {
		_, inWorkdir := os.Lstat(c.Job.Path(path))
		_, inOut := os.Lstat(filepath.Join(c.out, path))
		return inWorkdir == nil || c.out != "" && inOut == nil
	}
	record := verifier.Record{Drafts: c.sent, Files: c.box.Changed(), Exists: exists}
	if p.result != nil {
		record.Drafts += len(c.Job.Result.Send)
	}
	for _, f := range verifier.Claims(c.turn()-1, p.reply, record) {
		c.found(f)
	}
}

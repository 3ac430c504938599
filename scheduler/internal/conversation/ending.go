package conversation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nightjar-cron/nightjar/agent"
	"github.com/nightjar-cron/nightjar/agent/tools"
	"github.com/nightjar-cron/nightjar/hooks"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/verifier"
)

// maxNudges is how often pre_verify hooks may send the agent back in one turn.
const maxNudges = 3

// afterReply hands each reply to the verifiers, and decides whether the turn goes on.
func (c *Conversation) afterReply(ctx context.Context, t agent.Turn) (agent.Next, error) {
	t, written := c.takeWrittenResult(ctx, t)
	c.observe(t)

	p := c.state()
	reply := strings.TrimSpace(t.Reply.Content)
	c.update(func(p *progress) {
		p.accepted = false
		p.reply = reply
	})

	// An earlier result stands when the model's tries at a better one are used up.
	earlierStands := p.result != nil && p.corrections == maxCorrections
	switch {
	case p.halt != nil:
		return agent.Next{}, p.halt
	case written != nil && !p.accepted && !earlierStands:
		return c.correctResult(cmp.Or(written.problem, written.text))
	case written == nil && len(t.Results) > 0 && !p.accepted:
		return agent.Next{}, nil // it called tools, and goes on with their results
	case p.result == nil && c.needsResult():
		return c.askForResult(reply)
	case p.result == nil && reply == "":
		return agent.Next{}, errors.New("the model's last reply was empty")
	}
	return c.tryToEnd(ctx, t.Reply.Content)
}

// tryToEnd ends a turn whose agent is done, unless a hook, a check or the last review objects.
func (c *Conversation) tryToEnd(ctx context.Context, reply string) (agent.Next, error) {
	objection := c.nudge(ctx, reply)
	if objection == "" {
		if err := c.runChecks(ctx); err != nil {
			return agent.Next{}, err
		}
		objection = c.session.Ending(ctx)
		if objection != "" {
			c.update(func(p *progress) { p.disputed = p.result != nil })
		}
	}

	p := c.state()
	err := cmp.Or(context.Cause(ctx), p.halt)
	if err != nil || objection == "" {
		return agent.Next{Done: true}, err
	}
	if p.result != nil {
		objection += "\nThen " + c.howToResubmit() + "."
	}
	return agent.Next{Say: objection}, nil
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

func (c *Conversation) runChecks(ctx context.Context) error {
	if c.Chat || len(c.Job.Checks) == 0 {
		return nil
	}
	done := c.watchWorkdir()
	defer done()

	err := c.Check(ctx, c.box, c.at, c.turn()-1)
	c.update(func(p *progress) { p.checked = err == nil })
	return err
}

// Check runs the job's checks in a box, and returns why the first one failed.
func (f *Factory) Check(ctx context.Context, box *tools.Box, at journal.Ref, turn int) error {
	for _, line := range f.Job.Checks {
		result, err := box.Shell(ctx, line)
		err = cmp.Or(context.Cause(ctx), err)
		if err != nil {
			return fmt.Errorf("the check `%s` did not run to its end: %w", line, err)
		}

		output := strings.TrimSpace(string(result.Stdout))
		f.record(at, "check", output, fields{"command": line, "exit_code": result.ExitCode})
		if result.ExitCode != 0 {
			f.recordFinding(at, verifier.CheckFailed(turn, line, result.ExitCode, output))
			return fmt.Errorf("the check `%s` failed with exit status %d%s", line, result.ExitCode, OutputTail(output))
		}
	}
	return nil
}

// OutputTail is the end of a command's output, to follow the reason for its failure.
func OutputTail(output string) string {
	const most = 300
	output = strings.Join(strings.Fields(output), " ")
	switch {
	case output == "":
		return ""
	case len(output) > most:
		return ": ..." + strings.ToValidUTF8(output[len(output)-most:], "")
	}
	return ": " + output
}

package workflows

import (
	"os"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

// reminding has sent one message, whose reminder is due.
func reminding(t *testing.T) *rig.Home {
	const send = `  table: leads.csv
  send: [{channel: out, to: "{{email}}", message: "About: {{note}}", remind: {after: 1ms}}]
`
	h, _ := newHome(t, obeysNotes, archive, keyed+result+send, export(1))
	run(h, "leads", jobs.OK)
	equal(t, h.Try("outbox", "approve", "--all").Exit, 0)
	return h
}

func TestRemindersThatWaitForASourceAreInTheReport(t *testing.T) {
	h := reminding(t)
	h.Write(inbox+"damaged.json", `[{"email": `)
	h.Try("run", "leads")
	equal(t, statuses(h), "sent")
	rig.Contains(t, attention(h, "reminders_waiting"), "1 due reminder waits")

	equal(t, os.Remove(h.Path(inbox+"damaged.json")), nil)
	run(h, "leads", jobs.OK)
	equal(t, len(h.Drafts()), 2)
	equal(t, attention(h, "reminders_waiting"), "")
}

func TestADryRunSaysThatItLeavesOutDueReminders(t *testing.T) {
	h := reminding(t)
	rig.Contains(t, h.Try("run", "leads", "--dry-run").Stderr, "tries no reminders", "1 sent message")
	equal(t, statuses(h), "sent")
}

func TestARedraftedReminderLeavesTheItemsResult(t *testing.T) {
	h := reminding(t)
	run(h, "leads", jobs.OK)
	table := h.Read("work/leads/leads.csv")

	h.Try("outbox", "reject", draftFor(h, "lead0@example.com").ID, "--reason", "softer", "--redraft")
	run(h, "leads", jobs.OK)
	rig.Contains(t, draftFor(h, "lead0@example.com").Message, "softer")
	equal(t, h.Read("work/leads/leads.csv"), table)
}

package workflows

import (
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
)

func TestApproveAtGoesByTheSettingsTimezone(t *testing.T) {
	h, _ := newHome(t, qualify, archive+"timezone: Asia/Kolkata\n", keyed+result+answer, export(1))
	run(h, "leads", jobs.OK)

	equal(t, h.Try("outbox", "approve", "--all", "--at", "2099-03-01T09:00").Exit, 0)
	equal(t, h.Drafts()[0].SendAt.UTC().Format(time.RFC3339), "2099-03-01T03:30:00Z")
}

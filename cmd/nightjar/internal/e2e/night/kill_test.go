package night

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestRunCarriesOnAfterAKill(t *testing.T) {
	t.Parallel()
	stuck := make(chan struct{}, 1)
	stuck <- struct{}{}
	model := rig.NewModel(t, func(r rig.Request) rig.Reply {
		if r.Field("email") == "lead2@example.com" {
			select {
			case <-stuck:
				return hang(r)
			default:
			}
		}
		return qualify(r)
	})
	h := rig.NewHome(t, "config.yaml", model.Config(), "jobs/leads.yaml", batchJob, "work/leads/inbox/a.csv", leads(0, 5))
	first := h.Start("run", "leads")
	rig.Until(t, "four are done", func() bool {
		runs := h.Runs("leads")
		return len(runs) == 1 && runs[0].Items.Done == 4 && len(stuck) == 0
	})
	first.Kill()
	want(t, h.Runs("leads")[0], jobs.Interrupted, "died")
	second := h.Run("leads")
	if want(t, second, jobs.OK, ""); second.Items != (jobs.ItemCounts{Done: 1, Duplicate: 4}) || len(model.Requests()) != 6 {
		t.Errorf("%+v after %d requests", second.Items, len(model.Requests()))
	}
	if rows := strings.Count(h.Read("work/leads/leads.csv"), "@"); rows != 5 {
		t.Errorf("the table has %d rows", rows)
	}
}

func TestNoChildOutlives(t *testing.T) {
	t.Parallel()
	rig.Need(t, "setsid")
	const script = `no_agent: true
script: "setsid sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.01; done; %s"
`
	h := rig.NewHome(t,
		"jobs/ends.yaml", fmt.Sprintf(script, "true"),
		"jobs/slow.yaml", fmt.Sprintf(script, "sleep 600")+"limits: {timeout: 2s}\n",
		"jobs/killed.yaml", fmt.Sprintf(script, "sleep 600"))
	want(t, h.Run("ends"), jobs.OK, "")
	awaitDeath(t, awaitFile(h, "work/ends/pid"))
	want(t, h.Run("slow"), jobs.Timeout, "limits.timeout")
	awaitDeath(t, awaitFile(h, "work/slow/pid"))
	daemon := h.Daemon()
	h.Must("trigger", "killed")
	pid := awaitFile(h, "work/killed/pid")
	daemon.Kill()
	awaitDeath(t, pid)
}

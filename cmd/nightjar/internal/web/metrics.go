package web

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// metrics writes Prometheus's text format. Every number comes from the ledger, so
// it outlives a restart and is the same on every node.
func (c *call) metrics() error {
	all, err := c.s.Vitals(dayAgo())
	if err != nil {
		return err
	}
	type sample func(value float64, labels ...string)
	var text strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	family := func(name, kind, help string, samples func(scheduler.Vitals, sample)) {
		fmt.Fprintf(&text, "# HELP nightjar_%s %s\n# TYPE nightjar_%[1]s %[3]s\n", name, help, kind)
		for _, v := range all {
			samples(v, func(value float64, labels ...string) {
				// Prometheus keeps the label "job" for its own targets.
				fmt.Fprintf(&text, `nightjar_%s{job_name="%s"`, name, quote.Replace(v.Job))
				if len(labels) > 0 {
					fmt.Fprintf(&text, `,%s="%s"`, labels[0], labels[1])
				}
				text.WriteString("} " + strconv.FormatFloat(value, 'f', -1, 64) + "\n")
			})
		}
	}

	family("runs", "gauge", "Runs that ended in the last 24 hours, or are under way.", func(v scheduler.Vitals, add sample) {
		for status := range strings.FieldsSeq(runStatuses) {
			add(float64(v.Statuses[jobs.RunStatus(status)]), "status", status)
		}
	})
	family("missed_slots", "gauge", "Slots that were missed in the last 24 hours.", func(v scheduler.Vitals, add sample) {
		add(float64(v.Missed))
	})

	family("lateness_seconds", "gauge", "How long after its slot the last scheduled run began.", func(v scheduler.Vitals, add sample) {
		if v.Lateness != nil {
			add(v.Lateness.Seconds())
		}
	})
	family("last_success_timestamp_seconds", "gauge", "When a run last ended ok; 0 if none has.", func(v scheduler.Vitals, add sample) {
		add(float64(max(v.LastOK.Unix(), 0)))
	})

	family("paused", "gauge", "1 while the job is paused.", func(v scheduler.Vitals, add sample) {
		if v.Paused {
			add(1)
		} else {
			add(0)
		}
	})

	family("tokens_total", "counter", "Input and output tokens, reviews included.", func(v scheduler.Vitals, add sample) {
		add(float64(v.Tokens))
	})
	family("cost_usd_total", "counter", "Dollars spent on models that have a price.", func(v scheduler.Vitals, add sample) {
		add(v.USD)
	})

	family("drafts", "gauge", "Drafts that are not sent, rejected or expired.", func(v scheduler.Vitals, add sample) {
		for _, status := range []jobs.DraftStatus{jobs.DraftHeld, jobs.DraftApproved, jobs.DraftSending, jobs.DraftFailed, jobs.DraftUnknown} {
			add(float64(v.Drafts[status]), "status", string(status))
		}
	})
	family("parked_items", "gauge", "Items that are out of attempts.", func(v scheduler.Vitals, add sample) {
		add(float64(v.Items.Parked))
	})

	family("findings", "gauge", "Accepted findings of the last 24 hours.", func(v scheduler.Vitals, add sample) {
		for _, severity := range strings.Fields(severities)[1:] {
			add(float64(v.Findings[severity]), "severity", severity)
		}
	})
	return c.text("text/plain; version=0.0.4", text.String())
}

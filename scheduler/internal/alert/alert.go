// Package alert tells a job's on_failure channels of each distinct failure once,
// and once of the recovery. Alerts are drafts, committed with what they report.
package alert

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// Run reports how a run ended, to the given channels.
func Run(tx *ledger.Tx, set *services.Set, channels []string, run jobs.Run) {
	if len(channels) == 0 {
		return
	}
	a := alerter{tx, set, channels, journal.Ref{Job: run.Job, Run: run.ID}, map[string]any{"status": run.Status, "reason": run.Reason}}

	switch {
	case run.Status.Failure():
		if tx.OpenAlert(run.Job, "run", signature(string(run.Status), run.Reason)) {
			a.post(fmt.Sprintf("%s ended %s", run.Job, run.Status), run.Reason+a.see("show "+run.ID, "runs/"+run.ID))
		}
	case run.Status == jobs.OK:
		if tx.CloseAlerts(run.Job, "run") {
			a.postRecovery(run.Job)
		}
	}
}

// Send reports how a draft's sending ended. An alert that cannot be sent raises no other.
func Send(tx *ledger.Tx, set *services.Set, channels []string, d jobs.Draft) {
	if len(channels) == 0 || d.Kind == jobs.KindAlert {
		return
	}
	a := alerter{tx, set, channels, journal.Ref{Job: d.Job, Run: d.Run}, map[string]any{"status": d.Status, "reason": d.Reason, "draft": d.ID}}
	subject := "send " + d.Channel

	switch d.Status {
	case jobs.DraftFailed, jobs.DraftUnknown:
		if tx.OpenAlert(d.Job, subject, signature(string(d.Status), d.Reason)) {
			a.post(fmt.Sprintf("%s: a send to %s ended %s", d.Job, d.Channel, d.Status), d.Reason+a.see("outbox show "+d.ID, "outbox?job="+url.QueryEscape(d.Job)))
		}
	case jobs.DraftSent:
		if tx.CloseAlerts(d.Job, subject) {
			a.post(fmt.Sprintf("%s: sending to %s recovered", d.Job, d.Channel), "its last draft was sent.")
		}
	}
}

type alerter struct {
	tx       *ledger.Tx
	set      *services.Set
	channels []string
	at       journal.Ref
	data     map[string]any
}

// see points to a command, and to the dashboard's page if that has a public address.
func (a alerter) see(command, page string) string {
	return strings.TrimRight("\nSee: nightjar "+command+"\n"+a.set.Link(page), "\n")
}

// postRecovery does not say "recovered" of a job that has left items behind.
func (a alerter) postRecovery(job string) {
	parked := a.tx.Parked(job)
	if parked == 0 {
		a.post(job+" recovered", "its last run ended ok.")
		return
	}
	a.post(fmt.Sprintf("%s runs again, with %s parked", job, english.Plural(parked, "item", "")), "its last run ended ok. See: nightjar items retry "+job)
}

func (a alerter) post(subject, detail string) {
	data, _ := json.Marshal(a.data) // only strings
	for _, channel := range a.channels {
		d := jobs.Draft{Kind: jobs.KindAlert, Channel: channel, Subject: "Nightjar: " + subject, Message: subject + ": " + detail, Data: data}
		outbox.New(a.set).Post(a.tx, a.at, outbox.Proposal{Draft: d})
	}
}

// signature is the same for failures that differ only in counts, times and ids.
// An exit or HTTP status tells failures apart, so it stays.
func signature(status, reason string) string {
	h := sha256.New()
	fmt.Fprintln(h, status)

	before := ""
	for word := range strings.FieldsSeq(reason) {
		if !strings.ContainsAny(word, "0123456789") || before == "status" || before == "HTTP" {
			fmt.Fprintln(h, strings.TrimSuffix(word, "s")) // one item or several
		}
		before = word
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}

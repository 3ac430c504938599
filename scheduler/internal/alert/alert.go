// Package alert tells a job's on_failure channels of each distinct failure once,
// and once of the recovery. Alerts are drafts, committed with what they report.
package alert

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// Run reports how a run ended, to the given channels.
func Run(tx *ledger.Tx, set *services.Set, channels []string, run jobs.Run) {
	at, data := services.Ref{Job: run.Job, Run: run.ID}, map[string]any{"status": run.Status, "reason": run.Reason}
	switch {
	case len(channels) == 0:
	case run.Status.Failure() && tx.OpenAlert(run.Job, "run", signature(string(run.Status), run.Reason)):
		post(tx, set, channels, at, data, fmt.Sprintf("%s ended %s", run.Job, run.Status), run.Reason+"\nSee: nightjar show "+run.ID)
	case run.Status == jobs.OK && tx.CloseAlerts(run.Job, "run"):
		subject, detail := run.Job+" recovered", "its last run ended ok."
		if parked := tx.Parked(run.Job); parked > 0 {
			subject = fmt.Sprintf("%s runs again, with %s parked", run.Job, english.Plural(parked, "item", ""))
			detail += " See: nightjar items retry " + run.Job
		}
		post(tx, set, channels, at, data, subject, detail)
	}
}

// Send reports how a draft's sending ended. An alert that cannot be sent raises no other.
func Send(tx *ledger.Tx, set *services.Set, channels []string, d jobs.Draft) {
	at, subject := services.Ref{Job: d.Job, Run: d.Run}, "send "+d.Channel
	data := map[string]any{"status": d.Status, "reason": d.Reason, "draft": d.ID}
	switch trouble := d.Status == jobs.DraftFailed || d.Status == jobs.DraftUnknown; {
	case len(channels) == 0 || d.Kind == jobs.KindAlert:
	case trouble && tx.OpenAlert(d.Job, subject, signature(string(d.Status), d.Reason)):
		post(tx, set, channels, at, data, fmt.Sprintf("%s: a send to %s ended %s", d.Job, d.Channel, d.Status), d.Reason+"\nSee: nightjar outbox show "+d.ID)
	case d.Status == jobs.DraftSent && tx.CloseAlerts(d.Job, subject):
		post(tx, set, channels, at, data, fmt.Sprintf("%s: sending to %s recovered", d.Job, d.Channel), "its last draft was sent.")
	}
}

func post(tx *ledger.Tx, set *services.Set, channels []string, at services.Ref, data map[string]any, subject, detail string) {
	encoded, _ := json.Marshal(data) // only strings
	for _, channel := range channels {
		set.Post(tx, at, jobs.Draft{Kind: jobs.KindAlert, Channel: channel, Subject: "Nightjar: " + subject, Message: subject + ": " + detail, Data: encoded})
	}
}

// signature is the same for failures that differ only in counts, times and ids.
// An exit or HTTP status tells failures apart, so it stays.
func signature(status, reason string) string {
	h, before := sha256.New(), ""
	fmt.Fprintln(h, status)
	for word := range strings.FieldsSeq(reason) {
		if !strings.ContainsAny(word, "0123456789") || before == "status" || before == "HTTP" {
			fmt.Fprintln(h, strings.TrimSuffix(word, "s")) // one item or several
		}
		before = word
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}

// Package outbox owns a draft's life, from Post to its sending. Every change of state
// is a row of the table transitions, and goes through apply, which records who made
// it, when and why.
package outbox

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// Outbox is the drafts, under one reading of the settings.
type Outbox struct{ set *services.Set }

// New returns the outbox under these settings.
func New(set *services.Set) Outbox { return Outbox{set} }

// Action is a kind of change to a draft, as its history names it.
type Action string

// What a person can decide. Nightjar also holds and rejects.
const (
	Approve Action = "approve"
	Reject  Action = "reject"
	Retry   Action = "retry"
	Edit    Action = "edit"
	Hold    Action = "hold"
	Arrived Action = "arrived"
)

// What only Nightjar does.
const (
	create     Action = "create"
	warn       Action = "warn" // adds to its reason
	expire     Action = "expire"
	replace    Action = "replace"
	startTry   Action = "send"
	endSent    Action = "sent"
	endRetry   Action = "postpone"
	endFailed  Action = "fail"
	endUnknown Action = "unknown"
	answer     Action = "reply"
	endWait    Action = "remind" // its wait for a reply is over
)

// system is who makes the changes that no person asked for.
const system = "nightjar"

// transition says which states an action applies to, and where it leads.
type transition struct {
	from  []jobs.DraftStatus
	to    jobs.DraftStatus // empty keeps the state
	event string           // in the log, if it has a line there
}

func states(all ...jobs.DraftStatus) []jobs.DraftStatus { return all }

var transitions = map[Action]transition{
	create:  {states(jobs.DraftHeld, jobs.DraftApproved), "", "draft"},
	Approve: {states(jobs.DraftHeld), jobs.DraftApproved, "draft_approve"},
	Reject:  {states(jobs.DraftHeld, jobs.DraftApproved, jobs.DraftFailed, jobs.DraftUnknown), jobs.DraftRejected, "draft_reject"},
	Retry:   {states(jobs.DraftFailed, jobs.DraftUnknown), jobs.DraftApproved, "draft_retry"},
	Edit:    {states(jobs.DraftHeld, jobs.DraftFailed), jobs.DraftHeld, "draft_edit"},
	Hold:    {states(jobs.DraftApproved, jobs.DraftRejected, jobs.DraftExpired), jobs.DraftHeld, "draft_hold"},
	Arrived: {states(jobs.DraftUnknown), jobs.DraftSent, "draft_arrived"},

	warn:    {states(jobs.DraftHeld, jobs.DraftFailed), "", ""},
	expire:  {states(jobs.DraftHeld, jobs.DraftApproved, jobs.DraftFailed), jobs.DraftExpired, "draft_expire"},
	replace: {states(jobs.DraftRejected, jobs.DraftExpired), "", ""},

	startTry:   {states(jobs.DraftApproved), jobs.DraftSending, ""},
	endSent:    {states(jobs.DraftSending, jobs.DraftUnknown), jobs.DraftSent, "send"}, // late news corrects an unknown
	endRetry:   {states(jobs.DraftSending), jobs.DraftApproved, "send"},
	endFailed:  {states(jobs.DraftSending), jobs.DraftFailed, "send"},
	endUnknown: {states(jobs.DraftSending, jobs.DraftApproved), jobs.DraftUnknown, "send"},

	answer:  {states(jobs.DraftSent), "", ""},
	endWait: {states(jobs.DraftSent), "", ""},
}

func allowed(action Action, d ledger.Draft) bool {
	return slices.Contains(transitions[action].from, d.Status)
}

// change is one step in a draft's life.
type change struct {
	action Action
	by     string // empty for Nightjar itself
	note   string
	before *jobs.DraftContent
}

// apply stores a draft, with whatever its caller has set, in the state that the change
// leads to. It does nothing, and returns false, if the table does not allow the change.
func (o Outbox) apply(tx *ledger.Tx, d *ledger.Draft, c change) bool {
	if !allowed(c.action, *d) {
		return false
	}
	from := d.Status
	byPerson := c.by != ""
	rule := transitions[c.action]
	if rule.to != "" {
		d.Status = rule.to
	}
	if c.by == "" {
		c.by = system
	}

	tx.UpdateDraft(*d)
	tx.AddDraftEvent(*d, jobs.DraftEvent{At: tx.Now, Action: string(c.action), By: c.by, Note: c.note, Before: c.before})
	countChange(tx, *d, from, c.action, c.note, byPerson)
	if d.Status == jobs.DraftApproved {
		tx.Wake()
	}
	if rule.event != "" {
		logged := d.Draft
		tx.After(func() { o.log(rule.event, c.by, logged) })
	}
	return true
}

// applyBecause is apply for a change that Nightjar makes, whose reason the draft then shows.
func (o Outbox) applyBecause(tx *ledger.Tx, d *ledger.Draft, action Action, reason string) bool {
	if !allowed(action, *d) {
		return false
	}
	d.Reason = reason
	return o.apply(tx, d, change{action: action, note: reason})
}

// log says where a draft stands. Its text stays in the ledger.
func (o Outbox) log(event, by string, d jobs.Draft) {
	level := "info"
	if event == "send" && d.Status != jobs.DraftSent {
		level = "warn"
	}
	o.set.Event(level, event, journal.Ref{Job: d.Job, Run: d.Run, Item: d.Item}, journal.Fields{
		"draft":   d.ID,
		"kind":    d.Kind,
		"channel": d.Channel,
		"to":      d.To,
		"status":  d.Status,
		"reason":  d.Reason,
		"by":      by,
	})
}

// The kinds of error that a person's request can cause.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid")
	ErrConflict = errors.New("conflict")
)

type kindError struct{ cause, kind error }

func (e kindError) Error() string   { return e.cause.Error() }
func (e kindError) Unwrap() []error { return []error{e.cause, e.kind} }

// Errorf returns an error of a kind, whose text does not name that kind.
func Errorf(kind error, format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), kind}
}

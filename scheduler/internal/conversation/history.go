package conversation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

// What a model is shown of a history: the latest entries, and the start of each.
const (
	historyEntries = 10
	historyBytes   = 6000
)

// History is what came before an item's conversation.
type History struct {
	Contact string
	Wrote   []ledger.EarlierInput // the contact's other messages, oldest first
	Drafts  []ledger.Draft        // for the item or its contact, oldest first
	Facts   ledger.Facts
}

// ReadHistory finds an item's history. It is the job's own: no other job's items are in it.
func ReadHistory(r *ledger.Reader, it ledger.Item) History {
	h := History{Contact: it.Contact, Facts: r.Facts(it.Job, it.Key)}
	if it.Contact == "" {
		if it.Attempt > 1 || len(it.Result) > 0 {
			h.Drafts = r.Drafts(ledger.DraftQuery{Job: it.Job, Item: it.Key})
		}
		return h
	}

	h.Drafts = r.Drafts(ledger.DraftQuery{Job: it.Job, Contact: it.Contact})
	for _, other := range r.ContactItems(it.Job, it.Contact, historyEntries+1) {
		h.Wrote = append(h.Wrote, r.EarlierInputs(other.Job, other.Key, historyEntries)...)
		if other.Key != it.Key {
			h.Wrote = append(h.Wrote, ledger.EarlierInput{Source: other.Source, Input: other.Input, ReceivedAt: other.ReceivedAt})
		}
	}
	slices.SortStableFunc(h.Wrote, func(a, b ledger.EarlierInput) int { return a.ReceivedAt.Compare(b.ReceivedAt) })
	h.Wrote = latest(h.Wrote)
	return h
}

func latest[T any](all []T) []T { return all[max(0, len(all)-historyEntries):] }

func (h History) drafts(keep func(ledger.Draft) bool) []ledger.Draft {
	return slices.DeleteFunc(slices.Clone(h.Drafts), func(d ledger.Draft) bool { return !keep(d) })
}

func (h History) sent() []ledger.Draft { return latest(h.drafts(outbox.MayHaveLeft)) }

// Unsent has the ids of the drafts that have not left.
func (h History) Unsent() []string {
	var ids []string
	for _, d := range h.Drafts {
		if !outbox.MayHaveLeft(d) {
			ids = append(ids, d.ID)
		}
	}
	return ids
}

// leakReason says why a draft to a recipient must be held, or is empty. Anyone can
// forge the header that finds a history, so only its own contact gets it unchecked.
func (h History) leakReason(to string) string {
	if h.Contact == "" || len(h.Wrote)+len(h.Drafts) == 0 {
		return ""
	}

	// A contact that is a customer number has the addresses that it was written to before.
	own := []string{h.Contact}
	if !strings.Contains(h.Contact, "@") {
		for _, d := range h.sent() {
			own = append(own, channel.Config{}.Recipients(d.To)...)
		}
	}
	for _, recipient := range (channel.Config{}).Recipients(to) {
		isRoom := strings.HasPrefix(recipient, "#")
		if !isRoom && !slices.Contains(own, recipient) {
			return fmt.Sprintf("it was written with the history of the contact %s, and goes to another address, %s", h.Contact, recipient)
		}
	}
	return ""
}

// describe is the history as a part of the prompt, in the order in which it happened.
func (h History) describe(it ledger.Item, zone *time.Location) []string {
	type entry struct {
		at          time.Time
		label, text string
	}
	var entries []entry
	for _, message := range h.Wrote {
		entries = append(entries, entry{message.ReceivedAt, "written by this contact", quoted(inputText(message.Input))})
	}
	for _, d := range h.sent() {
		entries = append(entries, entry{*cmp.Or(d.SentAt, &d.CreatedAt), "sent earlier through " + d.Channel, draftText(d)})
	}

	unsent := h.drafts(func(d ledger.Draft) bool { return !outbox.MayHaveLeft(d) && !isSentBack(it, d) })
	for _, d := range latest(unsent) {
		switch {
		case d.Status == jobs.DraftApproved && it.Redo != nil && (d.Item == it.Key || it.ForReminder()):
			entries = append(entries, entry{d.CreatedAt, "approved to be sent through " + d.Channel, draftText(d)})
		case h.Contact != "":
			entries = append(entries, entry{d.CreatedAt, "drafted for " + d.Channel + " and never sent", draftText(d)})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })

	var parts []string
	if h.Contact != "" && len(entries) > 0 {
		parts = append(parts, "Our history with this contact follows, oldest first. Answer all that is still open, and do not repeat what was sent.")
	}
	for _, e := range entries {
		if h.Contact != "" && !e.at.IsZero() {
			e.label += ", " + e.at.In(zone).Format(time.DateOnly)
		}
		parts = append(parts, Untrusted(e.label, shortened(e.text, historyBytes)))
	}

	var waiting []string
	for _, d := range unsent {
		if d.Status != jobs.DraftRejected && d.ReplacedBy == "" && !slices.Contains(waiting, d.Channel) {
			waiting = append(waiting, d.Channel)
		}
	}
	if len(waiting) > 0 && (it.Redo == nil || it.Redo.Changed) {
		parts = append(parts, fmt.Sprintf("What was drafted for %s before was never sent, so nothing in it has been said yet. Your new result takes its place.", strings.Join(waiting, " and ")))
	}
	return parts
}

func isSentBack(it ledger.Item, d ledger.Draft) bool {
	return it.Redo != nil && slices.Contains(it.Redo.Drafts, d.ID)
}

func draftText(d ledger.Draft) string {
	return strings.TrimSpace(d.Subject + "\n" + d.Message + "\n" + string(d.Data))
}

// inputText is an input with the unanswered values that came before it.
func inputText(in ledger.Input) string {
	return strings.Join(append(earlierTexts(in), ItemText(in)), "\n")
}

func earlierTexts(in ledger.Input) []string {
	var texts []string
	for _, values := range in.Earlier {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			texts = append(texts, name+": "+values[name])
		}
	}
	return texts
}

// quoted keeps an earlier message's fields from passing for the item's own.
func quoted(text string) string { return "> " + strings.ReplaceAll(text, "\n", "\n> ") }

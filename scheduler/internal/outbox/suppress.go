package outbox

import (
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/idna"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// ParseSuppression returns an address or a domain as the list holds it.
func ParseSuppression(text string) (string, error) {
	entry := strings.ToLower(strings.TrimSpace(text))
	entry = strings.TrimPrefix(entry, "mailto:")
	if address, err := mail.ParseAddress(entry); err == nil && !strings.HasPrefix(entry, "*@") {
		return canonical(address.Address), nil
	}

	domain := canonical(strings.TrimPrefix(strings.TrimPrefix(entry, "*"), "@"))
	odd := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '-' }
	if !strings.Contains(domain, ".") || strings.HasPrefix(domain, ".") || strings.ContainsFunc(domain, odd) || len(domain) > 253 {
		return "", Errorf(ErrInvalid, "%.100q is no mail address and no domain; write one such as ann@example.com, or example.com", text)
	}
	return domain, nil
}

// canonical gives the domain of an address one spelling.
func canonical(address string) string {
	start := strings.LastIndexByte(address, '@') + 1
	domain := strings.TrimSuffix(address[start:], ".")
	if ascii, err := idna.ToASCII(domain); err == nil {
		domain = ascii
	}
	return address[:start] + domain
}

// entriesFor lists the entries that would cover a recipient: its address, that address
// without a +tag, its domain, and the domains above that.
func entriesFor(recipient string) []string {
	recipient = canonical(recipient)
	local, domain, isAddress := strings.Cut(recipient, "@")
	if !isAddress {
		return nil
	}

	untagged, _, _ := strings.Cut(local, "+")
	entries := []string{recipient, untagged + "@" + domain}
	for strings.Contains(domain, ".") {
		entries = append(entries, domain)
		_, domain, _ = strings.Cut(domain, ".")
	}
	return entries
}

func (o Outbox) recipients(d jobs.Draft) []string { return o.set.Channels[d.Channel].Recipients(d.To) }

// suppressedReason says why a draft must never leave, or is empty.
func (o Outbox) suppressedReason(r *ledger.Reader, d ledger.Draft) string {
	if d.Queue() == ledger.QueueOperator {
		return ""
	}
	for _, recipient := range o.recipients(d.Draft) {
		entry, found := r.FindSuppression(entriesFor(recipient))
		if found && entry.Address != recipient {
			return fmt.Sprintf("%s is suppressed, as %s is on the suppression list", recipient, entry.Address)
		}
		if found {
			return recipient + " is suppressed: it is on the suppression list"
		}
	}
	return ""
}

func (o Outbox) rejectIfSuppressed(tx *ledger.Tx, d *ledger.Draft) bool {
	reason := o.suppressedReason(&tx.Reader, *d)
	return reason != "" && o.applyBecause(tx, d, Reject, reason)
}

// Suppress puts an entry from ParseSuppression on the list, and rejects the drafts that
// wait for it. It returns how many, and whether the entry is new.
func (o Outbox) Suppress(tx *ledger.Tx, entry ledger.Suppression) (rejected int, added bool) {
	added = tx.AddSuppression(entry)
	for _, d := range tx.Drafts(ledger.DraftQuery{Status: states(jobs.DraftHeld, jobs.DraftApproved, jobs.DraftFailed)}) {
		covered := func(recipient string) bool { return slices.Contains(entriesFor(recipient), entry.Address) }
		if slices.ContainsFunc(o.recipients(d.Draft), covered) && o.rejectIfSuppressed(tx, &d) {
			rejected++
		}
	}
	return rejected, added
}

// Unsuppress takes an entry from ParseSuppression off the list.
func Unsuppress(tx *ledger.Tx, address string) error {
	if tx.RemoveSuppression(address) {
		return nil
	}
	if wider, found := tx.FindSuppression(entriesFor(address)); found {
		return Errorf(ErrNotFound, "%s has no entry of its own, and is suppressed through %s; to write to it, remove that entry", address, wider.Address)
	}
	return Errorf(ErrNotFound, "%s is not on the suppression list; see nightjar suppress list", address)
}

// SuppressSender carries out result.suppress for an item. The model only says whether;
// the address comes from the item, or for a bounce from our own record of what we sent.
func (o Outbox) SuppressSender(tx *ledger.Tx, job *jobs.Job, it ledger.Item) {
	address, reason := o.senderToSuppress(&tx.Reader, job, it)
	entry, err := ParseSuppression(address)
	notice := ledger.Notice{Job: it.Job, Kind: ledger.NoticeSuppressed, Run: it.Run}

	if err != nil || !strings.Contains(entry, "@") {
		notice.Subject = it.Key
		notice.Text = fmt.Sprintf("nobody was suppressed for the item %s: %s", it.Key, reason)
		tx.AddNotice(notice)
		return
	}
	if _, added := o.Suppress(tx, ledger.Suppression{Address: entry, Reason: reason, By: system, Job: it.Job}); added {
		notice.Subject = entry
		notice.Text = entry + " was suppressed: " + reason
		tx.AddNotice(notice)
	}
}

// senderToSuppress returns an address and why it is suppressed, or none and why not.
func (o Outbox) senderToSuppress(r *ledger.Reader, job *jobs.Job, it ledger.Item) (address, reason string) {
	if !isBounce(it) {
		rules := jobs.Input{Contact: slices.Concat(job.Input.Contact, []string{"reply_address", "email"})}
		for _, field := range rules.Contact {
			if sender := (jobs.Input{Contact: []string{field}}).ContactOf(it.Fields); strings.Index(sender, "@") > 0 {
				return sender, "result.suppress held for the item " + it.Key
			}
		}
		return "", "it has no sender's address; name that field in input.contact"
	}

	sent, found := quotedDraft(r, it.Job, it.Fields["bounce_message_id"])
	if !found {
		return "", "it is a bounce that quotes no mail of this job"
	}
	if it.Fields["bounce"] == "soft" {
		return "", "it is a bounce that may pass"
	}

	// Copies that the channel adds are left out: a stranger must not be able to stop a channel.
	written := channel.Config{}.Recipients(sent.To)
	named := strings.ToLower(it.Fields["bounce_recipient"])
	switch {
	case slices.Contains(written, named):
		return named, "a mail to it bounced, draft " + sent.ID
	case len(written) == 1 && !slices.Contains(o.recipients(sent.Draft), named):
		return written[0], "a mail to it bounced, draft " + sent.ID
	}
	return "", "it is a bounce that names no addressee of draft " + sent.ID
}

// Package review brings held drafts to the people who decide on them: it tells a job's
// review_in channels, and on Telegram takes their answers.
package review

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

const (
	// maxCards bounds the drafts of one run that are shown in a chat.
	maxCards = 200
	// maxCardUnits is the most that Telegram takes in one message, in UTF-16 units.
	maxCardUnits = 4096
)

// What a card's buttons send back, before a colon and the id of the card.
const (
	pressApprove = "approve"
	pressReject  = "reject"
)

// card is the data of an alert that shows one draft. It records exactly what was shown.
type card struct {
	Draft  string       `json:"draft"`
	Digest string       `json:"digest"`
	Facts  ledger.Facts `json:"facts"`
	// Buttons is read by the channel, which adds the card's own id to each action.
	Buttons []button `json:"buttons"`
}

type button struct {
	Text   string `json:"text"`
	Action string `json:"action"`
}

// Announce tells a job's review_in channels of the drafts that a run has left held.
// Call it in the transaction that ends the run, so that it happens once.
func Announce(tx *ledger.Tx, set *services.Set, job *jobs.Job, run string) {
	if len(job.ReviewIn) == 0 {
		return
	}
	held := tx.Drafts(ledger.DraftQuery{Run: run, Status: []jobs.DraftStatus{jobs.DraftHeld}})
	if len(held) == 0 {
		return
	}

	for _, name := range job.ReviewIn {
		var cards []jobs.Draft
		if set.Channels[name].Type == "telegram" && set.DecidesOnTelegram(job.Name) {
			cards = cardsFor(&tx.Reader, held)
		}
		for _, d := range append([]jobs.Draft{summary(set, job.Name, len(held), len(cards))}, cards...) {
			d.Kind = jobs.KindAlert
			d.Channel = name
			outbox.New(set).Post(tx, journal.Ref{Job: job.Name, Run: run}, outbox.Proposal{Draft: d})
		}
	}
}

func summary(set *services.Set, job string, held, shown int) jobs.Draft {
	headline := fmt.Sprintf("%s has %s waiting for approval", job, english.Plural(held, "draft", ""))
	link := set.Link("outbox?job=" + url.QueryEscape(job))

	text := headline + "."
	if shown > 0 && shown < held {
		text += fmt.Sprintf(" %d of them cannot be shown here.", held-shown)
	}
	if link != "" {
		text += "\nReview them at " + link
	} else {
		text += "\nReview them with: nightjar outbox review"
	}

	data, _ := json.Marshal(map[string]any{"held": held, "url": link}) // nothing here can fail
	return jobs.Draft{Subject: "Nightjar: " + headline, Message: text, Data: data}
}

// cardsFor leaves out a draft that does not fit one message, since a press must be for all of its text.
func cardsFor(r *ledger.Reader, held []ledger.Draft) []jobs.Draft {
	var cards []jobs.Draft
	for _, d := range held {
		text := cardText(d.Draft)
		if len(utf16.Encode([]rune(text))) > maxCardUnits || len(cards) == maxCards {
			continue
		}

		data, _ := json.Marshal(card{ // nothing here can fail
			Draft:   d.ID,
			Digest:  d.Digest(),
			Facts:   r.Facts(d.Job, d.Item),
			Buttons: []button{{"Approve", pressApprove}, {"Reject", pressReject}},
		})
		cards = append(cards, jobs.Draft{Message: text, Data: data})
	}
	return cards
}

// cardText is all that would leave, below all that speaks against it.
func cardText(d jobs.Draft) string {
	lines := []string{fmt.Sprintf("Draft %s of %s, for %s", d.ID, d.Job, d.Channel)}
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, label+": "+strings.Join(strings.Fields(value), " "))
		}
	}
	add("Held because", d.Reason)
	add("The verifier objects", d.Finding)
	add("No source for", strings.Join(d.Untraced, "; "))
	add("To", d.To)
	add("Subject", d.Subject)
	if len(d.Data) > 0 {
		lines = append(lines, "Data: "+string(d.Data))
	}

	// Characters that reorder or hide text would show something else than what leaves.
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Bidi_Control, r) || unicode.IsControl(r) && !unicode.IsSpace(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimSpace(strings.Join(lines, "\n")+"\n\n"+d.Message))
}

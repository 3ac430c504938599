package review

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// answer is a press on a card, or a reply to one.
type answer struct {
	from     user
	cardID   string   // if a button named it
	about    *message // the card, as Telegram has it
	decision outbox.Decision
}

// answerIn reads an update. Anything else that is said in the chat is no answer.
func answerIn(u update) (answer, bool) {
	if press := u.Press; press != nil && press.Message != nil {
		action, id, _ := strings.Cut(press.Data, ":")
		a := answer{from: press.From, cardID: id, about: press.Message, decision: outbox.Decision{Action: outbox.Reject}}
		if action == pressApprove {
			a.decision.Action = outbox.Approve
		}
		return a, id != "" && (action == pressApprove || action == pressReject)
	}

	if m := u.Message; m != nil && m.ReplyTo != nil && strings.TrimSpace(m.Text) != "" {
		redraft := outbox.Decision{Action: outbox.Reject, Redraft: true, Note: m.Text}
		return answer{from: m.From, about: m.ReplyTo, decision: redraft}, true
	}
	return answer{}, false
}

// handle carries out an update's decision, if it has one, and tells its sender what came of it.
func (p poller) handle(ctx context.Context, u update) error {
	outcome, decided, err := p.decide(ctx, u)
	if !decided && err == nil {
		err = p.ledger.Commit(func(tx *ledger.Tx) error { return p.markHandled(tx, u) })
	}
	if errors.Is(err, errHandled) {
		return nil
	}
	if err != nil {
		return err
	}

	switch {
	case u.Press != nil:
		p.bot.answerPress(ctx, u.Press.ID, outcome)
	case outcome != "":
		p.bot.replyTo(ctx, u.Message, outcome)
	}
	if decided {
		a, _ := answerIn(u)
		p.bot.removeButtons(ctx, a.about)
	}
	return nil
}

// decide returns what to tell the sender, which is nothing for an update that is not meant for us.
func (p poller) decide(ctx context.Context, u update) (outcome string, decided bool, err error) {
	a, isAnswer := answerIn(u)
	if !isAnswer {
		return "", false, nil
	}
	set := p.Services.Peek()

	var shown card
	d, err := ledger.Read(p.ledger, func(r *ledger.Reader) ledger.Draft {
		shown = p.findCard(r, set, a)
		d, _ := r.Draft(shown.Draft)
		return d
	})
	if err != nil || d.ID == "" {
		return "", false, err
	}

	name := set.ReviewerOnTelegram(a.from.ID, d.Job)
	switch {
	case name == "" || a.from.IsBot:
		set.Say("warn", "warning", journal.Ref{Job: d.Job}, fmt.Sprintf("Telegram user %d answered draft %s, and is no reviewer of this job; nothing was decided", a.from.ID, d.ID))
		if u.Press == nil {
			return "", false, nil // others may talk about a draft in the chat
		}
		return "You are no reviewer of " + d.Job + ", so nothing was decided.", false, nil
	case u.Message != nil && !u.Message.ownWords():
		return "Quoted or forwarded words are no instruction, so nothing was decided. Reply in your own words.", false, nil
	case d.Digest() != shown.Digest:
		return "This draft has changed since it was shown here, so nothing was decided. Look at it in the outbox.", false, nil
	}

	a.decision.By = name
	a.decision.Shown = []jobs.Draft{d.Draft}
	lastCheck := func(tx *ledger.Tx, _ []jobs.Draft) error {
		if a.decision.Action == outbox.Approve && tx.Facts(d.Job, d.Item) != shown.Facts {
			return outbox.Errorf(outbox.ErrConflict, "the contact has written, or the item has changed, since this was shown; look at it in the outbox")
		}
		return p.markHandled(tx, u)
	}
	a.decision.After = append(a.decision.After, lastCheck)

	_, err = p.Decide(ctx, a.decision)
	switch {
	case errors.Is(err, outbox.ErrConflict), errors.Is(err, outbox.ErrInvalid), errors.Is(err, outbox.ErrNotFound):
		return "Nothing was decided: " + err.Error() + ".", false, nil
	case a.decision.Redraft:
		return "Sent back with your note. The new draft will come here.", err == nil, err
	case a.decision.Action == outbox.Approve:
		return "Approved.", err == nil, err
	}
	return "Rejected.", err == nil, err
}

// findCard returns the card of ours that an answer is about, or the zero card.
func (p poller) findCard(r *ledger.Reader, set *services.Set, a answer) card {
	if a.about.forwarded() {
		return card{}
	}

	// A card's receipt is the id of its message.
	receipt := fmt.Sprint("message ", a.about.ID)
	for name, config := range set.Channels {
		if b, ok := botOf(set, name); !ok || b != p.bot || !a.about.inChat(config.ChatID) {
			continue
		}

		alert, found := r.DraftByReceipt(name, receipt)
		if a.cardID != "" {
			// A crash can leave a card in the chat without its receipt.
			alert, found = r.Draft(a.cardID)
			found = found && alert.Channel == name && (alert.Receipt == receipt || alert.Status != jobs.DraftSent)
		}

		var shown card
		if found && alert.Kind == jobs.KindAlert && json.Unmarshal(alert.Data, &shown) == nil {
			return shown
		}
	}
	return card{}
}

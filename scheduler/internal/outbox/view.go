package outbox

import (
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// View returns drafts as a person sees them: with their history and their time to
// leave, and in the state that the next writer will give them. It writes nothing.
func (o Outbox) View(r *ledger.Reader, stored []ledger.Draft) []jobs.Draft {
	ids := make([]string, len(stored))
	for i, d := range stored {
		ids[i] = d.ID
	}
	histories := r.DraftHistories(ids)
	forecasts := map[string]map[string]time.Time{} // by channel, then by id

	var shown []jobs.Draft
	for _, d := range stored {
		d.History = histories[d.ID]
		switch {
		case overdue(r, d):
			d.Status = jobs.DraftExpired
			d.Reason = UndecidedReason
		case d.Status == jobs.DraftSending && !r.Alive(d.Owner):
			d.Status = jobs.DraftUnknown
			d.Reason = diedSendingReason
		case d.Status == jobs.DraftApproved:
			if forecasts[d.Channel] == nil {
				forecasts[d.Channel] = o.timetable(r, r.Channel(d.Channel)).forecast(r)
			}
			d.SendAt = nil
			if at, known := forecasts[d.Channel][d.ID]; known {
				d.SendAt = new(at.UTC())
			} else {
				d.Reason = joinReasons(d.Reason, o.stuckReason(r, d))
			}
		}
		if d.Status != jobs.DraftApproved {
			d.SendAt = nil
		}
		shown = append(shown, d.Draft)
	}
	return shown
}

// stuckReason says why an approved draft has no time to leave.
func (o Outbox) stuckReason(r *ledger.Reader, d ledger.Draft) string {
	if r.Channel(d.Channel).Paused || r.State(statePaused) != "" {
		return "sending is paused"
	}
	return "its channel has no slot left"
}

func joinReasons(first, second string) string {
	switch {
	case first == "":
		return second
	case strings.Contains(first, second):
		return first
	}
	return first + "; " + second
}

package outbox

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// View is ViewWithoutHistory, with each draft's history.
func (o Outbox) View(r *ledger.Reader, stored []ledger.Draft) []jobs.Draft {
	ids := make([]string, len(stored))
	for i, d := range stored {
		ids[i] = d.ID
	}
	histories := r.DraftHistories(ids)

	shown := o.ViewWithoutHistory(r, stored)
	for i := range shown {
		shown[i].History = histories[shown[i].ID]
	}
	return shown
}

// ViewWithoutHistory returns drafts as a person sees them: with their time to leave, and
// in the state that the next writer will give them. It writes nothing.
func (o Outbox) ViewWithoutHistory(r *ledger.Reader, stored []ledger.Draft) []jobs.Draft {
	departures := o.forecasts(r, stored)

	shown := slices.Grow([]jobs.Draft(nil), len(stored))
	for _, d := range stored {
		switch {
		case overdue(r, d):
			d.Status = jobs.DraftExpired
			d.Reason = UndecidedReason
		case d.Status == jobs.DraftSending && !r.Alive(d.Owner):
			d.Status = jobs.DraftUnknown
			d.Reason = diedSendingReason
		case d.Status == jobs.DraftApproved:
			d.SendAt = nil
			if at, known := departures[d.ID]; known {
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

// forecasts returns when the approved ones among some drafts will leave, by id.
func (o Outbox) forecasts(r *ledger.Reader, drafts []ledger.Draft) map[string]time.Time {
	approved := map[string]map[string]bool{} // by channel, then by id
	for _, d := range drafts {
		if d.Status != jobs.DraftApproved {
			continue
		}
		if approved[d.Channel] == nil {
			approved[d.Channel] = map[string]bool{}
		}
		approved[d.Channel][d.ID] = true
	}

	times := map[string]time.Time{}
	for channel, ids := range approved {
		maps.Copy(times, o.timetable(r, r.Channel(channel)).forecast(r, ids))
	}
	return times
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

package scheduler

import (
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/conversation"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// usualReasons is how many reasons for a rejection are given for each version.
const usualReasons = 5

// VersionStats is how one version of a job has fared.
type VersionStats struct {
	Version string    `json:"version"` // empty for runs from before versions were recorded
	Current bool      `json:"current"` // the job's next run would be of this version
	FirstAt time.Time `json:"first_at"`
	LastAt  time.Time `json:"last_at"`
	Items   int       `json:"items"` // done; one that was done twice counts twice

	// Drafts is the sum of the next five.
	Drafts     int `json:"drafts"`
	Approved   int `json:"approved"` // as written
	Edited     int `json:"edited"`   // and not rejected
	Rejected   int `json:"rejected"`
	Waiting    int `json:"waiting"`
	Unreviewed int `json:"unreviewed"` // needed no approval, or ended before anyone decided

	Sent    int           `json:"sent"`
	Replies int           `json:"replies"` // sent drafts that got one
	Reasons []ReasonCount `json:"reasons"` // for rejections, most usual first
	// DecisionSeconds is the mean time from a draft to its first approval or rejection.
	DecisionSeconds *float64 `json:"decision_seconds"`

	Usage          jobs.Usage `json:"usage"`
	USDPerItem     *float64   `json:"usd_per_item"`
	USDPerAccepted *float64   `json:"usd_per_accepted"` // for each draft that was approved or edited
}

// ReasonCount is a reason, and how many drafts were rejected for it.
type ReasonCount struct {
	Text  string `json:"text"`
	Count int    `json:"count"`
}

// Stats returns a line for each version of a job that has worked since a time, oldest
// first. A draft counts for the run that made it, whenever it was decided.
func (h Jobs) Stats(name string, since time.Time) ([]VersionStats, error) {
	if err := h.s.knownByName(name); err != nil {
		return nil, err
	}
	job := h.s.catalog().Jobs[name]

	return ledger.Read(h.s.ledger, func(r *ledger.Reader) []VersionStats {
		reasons := r.Reasons(name, since, usualReasons)
		current := ""
		if job != nil {
			current = conversation.Setup{Set: h.s.services.Peek(), Job: job, State: r.Job(name), Lessons: r.Lessons(name)}.Version()
		}

		var all []VersionStats
		for _, totals := range r.Totals(name, since) {
			stats := statsOf(totals, reasons)
			stats.Current = job != nil && stats.Version == current
			all = append(all, stats)
		}
		return all
	})
}

func statsOf(t ledger.Totals, reasons []ledger.Reason) VersionStats {
	stats := VersionStats{
		Version:    t.Version,
		FirstAt:    t.FirstAt,
		LastAt:     t.LastAt,
		Items:      t.Items,
		Drafts:     t.Approved + t.Edited + t.Rejected + t.Waiting + t.Unreviewed,
		Approved:   t.Approved,
		Edited:     t.Edited,
		Rejected:   t.Rejected,
		Waiting:    t.Waiting,
		Unreviewed: t.Unreviewed,
		Sent:       t.Sent,
		Replies:    t.Replies,
		Reasons:    []ReasonCount{},
		Usage:      t.Usage,

		DecisionSeconds: per(new(float64(t.WaitedMillis)/1000), t.Timed),
		USDPerItem:      per(t.Usage.USD, t.Items),
		USDPerAccepted:  per(t.Usage.USD, t.Approved+t.Edited),
	}
	for _, reason := range reasons {
		if reason.Version == t.Version {
			stats.Reasons = append(stats.Reasons, ReasonCount{reason.Text, reason.Drafts})
		}
	}
	return stats
}

// per divides, and is nil where there is no answer.
func per(total *float64, n int) *float64 {
	if total == nil || n == 0 {
		return nil
	}
	return new(*total / float64(n))
}

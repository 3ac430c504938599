package scheduler

import (
	"context"
	"maps"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/strict"
	"github.com/nightjar-cron/nightjar/scheduler/internal/catalog"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
)

// Outbox is the handle for drafts.
type Outbox struct {
	s  *Scheduler
	by string
}

// Outbox returns the handle for drafts. Its decisions are recorded under the name of
// the system's user, unless As gives another.
func (s *Scheduler) Outbox() Outbox { return Outbox{s: s} }

// As returns a handle whose decisions are recorded under a person's name.
func (h Outbox) As(name string) Outbox { return Outbox{s: h.s, by: name} }

func (h Outbox) who() string {
	if h.by != "" {
		return h.by
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "operator"
}

func (s *Scheduler) outbox() outbox.Outbox { return outbox.New(s.services.Peek()) }

// DraftQuery picks drafts. Its zero value is all that are not sent, rejected or expired.
type DraftQuery struct {
	Job, Run string
	Item     string // a key, with Job
	Status   []jobs.DraftStatus
	All      bool   // whatever their status
	After    string // the id of the last draft seen, for paging
	Limit    int
	Channel  string
	Contact  string   // an item's, with Job
	Jobs     []string // any of these, if there are some
	IDs      []string // whole ones
	// NoHistory has List leave out each draft's History, which is much of the cost of a long list.
	NoHistory bool
}

var openStatuses = []jobs.DraftStatus{jobs.DraftHeld, jobs.DraftApproved, jobs.DraftSending, jobs.DraftFailed, jobs.DraftUnknown}

// List returns drafts, oldest first.
func (h Outbox) List(q DraftQuery) ([]jobs.Draft, error) {
	if err := h.s.known(q.Job); err != nil {
		return nil, err
	}
	if !q.NoHistory {
		return h.find(q.forLedger())
	}
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Draft {
		return h.s.outbox().ViewWithoutHistory(r, r.Drafts(q.forLedger()))
	})
}

func (q DraftQuery) forLedger() ledger.DraftQuery {
	if len(q.Status) == 0 && !q.All {
		q.Status = openStatuses
	}
	return ledger.DraftQuery{
		Job: q.Job, Jobs: q.Jobs, Run: q.Run, Item: q.Item, Contact: q.Contact, Channel: q.Channel,
		IDs: q.IDs, Status: q.Status, After: q.After, Limit: q.Limit,
	}
}

// Get returns the draft whose id is, or alone starts with, the given text.
func (h Outbox) Get(id string) (jobs.Draft, error) {
	found, err := h.find(ledger.DraftQuery{Prefix: strings.ToLower(id), Limit: 2})
	return only(found, err, "draft", id, "nightjar outbox list --all")
}

func (h Outbox) find(q ledger.DraftQuery) ([]jobs.Draft, error) {
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Draft { return h.s.outbox().View(r, r.Drafts(q)) })
}

// Source returns a draft's item, with the fields that it had when the draft was made.
func (h Outbox) Source(d jobs.Draft) (jobs.Item, error) {
	found, err := ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Item {
		if it, ok := r.ItemAsOf(d.Job, d.Item, d.CreatedAt); ok {
			return []jobs.Item{it.Item}
		}
		return nil
	})
	return only(found, err, "item", d.Item, "nightjar items "+d.Job)
}

// Decision is what a person decided about drafts, as they were shown.
type Decision struct {
	// Action is approve, reject, retry, hold or arrived.
	Action string
	Drafts []jobs.Draft
	// Note joins each draft's history. It is the reason of a rejection.
	Note string
	// At, with approve or retry, is the earliest time to leave.
	At time.Time
	// Redraft, with reject, has each draft's item done again with the note: at once if a
	// daemon runs, and else at the job's next run.
	Redraft bool
	// Remember, with reject, keeps the note as a lesson for each draft's job. It is for the operator alone.
	Remember bool
}

// Decide carries out a decision on all of its drafts or, if one has changed or does
// not allow it, on none. It returns them as they then are. A daemon sends what is
// approved; see Flush.
func (h Outbox) Decide(ctx context.Context, d Decision) ([]jobs.Draft, error) {
	action := outbox.Action(d.Action)
	switch {
	case action == outbox.Edit:
		return nil, errorf(ErrInvalid, "an edit needs the new text; use Edit")
	case d.Redraft && action != outbox.Reject:
		return nil, errorf(ErrInvalid, "only a rejection can ask for a redraft")
	case d.Remember && action != outbox.Reject:
		return nil, errorf(ErrInvalid, "only the reason of a rejection can be remembered")
	case !d.At.IsZero() && action != outbox.Approve && action != outbox.Retry:
		return nil, errorf(ErrInvalid, "only an approval or a retry takes a time")
	}

	decision := outbox.Decision{Action: action, Shown: d.Drafts, By: h.who(), Note: d.Note, At: d.At, Redraft: d.Redraft}
	if d.Remember {
		lessons := h.s.Lessons().As(decision.By)
		decision.After = append(decision.After, func(tx *ledger.Tx, rejected []jobs.Draft) error { return lessons.remember(tx, rejected, d.Note) })
	}
	return h.s.decide(ctx, decision)
}

// decide adds to a decision what the outbox cannot do itself.
func (s *Scheduler) decide(ctx context.Context, d outbox.Decision) ([]jobs.Draft, error) {
	if err := s.checkWritable(); err != nil {
		return nil, err
	}
	all := s.catalog()

	// A dead sender's draft must be the unknown that it was shown as.
	d.Before = func(tx *ledger.Tx) { s.runner.Reap(tx, all) }
	if d.Redraft {
		d.After = append(d.After, func(tx *ledger.Tx, rejected []jobs.Draft) error { return queueRedrafts(tx, all, rejected) })
	}
	return s.outbox().Decide(ctx, d)
}

func queueRedrafts(tx *ledger.Tx, all *catalog.Catalog, rejected []jobs.Draft) error {
	for _, d := range rejected {
		if job := all.Jobs[d.Job]; job == nil || !job.Batch() {
			return errorf(ErrConflict, "the job %s is gone, broken or no batch any more, so draft %s cannot be redrafted; see nightjar validate", d.Job, d.ID)
		}
		queueRedo(tx, d.Job)
	}
	return nil
}

func (h Outbox) decideAll(action outbox.Action, shown []jobs.Draft) error {
	_, err := h.s.decide(context.Background(), outbox.Decision{Action: action, Shown: shown, By: h.who()})
	return err
}

// Approve lets held drafts go, as they were shown: all of them, or with an error
// none, if one has changed or was decided since. A daemon sends them; see Flush.
func (h Outbox) Approve(shown ...jobs.Draft) error { return h.decideAll(outbox.Approve, shown) }

// Reject ends drafts that have not been sent, and sends nothing.
func (h Outbox) Reject(shown ...jobs.Draft) error { return h.decideAll(outbox.Reject, shown) }

// Retry lets failed and unknown drafts go again. An unknown one may then arrive twice.
func (h Outbox) Retry(shown ...jobs.Draft) error { return h.decideAll(outbox.Retry, shown) }

// Edit gives a draft the recipient, subject, message and data of edited, unless it
// has changed since it was shown. The draft is then held.
func (h Outbox) Edit(shown, edited jobs.Draft) (jobs.Draft, error) {
	content := jobs.DraftContent{To: edited.To, Subject: edited.Subject, Message: edited.Message, Data: edited.Data}
	drafts, err := h.s.decide(context.Background(), outbox.Decision{Action: outbox.Edit, By: h.who(), Shown: []jobs.Draft{shown}, Content: content})
	if err != nil {
		return jobs.Draft{}, err
	}
	return drafts[0], nil
}

// Pause stops a channel until Resume, across restarts. The empty name stops all
// channels, except for alerts and reports.
func (h Outbox) Pause(channel string) error { return h.setPaused("outbox_pause", channel, true) }

// Resume lets a channel send again. The empty name ends every pause.
func (h Outbox) Resume(channel string) error { return h.setPaused("outbox_resume", channel, false) }

func (h Outbox) setPaused(action, channel string, paused bool) error {
	configured := h.s.Config().Channels
	return h.s.steer(action, "", "", func(tx *ledger.Tx) error {
		// A held tool call has its tool for a channel, which only the ledger knows.
		_, known := configured[channel]
		used := slices.ContainsFunc(tx.Channels(), func(c ledger.Channel) bool { return c.Name == channel })
		if channel != "" && !known && !used {
			return errorf(ErrNotFound, "there is no channel %q; %s", channel, strict.Suggest(channel, slices.Sorted(maps.Keys(configured))))
		}
		if all, _ := outbox.Paused(&tx.Reader); all && channel != "" && !paused {
			return errorf(ErrConflict, "all channels are paused; use nightjar outbox resume --all, and pause again those that should wait")
		}

		h.s.outbox().SetPaused(tx, channel, paused)
		return nil
	})
}

// Paused reports whether all channels are paused, and lists those that are paused by name.
func (h Outbox) Paused() (all bool, channels []string, err error) {
	channels, err = ledger.Read(h.s.ledger, func(r *ledger.Reader) (names []string) {
		all, names = outbox.Paused(r)
		return names
	})
	return all, channels, err
}

// Flush sends the approved drafts from this process, unless a daemon is there to.
// It waits a few seconds at most for retries and rates; the rest stay approved.
func (h Outbox) Flush(ctx context.Context) error { return h.s.flush(ctx) }

func (s *Scheduler) flush(ctx context.Context) error {
	waiting, err := ledger.Read(s.ledger, func(r *ledger.Reader) bool { return len(r.WaitingChannels()) > 0 && !r.DaemonRunning() })
	if err != nil || !waiting {
		return err
	}
	if err := s.join(false); err != nil {
		return err
	}

	defer s.giveUpOnShutdown(ctx)()
	return s.sender.Flush(ctx)
}

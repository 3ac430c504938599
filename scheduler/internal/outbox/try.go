package outbox

import (
	"errors"
	"time"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const (
	maxBackoff = time.Hour
	// commandTries is the most that a command makes, since someone waits at its terminal.
	commandTries = 3
)

// claim takes a channel's next draft, if one is due. The draft is then sending, unless
// a last look found that it must not leave.
func (o Outbox) claim(tx *ledger.Tx, name string) (d ledger.Draft, due bool) {
	o.holdIfRestored(tx)
	record := tx.Channel(name)
	next, found := o.timetable(&tx.Reader, record).next(&tx.Reader)
	if !found || next.at.After(tx.Now) {
		return d, false
	}

	d, _ = tx.Draft(next.ID)
	if o.rejectIfSuppressed(tx, &d) || o.holdIfOutdated(tx, &d) {
		return d, true
	}

	if !next.slot.IsZero() {
		record.LastSlot = next.slot
		tx.SetChannel(record)
	}
	d.Attempts++
	d.Owner = tx.Self()
	o.apply(tx, &d, change{action: startTry})
	o.countTry(tx)
	return d, true
}

// endTry records how this process's try ended. It returns false if the draft was
// taken from it meanwhile.
func (o Outbox) endTry(tx *ledger.Tx, id, receipt string, failure error) (ledger.Draft, bool) {
	d, _ := tx.Draft(id)
	if d.Owner != tx.Self() || failure != nil && d.Status != jobs.DraftSending {
		return d, false
	}
	d.Receipt = o.set.Logs.Redact(receipt)
	if failure == nil {
		markSent(&d, tx.Now)
		return d, o.apply(tx, &d, change{action: endSent})
	}

	retry := channel.Default().Retry
	if config, known := o.set.Channels[d.Channel]; known {
		retry = config.Retry
	}
	if !tx.Daemon() {
		retry.Attempts = min(retry.Attempts, commandTries)
	}

	reason := o.set.Logs.Redact(failure.Error())
	if d.Doubtful && !mayHaveArrived(failure) {
		reason += "; an earlier try may have arrived"
	}
	d.Doubtful = d.Doubtful || mayHaveArrived(failure)

	action := afterFailure(d, failure, retry.Attempts)
	if action == endRetry {
		asked := channel.RetryAfter(failure)
		backoff := retry.Backoff << min(d.Attempts-1, 16)
		d.RetryAt = tx.Now.Add(min(max(backoff, asked), maxBackoff))
		if asked > 0 { // the receiver would ask the same of every other draft
			record := tx.Channel(d.Channel)
			record.NotBefore = d.RetryAt
			tx.SetChannel(record)
		}
	}
	return d, o.applyBecause(tx, &d, action, reason)
}

// mayHaveArrived takes any failure for doubtful that is not known to be sure.
func mayHaveArrived(failure error) bool {
	sure := errors.Is(failure, channel.ErrRetry) || errors.Is(failure, channel.ErrRefused)
	return !sure || channel.MayHaveArrived(failure)
}

// afterFailure decides what becomes of a draft whose try failed. Failed always means
// that it did not arrive.
func afterFailure(d ledger.Draft, failure error, mostTries int) Action {
	switch {
	case errors.Is(failure, channel.ErrRetry) && d.Attempts < mostTries:
		return endRetry
	case d.Doubtful:
		return endUnknown
	}
	return endFailed
}

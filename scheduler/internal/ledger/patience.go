package ledger

import (
	"sync"
	"time"
)

// commandPatience is how long a command waits for an unavailable ledger, over all
// of its writes together. A daemon waits until GiveUp.
const commandPatience = 30 * time.Second

// outage is the present period in which this process cannot write the ledger.
type outage struct {
	mu          sync.Mutex
	began       time.Time
	lastFailure time.Time
}

// noteFailure records a failed try, and returns how long the outage has lasted.
func (o *outage) noteFailure(now time.Time) time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()

	if o.began.IsZero() || now.Sub(o.lastFailure) > commandPatience {
		o.began = now
	}
	o.lastFailure = now
	return now.Sub(o.began)
}

// end is called when a write that had failed goes through. Other commits prove
// nothing, since one that changes little or nothing succeeds on a full disk too.
func (o *outage) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.began = time.Time{}
}

// waitToRetry pauses after a failed try. It returns false, at once, if the process
// has no patience left.
func (l *Ledger) waitToRetry(cause error, pause time.Duration) bool {
	lasted := l.outage.noteFailure(l.cfg.Clock.Now())
	if l.patience.Err() != nil || (!l.Daemon() && lasted >= commandPatience) {
		return false
	}
	l.cfg.OnError(cause)

	timer := l.cfg.Clock.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-timer.Chan():
		return true
	case <-l.patience.Done():
		return false
	}
}

// GiveUp ends every wait for an unavailable ledger, for a process that must exit.
// From then on each write is tried once.
func (l *Ledger) GiveUp() { l.endPatience() }

package ledger

import (
	"database/sql"
	"errors"
	"sync"
	"time"
)

// Tx is a write transaction. The function that gets one may be run twice, so it
// changes nothing outside the ledger but through After, or by plain assignment.
type Tx struct {
	Reader
	tx    *sql.Tx
	after []func()
	wake  bool
}

// After runs f once the transaction has committed. f must not wait on the ledger.
func (tx *Tx) After(f func()) { tx.after = append(tx.after, f) }

// Wake tells all owners to look at the ledger once the transaction has committed.
func (tx *Tx) Wake() { tx.wake = true }

// Join lets a queue's own statements share the transaction.
func (tx *Tx) Join(f func(*sql.Tx) error) {
	if tx.err == nil {
		tx.err = f(tx.tx)
	}
}

// exec returns the number of rows changed.
func (tx *Tx) exec(query string, args ...any) int {
	if tx.err != nil {
		return 0
	}
	query, args = tx.l.backend.bind(query, args)
	result, err := tx.db.Exec(query, args...)
	if err != nil {
		tx.err = err
		return 0
	}
	n, _ := result.RowsAffected() // both drivers know it
	return int(n)
}

const (
	// gatherFor is how long a write that nobody waits for is held, so that others can share its commit.
	gatherFor = 20 * time.Millisecond
	// maxQueued bounds the writes in memory; beyond it, callers wait.
	maxQueued = 1024
)

type write struct {
	change func(*Tx) error
	done   func(error)
	urgent bool
}

// writer commits queued writes in order, as many at once as have gathered.
type writer struct {
	mu     sync.RWMutex // held for writing only to stop
	start  sync.Once
	queue  chan write
	ended  chan struct{}
	closed bool
}

var errClosed = errors.New("the ledger is closed")

// Commit runs change in a transaction, and returns once that is on the disk.
func (l *Ledger) Commit(change func(*Tx) error) error {
	done := make(chan error, 1)
	l.submit(write{change, func(err error) { done <- err }, true})
	return <-done
}

// QueueBestEffort queues change behind all earlier writes, and does not wait. While the
// ledger is unavailable the change is dropped; the fault goes to OnError.
func (l *Ledger) QueueBestEffort(change func(*Tx) error) {
	l.submit(write{change: change, done: l.report})
}

// QueueRetrying is QueueBestEffort for a change that must not be dropped.
func (l *Ledger) QueueRetrying(change func(*Tx) error) {
	l.submit(write{change: change, done: func(err error) {
		if errors.Is(err, ErrUnavailable) {
			go func() { l.report(l.CommitRetrying(change)) }()
		}
		l.report(err)
	}})
}

func (l *Ledger) report(err error) {
	if err != nil {
		l.cfg.OnError(err)
	}
}

// CommitRetrying is Commit for work that is already done: while the ledger is
// unavailable it tries again. A daemon goes on until GiveUp. A command goes on for
// half a minute in all, however many of its writes fail.
func (l *Ledger) CommitRetrying(change func(*Tx) error) error {
	err := l.Commit(change)
	pause := 100 * time.Millisecond
	for errors.Is(err, ErrUnavailable) && l.waitToRetry(err, pause) {
		err = l.Commit(change)
		if err == nil {
			l.outage.end()
		}
		pause = min(2*pause, time.Second)
	}
	return err
}

func (l *Ledger) submit(w write) {
	l.writer.mu.RLock()
	defer l.writer.mu.RUnlock()
	if l.writer.closed {
		w.done(errClosed)
		return
	}
	l.writer.start.Do(func() {
		l.writer.queue = make(chan write, maxQueued)
		l.writer.ended = make(chan struct{})
		go l.writeLoop()
	})
	l.writer.queue <- w
}

func (w *writer) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	if w.queue != nil {
		close(w.queue)
		<-w.ended
	}
}

func (l *Ledger) writeLoop() {
	defer close(l.writer.ended)
	for w := range l.writer.queue {
		l.commit(gather(w, l.writer.queue))
	}
}

// gather takes what is queued, and waits a little for more while nobody waits.
func gather(w write, queue <-chan write) []write {
	batch := []write{w}
	urgent := w.urgent
	timer := time.NewTimer(gatherFor)
	defer timer.Stop()
	for len(batch) < maxQueued && (!urgent || len(queue) > 0) {
		select {
		case w, open := <-queue:
			if !open {
				return batch
			}
			batch = append(batch, w)
			urgent = urgent || w.urgent
		case <-timer.C:
			return batch
		}
	}
	return batch
}

// commit writes a batch together. A member that refuses is told so and left out,
// and the others run again without it.
func (l *Ledger) commit(batch []write) {
	for len(batch) > 0 {
		tx, culprit, err := l.attempt(batch)
		if culprit >= 0 {
			batch[culprit].done(err)
			batch = append(batch[:culprit], batch[culprit+1:]...)
			continue
		}
		if err == nil {
			for _, f := range tx.after {
				f()
			}
			if tx.wake {
				l.Wake()
			}
		}
		for _, w := range batch {
			w.done(err)
		}
		return
	}
}

// attempt returns the index of the member that an error belongs to, or -1.
func (l *Ledger) attempt(batch []write) (tx *Tx, culprit int, err error) {
	raw, commit, err := l.backend.begin()
	if err != nil {
		return nil, -1, l.backend.explain(err)
	}
	defer func() { _ = raw.Rollback() }() // nothing, after a commit
	tx = &Tx{Reader: Reader{Now: l.cfg.Clock.Now(), l: l.view(), db: raw}, tx: raw}
	for i, w := range batch {
		err := w.change(tx)
		if tx.err != nil {
			err = l.backend.explain(tx.err)
			if errors.Is(err, ErrUnavailable) {
				return nil, -1, err
			}
		}
		if err != nil {
			return nil, i, err
		}
	}
	return tx, -1, l.backend.explain(commit())
}

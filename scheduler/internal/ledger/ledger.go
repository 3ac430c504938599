// Package ledger holds all of Nightjar's SQL: one schema and one set of queries,
// on SQLite or PostgreSQL. Writes are serial on both, and many share a commit.
package ledger

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
)

// Config says where the ledger is.
type Config struct {
	Home     string
	URL      string      // a postgres:// address; empty for state.db in the home
	Node     string      // this machine's name in a cluster
	ReadOnly bool        // a ledger that does not exist reads as empty and is not made
	Empty    bool        // no ledger is opened, and this one reads as empty
	OnError  func(error) // hears of faults that no caller waits for
	// Clock gives the times that are recorded and compared. Nil is the real clock.
	Clock clockwork.Clock
}

// backend is what differs between the two databases.
type backend interface {
	// begin starts the only write transaction; commit reports truly whether it held.
	begin() (tx *sql.Tx, commit func() error, err error)
	bind(query string, args []any) (string, []any)
	// explain names the ledger and the repair in a driver's error.
	explain(err error) error
	join(self string, daemon bool, wake func()) error
	alive(r *Reader, owner string) bool
	daemonRunning(r *Reader) bool
	wakeOthers(self string)
	close()
}

// Ledger is an open ledger. It is safe for concurrent use.
type Ledger struct {
	cfg     Config
	backend backend
	reads   *sql.DB
	writer  writer
	closing sync.Once

	joining  sync.Mutex
	identity atomic.Pointer[identity]
	onWake   atomic.Pointer[func()]

	outage      outage
	patience    context.Context // ends with GiveUp
	endPatience context.CancelFunc
}

// identity is who this process is as an owner. It is zero until Join.
type identity struct {
	self   string
	daemon bool
}

// view is the ledger as one read or transaction sees it. Its identity stays the
// same throughout, even if Join is called meanwhile.
type view struct {
	*Ledger
	identity
}

func (l *Ledger) view() view { return view{l, *l.identity.Load()} }

// ErrUnavailable marks a fault that may pass: a full disk, a database that is away.
var ErrUnavailable = errors.New("the ledger cannot be written")

// Open opens the ledger, and makes or migrates it if need be.
func Open(cfg Config) (*Ledger, error) {
	l := &Ledger{cfg: cfg}
	l.identity.Store(&identity{})
	l.patience, l.endPatience = context.WithCancel(context.Background())
	if l.cfg.OnError == nil {
		l.cfg.OnError = func(error) {}
	}
	if l.cfg.Clock == nil {
		l.cfg.Clock = clockwork.NewRealClock()
	}
	open := openSQLite
	if cfg.Empty {
		l.cfg.URL = ""
	} else if cfg.URL != "" {
		open = openPostgres
	}
	if err := open(l); err != nil {
		return nil, err
	}
	return l, nil
}

// Join makes this process an owner: it can claim work, others see that it lives,
// and wake is called when someone changed the ledger for it. wake must not block.
func (l *Ledger) Join(daemon bool, wake func()) error {
	l.joining.Lock()
	defer l.joining.Unlock()
	if l.Self() != "" {
		return errors.New("this process has joined the ledger already")
	}

	self := "command-" + NewID()
	if daemon {
		self = daemonPrefix + NewID()
	}
	l.onWake.Store(&wake)
	if err := l.backend.join(self, daemon, wake); err != nil {
		return err
	}
	l.identity.Store(&identity{self: self, daemon: daemon})
	return nil
}

const daemonPrefix = "daemon-"

// Wake tells every owner, this one too, to look at the ledger.
func (l *Ledger) Wake() {
	if wake := l.onWake.Load(); wake != nil {
		(*wake)()
	}
	l.backend.wakeOthers(l.Self())
}

// Clock is the clock of all code that acts on the ledger's times.
func (l *Ledger) Clock() clockwork.Clock { return l.cfg.Clock }

// Clustered reports whether the ledger is in PostgreSQL.
func (l *Ledger) Clustered() bool { return l.cfg.URL != "" }

// Close commits what is queued, and gives up ownership.
func (l *Ledger) Close() {
	l.closing.Do(func() {
		l.GiveUp()
		l.writer.stop()
		l.backend.close()
	})
}

// NewID returns a random id, whose first few characters tell it from others.
func NewID() string {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	return hex.EncodeToString(b[:])
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(us int64) time.Time {
	if us == 0 {
		return time.Time{}
	}
	return time.UnixMicro(us).UTC()
}

func optional(us int64) *time.Time {
	if us == 0 {
		return nil
	}
	return new(fromMicros(us))
}

// Daemon reports whether this process joined as a daemon.
func (l *Ledger) Daemon() bool { return l.identity.Load().daemon }

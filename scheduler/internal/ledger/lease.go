package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// An owner in PostgreSQL lives while it holds its lease. The database's clock
// alone decides that.
const (
	leaseFor    = 10 * time.Second
	renewEvery  = 2 * time.Second
	nowMicros   = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)"
	wakeChannel = "nightjar_wake"
)

// leaseStands is the SQL condition for a row of owners whose process may live. Just
// after the server starts every lease has run out, though nobody died.
var leaseStands = fmt.Sprintf("(lease_until > %s OR clock_timestamp() - pg_postmaster_start_time() < interval '%d milliseconds')",
	nowMicros, (leaseFor / 2).Milliseconds())

type lease struct {
	end      context.CancelFunc
	ended    sync.WaitGroup
	toNotify chan struct{}                // a write has news for the other owners
	renew    atomic.Pointer[func() error] // set once joined
	steady   atomic.Int64                 // since when our own renewals have worked, in Unix nanoseconds
	renewed  atomic.Int64
	jobFiles atomic.Pointer[string]
}

func since(nanos *atomic.Int64) time.Duration { return time.Since(time.Unix(0, nanos.Load())) }

func (p *postgres) join(self string, daemon bool, wake func()) error {
	if err := p.upgrade(); err != nil {
		return err
	}
	if err := p.leftBehind(); err != nil {
		return err
	}
	p.jobFiles.CompareAndSwap(nil, new("null")) // not read yet
	renew := p.renewal(self, daemon, wake)
	if err := renew(); err != nil {
		return err
	}
	if !daemon {
		p.steady.Store(0) // a command ends too soon to wait, so it trusts the leases that it finds
	}
	p.renew.Store(&renew)
	ctx, end := context.WithCancel(context.Background())
	p.end = end
	p.toNotify = make(chan struct{}, 1)
	p.ended.Go(func() { p.listen(ctx, self, wake) })
	p.ended.Go(func() {
		tick := time.NewTicker(renewEvery)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				p.l.report(renew())
			case <-p.toNotify:
				p.notify(self)
			case <-ctx.Done():
				p.execBestEffort("WITH gone AS (DELETE FROM owners WHERE id = $1) SELECT pg_notify($2, $1)", self, wakeChannel)
				return
			}
		}
	})
	return nil
}

// renewal returns the function that takes or prolongs our lease.
func (p *postgres) renewal(self string, daemon bool, wake func()) func() error {
	var mu sync.Mutex
	var published *string
	started := time.Now()
	return func() error {
		mu.Lock()
		defer mu.Unlock()
		ctx, cancel := context.WithTimeout(context.Background(), leaseFor/2)
		defer cancel()
		var lapsed bool // another's lease has, so there is work to take over
		files := p.jobFiles.Load()
		err := sql.ErrNoRows // leads to the full row, which new job files need
		if files == published {
			err = p.db.QueryRowContext(ctx, "UPDATE owners SET lease_until = "+nowMicros+" + $2 WHERE id = $1 RETURNING EXISTS (SELECT FROM owners WHERE lease_until < "+nowMicros+")",
				self, leaseFor.Microseconds()).Scan(&lapsed)
		}
		if errors.Is(err, sql.ErrNoRows) {
			_, err = p.db.ExecContext(ctx, `INSERT INTO owners (id, node, daemon, started_at, lease_until, job_files) VALUES ($1, $2, $3, $4, `+nowMicros+` + $5, $6)
				ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until, job_files = excluded.job_files`,
				plain([]any{self, p.l.cfg.Node, daemon, started, leaseFor.Microseconds(), *files})...)
		}
		if err != nil {
			if ctx.Err() != nil && since(&p.renewed) > leaseFor {
				p.sockets.closeAll()
			}
			return p.explain(err)
		}

		gap := since(&p.renewed) > 2*renewEvery
		now := time.Now().UnixNano()
		if gap {
			p.steady.Store(now)
		}
		p.renewed.Store(now)
		published = files
		if gap || lapsed { // in a gap we may have missed a notification
			wake()
		}
		return nil
	}
}

// renewIfStale renews a lease that may have run out, as after a freeze. What we claimed
// without one would be taken from us at once.
func (p *postgres) renewIfStale() error {
	if renew := p.renew.Load(); renew != nil && since(&p.renewed) > leaseFor-renewEvery {
		return (*renew)()
	}
	return nil
}

func (p *postgres) listen(ctx context.Context, self string, wake func()) {
	for ctx.Err() == nil {
		p.listenOnce(ctx, self, wake)
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// listenOnce calls wake for each of the others' notifications, until its connection fails.
func (p *postgres) listenOnce(ctx context.Context, self string, wake func()) {
	conn, err := pgx.ConnectConfig(ctx, p.conn)
	if err != nil {
		return
	}
	defer conn.Close(context.Background())

	_, err = conn.Exec(ctx, "LISTEN "+wakeChannel)
	wake() // for what came while nobody listened
	for err == nil {
		var note *pgconn.Notification
		note, err = conn.WaitForNotification(ctx)
		if err == nil && note.Payload != self {
			wake()
		}
	}
}

func (p *postgres) notify(self string) {
	p.execBestEffort("SELECT pg_notify($1, $2)", wakeChannel, self) // owners also look when they reconnect
}

func (p *postgres) wakeOthers(self string) {
	if self == "" {
		p.notify(self)
		return
	}
	select {
	case p.toNotify <- struct{}{}:
	default:
	}
}

// alive lets an expired lease stand until the server has been up, and we have
// reached it, for half a lease: after an outage every lease has run out, and nobody died.
func (p *postgres) alive(r *Reader, owner string) bool {
	var current bool
	if !r.one("SELECT "+leaseStands+" FROM owners WHERE id = ?", []any{owner}, &current) {
		return r.err != nil
	}
	if current || p.renew.Load() == nil {
		return current
	}
	return since(&p.steady) < leaseFor/2 || since(&p.renewed) > 2*renewEvery
}

func (p *postgres) daemonRunning(r *Reader) bool {
	return r.count("SELECT COUNT(*) FROM owners WHERE daemon = 1 AND lease_until > "+nowMicros) > 0
}

func (p *postgres) leave() {
	if p.end != nil {
		p.end()
		p.ended.Wait()
	}
}

// Publish tells the cluster which job files this node has: a digest for each job.
func (l *Ledger) Publish(digests map[string]string) {
	if p, ok := l.backend.(*postgres); ok {
		text, _ := json.Marshal(digests) // only strings
		p.jobFiles.Store(new(string(text)))
		if renew := p.renew.Load(); renew != nil {
			_ = (*renew)() // or the next renewal does it
		}
	}
}

// Node is a daemon of the cluster.
type Node struct {
	Owner, Name string
	StartedAt   time.Time
	SeenAt      time.Time
	Alive       bool
	Runs, Items int               // in its hands now
	JobFiles    map[string]string // nil until it has read them
}

// Nodes lists a cluster's daemons, oldest first.
func (r *Reader) Nodes() []Node {
	if !r.l.Clustered() {
		return nil
	}
	return list(r, func(scan func(...any)) (n Node) {
		var started, seen int64
		var files []byte
		scan(&n.Owner, &n.Name, &started, &seen, &n.Alive, &n.Runs, &n.Items, &files)
		n.StartedAt = fromMicros(started)
		n.SeenAt = fromMicros(seen)
		_ = json.Unmarshal(files, &n.JobFiles) // we wrote it
		return n
	}, fmt.Sprintf(`SELECT id, node, started_at, lease_until - %d, lease_until > %s,
		(SELECT COUNT(*) FROM runs WHERE ended_at = 0 AND owner = owners.id), (SELECT COUNT(*) FROM items WHERE owner <> '' AND owner = owners.id),
		job_files FROM owners WHERE daemon = 1 ORDER BY started_at`, leaseFor.Microseconds(), nowMicros))
}

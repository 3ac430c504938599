package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// writeLock is the advisory lock that makes writes serial, as they are in SQLite,
// so that one set of queries is right on both.
const writeLock = applicationID

// commitsTable holds the number of each process's last commit. A transaction's id
// cannot tell whether it held, since a server that crashed gives ids out again.
const commitsTable = `CREATE TABLE IF NOT EXISTS nightjar_commits (writer TEXT PRIMARY KEY, number BIGINT NOT NULL, at TIMESTAMPTZ NOT NULL DEFAULT now())`

var postgresDialect = strings.NewReplacer(" SERIAL", " BIGSERIAL PRIMARY KEY", " TEXT", ` TEXT COLLATE "C"`)

type postgres struct {
	l       *Ledger
	db      *sql.DB
	conn    *pgx.ConnConfig
	name    string   // with no password
	queries sync.Map // with ? -> with $1
	sockets sockets
	current atomic.Bool // the schema is known to be ours
	writer  string
	commits atomic.Int64
	lease
}

func openPostgres(l *Ledger) error {
	conn, err := pgx.ParseConfig(l.cfg.URL)
	if err != nil {
		return errors.New("database.url is not a PostgreSQL address; write postgres://USER:PASSWORD@HOST:5432/DATABASE")
	}
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 5 * time.Second
	}
	// A frozen node must not keep its locks, whether it stopped writing or reading.
	conn.RuntimeParams["idle_in_transaction_session_timeout"] = "5s"
	conn.RuntimeParams["tcp_user_timeout"] = "5s"
	conn.RuntimeParams["lock_timeout"] = "15s"
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "nightjar")
	p := &postgres{l: l, conn: conn, writer: NewID(), name: fmt.Sprintf("the database %s at %s:%d", conn.Database, conn.Host, conn.Port)}
	conn.DialFunc = p.sockets.dialer(conn.ConnectTimeout)
	p.db = stdlib.OpenDB(*conn)
	p.db.SetMaxOpenConns(8)
	p.db.SetMaxIdleConns(8)
	l.backend = p
	l.reads = p.db
	// A writer meets the fault again at its first write, and a daemon can wait there.
	if err := p.upgrade(); err != nil && (l.cfg.ReadOnly || !errors.Is(err, ErrUnavailable)) {
		_ = p.db.Close()
		return err
	}
	return nil
}

// Postgres returns the connections and the address of a cluster's ledger, for its queue.
func (l *Ledger) Postgres() (*sql.DB, *pgx.ConnConfig) {
	p := l.backend.(*postgres)
	return p.db, p.conn.Copy()
}

func (p *postgres) version(db interface{ QueryRow(string, ...any) *sql.Row }) (version int, err error) {
	var exists bool
	if err = db.QueryRow("SELECT to_regclass('nightjar_format') IS NOT NULL").Scan(&exists); err == nil && exists {
		err = db.QueryRow("SELECT version FROM nightjar_format").Scan(&version)
	}
	if err != nil {
		return 0, p.explain(err)
	}
	if err := checkVersion(p.name, version); err != nil {
		return 0, explained{err}
	}
	return version, nil
}

func (p *postgres) upgrade() (err error) {
	if p.current.Load() {
		return nil
	}
	defer func() { p.current.Store(err == nil) }()
	if version, err := p.version(p.db); err != nil || version == len(migrations()) {
		return err
	}
	tx, err := p.lock("SELECT pg_advisory_xact_lock($1)")
	if err != nil {
		return p.explain(err)
	}
	defer func() { _ = tx.Rollback() }()
	// Under the lock, since another node may have come first.
	if _, err := tx.Exec("CREATE TABLE IF NOT EXISTS nightjar_format AS SELECT 0 AS version; " + commitsTable); err != nil {
		return p.explain(err)
	}
	version, err := p.version(tx)
	if err != nil {
		return err
	}
	if version == currentVersion() {
		return nil
	}
	if err := p.refuseOlderOwners(tx, version); err != nil {
		return err
	}
	if err = migrate(tx, version, postgresDialect); err == nil {
		_, err = tx.Exec("UPDATE nightjar_format SET version = $1", len(migrations()))
	}
	if err == nil {
		err = tx.Commit()
	}
	return p.explain(err)
}

// refuseOlderOwners stops a migration while any process holds a lease. It must be an
// older Nightjar, which would go on writing by the old format's rules.
func (p *postgres) refuseOlderOwners(tx *sql.Tx, version int) error {
	if version == 0 {
		return nil // there are no tables yet
	}

	var nodes sql.NullString
	err := tx.QueryRow("SELECT string_agg(DISTINCT node, ', ') FROM owners WHERE " + leaseStands).Scan(&nodes)
	if err != nil {
		return p.explain(err)
	}
	if !nodes.Valid {
		return nil
	}
	repair := fmt.Sprintf("stop every node (one that was killed counts for %s more)", leaseFor)
	return explained{olderAtWork(p.name, version, "on "+nodes.String, repair)}
}

// lock starts a transaction with a statement that takes the write lock, $1.
func (p *postgres) lock(statement string, args ...any) (*sql.Tx, error) {
	tx, err := p.db.BeginTx(context.Background(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	if _, err := tx.Exec(statement, append([]any{writeLock}, args...)...); err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

func (p *postgres) begin() (*sql.Tx, func() error, error) {
	if err := p.upgrade(); err != nil {
		return nil, nil, err
	}
	if err := p.renewIfStale(); err != nil {
		return nil, nil, err
	}
	number := p.commits.Add(1)
	tx, err := p.lock(`INSERT INTO nightjar_commits (writer, number) SELECT $2, $3 FROM pg_advisory_xact_lock($1)
		ON CONFLICT (writer) DO UPDATE SET number = excluded.number, at = now()`, p.writer, number)
	return tx, func() error {
		err := tx.Commit()
		if err != nil && p.committed(number) {
			return nil
		}
		return err
	}, err
}

// committed asks what became of a transaction whose answer was lost. A claim that
// held while we thought it had not would keep its work from everyone.
func (p *postgres) committed(number int64) (held bool) {
	for {
		tx, err := p.lock("SELECT pg_advisory_xact_lock($1)") // once we have it, that transaction is over
		if err == nil {
			err = tx.QueryRow("SELECT EXISTS (SELECT FROM nightjar_commits WHERE writer = $1 AND number = $2)", p.writer, number).Scan(&held)
			_ = tx.Rollback()
		}
		if err == nil || !temporary(err) {
			return held
		}
		if !p.l.waitToRetry(p.explain(err), 200*time.Millisecond) {
			return false
		}
	}
}

func (p *postgres) bind(query string, args []any) (string, []any) {
	for i, arg := range plain(args) {
		if text, ok := arg.(string); ok {
			args[i] = storable(text)
		}
	}
	if bound, ok := p.queries.Load(query); ok {
		return bound.(string), args
	}
	parts := strings.Split(query, "?")
	for i := 1; i < len(parts); i++ {
		parts[i] = "$" + strconv.Itoa(i) + parts[i]
	}
	bound := strings.Join(parts, "")
	p.queries.Store(query, bound)
	return bound, args
}

// storable replaces what PostgreSQL's text cannot hold.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// temporary tells a database that is away, full or busy from one that refuses.
func temporary(err error) bool {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return strings.Contains(" 08 25 40 53 55 57 58 ", " "+answer.Code[:2]+" ")
	}
	return !strings.Contains(err.Error(), "sql: ") && !strings.Contains(err.Error(), "failed to encode")
}

// explained is an error that names the database already.
type explained struct{ error }

func (e explained) Unwrap() error { return e.error }

func (p *postgres) explain(err error) error {
	if _, done := errors.AsType[explained](err); done || err == nil {
		return err
	}
	if temporary(err) {
		return explained{fmt.Errorf("%w: %s: %s; check that it is up, and database.url", ErrUnavailable, p.name, strings.Join(strings.Fields(err.Error()), " "))}
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains([]string{"28000", "28P01", "3D000", "3F000", "42501", "42P07"}, answer.Code) {
		return explained{fmt.Errorf("%s: %s; database.url must name a database that is Nightjar's alone, and a user who owns it", p.name, answer.Message)}
	}
	return explained{fmt.Errorf("%s: %w", p.name, err)}
}

func (p *postgres) close() {
	p.leave()
	if p.current.Load() && p.commits.Load() > 0 {
		p.execBestEffort("DELETE FROM nightjar_commits WHERE writer = $1 OR at < now() - interval '30 days'", p.writer)
	}
	_ = p.db.Close()
}

// execBestEffort runs a statement that may be lost.
func (p *postgres) execBestEffort(statement string, args ...any) {
	ctx, cancel := context.WithTimeout(context.Background(), renewEvery)
	defer cancel()
	_, _ = p.db.ExecContext(ctx, statement, args...)
}

// sockets knows every connection to the database, so that calls which wait on a
// silent server can be ended.
type sockets struct{ open sync.Map }

type socket struct {
	net.Conn
	all *sockets
}

func (s *socket) Close() error {
	s.all.open.Delete(s)
	return s.Conn.Close()
}

func (s *sockets) dialer(timeout time.Duration) pgconn.DialFunc {
	d := &net.Dialer{Timeout: timeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := d.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		known := &socket{conn, s}
		s.open.Store(known, nil)
		return known, nil
	}
}

func (s *sockets) closeAll() {
	for conn := range s.open.Range {
		_ = conn.(*socket).Close()
	}
}

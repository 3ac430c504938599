package ledger

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Copied is one table of a copy.
type Copied struct {
	Table  string
	Rows   int64
	Mended int64 // texts that held a NUL or bytes that are not UTF-8, which became U+FFFD
}

// Copy copies a home's state.db into an empty PostgreSQL ledger, in one transaction
// that commits only if every table reads back the same. It does not write to state.db.
func Copy(ctx context.Context, home, url string) (tables []Copied, err error) {
	from := newSQLite(home)
	defer from.close()
	if err := from.openToCopy(); err != nil {
		return nil, err
	}
	source, err := from.current.BeginTx(ctx, nil)
	if err != nil {
		return nil, from.explain(err)
	}
	defer func() { _ = source.Rollback() }()

	l, err := Open(Config{URL: url, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer l.Close()
	to := l.backend.(*postgres)
	conn, err := to.db.Conn(ctx)
	if err != nil {
		return nil, to.explain(err)
	}
	defer conn.Close()
	if err := conn.Raw(func(raw any) error {
		return pgx.BeginFunc(ctx, raw.(*stdlib.Conn).Conn(), func(target pgx.Tx) (err error) {
			tables, err = copyTables(ctx, source, target)
			return err
		})
	}); err != nil {
		return nil, fmt.Errorf("nothing was copied to %s: %w", to.name, err)
	}
	return tables, nil
}

// openToCopy opens a sound state.db on which nobody works, and keeps a daemon from
// starting until it is closed.
func (s *sqlite) openToCopy() error {
	if _, err := os.Stat(s.path); err != nil {
		return fmt.Errorf("there is no ledger to copy: %w; a new cluster needs only database.url", err)
	}

	err := s.owners.lockDaemon()
	readOnlyHome := errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
	if err != nil && !readOnlyHome {
		return err
	}
	if s.owners.anyAlive() {
		return fmt.Errorf("a command is at work on %s; let it end first", s.path)
	}

	if err := s.openToRead(); err != nil {
		return err
	}
	return s.check()
}

// leftBehind refuses a first use of PostgreSQL beside a state.db that was not
// copied, since every item in that one would be done again.
func (p *postgres) leftBehind() error {
	const query = "SELECT EXISTS (SELECT 1 FROM jobs)"
	var here, there bool
	if err := p.db.QueryRow(query).Scan(&here); err != nil || here {
		return p.explain(err)
	}
	path := filepath.Join(p.l.cfg.Home, "state.db")
	old := connect(path, "mode=ro")
	defer old.Close()
	if old.QueryRow(query).Scan(&there) != nil || !there {
		return nil // no such file, or nothing in it to lose
	}
	return fmt.Errorf("%s is empty, but %s has a history, and its items would be done again; run nightjar copy-ledger, or move that file away", p.name, path)
}

func copyTables(ctx context.Context, source *sql.Tx, target pgx.Tx) (tables []Copied, err error) {
	var names string
	if err := source.QueryRow("SELECT group_concat(name, ' ' ORDER BY name) FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'owners'").Scan(&names); err != nil {
		return nil, err
	}
	if _, err := target.Exec(ctx, fmt.Sprintf("SET LOCAL idle_in_transaction_session_timeout = 0; SELECT pg_advisory_xact_lock(%d)", writeLock)); err != nil {
		return nil, err
	}
	var used bool
	if err := target.QueryRow(ctx, "SELECT EXISTS (SELECT FROM owners WHERE lease_until > "+nowMicros+")").Scan(&used); err != nil {
		return nil, err
	} else if used {
		return nil, errors.New("a daemon is running on it; stop every node, and name an empty database")
	}
	for name := range strings.FieldsSeq(names) {
		if err := target.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+pgx.Identifier{name}.Sanitize()+")").Scan(&used); err != nil {
			return nil, err
		} else if used {
			return nil, fmt.Errorf("it is not empty (its table %s has rows); name an empty database", name)
		}
		table, err := copyTable(ctx, source, target, name)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", name, err)
		}
		tables = append(tables, table)
	}
	return tables, nil
}

func copyTable(ctx context.Context, source *sql.Tx, target pgx.Tx, name string) (Copied, error) {
	table := Copied{Table: name}
	quoted := pgx.Identifier{name}.Sanitize()
	rows, err := source.QueryContext(ctx, "SELECT * FROM "+quoted)
	if err != nil {
		return table, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return table, err
	}
	var sent, stored digest
	row := make([]any, len(columns))
	into := make([]any, len(columns))
	for i := range row {
		into[i] = &row[i]
	}
	nextRow := func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		err := rows.Scan(into...)
		for i, value := range row {
			if text, ok := value.(string); ok && storable(text) != text {
				row[i] = storable(text)
				table.Mended++
			}
		}
		sent.add(row)
		return row, err
	}
	table.Rows, err = target.CopyFrom(ctx, pgx.Identifier{name}, columns, pgx.CopyFromFunc(nextRow))
	if err != nil {
		return table, err
	}

	back, _ := target.Query(ctx, "SELECT "+strings.Join(columns, ", ")+" FROM "+quoted) // ForEachRow reports it
	if _, err := pgx.ForEachRow(back, into, func() error {
		stored.add(row)
		return nil
	}); err != nil {
		return table, err
	}
	if sent != stored {
		return table, fmt.Errorf("the copy does not read back the same (%d rows sent, %d stored); name a new database, with no triggers or rules", sent.rows, stored.rows)
	}
	if slices.Contains(columns, "seq") {
		if _, err := target.Exec(ctx, "SELECT setval(pg_get_serial_sequence($1, 'seq'), MAX(seq)) FROM "+quoted, name); err != nil {
			return table, err
		}
	}
	_, err = target.Exec(ctx, "ANALYZE "+quoted)
	return table, err
}

// digest stands for a table's rows, in whatever order they come.
type digest struct {
	rows int64
	sum  [4]uint64
}

func (d *digest) add(row []any) {
	hash := sha256.Sum256(fmt.Appendf(nil, "%#v", row))
	for i := range d.sum {
		d.sum[i] += binary.BigEndian.Uint64(hash[8*i:])
	}
	d.rows++
}

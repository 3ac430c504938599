package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

// setUpWait is how long a process waits for another to make or migrate the ledger.
const setUpWait = 2 * time.Minute

// lockSetUp lets one process at a time make or migrate the ledger.
func (s *sqlite) lockSetUp() (unlock func(), err error) {
	home, err := os.Open(filepath.Dir(s.path))
	if err != nil {
		return nil, fmt.Errorf("cannot make the ledger: %w; run nightjar init", err)
	}
	if err := flock.Lock(home, setUpWait); err != nil {
		_ = home.Close()
		return nil, fmt.Errorf("%s: cannot make or migrate it: %w; stop that process", s.path, err)
	}

	return func() {
		flock.Unlock(home)
		_ = home.Close()
	}, nil
}

// create builds the ledger under another name, so that state.db is whole or absent.
func (s *sqlite) create() error {
	unlock, err := s.lockSetUp()
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Stat(s.path); err == nil {
		return nil // another process came first
	}

	// A WAL left by a deleted ledger would be replayed into the new one.
	fresh := s.path + ".new"
	for _, stale := range []string{s.path + "-wal", s.path + "-shm", fresh + "-wal", fresh + "-shm", fresh + "-journal"} {
		_ = os.Remove(stale)
	}
	if err := os.WriteFile(fresh, nil, 0o600); err != nil {
		return fmt.Errorf("cannot make the ledger: %w; check the home's owner and the free space", err)
	}

	db := connect(fresh, "_sync=OFF") // publish syncs it, once
	err = migrateSQLite(db)
	if err == nil {
		_, err = db.Exec("PRAGMA journal_mode=WAL")
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return s.explain(err)
	}
	return publish(fresh, s.path)
}

// publish gives a finished file its name, durably.
func publish(from, to string) error {
	if err := syncPath(from); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncPath(filepath.Dir(to))
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// migrateInPlace brings state.db to today's format, unless an older Nightjar is at
// work on it. That one would go on writing by the old format's rules.
func (s *sqlite) migrateInPlace() error {
	unlock, err := s.lockSetUp()
	if err != nil {
		return err
	}
	defer unlock()

	version, err := s.version() // another process may have come first
	if err != nil || version == currentVersion() {
		return err
	}

	err = s.owners.lockDaemon() // so that none starts meanwhile
	if running, ok := errors.AsType[daemonRunningError](err); ok {
		return olderAtWork(s.path, version, fmt.Sprintf("the daemon with pid %d", running.pid), "stop or restart that daemon")
	}
	if err != nil {
		return err
	}
	defer s.owners.unlockDaemon()

	if s.owners.anyAlive() {
		return olderAtWork(s.path, version, "a command", "let that command end")
	}
	return s.explain(migrateSQLite(s.writes))
}

// migrateSQLite applies the migrations that db lacks, in one transaction.
func migrateSQLite(db *sql.DB) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	var version int
	if err := tx.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version >= currentVersion() {
		return nil
	}

	if err := migrate(tx, version, sqliteDialect); err != nil {
		return err
	}
	stamp := fmt.Sprintf("PRAGMA application_id=%d; PRAGMA user_version=%d", applicationID, currentVersion())
	if _, err := tx.Exec(stamp); err != nil {
		return err
	}
	return tx.Commit()
}

var sqliteDialect = strings.NewReplacer("SERIAL", "INTEGER PRIMARY KEY")

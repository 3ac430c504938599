package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	_ "github.com/mattn/go-sqlite3" // the driver
)

// applicationID marks a SQLite file as ours: "NJAR".
const applicationID = 0x4E4A4152

// checkedAtOpen is the size up to which every command checks the whole file
// before it writes. A daemon checks any size.
const checkedAtOpen = 2 << 20

type sqlite struct {
	path   string
	reads  *sql.DB
	writes *sql.DB
	pipes
}

func connect(path, options string) *sql.DB {
	// With a registered driver, Open does nothing that can fail.
	db, _ := sql.Open("sqlite3", "file:"+(&url.URL{Path: path}).EscapedPath()+"?_busy_timeout=10000&"+options)
	return db
}

func openSQLite(l *Ledger) (err error) {
	s := &sqlite{path: filepath.Join(l.cfg.Home, "state.db"), pipes: pipes{dir: filepath.Join(l.cfg.Home, "run")}}
	info, err := os.Stat(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && l.cfg.ReadOnly || l.cfg.Empty:
		s.reads = connect("empty", "mode=memory")
		s.reads.SetMaxOpenConns(1)
		s.writes = s.reads
		l.backend, l.reads = s, s.reads
		return s.explain(upgrade(s.reads))
	case errors.Is(err, fs.ErrNotExist):
		err = s.create()
	case err == nil && info.Size() == 0: // we never leave an empty file
		err = s.damaged("it is empty")
	}
	if err != nil {
		return err
	}
	s.reads = connect(s.path, "mode=ro&_cache_size=-512&_stmt_cache_size=16")
	s.reads.SetMaxOpenConns(4)
	s.reads.SetMaxIdleConns(1)
	s.writes = connect(s.path, "mode=rw&_journal_mode=WAL&_sync=FULL&_txlock=immediate&_fk=1&_stmt_cache_size=64")
	s.writes.SetMaxOpenConns(1)
	l.backend, l.reads = s, s.reads
	if err = s.accept(!l.cfg.ReadOnly && info != nil && info.Size() <= checkedAtOpen); err != nil {
		l.Close()
	}
	return err
}

// accept refuses a file that is not a sound ledger before anything writes to it.
func (s *sqlite) accept(whole bool) error {
	var id, version int
	err := s.reads.QueryRow("SELECT * FROM pragma_application_id, pragma_user_version").Scan(&id, &version)
	if err != nil {
		return s.explain(err)
	}
	if err := checkVersion(s.path, version); err != nil {
		return err
	}
	if id != applicationID {
		return s.damaged("it is another program's database")
	}
	if whole {
		if err := s.check(); err != nil {
			return err
		}
	}
	if version < len(migrations()) {
		return s.explain(upgrade(s.writes))
	}
	return nil
}

func (s *sqlite) check() error {
	var verdict string
	if err := s.reads.QueryRow("PRAGMA quick_check(1)").Scan(&verdict); err != nil || verdict == "ok" {
		return s.explain(err)
	}
	return s.damaged(strings.Join(strings.Fields(verdict), " "))
}

// create builds the ledger under another name, so that state.db is whole or absent.
func (s *sqlite) create() error {
	dir, err := os.Open(filepath.Dir(s.path))
	if err != nil {
		return fmt.Errorf("cannot make the ledger: %w; run nightjar init", err)
	}
	defer dir.Close()
	if err := lock(dir, 20*time.Second); err != nil {
		return fmt.Errorf("%s: another process is stuck making it; stop that process", s.path)
	}
	if _, err := os.Stat(s.path); err == nil {
		return nil
	}
	fresh := s.path + ".new"
	// A log left by a deleted ledger would be replayed into the new one.
	for _, stale := range []string{s.path + "-wal", s.path + "-shm", fresh + "-wal", fresh + "-shm", fresh + "-journal"} {
		_ = os.Remove(stale)
	}
	if err := os.WriteFile(fresh, nil, 0o600); err != nil {
		return fmt.Errorf("cannot make the ledger: %w; check the home's owner and the free space", err)
	}
	db := connect(fresh, "_sync=OFF") // synced once, below
	err = upgrade(db)
	if err == nil {
		_, err = db.Exec("PRAGMA journal_mode=WAL")
	}
	if err = errors.Join(err, db.Close()); err != nil {
		return s.explain(err)
	}
	return publish(fresh, s.path)
}

// publish gives a finished file its name, durably.
func publish(from, to string) error {
	sync := func(path string) error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(f.Sync(), f.Close())
	}
	if err := sync(from); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return sync(filepath.Dir(to))
}

func upgrade(db *sql.DB) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var version int // read again: another process may have come first
	if err := tx.QueryRow("PRAGMA user_version").Scan(&version); err != nil || version >= len(migrations()) {
		return err
	}
	if err := migrate(tx, version, strings.NewReplacer("SERIAL", "INTEGER PRIMARY KEY")); err != nil {
		return err
	}
	if _, err := tx.Exec(fmt.Sprintf("PRAGMA application_id=%d; PRAGMA user_version=%d", applicationID, len(migrations()))); err != nil {
		return err
	}
	return tx.Commit()
}

func (s *sqlite) begin() (*sql.Tx, func() error, error) {
	tx, err := s.writes.Begin()
	if err != nil {
		return nil, nil, err
	}
	return tx, tx.Commit, nil
}

func (s *sqlite) bind(query string, args []any) (string, []any) { return query, plain(args) }

func (s *sqlite) damaged(why string) error {
	return fmt.Errorf("%s is damaged (%s) and was left untouched; restore a backup over it, or move it away to start with no history", s.path, why)
}

// explain goes by SQLite's fixed messages, since its error type exists only with cgo.
func (s *sqlite) explain(err error) error {
	if err == nil {
		return nil
	}
	has := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case has("CGO_ENABLED=0"):
		return errors.New("this binary was built without cgo, so it has no SQLite; install a C compiler and build with CGO_ENABLED=1")
	case has("malformed"), has("not a database"):
		return s.damaged(err.Error())
	case has("is locked"):
		return fmt.Errorf("%w: %s: %w; stop the process that holds it", ErrUnavailable, s.path, err)
	case has("disk is full"), has("disk I/O"), has("readonly"), has("unable to open"):
		return fmt.Errorf("%w: %s: %w; check the free space and the file's owner", ErrUnavailable, s.path, err)
	}
	return fmt.Errorf("%s: %w", s.path, err)
}

func (s *sqlite) join(self string, daemon bool, wake func()) error {
	if daemon {
		if err := errors.Join(s.onlyDaemon(), s.check()); err != nil {
			return err
		}
	}
	return s.listen(self, wake)
}

func (s *sqlite) close() {
	_ = s.reads.Close() // first, so that the writer can fold the log into the file
	_ = s.writes.Close()
	s.leave()
}

// lock takes a file's lock, which ends when the file is closed or we die.
func lock(f *os.File, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

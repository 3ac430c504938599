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
)

// applicationID marks a SQLite file as ours: "NJAR".
const applicationID = 0x4E4A4152

// alwaysChecked is the size up to which a whole check costs so little that a writer
// makes it even where a daemon has.
const alwaysChecked = 2 << 20

const (
	readOptions  = "mode=ro&_cache_size=-512&_stmt_cache_size=16"
	writeOptions = "mode=rw&_journal_mode=WAL&_sync=FULL&_txlock=immediate&_fk=1&_stmt_cache_size=64"
)

// sqlite is the backend for a home's state.db.
type sqlite struct {
	path    string
	reads   *sql.DB // the ledger in the format that it is stored in
	current *sql.DB // the ledger in today's format: reads, or a migrated copy
	writes  *sql.DB
	checked bool   // this process has checked the whole file
	tempDir string // holds private copies, if any were needed
	owners  *localOwners
}

func newSQLite(home string) *sqlite {
	return &sqlite{path: filepath.Join(home, "state.db"), owners: newLocalOwners(home)}
}

func connect(path, options string) *sql.DB {
	address := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_busy_timeout=10000&" + options
	db, _ := sql.Open("sqlite3", address) // with a registered driver, Open cannot fail
	return db
}

func connectReaders(path, options string) *sql.DB {
	db := connect(path, options)
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(1)
	return db
}

func openSQLite(l *Ledger) error {
	s := newSQLite(l.cfg.Home)
	_, err := os.Stat(s.path)
	missing := errors.Is(err, fs.ErrNotExist)

	switch {
	case l.cfg.Empty, l.cfg.ReadOnly && missing:
		err = s.openEmpty()
	case l.cfg.ReadOnly:
		err = s.openToRead()
	default:
		err = s.openToWrite()
	}
	if err != nil {
		s.close()
		return err
	}

	l.backend = s
	l.reads = s.current
	return nil
}

// openEmpty opens a ledger that exists only in memory.
func (s *sqlite) openEmpty() error {
	db := connect("empty", "mode=memory")
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	s.reads = db
	s.current = db
	s.writes = db
	return s.explain(migrateSQLite(db))
}

// openToWrite makes, checks or migrates the file as needed. Nothing is written to a
// file that is not a sound ledger.
func (s *sqlite) openToWrite() error {
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		if err := s.create(); err != nil {
			return err
		}
	}
	size, err := s.size()
	if err != nil {
		return err
	}

	s.reads = connectReaders(s.path, readOptions)
	s.current = s.reads
	s.writes = connect(s.path, writeOptions)
	s.writes.SetMaxOpenConns(1)

	version, err := s.version()
	if err != nil {
		return err
	}
	outdated := version < currentVersion()

	// A daemon checks the file before it shows as running, so commands beside it
	// need not each read a large ledger from end to end.
	if outdated || size <= alwaysChecked || !s.owners.daemonRunning() {
		if err := s.check(); err != nil {
			return err
		}
	}
	if outdated {
		return s.migrateInPlace()
	}
	return nil
}

// size refuses an empty file, which SQLite would take for a new database. We never
// leave one, so it has lost its content.
func (s *sqlite) size() (int64, error) {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0, err
	}
	if info.Size() == 0 {
		return 0, s.damaged("it is empty")
	}
	return info.Size(), nil
}

// version returns the file's format. It refuses a newer one, and another program's file.
func (s *sqlite) version() (int, error) {
	var id, version int
	err := s.reads.QueryRow("SELECT * FROM pragma_application_id, pragma_user_version").Scan(&id, &version)
	if err != nil {
		return 0, s.explain(err)
	}

	if err := checkVersion(s.path, version); err != nil {
		return 0, err
	}
	if id != applicationID {
		return 0, s.damaged("it is another program's database")
	}
	return version, nil
}

// check reads the whole file for damage, once in a process.
func (s *sqlite) check() error {
	if s.checked {
		return nil
	}

	var verdict string
	if err := s.reads.QueryRow("PRAGMA quick_check(1)").Scan(&verdict); err != nil {
		return s.explain(err)
	}
	if verdict != "ok" {
		return s.damaged(oneLine(verdict))
	}
	s.checked = true
	return nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (s *sqlite) begin() (*sql.Tx, func() error, error) {
	if s.writes == nil {
		return nil, nil, errors.New("it was opened to read only")
	}
	tx, err := s.writes.Begin()
	if err != nil {
		return nil, nil, err
	}
	return tx, tx.Commit, nil
}

// bind puts a plus, which changes no value, before each parameter. Without it, SQLite parses
// and plans a query anew for each new value, in case that suits a partial index or is a LIMIT.
func (s *sqlite) bind(query string, args []any) (string, []any) {
	return strings.ReplaceAll(query, "?", "+?"), plain(args)
}

func (s *sqlite) join(self string, daemon bool, wake func()) error {
	if !daemon {
		return s.owners.join(self, wake)
	}

	if err := s.owners.lockDaemon(); err != nil {
		return err
	}
	err := s.check()
	if err == nil {
		err = s.owners.join(self, wake)
	}
	if err != nil {
		s.owners.unlockDaemon()
		return fmt.Errorf("the daemon cannot start: %w", err)
	}
	return nil
}

func (s *sqlite) alive(_ *Reader, owner string) bool { return s.owners.alive(owner) }

func (s *sqlite) daemonRunning(*Reader) bool { return s.owners.daemonRunning() }

func (s *sqlite) wakeOthers(self string) { s.owners.wakeOthers(self) }

func (s *sqlite) close() {
	// The writer goes last, since only the last connection folds the WAL into the file.
	for _, db := range []*sql.DB{s.current, s.reads, s.writes} {
		if db != nil {
			_ = db.Close()
		}
	}
	if s.tempDir != "" {
		_ = os.RemoveAll(s.tempDir)
	}
	s.owners.leave()
}

package ledger

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// openToRead opens state.db without changing it, even in a home that cannot be
// written or in an older format.
func (s *sqlite) openToRead() error {
	if _, err := s.size(); err != nil {
		return err
	}

	s.reads = connectReaders(s.path, readOptions)
	version, err := s.version()
	if err != nil && faultOf(err) == faultStorage {
		if err := s.reopenWithoutWriting(); err != nil {
			return err
		}
		version, err = s.version()
	}
	if err != nil {
		return err
	}

	if version < currentVersion() {
		return s.migrateCopy(version)
	}
	s.current = s.reads
	return nil
}

// reopenWithoutWriting is for a home in which SQLite cannot make state.db-wal and
// state.db-shm, which even its readers need. Their absence means that no process
// has the ledger open.
func (s *sqlite) reopenWithoutWriting() error {
	_ = s.reads.Close()

	wal, err := os.Stat(s.path + "-wal")
	if err != nil || wal.Size() == 0 {
		s.reads = connectReaders(s.path, readOptions+"&immutable=1")
		s.reads.SetMaxIdleConns(0) // no page stays cached, in case a writer does come
		return nil
	}

	// The WAL holds commits that state.db lacks, and an immutable reader ignores it.
	private, err := s.tempPath("state.db")
	if err == nil {
		err = errors.Join(copyFile(s.path, private), copyFile(s.path+"-wal", private+"-wal"))
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read in place, and no temporary copy can be made: %w; check its owner, or set TMPDIR to a folder with room", s.path, err)
	}
	s.reads = connectReaders(private, readOptions)
	return nil
}

// migrateCopy reads a ledger of an older format through a migrated copy. The copy
// does not follow later writes.
func (s *sqlite) migrateCopy(version int) error {
	private, err := s.tempPath("migrated.db")
	if err == nil {
		_, err = s.reads.Exec("VACUUM INTO ?", private)
	}
	if err == nil {
		db := connect(private, "_sync=OFF&_journal_mode=OFF")
		err = errors.Join(migrateSQLite(db), db.Close())
	}
	if err != nil && faultOf(err) == faultDamaged {
		return s.explain(err)
	}
	if err != nil {
		return fmt.Errorf("%s has the older format %d and is read through a temporary copy, which cannot be made: %w; set TMPDIR to a folder with room, or start the daemon to migrate it", s.path, version, err)
	}

	s.current = connectReaders(private, readOptions)
	return nil
}

// tempPath names a file in a private folder, which close removes.
func (s *sqlite) tempPath(name string) (string, error) {
	if s.tempDir == "" {
		dir, err := os.MkdirTemp("", "nightjar-ledger-")
		if err != nil {
			return "", err
		}
		s.tempDir = dir
	}
	return filepath.Join(s.tempDir, name), nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()

	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

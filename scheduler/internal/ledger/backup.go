package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Backup writes a consistent copy of a SQLite ledger to a new file.
func (l *Ledger) Backup(path string) error {
	s, ok := l.backend.(*sqlite)
	if !ok {
		return errors.New("this ledger is in PostgreSQL; save it with: pg_dump --format=custom --file=FILE DATABASE_URL")
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists; name a new file, or remove that one", path)
	}
	part, err := os.CreateTemp(filepath.Dir(path), ".backup-*")
	if err != nil {
		return fmt.Errorf("cannot write beside %s (%w); choose a folder that you can write", path, errors.Unwrap(err))
	}
	defer os.Remove(part.Name())
	_ = part.Close()
	if _, err := s.reads.Exec("VACUUM INTO ?", part.Name()); err != nil {
		return fmt.Errorf("cannot copy %s to %s: %w", s.path, path, err)
	}
	if err := markAsBackup(part.Name()); err != nil {
		return fmt.Errorf("cannot finish %s: %w", path, err)
	}
	return publish(part.Name(), path)
}

// StateBackup is set in a copy that Backup made. Drafts may have left since it was made.
const StateBackup = "backup"

// markAsBackup leaves a copy in an older format as it is, for the Nightjar that wrote it.
func markAsBackup(path string) error {
	db := connect(path, "_sync=OFF") // publish syncs it
	var version int
	err := db.QueryRow("PRAGMA user_version").Scan(&version)
	if err == nil && version == currentVersion() {
		_, err = db.Exec(setState, StateBackup, "1")
	}
	return errors.Join(err, db.Close())
}

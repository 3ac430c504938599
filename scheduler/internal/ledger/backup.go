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
	return publish(part.Name(), path)
}

package ledger

import (
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

// A released migration never changes: a new format is a new file.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

func migrations() []string {
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql") // the pattern is sound
	return names
}

// currentVersion is the format that this binary writes.
func currentVersion() int { return len(migrations()) }

// migrate applies the migrations after version, in one dialect's words.
func migrate(tx *sql.Tx, version int, dialect *strings.Replacer) error {
	for _, name := range migrations()[version:] {
		text, err := migrationFiles.ReadFile(name)
		if err == nil {
			_, err = tx.Exec(dialect.Replace(string(text)))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// checkVersion refuses a format that this binary does not know.
func checkVersion(name string, version int) error {
	if version < 0 || version > currentVersion() {
		return fmt.Errorf("%s is from a newer Nightjar (format %d; this one knows %d) and was left untouched; upgrade Nightjar, or restore a backup", name, version, currentVersion())
	}
	return nil
}

// olderAtWork is the refusal to migrate a ledger under an older Nightjar.
func olderAtWork(name string, version int, who, repair string) error {
	return fmt.Errorf("%s has format %d and must be migrated to %d, but an older Nightjar is at work on it (%s), so it was left untouched; %s, then try again", name, version, currentVersion(), who, repair)
}

package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const pausedJob = "INSERT INTO jobs (name, paused) VALUES ('job', 1);"

// firstSchema is format 1, for the tests of what happens before it is migrated.
func firstSchema(t *testing.T) string {
	if currentVersion() == 1 {
		t.Skip("no format is older than today's")
	}
	text, err := migrationFiles.ReadFile(migrations()[0])
	check(t, err)
	return string(text)
}

// firstFormatHome returns a home with a state.db of format 1, and that file's bytes.
func firstFormatHome(t *testing.T) (home, content string) {
	home = t.TempDir()
	db := connect(filepath.Join(home, "state.db"), "_journal_mode=WAL")
	_, err := db.Exec(sqliteDialect.Replace(firstSchema(t)) + pausedJob + fmt.Sprintf("PRAGMA application_id=%d; PRAGMA user_version=1", applicationID))
	check(t, err)
	check(t, db.Close())
	return home, ledgerBytes(t, home)
}

func ledgerBytes(t *testing.T, home string) string {
	data, err := os.ReadFile(filepath.Join(home, "state.db"))
	check(t, err)
	return string(data)
}

func jobIsPaused(t *testing.T, l *Ledger) bool {
	paused, err := Read(l, func(r *Reader) bool { return r.Job("job").Paused })
	check(t, err)
	return paused
}

func TestAReaderLeavesAnOlderFormatAsItIs(t *testing.T) {
	t.Parallel()
	home, before := firstFormatHome(t)
	l := mustOpen(t, Config{Home: home, ReadOnly: true})
	equal(t, "the job reads as paused", jobIsPaused(t, l), true)
	_, err := Read(l, everything)
	check(t, err)

	backup := newSQLite(t.TempDir())
	defer backup.close()
	check(t, l.Backup(backup.path))
	backup.reads = connect(backup.path, readOptions)
	version, err := backup.version()
	check(t, err)
	equal(t, "the backup's format", version, 1)

	l.Close()
	equal(t, "state.db is unchanged", ledgerBytes(t, home) == before, true)
	equal(t, "the temporary copy is left", exists(l.backend.(*sqlite).tempDir), false)
}

func TestCopyLeavesAnOlderFormatAsItIs(t *testing.T) {
	t.Parallel()
	home, before := firstFormatHome(t)
	url := newDatabase(t)

	_, err := Copy(t.Context(), home, url)
	check(t, err)
	equal(t, "the copied job is paused", jobIsPaused(t, mustOpen(t, Config{URL: url})), true)
	equal(t, "state.db is unchanged", ledgerBytes(t, home) == before, true)
}

func TestSQLiteIsNotMigratedUnderAnOlderNightjar(t *testing.T) {
	t.Parallel()
	// An older Nightjar shows itself only by its files in run/.
	for repair, start := range map[string]func(*localOwners) error{
		"stop or restart that daemon": (*localOwners).lockDaemonFile,
		"let that command end":        func(o *localOwners) error { return o.openPipe("command-old", func() {}) },
	} {
		home, before := firstFormatHome(t)
		older := newLocalOwners(home)
		check(t, start(older))

		_, err := Open(Config{Home: home})
		refuses(t, err, repair)
		equal(t, "state.db is unchanged", ledgerBytes(t, home) == before, true)

		older.leave()
		equal(t, "the migrated job is paused", jobIsPaused(t, mustOpen(t, Config{Home: home})), true)
	}
}

func TestPostgresIsNotMigratedUnderAnOlderNightjar(t *testing.T) {
	t.Parallel()
	schema := firstSchema(t)
	url := newDatabase(t)
	execute(t, url, postgresDialect.Replace(schema)+pausedJob+`CREATE TABLE nightjar_format AS SELECT 1 AS version;
		INSERT INTO owners (id, node, daemon, started_at, lease_until) VALUES ('daemon-old', 'alpha', 1, 0, `+nowMicros+` + 3600000000)`)

	_, err := Open(Config{URL: url})
	refuses(t, err, "an older Nightjar is at work on it (on alpha)")

	execute(t, url, "DELETE FROM owners")
	equal(t, "the migrated job is paused", jobIsPaused(t, mustOpen(t, Config{URL: url})), true)
}

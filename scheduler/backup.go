package scheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/nightjar-cron/nightjar/scheduler/internal/archive"
)

// Archive describes a saved home.
type Archive struct {
	File     string   `json:"file"`
	Files    int      `json:"files"`
	Bytes    int64    `json:"bytes"` // before compression
	Warnings []string `json:"warnings"`
}

func describeArchive(file string, summary archive.Summary, warnings []string) Archive {
	return Archive{File: file, Files: summary.Files, Bytes: summary.Bytes, Warnings: append([]string{}, slices.Concat(summary.Warnings, warnings)...)}
}

func hasLedger(home string) bool {
	_, err := os.Stat(filepath.Join(home, "state.db"))
	return err == nil
}

// BackupAll saves the whole home, secrets included, in a new file that only its owner can read.
// The ledger in it is of one moment, also while a daemon runs.
func (s *Scheduler) BackupAll(ctx context.Context, file string) (Archive, error) {
	home := s.Config().Home
	source := archive.Source{Home: home}
	var warnings []string
	if s.ledger.Clustered() {
		warnings = append(warnings, "the ledger is in PostgreSQL, and not in the archive; save it with pg_dump")
	} else if hasLedger(home) {
		source.CopyLedger = s.Backup
	}

	all := s.catalog()
	for _, name := range all.Names() {
		workdir := all.Jobs[name].Workdir
		if inside, err := filepath.Rel(home, workdir); err != nil || !filepath.IsLocal(inside) {
			warnings = append(warnings, fmt.Sprintf("the workdir of %s lies outside the home; save %s yourself", name, workdir))
		}
	}

	summary, err := archive.Save(ctx, source, file)
	return describeArchive(file, summary, warnings), err
}

// Restore fills an empty or missing home from what BackupAll wrote. Approved drafts become
// held and those being sent unknown, and nothing leaves until a person has looked.
func Restore(ctx context.Context, from io.Reader, home string) (Archive, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return Archive{}, err
	}

	var warnings []string
	summary, err := archive.Unpack(ctx, from, home, func(unpacked string) error {
		if !hasLedger(unpacked) {
			return nil
		}
		warnings = append(warnings, "any draft may have left since the backup, so approved drafts are held again, "+
			"and those that were being sent are unknown; check each with its receiver")
		return holdRestoredDrafts(unpacked)
	})
	if errors.Is(err, archive.ErrNotEmpty) || errors.Is(err, archive.ErrNotArchive) {
		err = errorf(ErrInvalid, "%w", err)
	}
	return describeArchive("", summary, warnings), err
}

// holdRestoredDrafts opens the ledger without the home's settings, so that none of its hooks runs.
func holdRestoredDrafts(home string) error {
	s, err := Open(DefaultConfig(home))
	if err != nil {
		return err
	}
	defer s.Close()
	return s.outbox().CheckRestored()
}

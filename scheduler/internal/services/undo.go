package services

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/undo"
)

// Undo returns the home's store of what agents changed.
func (s *Set) Undo() undo.Store {
	store := undo.In(s.Home)
	if s.Retention > 0 {
		store.Limits.Age = min(store.Limits.Age, s.Retention)
	}
	return store
}

// SealKilledRuns records and reports what the runs that died have changed.
func (s *Set) SealKilledRuns() {
	for _, record := range s.Undo().SealKilled() {
		s.ReportChanges(record)
	}
}

// PruneUndo drops old copies, at most once an hour.
func (s *Set) PruneUndo() {
	if err := s.Undo().PruneIfDue(time.Now()); err != nil {
		s.Say("warn", "warning", journal.Ref{}, "old copies for undo could not be removed: "+err.Error())
	}
}

// ReportChanges puts a run into the report if it destroyed files, or has no undo.
func (s *Set) ReportChanges(record undo.Record) {
	at := journal.Ref{Job: record.Job, Run: record.Run}
	for _, notice := range s.noticesOf(record) {
		s.Say("warn", notice.Kind, at, notice.Text)
		s.Record(s.NewStep(at, "note", notice.Text, nil))
		s.Notice(at, notice.Kind, notice.Subject, notice.Text)
	}
}

// KilledRunNotices returns what SealKilledRuns would report. It writes nothing.
func (s *Set) KilledRunNotices() []ledger.Notice {
	var notices []ledger.Notice
	for _, record := range s.Undo().Killed() {
		notices = append(notices, s.noticesOf(record)...)
	}
	return notices
}

func (s *Set) noticesOf(record undo.Record) []ledger.Notice {
	var notices []ledger.Notice
	add := func(kind, subject, text string) {
		notices = append(notices, ledger.Notice{Job: record.Job, Run: record.Run, Kind: kind, Subject: subject, Text: s.Logs.Redact(text)})
	}

	if record.NoUndo != "" && len(record.Changes) > 0 {
		add(ledger.NoticeNoUndo, "", "the run has only a partial undo: "+record.NoUndo)
	} else if record.NoUndo != "" {
		add(ledger.NoticeNoUndo, "", "the run has no undo: "+record.NoUndo+"; mend that, or set undo: false in the job")
	}
	if losses := describeLosses(record); losses != "" {
		add(ledger.NoticeFilesLost, record.Run, "the agent "+losses+"; nightjar undo can take that back")
	}
	return notices
}

func describeLosses(record undo.Record) string {
	var deleted, emptied []string
	for _, change := range record.Changes {
		if change.Deleted() {
			deleted = append(deleted, change.Path)
		} else if change.Emptied() && !change.Shared {
			emptied = append(emptied, change.Path)
		}
	}

	var parts []string
	if len(deleted) > 0 {
		parts = append(parts, "deleted "+nameFiles(deleted))
	}
	if len(emptied) > 0 {
		parts = append(parts, "emptied "+nameFiles(emptied))
	}
	return strings.Join(parts, " and ")
}

// nameFiles counts files and names the first few. An agent chose the names, so they are quoted and cut short.
func nameFiles(paths []string) string {
	const shown = 3
	var names []string
	for _, path := range paths[:min(len(paths), shown)] {
		names = append(names, fmt.Sprintf("%.100q", path))
	}
	if len(paths) > shown {
		names = append(names, strconv.Itoa(len(paths)-shown)+" more")
	}
	return fmt.Sprintf("%s (%s)", english.Plural(len(paths), "file", ""), strings.Join(names, ", "))
}

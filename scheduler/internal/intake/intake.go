// Package intake turns what a job's sources yield into items in the ledger. Every
// item comes in this way, whether from a file, a server, a post or a dry run.
package intake

import (
	"context"
	"errors"
	"fmt"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// Source is one place that items come from.
type Source interface {
	// Name is the same from run to run, and differs from the job's other sources.
	Name() string
	// Read yields what may be new since the mark, which is empty the first time. An
	// item may come twice. If yield fails, Read returns that error. After an error
	// the cursor stays; one that wraps input.ErrBusy is no fault.
	Read(ctx context.Context, mark string, yield func(input.Item) error) (Reading, error)
}

// Reading is how a source stood when it was read to its end.
type Reading struct {
	Mark      string   // for the next Read; it commits with the items
	Unchanged bool     // it still has the same items, so none were yielded
	More      bool     // it stopped at a limit, and has more for the next Read
	Fields    []string // of all its items
	Warnings  []string // each starts with its place
}

// kinds lists a job's sources of each kind. A new kind is a file and a line here.
var kinds = []func(Intake) ([]Source, error){
	fileSources,
	imapSources,
	feedSources,
	httpSources,
}

// Intake reads the sources of one job.
type Intake struct {
	Set *services.Set
	Job *jobs.Job
	Run string // empty if no run asked
	// Attended means that a person watches, so warnings stay out of the transcript and the report.
	Attended bool

	format1 *format1Items // shared by the sources of one reading
}

// Totals is what a reading of all sources came to.
type Totals struct {
	Fresh  int      // items that brought new work
	Known  int      // the rest
	Faults []string // one for each source that could not be read
	// ServerFault is the last of those that is a server's, and not a file's.
	ServerFault error
	// Incomplete means that some source may hold items which were not read.
	Incomplete bool
}

func (in Intake) ref() journal.Ref { return journal.Ref{Job: in.Job.Name, Run: in.Run} }

func (in Intake) sources() ([]Source, error) {
	var all []Source
	for _, list := range kinds {
		sources, err := list(in)
		if err != nil {
			return nil, err
		}
		all = append(all, sources...)
	}
	return all, nil
}

// ReadAll records the items of every source. One that cannot be read stops no other.
func (in Intake) ReadAll(ctx context.Context) (Totals, error) {
	sources, err := in.sources()
	if err != nil {
		return Totals{}, err
	}
	if err := in.updateContacts(); err != nil {
		return Totals{}, err
	}
	unread, err := ledger.Read(in.Set.Ledger, func(r *ledger.Reader) map[string]ledger.Cursor { return r.Cursors(in.Job.Name) })
	if err != nil {
		return Totals{}, err
	}

	in.format1 = &format1Items{Intake: in}
	w := &writer{Intake: in}
	waiting := missingFolders(in.Job, unread)
	if !in.Set.Ledger.Daemon() { // a daemon would say it at every slot, and the report has it
		in.warnAtTerminal(waiting)
	}
	for _, source := range sources {
		cursor := unread[source.Name()]
		delete(unread, source.Name())

		err := w.read(ctx, source, cursor)
		switch {
		case w.err != nil:
			return w.totals, w.err
		case errors.Is(err, input.ErrBusy):
			in.Set.Say("info", "input_busy", in.ref(), err.Error())
			waiting = append(waiting, ledger.Notice{Subject: source.Name(), Text: err.Error()})
		case err != nil:
			in.Set.Say("error", "input_error", in.ref(), err.Error())
			w.totals.Faults = append(w.totals.Faults, err.Error())
			if _, isRemote := source.(remote); isRemote {
				w.totals.ServerFault = err
			}
		}
	}

	w.totals.Incomplete = w.totals.Incomplete || len(waiting)+len(w.totals.Faults) > 0
	err = w.flush(func(tx *ledger.Tx) int {
		for name := range unread {
			if !inMissingFolder(in.Job, name) { // those cursors show that the folder was once there
				tx.DropCursor(in.Job.Name, name)
			}
		}
		tx.ReplaceNotices(in.Job.Name, ledger.NoticeInputWaiting, waiting)
		return in.reviewSkipped(tx)
	})
	return w.totals, err
}

func (in Intake) warnAtTerminal(notices []ledger.Notice) {
	for _, notice := range notices {
		in.Set.Tell("warn", notice.Text)
	}
}

// read passes on a source's items, and warns of what the operator may not expect of them.
func (in Intake) read(ctx context.Context, source Source, mark string, yield func(Found) error) (Reading, error) {
	checks := newChecks(in.Job.Input)
	reading, err := source.Read(ctx, mark, func(item input.Item) error {
		found := Identify(in.Job.Input, item)
		checks.see(found)
		if err := in.format1.recognise(&found); err != nil {
			return err
		}
		return yield(found)
	})
	if err != nil && !errors.Is(err, errEnough) || reading.Unchanged {
		return reading, err
	}

	in.warn(source.Name(), append(reading.Warnings, checks.warnings(source.Name(), reading.Fields)...))
	return reading, err
}

func (in Intake) warn(subject string, warnings []string) {
	for _, warning := range warnings {
		in.Set.Say("warn", "input_warning", in.ref(), warning)
		if !in.Attended {
			in.Set.Record(in.Set.NewStep(in.ref(), "note", warning, nil))
		}
	}
	if len(warnings) == 0 || in.Attended {
		return
	}

	text := warnings[0]
	if len(warnings) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(warnings)-1)
	}
	in.Set.Notice(in.ref(), ledger.NoticeInputWarning, subject, text)
}

// Found is an item that a source yielded, with its key.
type Found struct {
	Key    string
	Source string // its place, for people
	Input  ledger.Input

	// These two mark what ledger format 1 has stored already, as another reader saw it.
	Reread     bool // it is the item under Key
	Superseded bool // it is an earlier version of that item
}

// Identify gives an item its key.
func Identify(rules jobs.Input, item input.Item) Found {
	place := item.Path
	if item.Line > 0 {
		place = fmt.Sprintf("%s:%d", item.Path, item.Line)
	}
	return Found{
		Key:    rules.KeyOf(item.Fields),
		Source: place,
		Input:  ledger.Input{Type: item.Type, Path: item.Path, Names: item.Names, Fields: item.Fields},
	}
}

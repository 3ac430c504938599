package outbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// A ledger that was put back from a copy does not know what has left since. Two signs
// show one: the mark that Backup leaves in its copy, and a count of tries that is
// lower than the one which this home last wrote to a file of its own.

const (
	stateTries    = "tries"
	stateRestored = "restored" // set until a person decides on some draft

	restoredReason = "the ledger was restored from a backup, so this may have left since; look at the receiver first"
)

func (o Outbox) triesFile() string { return filepath.Join(o.set.Home, "run", "tries.count") }

func number(text string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(text)) // none is zero
	return n
}

// countTry counts a try in the ledger, and once that is committed, in the file.
func (o Outbox) countTry(tx *ledger.Tx) {
	tries := number(tx.State(stateTries)) + 1
	tx.SetState(stateTries, strconv.Itoa(tries))
	tx.After(func() {
		// A failure here only costs the second sign.
		_ = os.Mkdir(filepath.Dir(o.triesFile()), 0o700)
		file, err := os.OpenFile(o.triesFile(), os.O_WRONLY|os.O_CREATE, 0o600)
		if err == nil {
			_, _ = fmt.Fprintf(file, "%-20d\n", tries) // over the old number, so that no reader finds it empty
			_ = file.Close()
		}
	})
}

// triesInFile must be called before the ledger's count is read, which can only be higher.
func (o Outbox) triesInFile() int {
	text, _ := os.ReadFile(o.triesFile()) // no file, no tries
	return number(string(text))
}

func showsRestore(r *ledger.Reader, triesInFile int) bool {
	return r.State(ledger.StateBackup) != "" || triesInFile > number(r.State(stateTries))
}

// CheckRestored stops all sending if the ledger turns out to be a restored one.
func (o Outbox) CheckRestored() error {
	tries := o.triesInFile()
	restored, err := ledger.Read(o.set.Ledger, func(r *ledger.Reader) bool { return showsRestore(r, tries) })
	if err != nil || !restored {
		return err
	}
	return o.set.Ledger.Commit(func(tx *ledger.Tx) error {
		o.holdIfRestored(tx)
		return nil
	})
}

func (o Outbox) holdIfRestored(tx *ledger.Tx) {
	tries := o.triesInFile()
	if !showsRestore(&tx.Reader, tries) {
		return
	}
	tx.SetState(ledger.StateBackup, "")
	tx.SetState(stateTries, strconv.Itoa(max(tries, number(tx.State(stateTries)))))
	if tx.Empty() {
		return // a new ledger in an old home
	}

	for _, d := range tx.Drafts(ledger.DraftQuery{Status: states(jobs.DraftHeld, jobs.DraftApproved, jobs.DraftSending, jobs.DraftFailed)}) {
		if d.Status == jobs.DraftSending {
			d.Doubtful = true
			o.applyBecause(tx, &d, endUnknown, restoredReason)
		} else {
			o.holdBack(tx, &d, restoredReason)
		}
	}

	const text = "the ledger was restored from a backup, and any draft in it may have left since; no message leaves until you decide on one"
	tx.SetState(stateRestored, "1")
	tx.ReplaceNotices("", ledger.NoticeRestored, []ledger.Notice{{Text: text}})
	tx.After(func() { o.set.Say("warn", "warning", journal.Ref{}, text+"; see nightjar outbox list") })
}

// acknowledgeRestore records that a person has looked at the outbox.
func acknowledgeRestore(tx *ledger.Tx) {
	if tx.State(stateRestored) != "" {
		tx.SetState(stateRestored, "")
		tx.ReplaceNotices("", ledger.NoticeRestored, nil)
	}
}

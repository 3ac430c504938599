// Package consent keeps shell-hooks-allowlist.json: which (event, command) pairs the
// operator has agreed to run.
package consent

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Subject is what consent is given for.
type Subject struct {
	Event, Command string
	Alias          string // another spelling of Command that a hand-written entry may use
	Script         string // the file that a pin covers; may be empty
}

// State says whether a Subject may run.
type State string

// Only Approved may run.
const (
	Approved   State = "approved"
	Unapproved State = "unapproved"
	Changed    State = "changed" // pinned, and the script differs or is gone
	Damaged    State = "damaged" // the allowlist cannot be read
)

// Status is what is on record about a Subject.
type Status struct {
	State      State
	Pinned     bool
	Edited     bool // the script's time differs from the one at approval
	Refused    bool // a person was asked, and said no
	ApprovedAt string
	Err        error // with Damaged
}

// Store is the consent of one home. Refusals have a file of their own, so that no
// reader of the allowlist can take one for an approval.
type Store struct{ allowed, refused file }

// Open touches no file.
func Open(home string) *Store {
	return &Store{
		allowed: file{path: filepath.Join(home, "shell-hooks-allowlist.json"), key: "approvals"},
		refused: file{path: filepath.Join(home, "shell-hooks-refused.json"), key: "refusals"},
	}
}

// Err says why the allowlist cannot be read, if so.
func (s *Store) Err() error {
	_, _, err := s.allowed.read()
	return err
}

// Check reads the files anew.
func (s *Store) Check(sub Subject) Status {
	status := s.approval(sub)
	if status.State != Approved {
		_, refusals, _ := s.refused.read() // at worst the question is asked again
		status.Refused = slices.ContainsFunc(refusals, sub.is)
	}
	return status
}

func (s *Store) approval(sub Subject) Status {
	_, entries, err := s.allowed.read()
	if err != nil {
		return Status{State: Damaged, Err: err}
	}

	status := Status{State: Unapproved}
	for _, e := range entries {
		if !sub.is(e) {
			continue
		}
		status.State = Approved
		status.ApprovedAt = e.text("approved_at")
		if then, err := time.Parse(time.RFC3339Nano, e.text("script_mtime_at_approval")); err == nil {
			// Hermes records microseconds, and rounds them.
			info, err := os.Stat(sub.Script)
			status.Edited = err == nil && info.ModTime().Sub(then).Abs() > time.Millisecond
		}

		if e["script_sha256"] != nil {
			sum, err := hash(sub.Script)
			status.Pinned = true
			status.Edited = err != nil || sum != e.text("script_sha256")
			if status.Edited {
				status.State = Changed
			}
			break // a second, unpinned entry does not lift a pin
		}
	}
	return status
}

func (sub Subject) is(e entry) bool {
	command := e.text("command")
	return e.text("event") == sub.Event && (command == sub.Command || sub.Alias != "" && command == sub.Alias)
}

// Approve records consent for all of subs, or for none. An entry that was pinned
// stays pinned, to the script as it is now.
func (s *Store) Approve(subs []Subject, pin bool) error {
	err := s.allowed.update(func(entries []entry) ([]entry, error) {
		for _, sub := range subs {
			e := entry{"event": sub.Event, "command": sub.Command, "approved_at": stamp(time.Now()), "script_mtime_at_approval": nil}
			if info, err := os.Stat(sub.Script); err == nil {
				e["script_mtime_at_approval"] = stamp(info.ModTime())
			}

			wasPinned := slices.ContainsFunc(entries, func(old entry) bool { return sub.is(old) && old["script_sha256"] != nil })
			if pin || wasPinned {
				if sub.Script == "" {
					return nil, fmt.Errorf("cannot pin %s: it names no script; move its code into a file, or approve it without --pin", sub.Command)
				}
				sum, err := hash(sub.Script)
				if err != nil {
					return nil, fmt.Errorf("cannot pin %s: %w", sub.Command, err)
				}
				e["script_sha256"] = sum
			}
			entries = append(slices.DeleteFunc(entries, sub.is), e)
		}
		return entries, nil
	})

	if err == nil {
		// An approval beats a refusal, so one that is left behind does no harm.
		_, _ = s.refused.remove(func(e entry) bool {
			return slices.ContainsFunc(subs, func(sub Subject) bool { return sub.is(e) })
		})
	}
	return err
}

// Refuse records a no, so that the question is not asked again.
func (s *Store) Refuse(sub Subject) error {
	return s.refused.update(func(entries []entry) ([]entry, error) {
		e := entry{"event": sub.Event, "command": sub.Command, "refused_at": stamp(time.Now())}
		return append(slices.DeleteFunc(entries, sub.is), e), nil
	})
}

// Revoke forgets every answer about the commands, and returns how many there were.
func (s *Store) Revoke(commands ...string) (int, error) {
	named := func(e entry) bool { return slices.Contains(commands, e.text("command")) }
	approvals, err := s.allowed.remove(named)
	if err != nil {
		return 0, err
	}
	refusals, _ := s.refused.remove(named) // a refusal that stays allows nothing
	return approvals + refusals, nil
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }

func hash(path string) (string, error) {
	f, err := openRegular(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return "", err
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

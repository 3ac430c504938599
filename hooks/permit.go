package hooks

import (
	"fmt"
	"strings"

	"github.com/nightjar-cron/nightjar/hooks/internal/consent"
)

func (d *Dispatcher) subject(h shellHook) consent.Subject {
	_, script := resolveCommand(h.words, d.cfg.Home)
	return consent.Subject{Event: h.event, Command: h.command, Script: script}
}

// requireConsent gets consent for s where it can. It returns why s may not run, with the
// repair, or nothing. The allowlist is read each time, so that a revoke holds at once.
func (d *Dispatcher) requireConsent(s consent.Subject) string {
	status := d.consent.Check(s)
	if status.State == consent.Approved {
		return ""
	}

	// Whoever pinned a script wants to see its changes, so accepting all hooks does not lift a pin.
	if d.cfg.AutoAccept && status.State != consent.Changed {
		if status.State != consent.Damaged {
			d.record(s, true, false)
		}
		return ""
	}

	if d.cfg.Ask == nil {
		return refusal(s, status)
	}
	return d.askConsent(s)
}

// askConsent asks the person, unless they have answered before. It returns what requireConsent does.
func (d *Dispatcher) askConsent(s consent.Subject) string {
	d.asking.Lock()
	defer d.asking.Unlock()

	// Another conversation may have asked while this one waited.
	yes, asked := d.answers[s]
	status := d.consent.Check(s)
	if status.State == consent.Approved || asked && yes {
		return ""
	}
	if asked || status.Refused {
		return refusal(s, status)
	}

	yes, answered := d.cfg.Ask(s.Event, s.Command)
	if !answered || !d.record(s, yes, status.Pinned) {
		if d.answers == nil {
			d.answers = map[consent.Subject]bool{}
		}
		d.answers[s] = yes
	}

	if yes {
		return ""
	}
	return refusal(s, status)
}

// record stores an answer, and reports whether it could.
func (d *Dispatcher) record(s consent.Subject, yes, pin bool) bool {
	var err error
	if yes {
		err = d.consent.Approve([]consent.Subject{s}, pin)
	} else {
		err = d.consent.Refuse(s)
	}
	if err != nil && d.reported.first("record", s.Event, s.Command) {
		d.cfg.Report(Notice{Kind: Failure, Event: s.Event, Hook: s.Command, Message: "consent was not recorded: " + err.Error()})
	}
	return err == nil
}

func refusal(s consent.Subject, status consent.Status) string {
	quoted := "'" + strings.ReplaceAll(s.Command, "'", `'\''`) + "'"
	switch status.State {
	case consent.Damaged:
		return "it is not approved, because " + status.Err.Error()
	case consent.Changed:
		return fmt.Sprintf("it is not approved, because %s has changed since it was pinned; read it, then run: nightjar hooks approve --pin %s", s.Script, quoted)
	}
	return "it is not approved; read it, then run: nightjar hooks approve " + quoted
}

package hooks

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/hooks/internal/consent"
)

// Hook is a line of `hooks list`: one hook on one event.
type Hook struct {
	Kind       string  `json:"kind"` // shell, gateway or outbound
	Event      string  `json:"event"`
	Command    string  `json:"command"` // a webhook's name
	Script     string  `json:"script"`  // the file that it runs, if it names one
	Line       int     `json:"-"`       // of a shell hook, in config.yaml
	Matcher    string  `json:"matcher"`
	Timeout    float64 `json:"timeout"` // seconds
	FailClosed bool    `json:"fail_closed"`

	// Approved says whether it would run at night. Consent says why: approved,
	// auto-accepted, not needed, unapproved, refused, changed (since its pin) or
	// damaged (the allowlist).
	Approved   bool   `json:"approved"`
	Consent    string `json:"consent"`
	Pinned     bool   `json:"pinned"`
	Edited     bool   `json:"edited"` // since approval
	ApprovedAt string `json:"approved_at,omitempty"`
	Repair     string `json:"repair,omitempty"` // when not Approved

	subject consent.Subject
	shell   *shellHook
	folder  string // a gateway hook's
}

// describe fills in what is on record about a hook's consent.
func (d *Dispatcher) describe(h Hook) Hook {
	status := d.consent.Check(h.subject)
	h.Event = h.subject.Event
	h.Command = h.subject.Command
	h.Script = h.subject.Script
	h.Consent = string(status.State)
	h.Pinned = status.Pinned
	h.Edited = status.Edited
	h.ApprovedAt = status.ApprovedAt
	switch {
	case status.State == consent.Approved:
		h.Approved = true
	case d.cfg.AutoAccept && status.State != consent.Changed:
		h.Approved = true
		h.Consent = "auto-accepted"
	case status.State == consent.Unapproved && status.Refused:
		h.Consent = "refused"
	}

	if !h.Approved {
		h.Repair = refusal(h.subject, status)
	}
	return h
}

// List returns the shell hooks, gateway hooks and webhooks. It runs and writes nothing.
func (d *Dispatcher) List() []Hook {
	var list []Hook
	for _, h := range d.cfg.Settings.shell {
		list = append(list, d.describe(Hook{
			Kind:       "shell",
			Line:       h.line,
			Matcher:    h.matcher.source,
			Timeout:    h.timeout.Seconds(),
			FailClosed: h.failClosed,
			subject:    d.subject(h),
			shell:      &h,
		}))
	}

	for _, h := range findGatewayHooks(d.cfg.Home) {
		for _, event := range h.events {
			list = append(list, d.describe(Hook{
				Kind:    "gateway",
				Timeout: d.cfg.Settings.plugins.Timeout.Seconds(),
				subject: h.subject(event),
				folder:  h.folder,
			}))
		}
	}

	for _, w := range d.cfg.Settings.webhooks {
		for _, event := range w.Events {
			list = append(list, Hook{
				Kind:     "outbound",
				Event:    event,
				Command:  w.Name,
				Matcher:  w.matcher.source,
				Timeout:  w.Timeout.Seconds(),
				Approved: true,
				Consent:  "not needed",
			})
		}
	}
	return list
}

// named reports whether an operator who typed command means h: its script's path, whole
// (the shell has expanded their ~) or from the home, or a gateway hook's folder.
func (h Hook) named(command, home string) bool {
	command = filepath.Clean(command)
	return slices.Contains([]string{command, filepath.Join(home, command)}, h.subject.Script) ||
		h.folder != "" && (command == h.folder || command == filepath.Join("hooks", h.folder))
}

// choose returns the hooks with exactly this command or, if there is none, those that it names.
func (d *Dispatcher) choose(command string) []Hook {
	list := d.List()
	exact := slices.ContainsFunc(list, func(h Hook) bool { return h.Kind != "outbound" && h.Command == command })
	return slices.DeleteFunc(list, func(h Hook) bool {
		if exact {
			return h.Kind == "outbound" || h.Command != command
		}
		return h.Kind == "outbound" || command != "" && !h.named(command, d.cfg.Home)
	})
}

// Approval says what to approve.
type Approval struct {
	Command string // empty means every configured hook
	Event   string // empty means each event that the command is set for
	Pin     bool   // record the script's hash, so that an edit needs new consent
}

// Approve records consent, and returns the hooks that it covers.
func (d *Dispatcher) Approve(a Approval) ([]Hook, error) {
	command := strings.TrimSpace(a.Command)
	chosen := slices.DeleteFunc(d.choose(command), func(h Hook) bool { return a.Event != "" && h.Event != a.Event })
	if len(chosen) == 0 && command != "" {
		return nil, fmt.Errorf("no hook has the command %q; add it under hooks in config.yaml, or give it exactly as nightjar hooks list shows it", command)
	} else if len(chosen) == 0 {
		return nil, nil
	}

	// Among all hooks, one that is inline code has no file to pin; its command is its whole text.
	var pinned, plain []consent.Subject
	for _, h := range chosen {
		if a.Pin && (command != "" || h.subject.Script != "") {
			pinned = append(pinned, h.subject)
		} else {
			plain = append(plain, h.subject)
		}
	}

	if len(pinned) > 0 {
		if err := d.consent.Approve(pinned, true); err != nil {
			return nil, err
		}
	}

	if len(plain) > 0 {
		if err := d.consent.Approve(plain, false); err != nil {
			return nil, err
		}
	}

	for i, h := range chosen {
		h.Repair = ""
		chosen[i] = d.describe(h)
	}
	return chosen, nil
}

// Revoke removes what is on record for command, on every event, whether or not it is
// still configured. It returns the number of entries removed.
func (d *Dispatcher) Revoke(command string) (int, error) {
	command = strings.TrimSpace(command)
	if command == "" {
		return 0, errors.New("name the command to revoke, as nightjar hooks list shows it")
	}

	commands := []string{command}
	for _, h := range d.choose(command) {
		commands = append(commands, h.Command)
		if h.subject.Alias != "" {
			commands = append(commands, h.subject.Alias)
		}
	}
	return d.consent.Revoke(commands...)
}

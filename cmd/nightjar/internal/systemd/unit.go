package systemd

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode"
)

const (
	// Account is the user and group that the system unit runs as.
	Account = "nightjar"
	// StateHome is the system unit's home, unless it is given another.
	StateHome = "/var/lib/nightjar"

	// stopMargin covers what follows the drain: ending runs, and flushing webhooks and plugins.
	stopMargin = time.Minute
)

// Unit says which service to describe.
type Unit struct {
	User   bool          // a user's own unit, not the system's
	Binary string        // absolute
	Home   string        // absolute; empty means StateHome
	Drain  time.Duration // scheduler.drain
}

// A wrong setting exits 2, but so does Go after a panic or the watchdog's SIGABRT.
// So that status must not be in RestartPreventExitStatus.
const service = `[Service]
Type=notify
ExecStart=%s daemon
Environment=%s
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
SyslogIdentifier=nightjar
# A start checks the whole ledger, and may migrate it. The default of 90 seconds can be too short.
TimeoutStartSec=15min
WatchdogSec=120
Restart=on-failure
RestartSec=5
# Only the daemon gets SIGTERM, so that running jobs can finish.
KillMode=mixed
TimeoutStopSec=%d
# A job that runs out of memory must not stop the others.
OOMPolicy=continue
# Secrets go in this file, in the home's .env, or in a drop-in with LoadCredential=NAME:FILE.
EnvironmentFile=-%s/nightjar/env
`

// Left out on purpose: MemoryDenyWriteExecute, which breaks Node and other JITs in
// hooks and MCP servers, and ProcSubset, which hides /proc/meminfo from scripts.
const hardening = `
User=` + Account + `
Group=` + Account + `
StateDirectory=nightjar
StateDirectoryMode=0700
UMask=0027

NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
ProtectHome=tmpfs
PrivateTmp=yes
PrivateDevices=yes
ProtectProc=invisible
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
RemoveIPC=yes
SystemCallArchitectures=native
SystemCallErrorNumber=EPERM
SystemCallFilter=@system-service
SystemCallFilter=~@privileged
# Nightjar's own sandbox needs these.
SystemCallFilter=@chown seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self
`

// Text returns the unit file.
func (u Unit) Text() (string, error) {
	home := cmp.Or(u.Home, StateHome)
	for _, path := range []string{u.Binary, home} {
		if !filepath.IsAbs(path) || strings.ContainsAny(path, `"'\$:`) || strings.ContainsFunc(path, unicode.IsControl) {
			return "", fmt.Errorf(`a unit cannot name %q; use an absolute path without quotes, colons, \ or $ in it`, path)
		}
	}

	var b strings.Builder
	b.WriteString("# Written by `nightjar service`. Keep your changes in a drop-in, with `systemctl edit`.\n")
	b.WriteString("[Unit]\nDescription=Nightjar, the scheduler for unattended agent jobs\nStartLimitIntervalSec=0\n")
	settings := "%E"
	target := "default.target"
	if !u.User {
		settings = "/etc"
		target = "multi-user.target"
		b.WriteString("Wants=network-online.target\nAfter=network-online.target time-sync.target\n")
	}

	fmt.Fprintf(&b, "\n"+service, quoted(u.Binary), quoted("NIGHTJAR_HOME="+home), (u.Drain+stopMargin)/time.Second, settings)
	if !u.User {
		b.WriteString(hardening)
		if home != StateHome {
			fmt.Fprintf(&b, "BindPaths=%s\n", quoted(home))
		}
		if hidden(u.Binary) {
			fmt.Fprintf(&b, "BindReadOnlyPaths=%s\n", quoted(u.Binary))
		}
	}
	fmt.Fprintf(&b, "\n[Install]\nWantedBy=%s\n", target)
	return b.String(), nil
}

// hidden reports whether ProtectHome or PrivateTmp covers a path.
func hidden(path string) bool {
	for _, dir := range []string{"/home/", "/root/", "/run/user/", "/tmp/", "/var/tmp/"} {
		if strings.HasPrefix(path, dir) {
			return true
		}
	}
	return false
}

// quoted writes text as one word of a unit file.
func quoted(text string) string {
	text = strings.ReplaceAll(text, "%", "%%")
	if strings.Contains(text, " ") {
		return `"` + text + `"`
	}
	return text
}

// Package systemd writes Nightjar's unit files and speaks to the service manager.
// Outside a service, the notifications do nothing.
package systemd

import (
	"net"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/coreos/go-systemd/v22/journal"
)

// Ready says that start-up, or a reload, is over. Call it after a failed reload too.
func Ready() { notify(daemon.SdNotifyReady) }

// Reloading says that a reload has begun. Ready ends it.
func Reloading() { notify(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec()) }

// Stopping says that the drain has begun.
func Stopping() { notify(daemon.SdNotifyStopping) }

// Status sets the line that `systemctl status` shows.
func Status(text string) {
	// A line break would start another assignment.
	notify("STATUS=" + strings.Join(strings.Fields(text), " "))
}

// Watchdog returns the function that feeds the watchdog and how often to call it.
// With no watchdog set for this process, every is 0.
func Watchdog() (beat func(), every time.Duration) {
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil || limit == 0 {
		return func() {}, 0
	}
	// A third, so that one late beat is forgiven.
	return func() { notify(daemon.SdNotifyWatchdog) }, limit / 3
}

// Journal reports whether stderr is the journal, which stamps each line itself.
func Journal() bool {
	is, err := journal.StderrIsJournalStream()
	return is && err == nil
}

// Private reports whether systemd meant an environment variable for this process
// alone, so that no child may inherit it.
func Private(name string) bool {
	return name == "NOTIFY_SOCKET" || name == "CREDENTIALS_DIRECTORY" || strings.HasPrefix(name, "WATCHDOG_")
}

// notify stands in for daemon.SdNotify, which has no deadline: a manager that
// stopped reading would stall the dispatcher. A lost message has no repair
// here; the manager's own timeouts report it.
func notify(state string) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: socket, Net: "unixgram"})
	if err != nil {
		return
	}
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte(state))
	_ = conn.Close()
}

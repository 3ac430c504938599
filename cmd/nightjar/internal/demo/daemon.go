package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Daemon is this program's own daemon, as a child.
type Daemon struct {
	cmd    *exec.Cmd
	stderr bytes.Buffer // read once it has ended
	ended  chan struct{}
}

// overridesDemo reports whether a variable would take the night to a real database or
// port, change its model, or open its gate.
func overridesDemo(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return slices.Contains([]string{"NIGHTJAR_YOLO_MODE", "HERMES_YOLO_MODE", "NIGHTJAR_MODEL_DEFAULT", "NIGHTJAR_SERVER_LISTEN",
		"NIGHTJAR_DATABASE_URL", "NIGHTJAR_DATABASE_NODE", "NIGHTJAR_INTAKE_TOKEN", "NOTIFY_SOCKET", "WATCHDOG_USEC"}, name)
}

// Isolate gives this process, and so the daemon, the variables of environ but for
// those that steer Nightjar itself.
func Isolate(environ []string) error {
	for _, pair := range slices.Concat(os.Environ(), environ) {
		name, value, _ := strings.Cut(pair, "=")
		if overridesDemo(pair) {
			value = ""
		}
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("the variable %q: %w", name, err)
		}
	}
	return nil
}

// Start starts the night's daemon. With serve, it has a dashboard at URL.
func (n *Night) Start(serve bool) (*Daemon, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	d := &Daemon{cmd: exec.Command(self, "daemon", "--home", n.Home), ended: make(chan struct{})}
	if serve {
		address, err := freeAddress()
		if err != nil {
			return nil, err
		}
		n.URL = "http://" + address
		n.Token = rand.Text()
		d.cmd.Args = append(d.cmd.Args, "--listen", address)
		d.cmd.Env = append(os.Environ(), "NIGHTJAR_TOKEN="+n.Token)
	}

	d.cmd.Stderr = &d.stderr
	d.cmd.SysProcAttr = tied()
	d.cmd.WaitDelay = time.Second
	if err := d.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = d.cmd.Wait() // Until tells of an early end
		close(d.ended)
	}()
	return d, nil
}

func freeAddress() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("no port for the dashboard: %w", err)
	}
	return l.Addr().String(), l.Close()
}

// Until waits for what the daemon does, which no signal announces to another process.
// A nil done waits for the end of ctx.
func (d *Daemon) Until(ctx context.Context, done func() (bool, error)) error {
	for {
		var again <-chan time.Time
		if done != nil {
			if ok, err := done(); ok || err != nil {
				return err
			}
			again = time.After(25 * time.Millisecond)
		}

		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-d.ended:
			return fmt.Errorf("the demo's daemon stopped (%s):\n%s", d.cmd.ProcessState, strings.TrimSpace(d.stderr.String()))
		case <-again:
		}
	}
}

// Stop ends the daemon, and waits for it.
func (d *Daemon) Stop() {
	_ = d.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	<-d.ended
}

package rig

import (
	"io"
	"strings"

	"github.com/creack/pty"
)

// OnTerminal starts a command on a pseudo-terminal. What is written to keys is typed.
func (h *Home) OnTerminal(args ...string) (p *Process, keys io.Writer) {
	h.T.Helper()
	p = &Process{Cmd: h.Command(args...), home: h, ended: make(chan struct{})}
	tty, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 40, Cols: 120})
	if err != nil {
		h.T.Fatal(err)
	}

	go func() {
		_, _ = io.Copy(p, tty) // it ends in an error, when the other side closes
		_ = p.Cmd.Wait()
		close(p.ended)
	}()
	h.T.Cleanup(func() {
		p.Kill()
		_ = tty.Close()
		if h.T.Failed() {
			h.T.Logf("the screen:\n%s", strings.ReplaceAll(p.Output(), "\x1b", "^["))
		}
	})
	return p, tty
}

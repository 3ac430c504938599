// Package terminal reads what a person types: answers to questions, and a chat's lines.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	ctrlC = 3
	ctrlD = 4
)

// ErrInterrupted is Ctrl-C while a line is edited.
var ErrInterrupted = errors.New("interrupted")

// Terminal is stdin, with stderr for its prompts. No read outlives its context, and
// none reads past its line, so a question that ran out of time steals no later input.
type Terminal struct {
	turn         chan struct{} // held by whoever talks to the person
	discardTyped bool          // what is typed now was not meant for the next question
	history      term.History
}

// New returns the process's terminal, whether or not there is one.
func New() *Terminal { return &Terminal{turn: make(chan struct{}, 1)} }

// Attended reports whether a person can both see a question and answer it.
func (*Terminal) Attended() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// Alone runs ask, unless ctx ends while another question is open.
func (t *Terminal) Alone(ctx context.Context, ask func()) {
	select {
	case <-ctx.Done():
		return
	case t.turn <- struct{}{}:
	}
	defer func() { <-t.turn }()
	for t.discardTyped && ready(0) {
		if n, _ := os.Stdin.Read(make([]byte, 4096)); n == 0 {
			break
		}
	}
	ask()
}

// Answer shows prompt and reads one line, unedited. Call it within Alone, or on a pipe.
func (t *Terminal) Answer(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(os.Stderr, prompt)
	in := &keys{ctx: ctx}
	key := make([]byte, 1)
	var line []byte
	for {
		_, err := in.Read(key)
		lineEnded := err == nil && key[0] == '\n'
		inputEnded := errors.Is(err, io.EOF) && len(line) > 0
		if lineEnded || inputEnded {
			return strings.TrimSuffix(string(line), "\r"), nil
		}
		if err != nil {
			t.discardTyped = true
			return "", err
		}
		line = append(line, key[0])
	}
}

// Edit reads a message, with line editing and history where there is a terminal.
// Pasted lines belong to one message.
func (t *Terminal) Edit(ctx context.Context, prompt string) (string, error) {
	if !t.Attended() {
		return t.Answer(ctx, "")
	}
	t.discardTyped = true
	fd := int(os.Stdin.Fd())
	original, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, original) }() // it fails only once the terminal is gone

	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&keys{ctx: ctx, raw: true, typedAhead: true}, os.Stderr}, prompt)
	if t.history == nil {
		t.history = editor.History
	}

	editor.History = t.history
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // nothing is drawn yet
	}
	editor.SetBracketedPasteMode(true)
	defer editor.SetBracketedPasteMode(false)

	pasted := ""
	for {
		line, err := editor.ReadLine()
		if !errors.Is(err, term.ErrPasteIndicator) {
			return strings.TrimRight(pasted+line, "\n"), err
		}
		pasted += line + "\n"
	}
}

// Recall puts a message under the up arrow.
func (t *Terminal) Recall(text string) {
	if t.history != nil {
		t.history.Add(strings.Join(strings.Fields(text), " "))
	}
}

// keys reads stdin a byte at a time, until ctx ends.
type keys struct {
	ctx context.Context
	raw bool // Ctrl-C arrives as a byte, which the editor would take for the end of input
	// typedAhead is set while keys wait that were typed before raw mode. Linux keeps
	// a Ctrl-D among them as a zero.
	typedAhead bool
}

func (k *keys) Read(p []byte) (int, error) {
	k.typedAhead = k.typedAhead && ready(0)
	for k.ctx.Err() == nil {
		if !ready(100_000) {
			continue
		}
		n, err := os.Stdin.Read(p[:1])
		if k.raw && n == 1 && p[0] == ctrlC {
			return 0, ErrInterrupted
		}
		if k.typedAhead && n == 1 && p[0] == 0 {
			p[0] = ctrlD
		}
		return n, err
	}
	return 0, k.ctx.Err()
}

// ready waits for input. It uses select, since macOS cannot poll a terminal.
func ready(microseconds int64) bool {
	var set unix.FdSet
	set.Set(unix.Stdin)
	wait := unix.NsecToTimeval(microseconds * 1000)
	n, err := unix.Select(unix.Stdin+1, &set, nil, nil, &wait)
	return n > 0 || err != nil && !errors.Is(err, unix.EINTR) // the read will report it
}

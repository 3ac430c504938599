package input

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
)

var mboxStart = pattern(`^From \S+ +[A-Z][a-z]{2},? `)

// mboxItems reads a file of mails that each start with a "From " line.
func (s *source) mboxItems(yield func(Item) error) error {
	r, err := s.open()
	if err != nil {
		return err
	}

	box := &mbox{in: bufio.NewReader(r)}
	for err == nil && box.next() {
		var item Item
		item, err = s.mailItem(box, box.line)
		if err == nil {
			err = yield(item)
		}
	}
	return cmp.Or(err, box.err)
}

// mbox reads as one mail, up to the "From " line that starts the next.
type mbox struct {
	in      *bufio.Reader
	line    int    // the last one read
	pending []byte // what Read has not yet handed out of that line
	midLine bool   // the line was longer than the buffer
	err     error
}

// next moves to the next mail, and reports whether there is one.
func (m *mbox) next() bool {
	_, m.err = io.Copy(io.Discard, m)
	_, err := m.in.ReadSlice('\n')
	m.line++
	return m.err == nil && err == nil
}

func (m *mbox) Read(p []byte) (int, error) {
	if len(m.pending) == 0 {
		if m.atNextMail() {
			return 0, io.EOF
		}
		line, err := m.in.ReadSlice('\n')
		if len(line) == 0 {
			return 0, err
		}

		if !m.midLine && bytes.HasPrefix(line, []byte(">From ")) {
			line = line[1:]
		}
		m.pending = line
		m.midLine = err != nil
		if !m.midLine {
			m.line++
		}
	}

	n := copy(p, m.pending)
	m.pending = m.pending[n:]
	return n, nil
}

func (m *mbox) atNextMail() bool {
	ahead, _ := m.in.Peek(200) // less at the end of the file
	return !m.midLine && bytes.HasPrefix(ahead, []byte("From ")) && (m.line == 0 || mboxStart().Match(ahead))
}

package logs

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
)

// maxLine bounds what a damaged file can make a reader hold.
const maxLine = 64 << 20

// tail reads one log through its generations. It keeps the newest open, so it
// knows that file again under any name.
type tail struct {
	name    string
	rotated bool
	files   []*os.File // oldest first; files[0] is being read
	newest  fs.FileInfo
	in      *bufio.Reader
}

// open adds the files that are newer than the newest one open. names is newest first.
func (t *tail) open(dir string, names []string) error {
	known := t.newest
	firstNew := len(t.files)

	for _, name := range names {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist), err == nil && !info.Mode().IsRegular():
			continue
		case err != nil:
			return err
		case os.SameFile(info, known):
			return t.rewindIfEmptied(t.files[firstNew-1], info.Size())
		}

		f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		if len(t.files) == firstNew {
			t.newest = info
		}
		t.files = slices.Insert(t.files, firstNew, f)
		t.rotated = t.rotated || name != t.name
	}
	return nil
}

// rewindIfEmptied starts over in a file that someone has truncated.
func (t *tail) rewindIfEmptied(f *os.File, size int64) error {
	at, err := f.Seek(0, io.SeekCurrent)
	if err != nil || at <= size {
		return err
	}

	t.in = nil
	_, err = f.Seek(0, io.SeekStart)
	return err
}

// next returns the next sound line, or the zero Line at the present end.
func (t *tail) next() (Line, error) {
	for len(t.files) > 0 {
		raw, length, err := t.readLine()
		atEnd := errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return Line{}, err
		}

		line, sound := t.parse(raw)
		switch {
		case sound:
			return line, nil
		case atEnd && len(t.files) == 1:
			// Half a line is read again next time: its writer may finish it, or the next may cut it off.
			_, err := t.files[0].Seek(-length, io.SeekCurrent)
			return Line{}, err
		case atEnd:
			t.files[0].Close()
			t.files = t.files[1:]
			t.in = nil
		}
	}
	return Line{}, nil
}

// readLine returns about maxLine bytes of the next line at most, and its whole length.
func (t *tail) readLine() (raw []byte, length int64, err error) {
	if t.in == nil {
		t.in = bufio.NewReader(t.files[0])
	}

	for {
		piece, err := t.in.ReadSlice('\n')
		length += int64(len(piece))
		if len(raw) < maxLine {
			raw = append(raw, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return raw, length, err
		}
	}
}

func (t *tail) parse(raw []byte) (line Line, sound bool) {
	raw = bytes.TrimSpace(raw)
	if !json.Valid(raw) {
		return Line{}, false
	}

	fields := gjson.GetManyBytes(raw, "ts", "job", "run")
	at, err := time.Parse(time.RFC3339, fields[0].Str)
	return Line{File: t.name, Time: at, Job: fields[1].Str, Run: fields[2].Str, Raw: raw}, err == nil
}

func (t *tail) close() {
	for _, f := range t.files {
		f.Close()
	}
}

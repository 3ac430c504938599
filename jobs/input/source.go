package input

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/text/encoding"
)

// stream passes a file's items to yield. Each call starts from the beginning.
type stream func(yield func(Item) error) error

func streamOf(items ...Item) stream {
	return func(yield func(Item) error) error {
		for _, item := range items {
			if err := yield(item); err != nil {
				return err
			}
		}
		return nil
	}
}

// settings hold for a file and for all that is inside it.
type settings struct {
	options         Options
	scratch         string // a folder that may be made, and that the parent process removes
	skipAttachments bool   // name them as unread
}

// source is a file, a member of an archive or an attachment.
type source struct {
	settings
	path  string // for items and messages
	name  string // whose extension hints at the format
	depth int    // how many archives and mails are around it
	size  int64
	open  func() (io.Reader, error)
	at    io.ReaderAt // nil inside an archive

	found    *Detected
	encoding encoding.Encoding // set by findEncoding
	unread   string            // says which part of a document is missing from its text
}

// inner returns a source inside this one, with no content yet.
func (s *source) inner(path, name string) *source {
	return &source{settings: s.settings, path: path, name: name, depth: s.depth + 1, found: &Detected{}}
}

func (s *source) setContent(at io.ReaderAt, size int64) {
	s.at = at
	s.size = size
	s.open = func() (io.Reader, error) { return io.NewSectionReader(at, 0, size), nil }
}

func (s *source) inArchive() bool { return s.at == nil }

// readerAt unpacks a member of an archive into memory. what names it in the error for one over the limit.
func (s *source) readerAt(what string) (io.ReaderAt, error) {
	if !s.inArchive() {
		return s.at, nil
	}
	if s.size > maxHeld {
		return nil, tooLarge(0, what, maxHeld)
	}

	r, err := s.open()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, damagedArchive(err)
	}
	return bytes.NewReader(data), nil
}

// checked runs items once, to find any damage and to count them.
func (s *source) checked(format string, items stream) (stream, error) {
	s.found.Format = format
	seen := map[string]bool{}
	return items, items(func(item Item) error {
		s.found.Items++
		for _, name := range item.Names {
			if !seen[name] && len(seen) < maxColumns {
				seen[name] = true
				s.found.Fields = append(s.found.Fields, name)
			}
		}
		return nil
	})
}

// item makes an item of names and values in turn.
func (s *source) item(kind string, line int, pairs ...string) Item {
	item := Item{Type: kind, Path: s.path, Line: line, Fields: make(map[string]string, len(pairs)/2)}
	for pair := range slices.Chunk(pairs, 2) {
		item.Names = append(item.Names, pair[0])
		item.Fields[pair[0]] = trim(pair[1])
	}
	return item
}

func (s *source) warn(line int, format string, args ...any) {
	s.found.warn(place(s.path, line) + fmt.Sprintf(format, args...))
}

// pattern compiles an expression at its first use, so that it costs no start-up time.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

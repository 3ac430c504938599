package input

import (
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"
)

var errNestedArchive = errors.New("an archive inside an archive is not opened; unpack it")

func damagedArchive(err error) error {
	return fmt.Errorf("the file is damaged or cut short (%w); export it again", err)
}

// unpackLimit is the most that packed bytes may unpack to.
func unpackLimit(packed int64) int64 { return min(max(packed*maxPacking, maxHeld), maxFile) }

func tooLargeUnpacked(packed int64) error {
	return faultf(0, "it unpacks to more than the limit of %d MiB for its size; unpack or split it", unpackLimit(packed)>>20)
}

// maxZipIndex is the most bytes that the list of an archive's files may take.
const maxZipIndex = 8 << 20

var errTooManyFiles = fmt.Errorf("it holds more than the limit of %d files; split it", maxMembers)

// openZip stops reading the list of files once it is too long, since archive/zip holds all of it in memory.
func openZip(at io.ReaderAt, size int64) (*zip.Reader, error) {
	limited := &limitedReaderAt{ReaderAt: at, left: maxZipIndex}
	archive, err := zip.NewReader(limited, size)
	if limited.left < 0 || err == nil && len(archive.File) > maxMembers {
		return nil, errTooManyFiles
	}
	if err != nil {
		return nil, damagedArchive(err)
	}

	limited.left = math.MaxInt64 // the files themselves are read through it too
	return archive, nil
}

type limitedReaderAt struct {
	io.ReaderAt
	left int64
}

func (l *limitedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	l.left -= int64(len(p))
	if l.left < 0 {
		return 0, errTooManyFiles
	}
	return l.ReaderAt.ReadAt(p, offset)
}

// checkZip reads a workbook, a Word document or a zipped export.
func (s *source) checkZip() (stream, error) {
	at, err := s.readerAt("a workbook inside an archive")
	if err != nil {
		return nil, err
	}
	archive, err := openZip(at, s.size)
	if err != nil {
		return nil, err
	}

	// The declared sizes can be trusted: archive/zip fails a member that outgrows its own.
	var unpacked uint64
	parts := officeParts{}
	for _, f := range archive.File {
		unpacked += min(f.UncompressedSize64, maxFile+1)
		if unpacked > uint64(unpackLimit(s.size)) {
			return nil, tooLargeUnpacked(s.size)
		}
		if f.Flags&1 != 0 {
			return nil, errors.New("the archive has a password; unpack it first")
		}
		parts[strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))] = f
	}

	switch {
	case parts["xl/workbook.xml"] != nil:
		return s.checkWorkbook(parts)
	case parts["word/document.xml"] != nil:
		return s.checkWordDocument(parts)
	case parts["[content_types].xml"] != nil, parts["mimetype"] != nil, s.hasExt(".xlsx .numbers"):
		return nil, errBinary
	case s.inArchive():
		return nil, errNestedArchive
	}
	return s.checkMembers(archive.File)
}

func (s *source) checkMembers(files []*zip.File) (stream, error) {
	s.found.Format = "zip"
	var members []*source
	for _, f := range files {
		name := path.Clean("/" + nameAsUTF8(f.Name))
		if f.Mode().IsRegular() && !slices.ContainsFunc(strings.Split(name, "/"), ignored) {
			member := s.inner(s.path+name, name)
			member.size = int64(f.UncompressedSize64)
			member.open = func() (io.Reader, error) { return f.Open() }
			members = append(members, member)
		}
	}
	slices.SortFunc(members, func(a, b *source) int { return strings.Compare(a.path, b.path) })

	var taken []*source
	for _, m := range members {
		// The member's stream is not kept, or all workbooks would be in memory at once.
		_, err := m.check()
		switch {
		case errors.Is(err, errBinary):
			m.warn(0, "left out: %v", err)
		case err != nil:
			return nil, located(m.path, err)
		case strings.EqualFold(m.title(), "readme"):
			m.warn(0, "left out as the archive's own notes")
		default:
			taken = append(taken, m)
		}
		if len(taken) == 0 || taken[len(taken)-1] != m {
			// It was left out, so only its warnings count.
			m.found.Items = 0
			m.found.Fields = nil
		}
		s.found.add(*m.found)
	}
	if len(taken) == 0 {
		return nil, errors.New("the archive holds no file that can be read; export CSV, XLSX, JSON or text")
	}

	return func(yield func(Item) error) error {
		for _, m := range taken {
			items, err := m.check()
			if err == nil {
				err = items(yield)
			}
			if err != nil {
				return located(m.path, err)
			}
		}
		return nil
	}, nil
}

func (s *source) checkGzip() (stream, error) {
	if s.inArchive() {
		return nil, errNestedArchive
	}
	inner := s.inner(s.path, s.name)
	inner.found = s.found
	if s.hasExt(".gz") {
		inner.name = s.name[:len(s.name)-len(".gz")]
	}
	inner.open = func() (io.Reader, error) { return gzip.NewReader(io.NewSectionReader(s.at, 0, s.size)) }

	r, err := inner.open()
	if err == nil {
		inner.size, err = io.Copy(io.Discard, io.LimitReader(r, unpackLimit(s.size)+1))
	}
	if err != nil {
		return nil, damagedArchive(err)
	}
	if inner.size > unpackLimit(s.size) {
		return nil, tooLargeUnpacked(s.size)
	}
	return inner.check()
}

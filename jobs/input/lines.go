package input

import (
	"bytes"
	"strings"

	"golang.org/x/text/transform"
)

// ctrlZ is the byte with which DOS ended files.
const ctrlZ = 0x1a

// lineEnds turns CRLF, CR and the CR CR LF of a double conversion into LF. It
// drops byte-order marks at the start, and a Ctrl-Z at the end.
type lineEnds struct {
	transform.NopResetter
	started bool
}

func (l *lineEnds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		if len(rest) < len("\r\r\n") && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		if !l.started && bytes.HasPrefix(rest, []byte(bom)) {
			read += len(bom)
			continue
		}
		l.started = true
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}

		switch {
		case rest[0] == ctrlZ && len(rest) == 1, bytes.HasPrefix(rest, []byte("\r\n")), bytes.HasPrefix(rest, []byte("\r\r\n")):
			read++
		case rest[0] == '\r':
			dst[written] = '\n'
			written++
			read++
		default:
			rest = rest[:max(len(rest)-1, 1)] // the last byte may be Ctrl-Z
			rest, _, _ = bytes.Cut(rest, []byte("\r"))
			n := copy(dst[written:], rest)
			written += n
			read += n
		}
	}
	return written, read, nil
}

func unixLines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// oneLine puts one space for each run of spaces and line ends.
func oneLine(text string) string {
	return strings.Join(strings.Fields(text), " ")
}
